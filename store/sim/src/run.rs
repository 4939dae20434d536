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
use crate::history::History;
use crate::scenario::up_to;
use crate::world::{Phase, World};
use crate::{Scenario, Violation, check, faults, panics, receipts};

const CALM: Duration = Duration::from_secs(1);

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
        let world = Rc::new(World::new(scenario.clone()));
        let ended = LocalSet::new().block_on(&runtime, play(&world));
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

async fn play(world: &Rc<World>) -> Result<(), Violation> {
    let Scenario { seed, nodes, placement, clients, storms, latency, .. } = &world.scenario;
    // The scenario was drawn from the seed itself.
    let random = &mut SmallRng::seed_from_u64(!seed);
    world.peer_network.set_latency(*latency);
    world.client_network.set_latency(up_to(random, Duration::from_millis(1)));
    let mut cluster = Cluster::new(world.clone(), random);
    cluster.mend();
    settle(&mut cluster).await?;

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

    for _ in 0..*storms {
        world.enter(Phase::Calm { since: world.now() });
        sleep(CALM).await;
        // The writes without a receipt get their replies first.
        world.enter(Phase::Hush);
        cluster.until("the clients have their replies", |_| world.busy_clients.get() == 0).await?;
        world.enter(Phase::Storm);
        faults::storm(&mut cluster, random).await;
        world.enter(Phase::Hush);
        cluster.until("a majority has ended all transactions", Cluster::is_idle).await?;
        settle(&mut cluster).await?;
    }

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
    settle(&mut cluster).await?;
    cluster.until("no session is left after a restart", is_empty).await?;
    let first_audit = world.history.borrow().connections.len();
    world.history.borrow_mut().first_audit = first_audit;
    for node in 0..*nodes {
        auditor.read_tree(node).await?;
    }
    Ok(())
}

async fn settle(cluster: &mut Cluster) -> Result<(), Violation> {
    cluster.start_all().await;
    cluster.until("the whole cluster has settled", |all| all.is_settled() && all.is_idle()).await
}
