//! Founding a cluster, and joining it again with an empty disk.

use tokio::time::sleep;
use truekeeper_raft::memory::MemoryDisk;

use crate::cluster::{Cluster, SECOND, address, simulate};

#[test]
fn a_cluster_forms_only_of_all_nodes_with_equal_charters() {
    simulate(async {
        let mut cluster = Cluster::new(3, 1, 0);
        cluster.start(0);
        cluster.start(1);
        sleep(10 * SECOND).await;
        cluster.node_mut(2).charter = "another".into();
        cluster.start(2);
        sleep(10 * SECOND).await;
        assert_eq!(cluster.running().count(), 0);
        cluster.kill(2).await;
        cluster.node_mut(2).charter = "charter".into();
        cluster.start(2);
        cluster.settle().await;
    });
}

#[test]
fn the_stored_charter_wins() {
    simulate(async {
        let mut cluster = Cluster::formed(3, 1).await;
        cluster.kill(0).await;
        cluster.wipe(1).await;
        for node in [0, 1] {
            cluster.node_mut(node).charter = "another".into();
            cluster.start(node);
            assert_eq!(cluster.outcome(node).await.unwrap(), "charter");
        }
    });
}

#[test]
fn formation_outlasts_a_power_cut_at_any_moment() {
    for millis in 0..40 {
        simulate(async {
            let mut cluster = Cluster::new(3, 2, millis);
            cluster.start_all();
            sleep(std::time::Duration::from_millis(2 * millis)).await;
            for node in cluster.indexes() {
                cluster.cut_power(node).await;
            }
            cluster.start_all();
            cluster.settle().await;
        });
    }
}

#[test]
fn each_node_in_turn_is_wiped_and_becomes_a_voter_again() {
    simulate(async {
        let mut cluster = Cluster::formed(3, 2).await;
        for node in cluster.indexes() {
            cluster.write_many(0, 150).await;
            cluster.wipe(node).await;
            cluster.network.set_resolvable(&address(node), false);
            cluster.start(node);
            cluster.settle().await;
            cluster.network.set_resolvable(&address(node), true);
        }
        assert_eq!(cluster.node(0).ledger.payloads(0).len(), 450);
    });
}

#[test]
fn a_wiped_node_does_not_help_to_elect_a_leader_that_lacks_a_write() {
    simulate(async {
        let mut cluster = Cluster::formed(3, 1).await;
        cluster.kill(2).await;
        let written = cluster.write(0, 8).await;
        cluster.kill(0).await;
        cluster.wipe(1).await;
        cluster.start(1);
        cluster.start(2);
        sleep(20 * SECOND).await;
        assert_eq!((cluster.running().count(), cluster.leader(0)), (2, None));
        cluster.start(0);
        cluster.settle().await;
        assert!(cluster.node(1).ledger.has(0, &written));
    });
}

#[test]
fn wiped_nodes_found_no_second_cluster() {
    simulate(async {
        let mut cluster = Cluster::formed(3, 1).await;
        cluster.wipe(0).await;
        cluster.wipe(1).await;
        cluster.kill(2).await;
        cluster.start(0);
        cluster.start(1);
        sleep(20 * SECOND).await;
        assert_eq!(cluster.running().count(), 0);
        cluster.start(2);
        sleep(20 * SECOND).await;
        assert_eq!((cluster.running().count(), cluster.leader(0)), (3, None));
    });
}

#[test]
fn a_follower_put_back_to_an_older_copy_is_filled_by_the_same_leader() {
    simulate(async {
        let mut cluster = Cluster::formed(3, 1).await;
        let (copy, leader) = (cluster.node(2).disk.files(), cluster.node(0).ledger.leader(0));
        cluster.write_many(0, 10).await;
        cluster.settle().await;
        cluster.kill(2).await;
        cluster.node_mut(2).disk = MemoryDisk::holding(copy);
        cluster.start(2);
        cluster.settle().await;
        assert_eq!(cluster.node(0).ledger.leader(0), leader);
    });
}

#[test]
fn a_folder_of_another_node_is_refused() {
    simulate(async {
        let mut cluster = Cluster::formed(3, 1).await;
        cluster.kill(1).await;
        cluster.kill(2).await;
        cluster.node_mut(1).disk = cluster.node(2).disk.clone();
        cluster.start(1);
        let refusal = cluster.outcome(1).await.unwrap_err().to_string();
        assert_eq!(refusal, "the data folder belongs to node 2 of 3, but this is node 1 of 3");
    });
}

#[test]
fn a_node_of_another_cluster_gets_no_link() {
    simulate(async {
        let mut other = Cluster::new(3, 1, 7);
        other.start_all();
        other.settle().await;
        other.kill(2).await;
        let mut cluster = Cluster::formed(3, 1).await;
        cluster.kill(2).await;
        cluster.node_mut(2).disk = other.node(2).disk.clone();
        cluster.start(2);
        sleep(5 * SECOND).await;
        assert!(cluster.has_started(2) && cluster.node(2).ledger.connections.borrow().is_empty());
    });
}
