//! Writes a status that has changed, with an Event for each condition that has a new reason.

use kube::api::{Patch, PatchParams};
use kube::runtime::events::{Event, EventType, Recorder};
use kube::{Api, Resource, ResourceExt};
use serde_json::json;

use crate::MANAGER;
use crate::api::{Cluster, ClusterStatus, ConditionType};

pub async fn publish(
    clusters: &Api<Cluster>,
    cluster: &Cluster,
    status: &ClusterStatus,
) -> kube::Result<()> {
    let before = cluster.status.clone().unwrap_or_default();
    if before == *status {
        return Ok(());
    }
    // The version keeps this status off a Cluster that has changed since it was read.
    let patch = Patch::Apply(json!({
        "apiVersion": Cluster::api_version(&()),
        "kind": Cluster::kind(&()),
        "metadata": {"resourceVersion": cluster.resource_version()},
        "status": status,
    }));
    let parameters = PatchParams::apply(MANAGER).force();
    match clusters.patch_status(&cluster.name_any(), &parameters, &patch).await {
        // That change brings a pass of its own.
        Err(kube::Error::Api(refusal)) if refusal.is_conflict() => return Ok(()),
        other => other?,
    };

    let recorder = Recorder::new(clusters.clone().into_client(), MANAGER.into());
    for type_ in [ConditionType::Progressing, ConditionType::Degraded] {
        let Some(now) = status.condition(type_) else { continue };
        if before.condition(type_).is_some_and(|earlier| earlier.reason == now.reason) {
            continue;
        }
        let is_trouble = matches!(type_, ConditionType::Degraded) && now.status == "True";
        let event = Event {
            type_: if is_trouble { EventType::Warning } else { EventType::Normal },
            reason: now.reason.clone(),
            note: Some(now.message.clone()),
            action: now.type_.clone(),
            secondary: None,
        };
        recorder.publish(&event, &cluster.object_ref(&())).await?;
    }
    Ok(())
}
