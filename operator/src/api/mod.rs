//! The `Cluster` resource. Doc comments on its fields are what `kubectl explain` prints.

mod clients;
mod definition;
mod names;
mod placement;
mod quantity;
mod spec;
mod status;
mod time;

pub use clients::{ClientAuth, Clients, SecretKey};
pub use definition::definition;
pub use names::{Labels, ObjectName};
pub use placement::{ClientService, Pods};
pub use quantity::Quantity;
pub use spec::{Amounts, Cluster};
pub use status::{ClusterStatus, ConditionType, Reason};
pub use time::Time;
