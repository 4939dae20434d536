//! Brings one Cluster's objects in line with its spec: fetch, validate, build, apply, report.
//!
//! Invariants:
//! - A pass keeps nothing for the next, so the operator may die at any step.
//! - Nothing is written while any needed name belongs to something else.
//! - Nothing but an outdated pod is ever deleted. Owner references remove the parts, and claims have none.
//! - A settled Cluster causes no writes.

mod apply;
mod fetch;
mod pods;
mod publish;
mod report;
mod rollout;
mod validate;

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::runtime::controller::Action;
use kube::{Api, Client, Resource};

use self::fetch::Observed;
use crate::Error;
use crate::api::{Cluster, ClusterStatus, ConditionType, Reason};
use crate::build::build;
use crate::metrics::Metrics;
use crate::part::Part;

/// Secrets are not watched, so a missing one is noticed only this often.
const RECHECK: Duration = Duration::from_secs(300);

pub struct Context {
    pub client: Client,
    pub default_image: String,
    pub metrics: Arc<Metrics>,
}

/// What is wrong with a cluster, for its Degraded condition.
#[derive(Debug)]
struct Problem {
    reason: Reason,
    message: String,
}

impl Problem {
    fn failed(attempt: &str, cause: impl Display) -> Self {
        Self { reason: Reason::ApplyFailed, message: format!("cannot {attempt}: {cause}") }
    }

    fn refused(attempt: &str, error: kube::Error) -> Self {
        match error {
            kube::Error::Api(refusal) => Self::failed(attempt, refusal.message),
            other => Self::failed(attempt, other),
        }
    }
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
    context.metrics.reported(namespace, name, &status);
    publish::publish(&clusters, &cluster, &status).await?;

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
    if cluster.spec.paused {
        return Ok(());
    }
    validate::validate(cluster, observed)?;
    for part in Part::all(cluster) {
        let live = observed.parts.get(&part);
        if part.is_secret() && live.is_some() {
            continue;
        }
        let attempt = format!("write {} {}", part.resource().kind, part.name(cluster));
        let wanted = build(part, cluster, &context.default_image)
            .map_err(|error| Problem::failed(&attempt, error))?;
        let written = apply::apply(&context.client, namespace, part, wanted, live).await;
        let written = written.map_err(|error| Problem::refused(&attempt, error))?;
        observed.parts.extend(written.map(|object| (part, object)));
    }
    rollout::advance(&context.client, namespace, cluster, observed).await
}

/// Waits as long as the trouble has lasted, which doubles the delay with no state to keep.
fn retry_delay(status: &ClusterStatus, now: Timestamp) -> Duration {
    let since = status.condition(ConditionType::Degraded).map_or(now, |c| c.last_transition_time.0);
    Duration::from_secs(now.duration_since(since).as_secs().clamp(1, 60).unsigned_abs())
}
