//! Builds each object of a cluster as a plain value, with no call to the API server.

mod containers;
mod network;
mod secrets;
#[cfg(test)]
mod tests;
mod workload;

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use crate::api::Cluster;
use crate::part::{CLUSTER_LABEL, Part};

/// Builds one part. All but the Secrets depend on the arguments alone.
pub fn build(
    part: Part,
    cluster: &Cluster,
    default_image: &str,
) -> Result<Value, truekeeper_tls::Error> {
    let mut object = match part {
        Part::Certificates => json!(secrets::certificates(cluster)?),
        Part::ClockKey => json!(secrets::random(secrets::CLOCK_KEY)?),
        Part::AdminToken => json!(secrets::random(secrets::ADMIN_TOKEN)?),
        Part::ClientService => json!(network::client_service(cluster)),
        Part::HeadlessService => json!(network::headless_service(cluster)),
        Part::NodeService(index) => json!(network::node_service(cluster, index)),
        Part::NetworkPolicy => json!(network::policy(cluster)),
        Part::DisruptionBudget => json!(workload::disruption_budget(cluster)),
        Part::StatefulSet => json!(workload::stateful_set(cluster, default_image)),
    };
    object["metadata"] = json!(ObjectMeta {
        name: Some(part.name(cluster)),
        namespace: cluster.namespace(),
        labels: Some(labels(cluster)),
        owner_references: cluster.controller_owner_ref(&()).map(|owner| vec![owner]),
        ..Default::default()
    });
    Ok(object)
}

fn labels(cluster: &Cluster) -> BTreeMap<String, String> {
    let mut labels = pod_identity(cluster);
    labels.extend([
        ("app.kubernetes.io/name".into(), "truekeeper".into()),
        ("app.kubernetes.io/instance".into(), cluster.name_any()),
        ("app.kubernetes.io/managed-by".into(), crate::MANAGER.into()),
    ]);
    labels
}

/// The labels that selectors use. A StatefulSet's selector can never change.
fn pod_identity(cluster: &Cluster) -> BTreeMap<String, String> {
    [(CLUSTER_LABEL.to_owned(), cluster.name_any())].into()
}

fn pod_selector(cluster: &Cluster) -> LabelSelector {
    LabelSelector { match_labels: Some(pod_identity(cluster)), ..Default::default() }
}

/// A Service's name inside the Kubernetes cluster, whatever that cluster's DNS domain is.
fn host(service: Part, cluster: &Cluster) -> String {
    format!("{}.{}.svc", service.name(cluster), cluster.namespace().unwrap_or_default())
}
