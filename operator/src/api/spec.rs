//! What a user asks for. The rules that span fields or versions are in `definition`.

#![expect(clippy::duplicated_attributes, reason = "printer columns share their types")]

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ClientService, Clients, ClusterStatus, Pods, Quantity, Time};

/// The cluster to run. Every field has a default.
#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "truekeeper.io",
    version = "v1alpha1",
    kind = "Cluster",
    shortname = "tkc",
    namespaced,
    doc = "A TrueKeeper cluster. ZooKeeper clients reach it on port 2181 of the Service of the same name.",
    status = "ClusterStatus",
    annotation("helm.sh/resource-policy", "keep"),
    scale(
        spec_replicas_path = ".spec.nodes",
        status_replicas_path = ".status.nodes",
        label_selector_path = ".status.selector"
    ),
    printcolumn(name = "Nodes", type_ = "integer", json_path = ".spec.nodes"),
    printcolumn(name = "Serving", type_ = "integer", json_path = ".status.readyNodes"),
    printcolumn(name = "Shards", type_ = "integer", json_path = ".spec.shards"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].status"
    ),
    printcolumn(
        name = "Health",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Degraded\")].reason"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterSpec {
    /// How many nodes to run: 1, 3 or 5. Three survive the loss of one, and five of two.
    /// Cannot change after creation.
    pub nodes: i32,
    /// How many Raft groups share the tree: 1 to 256. Cannot change after creation.
    #[schemars(range(min = 1, max = 256))]
    pub shards: i32,
    /// How many nodes hold each shard. Must equal `nodes`, and follows it when left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replication_factor: Option<i32>,
    /// Spread points besides `/`, such as `/clickhouse/tables/*`. Each child of a matching znode
    /// is placed on a shard by hash, with its subtree. A `*` matches any run of characters within
    /// one part of the path. Cannot change after creation.
    #[schemars(length(max = 64), inner(length(max = 512)))]
    pub spread: Vec<String>,
    /// Each node's volume. It is kept when the Cluster is deleted.
    pub storage: Storage,
    /// The node container's requests and limits. A change restarts the pods one at a time.
    pub resources: Resources,
    /// Where the time comes from. Left out, the nodes keep a clock of their own, which needs no
    /// outside server and gives the shortest commit wait. Sources of UTC can be mixed and changed,
    /// but a cluster cannot change between UTC and its own clock.
    pub time: Time,
    /// The image that nodes run. Left out, it is the operator's own. A change restarts the pods
    /// one at a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    pub image: Option<String>,
    /// How clients connect, and what they may do. A change restarts the pods one at a time.
    pub clients: Clients,
    /// Where the pods run, and their metadata. A change restarts them one at a time.
    pub pods: Pods,
    /// The Service that clients connect to.
    pub service: ClientService,
    /// While true, the operator changes none of the cluster's objects and replaces no pod. The
    /// nodes keep serving, and the status stays current.
    pub paused: bool,
}

impl Default for ClusterSpec {
    fn default() -> Self {
        Self {
            nodes: 3,
            shards: 4,
            replication_factor: None,
            spread: Vec::new(),
            storage: Storage::default(),
            resources: Resources::default(),
            time: Time::default(),
            image: None,
            clients: Clients::default(),
            pods: Pods::default(),
            service: ClientService::default(),
            paused: false,
        }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Storage {
    /// The size of each volume, at least 1Gi. Cannot change after creation.
    pub size: Quantity,
    /// The StorageClass of the volumes. Left out, it is the default class. Cannot change after
    /// creation.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub storage_class_name: Option<String>,
}

impl Default for Storage {
    fn default() -> Self {
        Self { size: "10Gi".into(), storage_class_name: None }
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Resources {
    /// What the node is guaranteed. A resource with neither a request nor a limit gets a request
    /// of 100m of CPU or 256Mi of memory.
    pub requests: Amounts,
    /// The most that the node may use. There is no limit by default.
    pub limits: Amounts,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct Amounts {
    /// CPU cores, such as `2` or `500m`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<Quantity>,
    /// Bytes of memory, such as `2Gi`. A node holds the whole tree in memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Quantity>,
}
