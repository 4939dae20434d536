//! Snapshots, and the compaction that they allow.

use tokio::time::sleep;

use crate::cluster::{Cluster, MILLISECOND, SECOND, simulate};

#[test]
fn a_follower_behind_the_log_gets_a_snapshot_and_recovers_from_it() {
    simulate(async {
        let mut cluster = Cluster::formed(3, 1).await;
        cluster.cut_power(2).await;
        cluster.write_many(0, 600).await;
        for _ in 0..2 {
            cluster.start(2);
            cluster.settle().await;
            assert_eq!(cluster.node(2).ledger.restores.get(), 1);
            assert_eq!(cluster.node(2).ledger.payloads(0).len(), 600);
            cluster.cut_power(2).await;
        }
    });
}

#[test]
fn a_power_cut_at_any_point_of_a_transfer_does_no_harm() {
    simulate(async {
        let mut cluster = Cluster::formed(3, 1).await;
        cluster.cut_power(2).await;
        cluster.write_many(0, 600).await;
        for millis in 0..80 {
            cluster.start(2);
            sleep(millis * MILLISECOND).await;
            cluster.cut_power(2).await;
        }
        cluster.start(2);
        cluster.settle().await;
        assert!(cluster.node(2).disk.files().keys().all(|name| !name.contains("received")));
    });
}

#[test]
fn neither_an_idle_group_nor_a_dead_follower_pins_the_log() {
    simulate(async {
        let mut cluster = Cluster::formed(3, 2).await;
        let idle = cluster.write(1, 8).await;
        cluster.kill(2).await;
        for _ in 0..800 {
            cluster.write(0, 8).await;
        }
        sleep(2 * SECOND).await;
        for node in [0, 1] {
            let files = cluster.node(node).disk.files();
            let segments = Vec::from_iter(files.keys().filter(|name| name.starts_with("log-")));
            assert!(segments.len() <= 9 && segments[0].as_str() > "log-0000000015", "{segments:?}");
            cluster.cut_power(node).await;
        }
        cluster.start_all();
        cluster.settle().await;
        assert_eq!(cluster.node(2).ledger.payloads(0).len(), 800);
        assert_eq!(cluster.node(2).ledger.payloads(1), [idle]);
    });
}

#[test]
fn a_follower_whose_disk_hangs_does_not_pin_the_log() {
    simulate(async {
        let cluster = Cluster::formed(3, 1).await;
        cluster.node(2).disk.set_sync_time(15 * SECOND);
        cluster.write_many(0, 400).await;
        sleep(4 * SECOND).await;
        assert!(cluster.handle(2).is_left_behind());
        assert!(!cluster.node(0).disk.files().contains_key("log-0000000001"));
        cluster.node(2).disk.set_sync_time(2 * MILLISECOND);
        cluster.settle().await;
    });
}
