//! Reads what exists under a cluster's names, whoever owns it.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret};
use kube::api::{DynamicObject, ListParams, ObjectMeta};
use kube::{Api, Client};

use crate::api::Cluster;
use crate::mount::SecretMount;
use crate::part::{Part, claim_name, selector_text};

#[derive(Default)]
pub struct Observed {
    /// Of a Secret, only the metadata.
    pub parts: BTreeMap<Part, DynamicObject>,
    /// The claims that a new StatefulSet would pick up. Empty once it exists.
    pub waiting_claims: Vec<ObjectMeta>,
    /// The keys, never the values, of each Secret that the user has provided.
    pub provided_keys: BTreeMap<String, Vec<String>>,
    pub pods: Vec<Pod>,
}

pub async fn fetch(client: &Client, namespace: &str, cluster: &Cluster) -> kube::Result<Observed> {
    let parts = try_join_all(Part::all(cluster).map(|part| async move {
        let api =
            Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &part.resource());
        let name = part.name(cluster);
        let found = if part.is_secret() {
            api.get_metadata_opt(&name).await?.map(|secret| DynamicObject {
                metadata: secret.metadata,
                ..DynamicObject::new(&name, &part.resource())
            })
        } else {
            api.get_opt(&name).await?
        };
        Ok::<_, kube::Error>(found.map(|object| (part, object)))
    }));
    let parts: BTreeMap<_, _> = parts.await?.into_iter().flatten().collect();

    let mut waiting_claims = Vec::new();
    if !parts.contains_key(&Part::StatefulSet) {
        let claims = Api::<PersistentVolumeClaim>::namespaced(client.clone(), namespace);
        for index in 0..cluster.spec.nodes {
            let claim = claims.get_metadata_opt(&claim_name(cluster, index)).await?;
            waiting_claims.extend(claim.map(|claim| claim.metadata));
        }
    }

    let mut provided_keys = BTreeMap::new();
    let secrets = Api::<Secret>::namespaced(client.clone(), namespace);
    for mount in SecretMount::all(cluster).filter(|mount| mount.is_provided) {
        if let Some(secret) = secrets.get_opt(&mount.secret).await? {
            let keys = secret.data.unwrap_or_default().into_keys();
            provided_keys.insert(mount.secret, keys.collect());
        }
    }

    let labelled = ListParams::default().labels(&selector_text(cluster));
    let pods = Api::<Pod>::namespaced(client.clone(), namespace).list(&labelled).await?.items;
    Ok(Observed { parts, waiting_claims, provided_keys, pods })
}

#[cfg(test)]
impl Observed {
    /// A StatefulSet that wants `revision`, with its pods.
    pub fn of_pods(revision: &str, pods: Vec<serde_json::Value>) -> Self {
        use serde_json::{from_value, json};

        let mut set = crate::fixtures::built(Part::StatefulSet, json!({}));
        set["metadata"]["uid"] = json!("set");
        set["status"] = json!({"updateRevision": revision});
        Self {
            parts: [(Part::StatefulSet, from_value(set).unwrap())].into(),
            pods: from_value(json!(pods)).unwrap(),
            ..Default::default()
        }
    }
}
