//! The `Cluster` resource. Doc comments on its fields are what `kubectl explain` prints.

mod definition;
mod quantity;
mod spec;
mod status;

pub use definition::definition;
pub use quantity::Quantity;
pub use spec::{Amounts, Cluster};
pub use status::{ClusterStatus, ConditionType, Reason};
