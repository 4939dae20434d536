//! Entries and messages between healthy nodes, and across restarts.

use std::assert_matches;

use bytes::Bytes;
use futures::FutureExt;
use tokio::io::AsyncReadExt;
use tokio::task::unconstrained;
use tokio::time::{Instant, sleep};
use truekeeper_raft::{Error, MAX_PAYLOAD_BYTES, Network, Retention};

use crate::cluster::{Cluster, MILLISECOND, SECOND, address, simulate, until};

#[test]
fn every_node_applies_each_group_in_the_order_proposed() {
    for nodes in [1, 3, 5] {
        simulate(async {
            let cluster = Cluster::formed(nodes, 4).await;
            let payloads = Vec::from_iter((0..200).map(|size| cluster.payload(size)));
            for payload in &payloads {
                (0..4).for_each(|group| {
                    cluster.handle(group % nodes).propose(group, payload.clone())
                });
                tokio::task::yield_now().await;
            }
            for (node, group) in
                cluster.indexes().flat_map(|node| (0..4).map(move |group| (node, group)))
            {
                let ledger = &cluster.node(node).ledger;
                until("all is applied", || ledger.payloads(group) == payloads).await;
            }
        });
    }
}

#[test]
fn a_follower_drops_a_proposal() {
    simulate(async {
        let cluster = Cluster::formed(3, 1).await;
        cluster.handle(1).propose(0, cluster.payload(8));
        let written = cluster.write(0, 8).await;
        cluster.settle().await;
        assert_eq!(cluster.node(1).ledger.payloads(0), [written]);
    });
}

#[test]
fn a_write_takes_one_sync_and_followers_learn_of_it_at_once() {
    simulate(async {
        let cluster = Cluster::formed(3, 1).await;
        let sync = 40 * MILLISECOND;
        cluster.indexes().for_each(|node| cluster.node(node).disk.set_sync_time(sync));
        let began = Instant::now();
        let payload = cluster.write(0, 8).await;
        assert!((sync..2 * sync).contains(&began.elapsed()), "{:?}", began.elapsed());
        sleep(2 * MILLISECOND).await;
        assert!(cluster.indexes().all(|node| cluster.node(node).ledger.has(0, &payload)));
    });
}

#[test]
fn requests_to_a_follower_do_not_wait_for_earlier_replies() {
    simulate(async {
        let (mut cluster, latency) = (Cluster::new(3, 1, 0), 50 * MILLISECOND);
        cluster.network.set_latency(latency);
        cluster.start_all();
        cluster.settle().await;
        for _ in 0..5 {
            cluster.handle(0).propose(0, cluster.payload(8));
            sleep(5 * MILLISECOND).await;
        }
        let began = Instant::now();
        cluster.write(0, 8).await;
        assert!(began.elapsed() < latency * 5 / 2, "{:?}", began.elapsed());
    });
}

#[test]
fn all_groups_share_one_sync() {
    simulate(async {
        let cluster = Cluster::formed(1, 16).await;
        let before = cluster.node(0).disk.syncs();
        (0..16).for_each(|group| cluster.handle(0).propose(group, cluster.payload(8)));
        sleep(SECOND).await;
        assert!((0..16).all(|group| cluster.node(0).ledger.payloads(group).len() == 1));
        assert_eq!(cluster.node(0).disk.syncs(), before + 1);
    });
}

#[test]
fn the_largest_payload_replicates_and_recovers() {
    simulate(async {
        let mut cluster = Cluster::new(3, 1, 0);
        cluster.retention = Retention { segment_bytes: 1 << 20, ..Retention::default() };
        cluster.start_all();
        let payload = cluster.write(0, MAX_PAYLOAD_BYTES).await;
        cluster.write(0, 8).await;
        cluster.cut_power(1).await;
        cluster.start(1);
        cluster.settle().await;
        assert!(cluster.node(1).ledger.has(0, &payload));
    });
}

#[test]
fn messages_arrive_in_order_and_never_during_the_call() {
    simulate(async {
        let cluster = Cluster::formed(3, 1).await;
        let sent = Vec::from_iter((0..100).map(|size| (1, cluster.payload(size * 100))));
        for to in cluster.indexes() {
            sent.iter().for_each(|(from, payload)| cluster.handle(*from).send(to, payload.clone()));
            let received = &cluster.node(to).ledger.messages;
            assert!(received.borrow().is_empty());
            until("all messages arrive", || *received.borrow() == sent).await;
        }
    });
}

#[test]
fn a_broken_connection_is_made_again_and_reported() {
    simulate(async {
        let cluster = Cluster::formed(3, 3).await;
        sleep(SECOND).await;
        let terms = || Vec::from_iter(cluster.handle(2).status().iter().map(|status| status.term));
        let before = terms();
        cluster
            .indexes()
            .for_each(|node| cluster.node(node).ledger.connections.borrow_mut().clear());
        cluster.network.reset(&address(0), &address(1));
        sleep(5 * SECOND).await;
        assert!(cluster.node(0).ledger.connections.borrow().contains(&1));
        assert!(cluster.node(1).ledger.connections.borrow().contains(&0));
        cluster.handle(0).send(1, Bytes::new());
        until("a message arrives", || !cluster.node(1).ledger.messages.borrow().is_empty()).await;
        assert_eq!(terms(), before);
    });
}

#[test]
fn a_node_that_cannot_be_dialed_catches_up_over_its_own_call() {
    simulate(async {
        let mut cluster = Cluster::formed(3, 1).await;
        cluster.cut_power(2).await;
        cluster.network.set_resolvable(&address(2), false);
        cluster.write_many(0, 20).await;
        cluster.start(2);
        cluster.settle().await;
        assert_eq!(cluster.node(2).ledger.payloads(0).len(), 20);
        assert_eq!(cluster.node(2).ledger.restores.get(), 0);
    });
}

#[test]
fn writes_outlast_a_power_cut_on_all_nodes() {
    simulate(async {
        let mut cluster = Cluster::formed(3, 2).await;
        for round in 1..=3 {
            cluster.write_many(0, 70).await;
            let last = cluster.write(1, 8).await;
            for node in cluster.indexes() {
                cluster.cut_power(node).await;
            }
            cluster.start_all();
            cluster.settle().await;
            assert_eq!(cluster.node(0).ledger.payloads(0).len(), 70 * round);
            assert!(cluster.node(0).ledger.has(1, &last));
        }
    });
}

#[test]
fn a_failed_sync_stops_the_node_and_acknowledges_nothing() {
    simulate(async {
        let mut cluster = Cluster::formed(3, 1).await;
        cluster.kill(2).await;
        cluster.node(1).disk.set_failing(true);
        cluster.handle(0).propose(0, cluster.payload(8));
        assert_matches!(cluster.handle(1).failed().await, Error::Disk(_));
        cluster.node(1).disk.set_failing(false);
        sleep(5 * SECOND).await;
        assert!(cluster.node(0).ledger.payloads(0).is_empty());
        assert_eq!(cluster.handle(0).status()[0].leader, None);
    });
}

#[test]
fn silent_callers_are_few_at_a_time_and_keep_no_peer_out() {
    simulate(async {
        let mut cluster = Cluster::formed(3, 1).await;
        cluster.kill(2).await;
        let (stranger, mut callers) = (cluster.network.bind("stranger:1"), Vec::new());
        for _ in 0..1000 {
            callers.push(stranger.dial(&address(0)).await.unwrap());
        }
        sleep(100 * MILLISECOND).await;
        callers.retain_mut(|caller| unconstrained(caller.read(&mut [0])).now_or_never().is_none());
        assert_eq!(callers.len(), 256);

        cluster.network.set_resolvable(&address(2), false);
        cluster.start(2);
        assert!(until("it is linked", || cluster.handle(0).is_connected(2)).await < SECOND);
    });
}
