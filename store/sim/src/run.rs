//! One run from start to end: calms and storms in turn, then the audit and the checks.

use std::rc::Rc;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::SmallRng;
use tokio::task::{JoinSet, LocalSet};
use tokio::time::sleep;

use crate::audit::Auditor;
use crate::client::{CLIENT_ADDRESS, Client};
use crate::cluster::Cluster;
use crate::historian::Historian;
use crate::history::History;
use crate::host::Host;
use crate::scenario::up_to;
use crate::world::{Phase, World};
use crate::{Scenario, Violation, check, faults, panics, receipts};

const CALM: Duration = Duration::from_millis(600);
/// A node that has just started or woken has yet to compare its time and notice its dead links.
const AFTERSHOCKS: Duration = Duration::from_millis(500);
/// Shards that a wrong clock took a few seconds ahead wait for the time to catch up.
const CLOCK_AFTERSHOCKS: Duration = Duration::from_secs(7);

pub struct Report {
    pub history: History,
    pub violations: Vec<Violation>,
    /// The violations that the scenario's wrong clocks are allowed to cause (P9).
    pub excused: Vec<Violation>,
}

pub fn replay_command(seed: u64) -> String {
    format!("cargo run -p truekeeper-sim -- {seed} --log truekeeper=debug")
}

pub fn run(scenario: &Scenario) -> Report {
    let ((history, mut violations), panic) = panics::watch(scenario.seed, || {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().expect("it needs no I/O");
        let _timers = runtime.enter();
        // The scenario was drawn from the seed itself.
        let random = &mut SmallRng::seed_from_u64(!scenario.seed);
        let world = Rc::new(World::new(scenario.clone(), random));
        let ended = LocalSet::new().block_on(&runtime, play(&world, random));
        (
            world.history.take(),
            Vec::from_iter(ended.err().into_iter().chain(world.violations.take())),
        )
    });
    violations.splice(..0, panic);
    // Without the audit, the writes whose replies were lost cannot be placed.
    if violations.is_empty() {
        violations = check(&history);
    }
    let is_excused = |found: &Violation| scenario.wrong_clocks && found.promise.needs_the_clock();
    let (excused, violations) = violations.into_iter().partition(is_excused);
    Report { history, violations, excused }
}

async fn play(world: &Rc<World>, random: &mut SmallRng) -> Result<(), Violation> {
    let Scenario { nodes, placement, clients, storms, latency, wrong_clocks, .. } = &world.scenario;
    world.peer_network.set_latency(*latency);
    world.client_network.set_latency(up_to(random, Duration::from_millis(1)));
    let mut cluster = Cluster::new(world.clone(), random);
    cluster.mend();
    settle(&mut cluster, AFTERSHOCKS).await?;

    let port = Rc::new(world.client_network.bind(CLIENT_ADDRESS));
    let auditor = Auditor { world, port: &port };
    let folders = Vec::from_iter((0..*clients).map(|client| {
        Vec::from_iter(placement.shards().map(|shard| receipts::folder(client, shard, placement)))
    }));
    auditor.create(&folders).await?;
    let mut running = JoinSet::new();
    for own in &folders {
        running.spawn_local(Client::new(world.clone(), port.clone(), own.clone(), random).run());
    }
    let (historian_port, own_random) = (port.clone(), SmallRng::from_rng(random));
    let historian = Historian { world: world.clone(), port: historian_port, random: own_random };
    running.spawn_local(historian.run());

    for _ in 0..*storms {
        calm(&cluster).await?;
        world.enter(Phase::Storm);
        faults::storm(&mut cluster, random).await;
        world.enter(Phase::Hush);
        cluster.until("a majority has ended all transactions", Cluster::is_idle).await?;
        settle(&mut cluster, if *wrong_clocks { CLOCK_AFTERSHOCKS } else { AFTERSHOCKS }).await?;
    }
    calm(&cluster).await?;

    world.enter(Phase::Over);
    for node in 0..*nodes {
        auditor.write_to(node, &folders[0]).await?;
    }
    let is_empty = |cluster: &Cluster| cluster.has_no_sessions() && cluster.is_idle();
    running.shutdown().await;
    cluster.until("all sessions have expired", is_empty).await?;
    // What only memory held is gone before the audit (P1).
    for host in &mut cluster.hosts {
        host.cut_power().await;
    }
    settle(&mut cluster, AFTERSHOCKS).await?;
    cluster.until("no session is left after a restart", is_empty).await?;
    let first_audit = world.history.borrow().connections.len();
    world.history.borrow_mut().first_audit = first_audit;
    world.history.borrow_mut().time_shifted = cluster.has_shifted_its_time();
    for node in 0..*nodes {
        auditor.read_tree(node).await?;
    }
    Ok(())
}

async fn calm(cluster: &Cluster) -> Result<(), Violation> {
    let (world, since) = (&cluster.world, cluster.world.now());
    world.enter(Phase::Calm { since });
    sleep(CALM).await;
    // The writes without a receipt must have their replies before any fault.
    world.enter(Phase::Hush);
    cluster.until("the clients have their replies", |_| world.busy_clients.get() == 0).await?;
    world.history.borrow_mut().calms.push(since..world.now());
    Ok(())
}

async fn settle(cluster: &mut Cluster, aftershocks: Duration) -> Result<(), Violation> {
    let is_settled = |cluster: &Cluster| cluster.is_settled() && cluster.is_idle();
    cluster.start_all().await;
    // A node that finds its files damaged starts again.
    let has_stopped = |cluster: &Cluster| !cluster.hosts.iter().all(Host::is_up);
    cluster.until("the cluster has settled", |it| is_settled(it) || has_stopped(it)).await?;
    cluster.start_all().await;
    cluster.until("the whole cluster has settled", is_settled).await?;
    sleep(aftershocks).await;
    cluster.until("the whole cluster has stayed settled", is_settled).await?;
    cluster.hosts.iter().for_each(|host| host.is_damaged.set(false));
    Ok(())
}
