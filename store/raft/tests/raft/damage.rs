//! A node that finds damage refills itself, and a lost majority waits for an explicit recovery.

use std::assert_matches;
use std::collections::BTreeMap;

use tokio::time::{sleep, timeout};
use truekeeper_raft::memory::MemoryDisk;
use truekeeper_raft::{Error, NodeIndex, Survivor};

use crate::cluster::{Cluster, MILLISECOND, SECOND, simulate};
use crate::ledger::Ledger;

const GROUPS: u16 = 2;

type Change = fn(&mut Vec<u8>);

/// Each node has a snapshot of group 0, and entries after it.
async fn filled(nodes: NodeIndex) -> Cluster {
    let cluster = Cluster::formed(nodes, GROUPS).await;
    cluster.write_many(0, 90).await;
    cluster.write_many(1, 3).await;
    sleep(SECOND).await;
    // A commit index reaches the disk with the next write.
    cluster.write(1, 8).await;
    cluster.settle().await;
    assert!(cluster.node(0).disk.files().contains_key("snapshot-000"));
    cluster
}

fn files_aside(cluster: &Cluster, node: NodeIndex) -> BTreeMap<String, Vec<u8>> {
    let files = cluster.node(node).disk.files().into_iter();
    let aside = files.filter_map(|(name, data)| Some((name.strip_prefix("aside-")?.into(), data)));
    aside.collect()
}

fn oldest_segment(cluster: &Cluster, node: NodeIndex) -> String {
    cluster.node(node).disk.files().into_keys().find(|name| name.starts_with("log-")).unwrap()
}

/// Flips a bit while the node is down, and starts it until it has noticed.
async fn damage(cluster: &mut Cluster, node: NodeIndex, file: &str) {
    cluster.kill(node).await;
    cluster.node(node).disk.damage(file, |data| data[20] ^= 1);
    cluster.start(node);
    assert_matches!(cluster.outcome(node).await, Err(Error::Damaged { .. }));
    cluster.kill(node).await;
}

/// Does what the process does when its node has ended.
async fn restart_after_failure(cluster: &mut Cluster, node: NodeIndex) -> Error {
    let error = timeout(30 * SECOND, cluster.handle(node).failed()).await.expect("it goes on");
    assert!(error.calls_for_refill(), "{error}");
    cluster.kill(node).await;
    cluster.start(node);
    error
}

async fn recover(disk: MemoryDisk) -> Vec<String> {
    let (survivor, ledger) = (Survivor::open(disk).await.unwrap(), Ledger::new(GROUPS));
    let damage = survivor.replay(GROUPS, &*ledger).await.unwrap();
    survivor.found_cluster(GROUPS, &*ledger, 99).await.unwrap();
    damage.iter().map(Error::to_string).collect()
}

#[test]
fn a_damaged_node_keeps_one_set_of_files_aside_and_refills_itself() {
    simulate(async {
        let mut cluster = filled(3).await;
        let written = cluster.node(0).ledger.payloads(0);
        for file in ["snapshot-000", "identity", "log"] {
            let file = if file == "log" { oldest_segment(&cluster, 0) } else { file.into() };
            damage(&mut cluster, 0, &file).await;
            let mut damaged = cluster.node(0).disk.files();
            damaged.retain(|name, _| !name.starts_with("aside-"));
            cluster.start(0);
            cluster.settle().await;
            assert!(files_aside(&cluster, 0) == damaged);
            assert!(cluster.node(0).disk.files()["identity"] != damaged["identity"]);
            assert_eq!(cluster.node(0).ledger.payloads(0), written);
        }
    });
}

#[test]
fn a_running_node_finds_damage_in_files_that_it_has_no_need_to_read() {
    simulate(async {
        let mut cluster = filled(3).await;
        let flip = |data: &mut Vec<u8>| *data.last_mut().unwrap() ^= 1;
        let flip_in_record = |data: &mut Vec<u8>| data[600] ^= 1;
        // At the next start, this would pass for a log that was never written.
        let blank = |data: &mut Vec<u8>| data[512..].fill(0);
        let cut = |data: &mut Vec<u8>| data.truncate(data.len() / 2);
        let cases: [(&str, Change); 6] = [
            ("snapshot-000", flip),
            ("snapshot-000", cut),
            ("identity", flip),
            ("log", flip_in_record),
            ("log", blank),
            ("log", cut),
        ];
        for (name, change) in cases {
            cluster.write_many(0, 90).await;
            sleep(SECOND).await;
            let name = if name == "log" { oldest_segment(&cluster, 1) } else { name.into() };
            cluster.node(1).disk.damage(&name, change);
            let error = restart_after_failure(&mut cluster, 1).await;
            assert!(matches!(&error, Error::Damaged { file, .. } if *file == name), "{error}");
            cluster.settle().await;
            assert!(files_aside(&cluster, 1).contains_key(&name));
        }
    });
}

#[test]
fn setting_files_aside_outlasts_a_power_cut_at_any_moment() {
    simulate(async {
        let mut cluster = filled(3).await;
        damage(&mut cluster, 2, "snapshot-000").await;
        let damaged = cluster.node(2).disk.files();
        let mut lives = 0;
        while !cluster.has_started(2) {
            cluster.cut_power(2).await;
            cluster.start(2);
            // Each life gets one step further.
            let syncs = cluster.node(2).disk.syncs() + 1 + lives / 4;
            while cluster.node(2).disk.syncs() < syncs && !cluster.has_started(2) {
                sleep(MILLISECOND).await;
            }
            lives += 1;
        }
        cluster.settle().await;
        assert!(lives > 4 && files_aside(&cluster, 2) == damaged);
    });
}

#[test]
fn without_a_sound_majority_no_file_is_touched_and_no_cluster_is_founded() {
    for (damaged, wiped) in [(0..2, 0..0), (0..3, 0..0), (1..3, 0..1), (2..3, 0..2), (0..1, 1..3)] {
        simulate(async {
            let mut cluster = filled(3).await;
            let mut before = Vec::new();
            for node in damaged {
                damage(&mut cluster, node, "identity").await;
                before.push((node, cluster.node(node).disk.files()));
            }
            for node in wiped {
                cluster.wipe(node).await;
            }
            cluster.start_all();
            sleep(20 * SECOND).await;
            for (node, files) in before {
                assert!(!cluster.has_started(node) && cluster.node(node).disk.files() == files);
            }
            for node in cluster.running() {
                assert!(cluster.handle(node).status().iter().all(|group| group.leader.is_none()));
                assert_eq!(cluster.node(node).ledger.payloads(0).len(), 90);
            }
        });
    }
}

#[test]
fn a_node_with_only_files_aside_helps_to_found_nothing() {
    for node in [0, 1] {
        simulate(async {
            let mut cluster = Cluster::new(3, 1, 0);
            let files = BTreeMap::from([("aside-unusable".into(), Vec::new())]);
            cluster.node_mut(node).disk = MemoryDisk::holding(files);
            cluster.start_all();
            sleep(10 * SECOND).await;
            assert_eq!(cluster.running().count(), 0);
        });
    }
}

#[test]
fn a_recovered_cluster_takes_in_damaged_wiped_and_outdated_nodes() {
    simulate(async {
        let mut cluster = filled(5).await;
        let written = [0, 1].map(|group| cluster.node(4).ledger.payloads(group));
        damage(&mut cluster, 0, "identity").await;
        cluster.wipe(1).await;
        cluster.wipe(2).await;
        cluster.kill(4).await;
        cluster.start(0);
        cluster.start(1);
        cluster.outcome(1).await.unwrap();

        let old = cluster.node(4).disk.files();
        assert_eq!(recover(cluster.node(4).disk.clone()).await, [""; 0]);
        assert!(old.iter().all(|(name, data)| files_aside(&cluster, 4)[name] == *data));
        cluster.start(4);
        for node in [1, 3] {
            let error = restart_after_failure(&mut cluster, node).await;
            assert_matches!(error, Error::Replaced(_));
        }
        cluster.start(2);
        cluster.settle().await;
        assert_eq!([0, 1].map(|group| cluster.node(0).ledger.payloads(group)), written);
        cluster.kill(4).await;
        cluster.write(0, 8).await;
    });
}

#[test]
fn a_needless_recovery_gives_way_to_the_majority() {
    simulate(async {
        let mut cluster = filled(3).await;
        cluster.kill(2).await;
        let later = cluster.write(0, 8).await;
        cluster.write(1, 8).await;
        recover(cluster.node(2).disk.clone()).await;
        cluster.start(2);
        cluster.outcome(2).await.unwrap();
        assert_matches!(restart_after_failure(&mut cluster, 2).await, Error::NotLost(_));
        cluster.settle().await;
        assert!(cluster.node(2).ledger.has(0, &later));
    });
}

#[test]
fn a_needless_recovery_gives_way_to_a_majority_that_is_still_electing() {
    simulate(async {
        let mut cluster = filled(3).await;
        cluster.kill(2).await;
        let later = cluster.write(0, 8).await;
        recover(cluster.node(2).disk.clone()).await;
        cluster.kill(0).await;
        cluster.kill(1).await;
        cluster.start_all();
        cluster.outcome(2).await.unwrap();
        assert_matches!(restart_after_failure(&mut cluster, 2).await, Error::NotLost(_));
        cluster.settle().await;
        assert!(cluster.node(2).ledger.has(0, &later));
    });
}

#[test]
fn an_interrupted_recovery_is_completed_or_undone() {
    simulate(async {
        let mut cluster = filled(1).await;
        cluster.kill(0).await;
        let (files, written) = (cluster.node(0).disk.files(), cluster.node(0).ledger.payloads(0));
        let mut outcomes = [0, 0];
        for syncs in 0.. {
            let disk = MemoryDisk::holding(files.clone());
            disk.set_sync_time(MILLISECOND);
            let is_whole = timeout(syncs * MILLISECOND, recover(disk.clone())).await.is_ok();
            disk.crash(syncs.into());
            cluster.node_mut(0).disk = disk;
            cluster.start(0);
            cluster.settle().await;
            cluster.handle(0).confirm_leadership(0).await.unwrap();
            assert_eq!(cluster.node(0).ledger.payloads(0), written);
            cluster.kill(0).await;
            assert!(!cluster.node(0).disk.files().keys().any(|name| name.contains("recovered")));
            outcomes[usize::from(files_aside(&cluster, 0).is_empty())] += 1;
            if is_whole {
                break;
            }
        }
        assert!(outcomes.iter().all(|&count| count > 3), "{outcomes:?}");
    });
}

#[test]
fn a_recovery_from_damaged_files_keeps_a_prefix_and_names_the_loss() {
    simulate(async {
        let mut cluster = filled(1).await;
        cluster.kill(0).await;
        let files = cluster.node(0).disk.files();
        let written = [0, 1].map(|group| cluster.node(0).ledger.payloads(group));
        let (mut whole, mut named) = (0, 0);
        for (name, data) in files.iter().filter(|(name, _)| *name != "identity") {
            for at in (40..data.iter().rposition(|&byte| byte != 0).unwrap()).step_by(1500) {
                let disk = MemoryDisk::holding(files.clone());
                disk.damage(name, |data| data[at] ^= 1);
                let damage = recover(disk.clone()).await;
                cluster.node_mut(0).disk = disk;
                cluster.start(0);
                cluster.outcome(0).await.unwrap();
                cluster.kill(0).await;
                for (group, written) in (0..).zip(&written) {
                    let kept = cluster.node(0).ledger.payloads(group);
                    let is_named = damage.iter().any(|it| it.contains(&format!("group {group}")));
                    // Nothing is left to tell of the very last record.
                    let lost = written.len() - kept.len();
                    assert!(written.starts_with(&kept) && (is_named || lost <= group.into()));
                    whole += usize::from(lost == 0);
                    named += usize::from(is_named);
                }
            }
        }
        assert!(whole > 3 && named > 3, "{whole} whole, {named} named");
    });
}
