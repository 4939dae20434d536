//! The operator's Prometheus metrics, and the port that serves them.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::http::header;
use axum::routing::get;
use kube::runtime::reflector::{ObjectRef, Store};
use prometheus::core::Collector;
use prometheus::{
    Histogram, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Registry, TextEncoder,
    histogram_opts, opts,
};
use tokio::net::TcpListener;

use crate::Error;
use crate::api::{ClusterStatus, ConditionType};
use crate::controller::Watched;

const PASS_SECONDS: [f64; 9] = [0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0];

pub struct Metrics {
    registry: Registry,
    leader: IntGauge,
    passes: Histogram,
    pub watch_failures: IntCounter,
    outcomes: [IntCounter; 2],
    conditions: [(ConditionType, IntGaugeVec); 3],
    clusters: Mutex<Clusters>,
}

#[derive(Default)]
struct Clusters {
    /// Those that exist. A deleted one gets no last pass that could remove its series.
    watched: Option<Store<Watched>>,
    statuses: HashMap<ObjectRef<Watched>, ClusterStatus>,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new_custom(Some("truekeeper_operator".into()), None)?;
        let condition = |type_, name: &str, help: &str| {
            let gauge = IntGaugeVec::new(opts!(name, help), &["namespace", "truekeeper_cluster"]);
            prometheus::Result::Ok((type_, add(&registry, gauge?)?))
        };
        let leader = IntGauge::new("leader", "Whether this copy holds the Lease, and so works.")?;
        let outcomes = opts!("passes_total", "Passes over a Cluster.");
        let outcomes = add(&registry, IntCounterVec::new(outcomes, &["outcome"])?)?;
        let passes = histogram_opts!("pass_seconds", "How long a pass took.", PASS_SECONDS.into());
        let watch_failures = IntCounter::new("watch_failures_total", "Watches that failed.")?;
        Ok(Self {
            leader: add(&registry, leader)?,
            passes: add(&registry, Histogram::with_opts(passes)?)?,
            watch_failures: add(&registry, watch_failures)?,
            outcomes: ["failed", "done"].map(|outcome| outcomes.with_label_values(&[outcome])),
            conditions: [
                condition(ConditionType::Ready, "cluster_ready", "Whether a majority serve.")?,
                condition(
                    ConditionType::Progressing,
                    "cluster_progressing",
                    "Whether a change is under way.",
                )?,
                condition(
                    ConditionType::Degraded,
                    "cluster_degraded",
                    "Whether something needs attention.",
                )?,
            ],
            clusters: Mutex::default(),
            registry,
        })
    }

    pub fn elected(&self, watched: Store<Watched>) {
        self.leader.set(1);
        self.clusters.lock().unwrap().watched = Some(watched);
    }

    pub fn passed(&self, took: Duration, is_done: bool) {
        self.passes.observe(took.as_secs_f64());
        self.outcomes[usize::from(is_done)].inc();
    }

    pub fn reported(&self, namespace: &str, name: &str, status: &ClusterStatus) {
        let Clusters { watched, statuses } = &mut *self.clusters.lock().unwrap();
        statuses.insert(ObjectRef::new(name).within(namespace), status.clone());
        statuses.retain(|cluster, _| exists(watched, cluster));
    }

    fn render(&self) -> String {
        let Clusters { watched, statuses } = &*self.clusters.lock().unwrap();
        for (type_, gauge) in &self.conditions {
            gauge.reset();
            for (cluster, status) in statuses.iter().filter(|(it, _)| exists(watched, it)) {
                let holds = status.condition(*type_).is_some_and(|it| it.status == "True");
                let namespace = cluster.namespace.as_deref().unwrap_or_default();
                gauge.with_label_values(&[namespace, &cluster.name]).set(holds.into());
            }
        }
        TextEncoder::new().encode_to_string(&self.registry.gather()).expect("no family is empty")
    }

    /// Serves `/metrics` for as long as the runtime lives.
    pub async fn serve(self: Arc<Self>, address: SocketAddr) -> Result<(), Error> {
        let listener = TcpListener::bind(address).await;
        let listener = listener.map_err(|cause| Error::Listen { address, cause })?;
        let scrape = move || {
            std::future::ready(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], self.render()))
        };
        let routes = Router::new().route("/metrics", get(scrape));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(())
    }
}

fn exists(watched: &Option<Store<Watched>>, cluster: &ObjectRef<Watched>) -> bool {
    watched.as_ref().is_some_and(|store| store.get(cluster).is_some())
}

fn add<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> prometheus::Result<C> {
    registry.register(Box::new(collector.clone())).map(|()| collector)
}
