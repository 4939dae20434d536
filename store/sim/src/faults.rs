//! Storms: a few seconds of faults, one upon another.

use std::time::Duration;

use rand::RngExt;
use rand::rngs::SmallRng;
use tokio::time::sleep;
use truekeeper_raft::NodeIndex;

use crate::Reference;
use crate::client::CLIENT_ADDRESS;
use crate::clock::ClockState;
use crate::cluster::Cluster;
use crate::datagrams::Weather;
use crate::scenario::{pick, up_to};
use crate::world::address;

const FAULTS_PER_STORM: usize = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// Errors that peers cannot see, that they can, and that the cluster must shift its time for.
const CLOCK_ERROR_MILLIS: [i64; 4] = [50, 500, 4_000, 3_600_000];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    Kill,
    Terminate,
    CutPower,
    CutAllPower,
    Wipe,
    DamageDisk,
    Pause,
    SlowDisk,
    /// Its syncs fail, as they do once no byte is left.
    FailDisk,
    /// It is nearly full.
    FillDisk,
    Isolate,
    Partition,
    BlockOneWay,
    ResetPeers,
    BlockReplies,
    ResetClients,
    MoveLeaders,
    LoseClock,
    KillSidecar,
    SpoilDatagrams,
    StepTimeOfDay,
    WrongClock,
    /// All clocks are wrong alike.
    WrongReference,
}

/// Leaves the network, disks and clocks mended, and at most a minority of the nodes down.
pub async fn storm(cluster: &mut Cluster, random: &mut SmallRng) {
    use Fault::*;
    #[rustfmt::skip]
    let mut kinds = vec![
        Kill, Terminate, CutPower, CutAllPower, Pause, SlowDisk, FailDisk, Isolate, Partition,
        BlockOneWay, ResetPeers, BlockReplies, ResetClients, MoveLeaders, LoseClock,
    ];
    let scenario = &cluster.world.scenario;
    kinds.extend((scenario.nodes > 1).then(|| pick(random, &[Wipe, DamageDisk])));
    if scenario.reference == Reference::Cluster {
        kinds.extend([KillSidecar, SpoilDatagrams, StepTimeOfDay]);
    }
    // A few kinds at a time reach states that a mix of all would cut short.
    kinds.retain(|_| random.random_ratio(2, 5));
    kinds.extend(scenario.full_disks.then_some(FillDisk));
    kinds.extend(match scenario.wrong_clocks {
        true => [WrongClock, pick(random, &[WrongClock, WrongReference])],
        false => [Kill, Pause],
    });
    let mut wiped = false;
    for _ in 0..FAULTS_PER_STORM {
        let fault = pick(random, &kinds);
        if matches!(fault, Wipe | DamageDisk) {
            // A second one could take the data of a majority.
            kinds.retain(|&kind| kind != fault);
            wiped = true;
        }
        inject(fault, cluster, random).await;
        let longest = Duration::from_millis(pick(random, &[10, 100, 400, 2_500]));
        sleep(up_to(random, longest)).await;
        if random.random_ratio(2, 3) {
            tracing::info!("mending all");
            cluster.mend();
            cluster.start_all().await;
            sleep(up_to(random, Duration::from_millis(400))).await;
        }
    }
    cluster.mend();
    cluster.start_all().await;
    // A wiped node has no vote until it is filled again.
    for _ in 0..if wiped { 0 } else { random.random_range(0..=cluster.hosts.len() / 2) } {
        inject(CutPower, cluster, random).await;
    }
}

async fn inject(fault: Fault, cluster: &mut Cluster, random: &mut SmallRng) {
    let Cluster { world, hosts } = cluster;
    let nodes = 0..world.scenario.nodes;
    let [node, other]: [NodeIndex; 2] = [(); 2].map(|()| random.random_range(nodes.clone()));
    tracing::info!(?fault, node, other);
    let (peers, here, there) = (&world.peer_network, address(node), address(other));
    // It holds for the connections that the fault makes the nodes open.
    peers.set_latency(up_to(random, world.scenario.latency));
    let host = &mut hosts[usize::from(node)];
    match fault {
        Fault::Kill => host.kill().await,
        Fault::Terminate => host.terminate(),
        Fault::CutPower => host.cut_power().await,
        Fault::CutAllPower => {
            for host in hosts {
                host.cut_power().await;
            }
        }
        Fault::Wipe => host.wipe().await,
        Fault::DamageDisk => host.damage_disk().await,
        Fault::Pause => host.pause(up_to(random, LONGEST_PAUSE)),
        Fault::SlowDisk => {
            host.disk.set_sync_time(Duration::from_millis(1 << random.random_range(4..12)));
        }
        Fault::FailDisk => host.fail_disk(),
        Fault::FillDisk => {
            world.history.borrow_mut().ran_out_of_room = true;
            host.node().inspect(|node| node.set_full(true));
        }
        Fault::Isolate => nodes.for_each(|other| peers.partition(&here, &address(other))),
        Fault::Partition => peers.partition(&here, &there),
        Fault::BlockOneWay => peers.set_blocked(&here, &there, true),
        Fault::ResetPeers => peers.reset(&here, &there),
        Fault::BlockReplies => world.client_network.set_blocked(&here, CLIENT_ADDRESS, true),
        Fault::ResetClients => world.client_network.reset(&here, CLIENT_ADDRESS),
        Fault::MoveLeaders => {
            for shard in world.scenario.placement.shards() {
                host.node().inspect(|node| node.replication().transfer_leadership(shard.0, other));
            }
        }
        Fault::LoseClock => host.clock.set(ClockState::Unavailable),
        Fault::KillSidecar => world.sidecars[usize::from(node)].kill(),
        Fault::SpoilDatagrams => world.datagrams.weather.set(Weather {
            longest_delay: Duration::from_millis(1 << random.random_range(2..10)),
            mishap: random.random_range(0.0..0.6),
        }),
        Fault::StepTimeOfDay => {
            world.sidecars[usize::from(node)].day_error_millis.set(clock_error_millis(random));
        }
        Fault::WrongClock => host.clock.set(wrong_clock(random)),
        Fault::WrongReference => {
            let wrong = wrong_clock(random);
            hosts.iter().for_each(|host| host.clock.set(wrong));
        }
    }
}

fn wrong_clock(random: &mut SmallRng) -> ClockState {
    ClockState::Wrong { millis: clock_error_millis(random) }
}

fn clock_error_millis(random: &mut SmallRng) -> i64 {
    let most = pick(random, &CLOCK_ERROR_MILLIS);
    let millis = random.random_range(-most..=most);
    tracing::info!(millis, "the clock is off");
    millis
}
