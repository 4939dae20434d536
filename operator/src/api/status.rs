//! What the operator reports. Scripts match on the names of conditions and reasons.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the operator last saw.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// How many pods exist.
    pub nodes: i32,
    /// How many nodes serve: their time is bounded, and they know a leader for every shard.
    pub ready_nodes: i32,
    /// Whether all nodes have served together at least once.
    pub formed: bool,
    /// The label selector of the pods.
    pub selector: String,
    /// Ready: a majority of the nodes serve. Progressing: a change is under way. Degraded:
    /// something needs attention, and the message says what.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

impl ClusterStatus {
    pub fn condition(&self, wanted: ConditionType) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == format!("{wanted:?}"))
    }
}

#[derive(Clone, Copy, Debug)]
pub enum ConditionType {
    Ready,
    Progressing,
    Degraded,
}

/// Why a condition has its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// A majority of the nodes serve.
    Serving,
    /// Fewer than a majority of the nodes serve.
    NoMajority,
    /// The nodes are starting for the first time.
    Forming,
    /// Pods are being replaced after a change.
    RollingOut,
    /// The pods match the spec.
    Settled,
    /// The spec asks the operator to change nothing.
    Paused,
    /// The spec cannot be carried out. Degraded says why.
    Blocked,
    /// Nothing needs attention.
    Healthy,
    /// An object that the cluster needs exists and belongs to something else.
    NameTaken,
    /// A Secret that the spec names does not exist, or lacks a key.
    SecretMissing,
    /// The volumes were formed with other nodes, shards or spread points.
    LayoutDiffers,
    /// The API server refused one of the cluster's objects.
    ApplyFailed,
    /// A pod fits on no host, or has no volume.
    Unschedulable,
    /// A container cannot start, or keeps ending.
    ContainerFailing,
    /// Some nodes do not serve.
    NodesNotServing,
}
