//! What a sidecar asks, and what its node answers.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Status,
    Metrics,
    Where { path: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Response {
    Status(Status),
    /// The node's registry in Prometheus's text format.
    Metrics(String),
    Where(Placement),
    /// Why the path in the request is no znode path.
    BadPath(String),
    /// Why the node cannot answer yet.
    NotReady(String),
    /// The node did not understand the request. The server sends this by itself.
    Unsupported(String),
}

/// The cluster as one node sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Status {
    /// The node that answers.
    pub index: u32,
    /// The time is bounded and every shard has a leader.
    pub serving: bool,
    /// Why the node does not serve.
    pub reason: Option<String>,
    pub nodes: Vec<NodeStatus>,
    pub shards: Vec<ShardStatus>,
    /// The patterns that name spread points.
    pub spread: Vec<String>,
    pub sessions: u64,
    /// Some shard lacks a caught-up voter.
    pub degraded: bool,
    /// What the nodes add to the reference's time, since it was set back.
    pub time_offset_millis: u64,
    /// The largest request that the node takes, in bytes.
    pub max_frame: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct NodeStatus {
    pub index: u32,
    /// Where other nodes reach it.
    pub address: String,
    pub connected: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ShardStatus {
    pub shard: u32,
    pub leader: Option<u32>,
    pub term: u64,
    /// The log index that the answering node has applied.
    pub applied: u64,
    pub znodes: u64,
    pub replicas: Vec<ReplicaStatus>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ReplicaStatus {
    pub node: u32,
    pub voter: bool,
    pub caught_up: bool,
}

/// Where a path lives, whether or not it exists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Placement {
    pub path: String,
    pub shard: u32,
    /// The path itself or the ancestor whose hash decides the shard.
    pub placed_by: Option<String>,
    /// The node that leads the shard.
    pub leader: Option<u32>,
}
