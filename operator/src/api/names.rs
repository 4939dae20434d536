//! Texts whose form Kubernetes prescribes. Their schemas refuse any other at apply.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct ObjectName(
    #[schemars(length(max = 253), regex(pattern = "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))] pub String,
);

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct LabelValue(
    #[schemars(length(max = 63), regex(pattern = "^([a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?)?$"))]
    pub String,
);

pub type Labels = BTreeMap<String, LabelValue>;
