//! Storms: a few seconds of faults, one upon another.

use std::time::Duration;

use rand::Rng;
use rand::rngs::SmallRng;
use tokio::time::sleep;
use truekeeper_raft::NodeIndex;

use crate::client::CLIENT_ADDRESS;
use crate::clock::ClockState;
use crate::cluster::Cluster;
use crate::scenario::{pick, up_to};
use crate::world::address;

const FAULTS_PER_STORM: usize = 14;
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
const MOST_CLOCK_ERROR_MILLIS: i64 = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fault {
    Kill,
    Terminate,
    CutPower,
    CutAllPower,
    Wipe,
    Pause,
    SlowDisk,
    FailDisk,
    Isolate,
    Partition,
    BlockOneWay,
    ResetPeers,
    BlockReplies,
    ResetClients,
    MoveLeaders,
    LoseClock,
    WrongClock,
}

/// Leaves the network, disks and clocks mended, and at most a minority of the nodes down.
pub async fn storm(cluster: &mut Cluster, random: &mut SmallRng) {
    use Fault::*;
    #[rustfmt::skip]
    let mut kinds = vec![
        Kill, Terminate, CutPower, CutAllPower, Wipe, Pause, SlowDisk, FailDisk, Isolate, Partition,
        BlockOneWay, ResetPeers, BlockReplies, ResetClients, MoveLeaders, LoseClock,
    ];
    // A few kinds at a time reach states that a mix of all would cut short.
    kinds.retain(|&kind| random.random_ratio(2, 5) && (kind != Wipe || cluster.hosts.len() > 1));
    kinds.extend(if cluster.world.scenario.wrong_clocks { [WrongClock; 2] } else { [Kill, Pause] });
    let mut wiped = false;
    for _ in 0..FAULTS_PER_STORM {
        let fault = pick(random, &kinds);
        if fault == Wipe {
            // A second one could take the data of a majority.
            kinds.retain(|&kind| kind != Wipe);
            wiped = true;
        }
        inject(fault, cluster, random).await;
        let longest = Duration::from_millis(pick(random, &[10, 100, 400, 2_500]));
        sleep(up_to(random, longest)).await;
        if random.random_ratio(2, 3) {
            tracing::info!("mending all");
            cluster.mend();
            cluster.start_all().await;
            sleep(up_to(random, Duration::from_millis(600))).await;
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
        Fault::Pause => host.pause(up_to(random, LONGEST_PAUSE)),
        Fault::SlowDisk => {
            host.disk.set_sync_time(Duration::from_millis(1 << random.random_range(4..12)));
        }
        Fault::FailDisk => host.fail_disk(),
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
        Fault::WrongClock => {
            let millis = random.random_range(-MOST_CLOCK_ERROR_MILLIS..=MOST_CLOCK_ERROR_MILLIS);
            host.clock.set(ClockState::Wrong { millis });
        }
    }
}
