//! The HTTP API.

mod admin;
mod budget;
mod cluster;
mod data;
mod extract;
mod gateway;
mod guard;
mod listener;
mod metrics;
mod openapi;
mod problem;
mod routes;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, SemaphorePermit, watch};
use truekeeper_client::Reference;
use truetime::{Interval, Reader};

use crate::publisher::Report;
use crate::{Error, Options};
use budget::Budget;
use gateway::Gateway;
use listener::Tls;
use problem::Refusal;

/// The zxid that a raw answer holds at, or that a watch starts after.
const AT_HEADER: &str = "truekeeper-at";
/// For all large bodies together.
const BUDGET_BYTES: usize = 256 << 20;
/// Reads at once of many znodes or versions. Each answer may have 64 MiB.
const MAX_BULK_READS: usize = 4;
const BULK_PATIENCE: Duration = Duration::from_secs(4);

/// On which ports the calls about znodes and sessions are served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DataApi {
    On,
    Https,
    Off,
}

/// What the ports share.
struct Site {
    router: TowerToHyperService<Router>,
    allowed_hosts: Vec<String>,
    admin_token_file: Option<PathBuf>,
    max_connections: usize,
}

type Shared = State<Arc<Api>>;

/// What the handlers share.
struct Api {
    reference: Reference,
    /// The API reads the page as the node does, so both see the same time.
    page: Mutex<Reader>,
    reports: watch::Receiver<Report>,
    node: truekeeper_control::Client,
    data_api: DataApi,
    gateway: Arc<Gateway>,
    budget: Budget,
    bulk_reads: Semaphore,
}

impl Api {
    /// The interval, or why there is none.
    fn time(&self) -> Result<Interval, String> {
        self.page.lock().unwrap().now().map_err(|why| self.reports.borrow().explain(why))
    }

    async fn bulk_turn(&self) -> Result<SemaphorePermit<'_>, Refusal> {
        let turn = tokio::time::timeout(BULK_PATIENCE, self.bulk_reads.acquire()).await;
        turn.ok().and_then(Result::ok).ok_or_else(|| Refusal::busy("reads of many znodes"))
    }
}

impl Site {
    fn new(options: &Options, reference: Reference, reports: watch::Receiver<Report>) -> Arc<Self> {
        let max_connections = listener::connection_limit();
        let budget = Budget::new(BUDGET_BYTES);
        let api = Api {
            reference,
            page: Reader::new(&options.run_dir, options.max_uncertainty).into(),
            reports,
            node: truekeeper_control::Client::new(&options.run_dir),
            data_api: options.data_api,
            // The other half stays free for probes and heartbeats.
            gateway: Gateway::new(options.run_dir.clone(), budget.clone(), max_connections / 2),
            budget,
            bulk_reads: Semaphore::new(MAX_BULK_READS),
        };
        let router = TowerToHyperService::new(routes::router().with_state(api.into()));
        let allowed_hosts = options.http_allow_host.clone();
        let admin_token_file = options.admin_token_file.clone();
        Arc::new(Self { router, allowed_hosts, admin_token_file, max_connections })
    }
}

/// Binds the ports, and serves them in tasks of the current runtime.
pub async fn start(
    options: &Options,
    reference: Reference,
    reports: watch::Receiver<Report>,
) -> Result<(), Error> {
    let site = Site::new(options, reference, reports);
    let bind = async |flag, at| TcpListener::bind(at).await.map_err(Error::at(flag, at));

    if let (Some(address), Some(folder)) = (options.https_listen, &options.tls_dir) {
        let tls = Tls::load(folder.clone())?;
        let socket = bind("--https-listen", address).await?;
        tokio::spawn(listener::serve(socket, Some(tls), site.clone()));
    }
    tokio::spawn(listener::serve(bind("--http-listen", options.http_listen).await?, None, site));
    Ok(())
}
