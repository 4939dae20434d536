//! Builds each object of a cluster as a plain value, with no call to the API server.

mod containers;
mod host_access;
mod network;
mod secrets;
#[cfg(test)]
mod tests;
mod workload;

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use crate::api::{Cluster, Labels};
use crate::mount::{ADMIN_TOKEN, CLOCK_KEY};
use crate::part::{CLUSTER_LABEL, Part};

/// Builds one part. All but the Secrets depend on the arguments alone.
pub fn build(
    part: Part,
    cluster: &Cluster,
    default_image: &str,
) -> Result<Value, truekeeper_tls::Error> {
    let mut object = match part {
        Part::Certificates => json!(secrets::certificates(cluster)?),
        Part::ClockKey => json!(secrets::random(CLOCK_KEY)?),
        Part::AdminToken => json!(secrets::random(ADMIN_TOKEN)?),
        Part::ClientService => json!(network::client_service(cluster)),
        Part::HeadlessService => json!(network::headless_service(cluster)),
        Part::NodeService(index) => json!(network::node_service(cluster, index)),
        Part::NetworkPolicy => json!(network::policy(cluster)),
        Part::DisruptionBudget => json!(workload::disruption_budget(cluster)),
        Part::StatefulSet => json!(workload::stateful_set(cluster, default_image)),
    };
    let metadata = match part {
        Part::ClientService => {
            let service = &cluster.spec.service;
            metadata_with(cluster, &service.labels, service.annotations.clone())
        }
        _ => metadata_with(cluster, &Labels::new(), None),
    };
    object["metadata"] = json!(ObjectMeta {
        name: Some(part.name(cluster)),
        namespace: cluster.namespace(),
        owner_references: cluster.controller_owner_ref(&()).map(|owner| vec![owner]),
        ..metadata
    });
    Ok(object)
}

/// The labels that all of a cluster's objects have, and what the user adds to one.
fn metadata_with(
    cluster: &Cluster,
    more_labels: &Labels,
    annotations: Option<BTreeMap<String, String>>,
) -> ObjectMeta {
    let mut labels: BTreeMap<_, _> =
        more_labels.iter().map(|(key, value)| (key.clone(), value.0.clone())).collect();
    labels.extend(pod_identity(cluster));
    labels.extend([
        ("app.kubernetes.io/name".into(), "truekeeper".into()),
        ("app.kubernetes.io/instance".into(), cluster.name_any()),
        ("app.kubernetes.io/managed-by".into(), crate::MANAGER.into()),
    ]);
    ObjectMeta { labels: Some(labels), annotations, ..Default::default() }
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
