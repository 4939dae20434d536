//! Watches Clusters, their parts and their pods, and starts a pass when any of them changes.
//!
//! Only metadata is watched. That keeps memory small, and one Cluster that cannot be decoded
//! does not stop the others. Secrets are not watched, so the operator needs no right to list them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DynamicObject, PartialObjectMeta};
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher;
use kube::{Api, Client, ResourceExt};

use crate::api::Cluster;
use crate::metrics::Metrics;
use crate::part::{CLUSTER_LABEL, Part};
use crate::reconcile::{Context, reconcile};
use crate::{Error, Options};

/// No call may hang the operator.
pub const PASS_TIMEOUT: Duration = Duration::from_secs(30);
/// The wait after a pass that could not read or report. Watches back off by themselves.
const RETRY: Duration = Duration::from_secs(5);

pub type Watched = PartialObjectMeta<Cluster>;

/// Never returns. It may be dropped at any moment, since a pass keeps nothing.
pub async fn run(client: Client, options: &Options, metrics: Arc<Metrics>) {
    let scope = options.namespace.as_deref();
    tracing::info!(namespace = scope.unwrap_or("(all)"), image = options.image, "watching");

    let clusters = match scope {
        Some(namespace) => Api::<Watched>::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    };
    let mut controller = Controller::new(clusters, watcher::Config::default()).with_config(
        controller::Config::default().debounce(Duration::from_millis(100)).concurrency(4),
    );

    let parts =
        [Part::ClientService, Part::NetworkPolicy, Part::DisruptionBudget, Part::StatefulSet];
    for resource in parts.map(Part::resource).into_iter().chain([ApiResource::erase::<Pod>(&())]) {
        let api: Api<PartialObjectMeta<DynamicObject>> = match scope {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
            None => Api::all_with(client.clone(), &resource),
        };
        let labelled = watcher::Config::default().labels(CLUSTER_LABEL);
        controller = controller.watches_with(api, resource, labelled, |object| {
            Some(ObjectRef::new(object.labels().get(CLUSTER_LABEL)?).within(&object.namespace()?))
        });
    }

    metrics.elected(controller.store());
    let context = Arc::new(Context { client, default_image: options.image.clone(), metrics });
    let passes = controller.run(pass, |_, _, _| Action::requeue(RETRY), context.clone());
    passes.for_each(async |outcome| note_failure(outcome.err(), &context.metrics)).await;
}

async fn pass(cluster: Arc<Watched>, context: Arc<Context>) -> Result<Action, Error> {
    let (namespace, name) = (cluster.namespace().unwrap_or_default(), cluster.name_any());
    let start = Instant::now();
    let pass = tokio::time::timeout(PASS_TIMEOUT, reconcile(&context, &namespace, &name));
    let outcome = pass.await.unwrap_or(Err(Error::Timeout));
    context.metrics.passed(start.elapsed(), outcome.is_ok());
    outcome
}

fn note_failure(failure: Option<controller::Error<Error, watcher::Error>>, metrics: &Metrics) {
    match failure {
        // The parts of a deleted Cluster go after it.
        None | Some(controller::Error::ObjectNotFound(_)) => {}
        Some(controller::Error::ReconcilerFailed(error, cluster)) => {
            tracing::warn!(%cluster, %error, "a pass failed");
        }
        Some(controller::Error::QueueError(error)) => {
            metrics.watch_failures.inc();
            tracing::warn!(%error, "a watch failed");
        }
        Some(error) => tracing::warn!(%error, "the controller failed"),
    }
}
