//! The node as a process: real sockets, files and signals.

use std::cell::OnceCell;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::rc::Rc;
use std::time::Duration;
use std::{env, io};

use tokio::signal::unix::{SignalKind, signal};
use truekeeper_core::{NodeId, Placement, Security, Settings};
use truekeeper_raft::{Config, Formed, LocalDisk, TlsNetwork};
use truekeeper_tls::Credentials;
use truetime::Reader;

use crate::clock::PageClock;
use crate::port::Ports;
use crate::{Error, Node, Options, control, recovery, room, security};

const DEFAULT_SHARDS: u16 = 4;
const RELOAD_PERIOD: Duration = Duration::from_secs(1);

enum Ending {
    Stopped,
    /// The node must let go of its files and start again.
    Restart,
}

/// Runs until SIGTERM or SIGINT.
pub fn run(options: Options) -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ended = tokio::task::LocalSet::new().block_on(&runtime, async move {
        tokio::task::spawn_local(serve(Rc::new(options))).await.expect("a panic ends the process")
    });
    // A name lookup or a stalled disk must not keep the process alive.
    runtime.shutdown_background();
    match ended {
        Ok(Ending::Stopped) => return Ok(()),
        Ok(Ending::Restart) => {}
        Err(Error::Replication(error)) if error.calls_for_refill() => tracing::error!("{error}"),
        Err(error) => return Err(error),
    }
    let Err(cause) = start_again();
    Err(Error::Settings(format!("the node must be started again, and cannot do that: {cause}")))
}

/// Keeps the process's id, and nothing else: no lock, socket or write in flight.
fn start_again() -> io::Result<!> {
    Err(Command::new(env::current_exe()?).args(env::args_os().skip(1)).exec())
}

async fn serve(options: Rc<Options>) -> Result<Ending, Error> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut stop =
        async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
    let security = security::load(&options.clients)?;
    let asked = Placement::new(options.shards.unwrap_or(DEFAULT_SHARDS), &options.spread)?;

    tokio::select! {
        () = recovery::ended(&options.data_dir) => {}
        () = stop() => return Ok(Ending::Stopped),
    }
    // The disk's lock comes first, so that a second node on this folder disturbs nothing.
    let disk = LocalDisk::open(&options.data_dir)?;
    let started = Rc::new(OnceCell::<Rc<Node>>::new());
    let ports = Ports::bind(options.clone(), started.clone()).await?;
    let (known, settings) = (started.clone(), options.clone());
    tokio::task::spawn_local(truekeeper_control::serve(&options.run_dir, move |request| {
        control::answer(known.get().map(Rc::as_ref), &settings, request)
    })?);

    let has_all_leaders = || started.get().is_some_and(|node| node.has_all_leaders());
    let mut recovery = std::pin::pin!(recovery::requested(&options.data_dir, has_all_leaders));
    let node = tokio::select! {
        node = start(&options, asked, disk) => node?,
        () = &mut recovery => return Ok(Ending::Restart),
        () = stop() => return Ok(Ending::Stopped),
    };
    node.set_security(security.clone());
    started.get_or_init(|| node.clone());
    tracing::info!(index = options.index, "started");
    let driven = node.clone();
    let mut driving = tokio::task::spawn_local(async move { driven.drive().await });
    tokio::select! {
        error = &mut driving => return Err(error.expect("a panic ends the process")),
        never = reload(&node, &ports, &options, security) => match never {},
        never = room::watch(&node, &options) => match never {},
        () = recovery => return Ok(Ending::Restart),
        () = stop() => tracing::info!("stopping"),
    }
    drop(ports);
    node.shut_down().await;
    Ok(Ending::Stopped)
}

async fn start(options: &Options, asked: Placement, disk: LocalDisk) -> Result<Rc<Node>, Error> {
    let network =
        TlsNetwork::bind(options.peer_listen, &Credentials::load(&options.tls_dir)?).await?;
    let formed = Formed::open(
        Config::new(options.index, options.peers.clone(), asked.to_bytes()),
        network,
        disk,
    )
    .await?;
    let placement = Placement::from_bytes(formed.charter())?;
    let differs = options.shards.is_some_and(|shards| shards != placement.shard_count())
        || (!options.spread.is_empty() && asked.spread() != placement.spread());
    if differs {
        return Err(Error::Settings(format!(
            "the cluster was formed with {} shards and the spread points {:?}, which cannot change; \
             leave out --shards and --spread, or give those values",
            placement.shard_count(),
            placement.spread(),
        )));
    }
    let settings = Settings {
        node: NodeId(options.index),
        nodes: options.peers.len() as u16,
        placement,
        max_uncertainty: options.max_uncertainty,
        history_age: options.history,
        seed: rand::random(),
        history_bytes: (options.history_mib as usize) << 20,
        enforce_quota: options.clients.enforce_quota,
    };
    Node::start(
        formed,
        settings,
        PageClock::new(Reader::new(&options.run_dir, options.max_uncertainty))?,
    )
    .await
}

/// Takes up changed credentials. While they are unusable, the last good ones stay.
async fn reload(node: &Node, ports: &Ports, options: &Options, mut current: Security) -> ! {
    let mut complaint = None;
    loop {
        tokio::time::sleep(RELOAD_PERIOD).await;
        let users = security::load(&options.clients).map(|loaded| {
            if loaded != current {
                tracing::info!("reloaded the superusers and SASL users");
                current = loaded;
                node.set_security(current.clone());
            }
        });
        let problem = ports.reload_certificates().and(users).err().map(|error| error.to_string());
        if let Some(new) = problem.as_ref().filter(|_| problem != complaint) {
            tracing::warn!("keeping the earlier credentials: {new}");
        }
        complaint = problem;
    }
}
