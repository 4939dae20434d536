//! Random faults under load. Whatever any node applied must be a prefix of one history.

use std::collections::BTreeMap;

use bytes::Bytes;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::time::sleep;
use truekeeper_raft::{GroupId, NodeIndex};

use crate::cluster::{Cluster, MILLISECOND, address, simulate};
use crate::ledger::Line;

const GROUPS: GroupId = 2;

#[derive(Default)]
struct History {
    /// The longest that any node has applied.
    applied: Vec<Line>,
    /// Each term's leader and what it proposed.
    terms: BTreeMap<u64, (NodeIndex, Vec<Bytes>)>,
}

impl History {
    fn propose(&mut self, cluster: &Cluster, node: NodeIndex, group: GroupId, payload: Bytes) {
        if let (Some(leader), term) = cluster.node(node).ledger.leader(group) {
            let (known, proposed) = self.terms.entry(term).or_insert((leader, Vec::new()));
            assert_eq!(*known, leader, "term {term} has two leaders");
            proposed.extend((leader == node).then(|| payload.clone()));
        }
        cluster.handle(node).propose(group, payload);
    }

    fn check(&mut self, cluster: &Cluster, group: GroupId) {
        for node in cluster.indexes() {
            let lines = cluster.node(node).ledger.book(group).lines.borrow();
            let common = lines.len().min(self.applied.len());
            assert!(lines[..common] == self.applied[..common], "node {node} has diverged");
            self.applied.extend_from_slice(&lines[common..]);
        }
    }

    fn check_prefixes(&self) {
        for lines in self.applied.chunk_by(|one, next| one.0 == next.0) {
            let proposed = self.terms[&lines[0].0].1.iter().take(lines.len());
            assert!(lines.iter().map(|line| &line.1).eq(proposed), "a term has a gap");
        }
    }
}

async fn inject_fault(cluster: &mut Cluster, random: &mut StdRng, may_wipe: &mut bool) {
    let (node, other) =
        (random.random_range(cluster.indexes()), random.random_range(cluster.indexes()));
    match random.random_range(0..14) {
        0 => cluster.kill(node).await,
        1 | 2 => cluster.cut_power(node).await,
        3 => cluster.isolate(node),
        4 => cluster.network.set_blocked(&address(node), &address(other), true),
        5 => cluster.network.reset(&address(node), &address(other)),
        6 if cluster.has_started(node) => cluster.handle(node).transfer_leadership(0, other),
        7 => cluster.node(node).disk.set_sync_time((1 << random.random_range(0..12)) * MILLISECOND),
        8 if std::mem::take(may_wipe) => cluster.wipe(node).await,
        9 | 10 => cluster.network.heal(),
        _ => cluster.start_all(),
    }
}

/// Returns each group's entries.
async fn run_seed(seed: u64, rounds: usize) -> Vec<Vec<Line>> {
    let mut random = StdRng::seed_from_u64(seed);
    let mut cluster = Cluster::new(if seed % 4 == 3 { 5 } else { 3 }, GROUPS, seed);
    let mut histories = Vec::from_iter((0..GROUPS).map(|_| History::default()));
    cluster.start_all();
    for _ in 0..rounds {
        cluster.settle().await;
        let mut may_wipe = true;
        for _ in 0..25 {
            for _ in 0..random.random_range(1..20) {
                for (group, history) in (0..).zip(&mut histories) {
                    for node in cluster.running() {
                        history.propose(
                            &cluster,
                            node,
                            group,
                            cluster.payload(random.random_range(8..200)),
                        );
                    }
                }
                sleep((1 << random.random_range(0..8)) * MILLISECOND).await;
            }
            (0..).zip(&mut histories).for_each(|(group, history)| history.check(&cluster, group));
            inject_fault(&mut cluster, &mut random, &mut may_wipe).await;
        }
        cluster.network.heal();
        cluster.indexes().for_each(|node| cluster.node(node).disk.set_sync_time(MILLISECOND));
        cluster.start_all();
    }
    cluster.settle().await;
    for (group, history) in (0..).zip(&mut histories) {
        cluster.handle(group).confirm_leadership(group).await.unwrap();
        history.check(&cluster, group);
        history.check_prefixes();
        let kept = cluster.node(group).ledger.payloads(group).len();
        assert!(kept > 0 && kept == history.applied.len(), "applied entries were lost");
    }
    histories.into_iter().map(|history| history.applied).collect()
}

/// `RAFT_SEEDS=100..200` runs others.
#[test]
fn nothing_applied_is_lost_and_the_cluster_recovers() {
    let seeds = std::env::var("RAFT_SEEDS").unwrap_or_else(|_| "2..4".into());
    let (first, end) = seeds.split_once("..").expect("RAFT_SEEDS is a range such as 0..8");
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        println!("RAFT_SEEDS={seed}..{}", seed + 1);
        simulate(run_seed(seed, 2));
    }
}

#[test]
fn a_seed_replays_its_run() {
    assert!(simulate(run_seed(0, 1)) == simulate(run_seed(0, 1)));
}
