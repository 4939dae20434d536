//! The Kubernetes operator: turns each `Cluster` resource into a running cluster.
//!
//! `api` is the resource, `part` names the objects that it becomes, `build` makes them as values,
//! `reconcile` is one pass over one Cluster, and `controller` decides when a pass runs.

mod api;
mod build;
mod controller;
#[cfg(test)]
mod fixtures;
mod part;
mod reconcile;

pub use api::definition;
use clap::builder::NonEmptyStringValueParser;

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
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot start the runtime: {0}")]
    Runtime(#[from] std::io::Error),
    #[error("cannot use the Kubernetes API: {0}")]
    Kubernetes(#[from] kube::Error),
    #[error("the Kubernetes API did not answer within {:?}", controller::PASS_TIMEOUT)]
    Timeout,
}

/// Runs until SIGTERM or Ctrl-C, with the pod's service account or the current kubeconfig.
pub fn run(options: Options) -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(controller::run(options))
}
