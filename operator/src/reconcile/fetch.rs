//! Reads what exists under a cluster's names, whoever owns it.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::api::{DynamicObject, ListParams, ObjectMeta};
use kube::{Api, Client};

use crate::api::Cluster;
use crate::part::{Part, claim_name, selector_text};

#[derive(Default)]
pub struct Observed {
    /// Of a Secret, only the metadata.
    pub parts: BTreeMap<Part, DynamicObject>,
    /// The claims that a new StatefulSet would pick up. Empty once it exists.
    pub waiting_claims: Vec<ObjectMeta>,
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

    let labelled = ListParams::default().labels(&selector_text(cluster));
    let pods = Api::<Pod>::namespaced(client.clone(), namespace).list(&labelled).await?.items;
    Ok(Observed { parts, waiting_claims, pods })
}
