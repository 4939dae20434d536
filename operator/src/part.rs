//! The objects that make up a cluster, and their names.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Secret, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::ResourceExt;
use kube::api::ApiResource;
use serde_json::{Value, json};

use crate::api::Cluster;

/// The label that names a Cluster on each of its objects, pods and claims.
pub const CLUSTER_LABEL: &str = "truekeeper.io/cluster";
/// The annotation in which a claim keeps the `layout` of its data.
pub const LAYOUT_ANNOTATION: &str = "truekeeper.io/layout";
/// The name of the claim template, and so the start of each claim's name.
pub const DATA_VOLUME: &str = "data";

/// One object that a Cluster owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Certificates,
    ClockKey,
    AdminToken,
    ClientService,
    HeadlessService,
    NodeService(i32),
    NetworkPolicy,
    DisruptionBudget,
    StatefulSet,
}

impl Part {
    /// All parts in the order of creation. The StatefulSet is last, so that no pod asks for a
    /// name before it exists: DNS would cache the refusal.
    pub fn all(cluster: &Cluster) -> impl Iterator<Item = Self> + use<> {
        [Self::Certificates, Self::ClockKey, Self::AdminToken]
            .into_iter()
            .chain([Self::ClientService, Self::HeadlessService])
            .chain((0..cluster.spec.nodes).map(Self::NodeService))
            .chain([Self::NetworkPolicy, Self::DisruptionBudget, Self::StatefulSet])
    }

    pub fn name(self, cluster: &Cluster) -> String {
        let name = cluster.name_any();
        match self {
            Self::Certificates => format!("{name}-tls"),
            Self::ClockKey => format!("{name}-clock"),
            Self::AdminToken => format!("{name}-admin"),
            Self::HeadlessService => format!("{name}-nodes"),
            Self::NodeService(index) => pod_name(cluster, index),
            Self::ClientService
            | Self::NetworkPolicy
            | Self::DisruptionBudget
            | Self::StatefulSet => name,
        }
    }

    pub fn resource(self) -> ApiResource {
        match self {
            Self::Certificates | Self::ClockKey | Self::AdminToken => {
                ApiResource::erase::<Secret>(&())
            }
            Self::ClientService | Self::HeadlessService | Self::NodeService(_) => {
                ApiResource::erase::<Service>(&())
            }
            Self::NetworkPolicy => ApiResource::erase::<NetworkPolicy>(&()),
            Self::DisruptionBudget => ApiResource::erase::<PodDisruptionBudget>(&()),
            Self::StatefulSet => ApiResource::erase::<StatefulSet>(&()),
        }
    }

    /// A Secret is random, so it is created once and never written again.
    pub fn is_secret(self) -> bool {
        matches!(self, Self::Certificates | Self::ClockKey | Self::AdminToken)
    }
}

pub fn pod_name(cluster: &Cluster, index: i32) -> String {
    format!("{}-{index}", cluster.name_any())
}

pub fn claim_name(cluster: &Cluster, index: i32) -> String {
    format!("{DATA_VOLUME}-{}", pod_name(cluster, index))
}

/// The settings that are fixed when a cluster is formed, and so outlive it in its volumes.
pub fn layout(cluster: &Cluster) -> Value {
    let spec = &cluster.spec;
    json!({"nodes": spec.nodes, "shards": spec.shards, "spread": spec.spread})
}

/// Selects a cluster's pods, in the syntax of `kubectl -l`.
pub fn selector_text(cluster: &Cluster) -> String {
    format!("{CLUSTER_LABEL}={}", cluster.name_any())
}
