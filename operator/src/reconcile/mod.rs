//! Brings one Cluster's objects in line with its spec: fetch, validate, build, apply, report.
//!
//! Invariants:
//! - A pass keeps nothing for the next, so the operator may die at any step.
//! - Nothing is written while any needed name belongs to something else.
//! - Nothing is ever deleted. Owner references remove the parts, and claims have none.
//! - A settled Cluster causes no writes.

mod apply;
mod fetch;
mod report;
mod validate;

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::runtime::controller::Action;
use kube::{Api, Client, Resource};
use serde_json::json;

use self::fetch::Observed;
use crate::api::{Cluster, ClusterStatus, ConditionType, Reason};
use crate::build::build;
use crate::part::Part;
use crate::{Error, MANAGER};

/// Secrets are not watched, so a missing one is noticed only this often.
const RECHECK: Duration = Duration::from_secs(300);

pub struct Context {
    pub client: Client,
    pub default_image: String,
}

/// What is wrong with a cluster, for its Degraded condition.
#[derive(Debug)]
struct Problem {
    reason: Reason,
    message: String,
}

pub async fn reconcile(context: &Context, namespace: &str, name: &str) -> Result<Action, Error> {
    let clusters = Api::<Cluster>::namespaced(context.client.clone(), namespace);
    let cluster = clusters.get_opt(name).await?;
    let Some(cluster) = cluster.filter(|cluster| cluster.meta().deletion_timestamp.is_none())
    else {
        return Ok(Action::await_change());
    };

    let mut observed = fetch::fetch(&context.client, namespace, &cluster).await?;
    let obstacle = converge(context, namespace, &cluster, &mut observed).await.err();

    let now = Timestamp::now();
    let status = report::status(&cluster, &observed, obstacle.as_ref(), now);
    if cluster.status.as_ref() != Some(&status) {
        // The version keeps this status off a Cluster that has changed since it was read.
        let patch = json!({
            "apiVersion": Cluster::api_version(&()),
            "kind": Cluster::kind(&()),
            "metadata": {"resourceVersion": cluster.meta().resource_version},
            "status": status,
        });
        let parameters = PatchParams::apply(MANAGER).force();
        match clusters.patch_status(name, &parameters, &Patch::Apply(patch)).await {
            // That change brings a pass of its own.
            Err(kube::Error::Api(refusal)) if refusal.is_conflict() => {}
            other => drop(other?),
        }
    }

    Ok(Action::requeue(match obstacle {
        None => RECHECK,
        Some(Problem { reason, message }) => {
            tracing::warn!(?reason, detail = ?message, "the spec cannot be carried out");
            retry_delay(&status, now)
        }
    }))
}

async fn converge(
    context: &Context,
    namespace: &str,
    cluster: &Cluster,
    observed: &mut Observed,
) -> Result<(), Problem> {
    validate::names_are_ours(cluster, observed)?;
    for part in Part::all(cluster) {
        let live = observed.parts.get(&part);
        if part.is_secret() && live.is_some() {
            continue;
        }
        let failed = |cause: String| Problem {
            reason: Reason::ApplyFailed,
            message: format!(
                "cannot write {} {}: {cause}",
                part.resource().kind,
                part.name(cluster)
            ),
        };
        let wanted = build(part, cluster, &context.default_image)
            .map_err(|error| failed(error.to_string()))?;
        let written = apply::apply(&context.client, namespace, part, wanted, live).await;
        let written = written.map_err(|error| match error {
            kube::Error::Api(refusal) => failed(refusal.message),
            other => failed(other.to_string()),
        })?;
        observed.parts.extend(written.map(|object| (part, object)));
    }
    Ok(())
}

/// Waits as long as the trouble has lasted, which doubles the delay with no state to keep.
fn retry_delay(status: &ClusterStatus, now: Timestamp) -> Duration {
    let since = status.condition(ConditionType::Degraded).map_or(now, |c| c.last_transition_time.0);
    Duration::from_secs(now.duration_since(since).as_secs().clamp(1, 60).unsigned_abs())
}
