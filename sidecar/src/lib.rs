//! The process beside each node: it bounds the time, and serves the HTTP API and metrics.
//!
//! One thread keeps the time, from the cluster's own clock (`cluster`) or from sources of UTC
//! (`utc`), and publishes it in the page that the node reads. HTTP runs on another thread, so no
//! request can delay a sample.

mod cluster;
mod endpoint;
mod error;
mod exchange;
mod handover;
mod host;
mod http;
mod options;
mod publisher;
mod quorum;
mod stamped_socket;
mod utc;

use std::path::Path;
use std::time::Duration;
use std::{fs, io, thread};

use tokio::signal::unix::{SignalKind, signal};
use truekeeper_client::Reference;

pub use error::Error;
pub use options::Options;
use publisher::Publisher;

/// The cluster's clock without its I/O, for a simulator to drive.
pub mod clock {
    pub use crate::cluster::{CRYSTAL_PPM, Clock, Mark, POLL, Packet};
    pub use crate::host::Now;
}

/// How long a sidecar that is told to stop keeps the time for a node that still runs.
const LINGER: Duration = Duration::from_secs(5);
const LINGER_POLL: Duration = Duration::from_millis(50);

/// Runs until SIGTERM or Ctrl-C. The threads that keep the time end with the process.
pub fn run(options: Options) -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(Error::Process)?.block_on(serve(options))
}

async fn serve(options: Options) -> Result<(), Error> {
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::Process)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::Process)?;
    let mut told_to_stop = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };

    let (extra, max) = (options.extra_uncertainty, options.max_uncertainty);
    if extra >= max {
        return Err(Error::NeverBounded { extra, max });
    }
    if let Some(path) = &options.admin_token_file {
        read_secret("--admin-token-file", path, 1)?;
    }
    let run_dir = &options.run_dir;
    fs::create_dir_all(run_dir).map_err(Error::at("--run-dir", run_dir.display()))?;
    let publisher = Publisher::new(truetime::Writer::open(run_dir)?, extra, max);
    let probes = utc::probes(&options)?;
    let reference = if probes.is_empty() { Reference::Cluster } else { Reference::Utc };
    http::start(&options, reference, publisher.reports()).await?;
    if probes.is_empty() {
        let driver = cluster::Driver::new(&options, publisher)?;
        spawn("clock", move || driver.run());
    } else {
        let handover = handover::Handover::begin(&options)?;
        spawn("clock", move || utc::run(probes, handover, publisher));
    }
    tracing::info!(http = %options.http_listen, %reference, "sidecar {} runs", options.index);

    told_to_stop().await;
    // A node that was told to stop at the same moment needs the time to hand over its shards.
    let node = truekeeper_control::Client::new(run_dir);
    let node_gone = async {
        while node.status().await.is_ok() {
            tokio::time::sleep(LINGER_POLL).await;
        }
    };
    tokio::select! {
        _ = tokio::time::timeout(LINGER, node_gone) => {}
        () = told_to_stop() => {}
    }
    tracing::info!("sidecar {} stops", options.index);
    Ok(())
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> thread::Thread {
    let spawned = thread::Builder::new().name(name.into()).spawn(work);
    spawned.expect("the system allows a few threads").thread().clone()
}

/// White space around the secret is not part of it.
fn read_secret(flag: &'static str, path: &Path, min_bytes: usize) -> Result<Vec<u8>, Error> {
    let blame = Error::at(flag, path.display());
    let secret = fs::read(path).map_err(&blame)?.trim_ascii().to_vec();
    if secret.len() < min_bytes {
        let text = format!("it holds {} bytes, and needs {min_bytes} or more", secret.len());
        return Err(blame(io::Error::other(text)));
    }
    Ok(secret)
}
