//! Elections, handovers and the check of leadership. All times are simulated.

use tokio::time::{Instant, sleep};
use truekeeper_raft::MAX_PAYLOAD_BYTES;

use crate::cluster::{Cluster, MILLISECOND, SECOND, address, simulate, until};

#[test]
fn a_killed_leader_is_replaced_without_an_election_timeout() {
    for (nodes, lagging) in [(3, 1), (3, 2), (5, 1), (5, 4)] {
        simulate(async {
            let mut cluster = Cluster::formed(nodes, 1).await;
            cluster.network.set_blocked(&address(0), &address(lagging), true);
            let written = cluster.write(0, 8).await;
            cluster.network.reset(&address(0), &address(lagging));
            cluster.kill(0).await;
            cluster.network.heal();
            let began = Instant::now();
            cluster.write(0, 8).await;
            assert!(began.elapsed() < 300 * MILLISECOND, "{:?}", began.elapsed());
            assert!(cluster.node(cluster.leader(0).unwrap()).ledger.has(0, &written));
            cluster.start(0);
            cluster.settle().await;
        });
    }
}

#[test]
fn a_hung_leader_is_replaced_and_cannot_confirm() {
    for lagging in [1, 2] {
        simulate(async {
            let cluster = Cluster::formed(3, 1).await;
            let term = cluster.node(0).ledger.leader(0).1;
            assert_eq!(cluster.handle(0).confirm_leadership(0).await, Some(term));
            assert_eq!(cluster.handle(1).confirm_leadership(0).await, None);
            cluster.network.partition(&address(0), &address(lagging));
            cluster.write(0, 8).await;
            cluster.isolate(0);
            let lost = cluster.payload(8);
            cluster.handle(0).propose(0, lost.clone());
            let began = Instant::now();
            assert_eq!(cluster.handle(0).confirm_leadership(0).await, None);
            cluster.write(0, 8).await;
            assert!(began.elapsed() < 2 * SECOND, "{:?}", began.elapsed());
            assert_eq!(cluster.handle(0).status()[0].leader, None);
            cluster.network.heal();
            cluster.settle().await;
            assert!(!cluster.node(0).ledger.has(0, &lost));
        });
    }
}

#[test]
fn a_slow_disk_and_network_cause_no_election() {
    simulate(async {
        let mut cluster = Cluster::new(3, 3, 0);
        cluster.network.set_latency(40 * MILLISECOND);
        cluster.start_all();
        cluster.settle().await;
        let leaders = || [0, 1, 2].map(|group| cluster.node(0).ledger.leader(group));
        let before = leaders();
        cluster
            .indexes()
            .for_each(|node| cluster.node(node).disk.set_sync_time(1500 * MILLISECOND));
        cluster.write_many(0, 5).await;
        assert_eq!(leaders(), before);
    });
}

#[test]
fn a_leader_is_elected_though_syncs_outlast_the_election_timeout() {
    for millis in [[300, 300], [1000, 1000], [1500, 1], [1, 1500], [700, 1800], [2000, 2000]] {
        simulate(async {
            let mut cluster = Cluster::formed(3, 1).await;
            cluster.node(1).disk.set_sync_time(millis[0] * MILLISECOND);
            cluster.node(2).disk.set_sync_time(millis[1] * MILLISECOND);
            cluster.kill(0).await;
            cluster.write(0, 8).await;
        });
    }
}

#[test]
fn a_follower_that_was_cut_off_disturbs_nobody() {
    simulate(async {
        let cluster = Cluster::formed(3, 1).await;
        let before = cluster.node(0).ledger.leader(0);
        cluster.network.partition(&address(0), &address(2));
        sleep(10 * SECOND).await;
        assert!(!cluster.handle(1).status()[0].replicas[2].caught_up);
        cluster.network.heal();
        cluster.settle().await;
        assert_eq!(cluster.node(0).ledger.leader(0), before);
    });
}

#[test]
fn proposals_made_without_a_majority_leave_no_gap_in_their_term() {
    simulate(async {
        let cluster = Cluster::formed(3, 1).await;
        let before = cluster.node(0).ledger.leader(0);
        // The followers hear the leader, so it keeps its term, but it hears nothing back.
        (1..3).for_each(|node| cluster.network.set_blocked(&address(node), &address(0), true));
        let payloads = Vec::from_iter((0..20).map(|_| cluster.payload(8)));
        for (number, payload) in payloads.iter().enumerate() {
            cluster.handle(0).propose(0, payload.clone());
            sleep(80 * MILLISECOND).await;
            if number == 10 {
                cluster.network.heal();
            }
        }
        assert_eq!(cluster.node(0).ledger.leader(0), before);
        assert_eq!(cluster.node(0).ledger.payloads(0), payloads);
    });
}

#[test]
fn a_leader_that_had_to_drop_proposals_gives_up_its_term() {
    simulate(async {
        let cluster = Cluster::formed(3, 1).await;
        let term = cluster.node(0).ledger.leader(0).1;
        (1..3).for_each(|node| cluster.network.set_blocked(&address(node), &address(0), true));
        sleep(SECOND).await;
        cluster.handle(0).propose(0, cluster.payload(8));
        sleep(MILLISECOND).await;
        let large = cluster.payload(MAX_PAYLOAD_BYTES);
        (0..9).for_each(|_| cluster.handle(0).propose(0, large.clone()));
        let after_the_gap = cluster.payload(8);
        cluster.handle(0).propose(0, after_the_gap.clone());
        cluster.network.heal();
        until("the term ends", || cluster.node(0).ledger.leader(0).1 > term).await;
        cluster.write(0, 8).await;
        assert!(!cluster.node(cluster.leader(0).unwrap()).ledger.has(0, &after_the_gap));
    });
}

#[test]
fn a_transferred_group_returns_once_settled_and_every_change_is_reported() {
    simulate(async {
        let cluster = Cluster::formed(3, 1).await;
        let term = cluster.node(1).ledger.leader(0).1;
        cluster.node(1).ledger.book(0).leaders.borrow_mut().clear();
        cluster.handle(0).transfer_leadership(0, 2);
        assert!(until("node 2 leads", || cluster.leader(0) == Some(2)).await < 100 * MILLISECOND);
        cluster.settle().await;
        let seen = cluster.node(1).ledger.book(0).leaders.borrow().clone();
        let (next, last) = (term + 1, term + 2);
        assert_eq!(seen, [(None, next), (Some(2), next), (None, last), (Some(0), last)]);
    });
}

#[test]
fn an_ineligible_node_leads_only_while_no_other_can() {
    simulate(async {
        let cluster = Cluster::formed(3, 3).await;
        cluster.handle(0).set_eligible(false);
        assert!(until("it hands over", || cluster.leader(0) == Some(1)).await < 100 * MILLISECOND);
        sleep(10 * SECOND).await;
        assert_eq!(cluster.leader(0), Some(1));
        cluster.indexes().for_each(|node| cluster.handle(node).set_eligible(false));
        sleep(10 * SECOND).await;
        assert!((0..3).all(|group| cluster.leader(group).is_some()));
        cluster.indexes().for_each(|node| cluster.handle(node).set_eligible(true));
        cluster.settle().await;
    });
}

#[test]
fn a_node_whose_sync_hangs_for_a_minute_hands_over_and_returns() {
    simulate(async {
        let cluster = Cluster::formed(3, 1).await;
        cluster.node(0).disk.set_sync_time(60 * SECOND);
        cluster.write(0, 8).await;
        let took = until("another node leads", || cluster.leader(0) == Some(1)).await;
        assert!(took < 3 * SECOND, "{took:?}");
        let successor = cluster.node(1).ledger.leader(0);
        cluster.node(0).disk.set_sync_time(2 * MILLISECOND);
        for _ in 0..55 {
            sleep(SECOND).await;
            cluster.write(0, 8).await;
        }
        assert_eq!(cluster.node(1).ledger.leader(0), successor);
        cluster.settle().await;
    });
}

#[test]
fn shutting_down_hands_over_first() {
    simulate(async {
        let cluster = Cluster::formed(3, 6).await;
        let began = Instant::now();
        cluster.handle(0).shut_down().await;
        assert!(began.elapsed() < 100 * MILLISECOND, "{:?}", began.elapsed());
        assert!((0..6).all(|group| cluster.leader(group).is_some_and(|leader| leader != 0)));
        cluster.write(0, 8).await;
        assert_eq!(cluster.handle(0).status()[0].leader, None);
    });
}
