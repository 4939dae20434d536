//! The Kubernetes operator: turns each `Cluster` resource into a running cluster.
//!
//! `api` is the resource, `part` names the objects that it becomes, `build` makes them as values,
//! `reconcile` is one pass over one Cluster, and `controller` decides when a pass runs.
//! `election` picks the one copy of the operator that does all this.

mod api;
mod build;
mod controller;
mod election;
#[cfg(test)]
mod fixtures;
mod metrics;
mod mount;
mod part;
mod reconcile;

use std::net::SocketAddr;
use std::sync::Arc;

pub use api::definition;
use clap::builder::NonEmptyStringValueParser;
use tokio::signal::unix::{SignalKind, signal};

use crate::election::Candidate;
use crate::metrics::Metrics;

/// The field manager of every write.
const MANAGER: &str = "truekeeper-operator";

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The image that nodes run, unless their Cluster names another
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    pub image: String,
    /// Watch only this namespace, in place of all
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    pub namespace: Option<String>,
    /// The Lease, in the operator's own namespace, by which its copies elect the one that works
    #[arg(long, default_value = MANAGER, value_parser = NonEmptyStringValueParser::new())]
    pub lease: String,
    /// Where to serve Prometheus metrics, at /metrics
    #[arg(long, value_name = "ADDR")]
    pub metrics_listen: Option<SocketAddr>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot start the runtime: {0}")]
    Runtime(#[from] std::io::Error),
    #[error("cannot use --metrics-listen {address}: {cause}")]
    Listen { address: SocketAddr, cause: std::io::Error },
    #[error("cannot use the Kubernetes API: {0}")]
    Kubernetes(#[from] kube::Error),
    #[error("the Kubernetes API did not answer within {:?}", controller::PASS_TIMEOUT)]
    Timeout,
    #[error("cannot make up an identity: {0}")]
    Identity(#[from] truekeeper_tls::Error),
    #[error("lost the Lease {0}: another copy took it, or the Kubernetes API did not renew it")]
    LeaseLost(String),
}

/// Runs until SIGTERM or Ctrl-C, with the pod's service account or the current kubeconfig.
pub fn run(options: Options) -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(work_while_elected(options))
}

async fn work_while_elected(options: Options) -> Result<(), Error> {
    let mut terminate = signal(SignalKind::terminate())?;
    let metrics = Arc::new(Metrics::new().expect("the names are valid and distinct"));
    if let Some(address) = options.metrics_listen {
        metrics.clone().serve(address).await?;
    }
    let client = kube::Client::try_default().await?;
    // In a pod, the host's name is the pod's.
    let host = std::env::var("HOSTNAME").unwrap_or_default();
    let identity = format!("{host}_{:.16}", truekeeper_tls::random_secret()?);
    let mut candidate = Candidate::new(client.clone(), options.lease.clone(), identity);

    let term = async {
        candidate.acquire().await;
        tokio::select! {
            () = candidate.hold() => {}
            () = controller::run(client, &options, metrics) => {}
        }
    };
    tokio::select! {
        () = term => return Err(Error::LeaseLost(options.lease.clone())),
        _ = terminate.recv() => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    candidate.release().await;
    Ok(())
}
