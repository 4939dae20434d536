//! Each test tells one story, at a pace that it sets itself. The simulator covers the random ones.

mod calls;
mod cluster;
mod overtaking;

use std::assert_matches;
use std::time::Duration;

use bytes::Bytes;
use cluster::{Client, Cluster, NODES};
use truekeeper_wire::{Acl, CreateOp, ErrorCode, OpResult, Reply, Request, Stat};

const EPHEMERAL: i32 = 1;
const HOUR: i64 = 3600;

fn create_as(opcode: CreateOp, path: &str, flags: i32) -> Request {
    Request::Create {
        path: path.into(),
        data: None,
        acl: vec![Acl::anyone(Acl::ALL)],
        flags,
        ttl: None,
        opcode,
    }
}

fn create(path: &str) -> Request {
    create_as(CreateOp::Create, path, 0)
}

fn set(path: &str, data: &'static str) -> Request {
    Request::SetData {
        path: path.into(),
        data: Some(Bytes::from_static(data.as_bytes())),
        version: -1,
    }
}

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn stat(cluster: &mut Cluster, client: Client, path: &str) -> Stat {
    cluster.call(client, &Request::Sync { path: path.into() }).unwrap();
    match cluster.call(client, &Request::Exists { path: path.into(), watch: false }) {
        Ok(Reply::Stat(stat)) => stat,
        other => panic!("{other:?}"),
    }
}

/// A client of `node` that has made a znode on each of shards 1 to 3.
fn populated(cluster: &mut Cluster, node: usize) -> (Client, [String; 3]) {
    let (client, paths) =
        (cluster.connect(node, None), [1, 2, 3].map(|shard| cluster.path_on(shard)));
    paths.iter().for_each(|path| drop(cluster.call(client, &create(path)).unwrap()));
    (client, paths)
}

#[test]
fn a_committed_write_is_answered_only_once_its_timestamp_is_past() {
    let mut cluster = Cluster::new();
    let (client, [path, ..]) = populated(&mut cluster, 1);
    cluster.uncertainty = millis(5);
    cluster.send(client, &set(&path, "x"));
    cluster.run(millis(11));
    assert_eq!(cluster.reply(client), None);
    cluster.run(millis(1));
    assert_matches!(cluster.reply(client), Some(Ok(Reply::Stat(_))));
}

#[test]
fn a_write_sent_right_behind_the_handshake_belongs_to_the_session() {
    let mut cluster = Cluster::new();
    let client = cluster.connect(1, None);
    cluster.call(client, &create_as(CreateOp::Create, "/e", EPHEMERAL)).unwrap();
    assert_ne!(stat(&mut cluster, client, "/e").ephemeral_owner, 0);
}

#[test]
fn a_resumption_that_races_a_join_answers_the_requests_behind_it() {
    let mut cluster = Cluster::new();
    let old = cluster.connect(1, None);
    cluster.call(old, &Request::WhoAmI).unwrap();
    cluster.commit_time = millis(10);
    cluster
        .send(old, &Request::Multi([1, 2, 3].map(|shard| create(&cluster.path_on(shard))).into()));
    cluster.run(millis(5));
    let new = cluster.connect(2, Some(old));
    cluster.send(new, &Request::Sync { path: "/first".into() });
    cluster.send(new, &Request::Sync { path: "/second".into() });
    assert_eq!(cluster.wait(new), Ok(Reply::Path("/first".into())));
    assert_eq!(cluster.wait(new), Ok(Reply::Path("/second".into())));
}

#[test]
fn a_transaction_ends_whole_whenever_its_gateway_dies() {
    let mut outcomes = Vec::new();
    for lived in [5, 15, 25, 35] {
        let mut cluster = Cluster::new();
        let (client, paths) = populated(&mut cluster, 2);
        cluster.commit_time = millis(10);
        cluster.send(client, &Request::Multi(paths.iter().map(|path| set(path, "x")).collect()));
        cluster.run(millis(lived));
        cluster.dead[2] = true;
        cluster.run(millis(3000));
        assert!(cluster.cores[0].shards().all(|shard| shard.prepared + shard.decided == 0));
        let reader = cluster.connect(1, None);
        outcomes.push(paths.map(|path| stat(&mut cluster, reader, &path).version));
    }
    assert_eq!(outcomes, [[0; 3], [0; 3], [1; 3], [1; 3]]);
}

#[test]
fn a_long_queue_for_one_lock_aborts_no_transaction() {
    let mut cluster = Cluster::new();
    let (_, [own, hot, last]) = populated(&mut cluster, 1);
    let transaction =
        |n| Request::Multi(vec![create(&format!("{own}/{n}")), set(&hot, "x"), set(&last, "x")]);
    let check = |n| Request::Check { path: format!("{own}/{n}"), version: -1 };
    let clients: Vec<_> = (0..60).map(|_| cluster.connect(1, None)).collect();
    clients
        .iter()
        .enumerate()
        .for_each(|(n, &client)| drop(cluster.call(client, &transaction(n)).unwrap()));
    cluster.commit_time = millis(20);
    for (n, &client) in clients.iter().enumerate() {
        cluster.send(client, &Request::Multi(vec![check(n), set(&hot, "y"), set(&last, "y")]));
    }
    let began = cluster.elapsed;
    clients.iter().for_each(|&client| drop(cluster.wait(client).unwrap()));
    assert!(cluster.elapsed - began > millis(2000), "the queue outlasts a participant's patience");
    assert_eq!(cluster.cores[1].verdicts().aborted, 0);
    assert_eq!(stat(&mut cluster, clients[0], &hot).version, 120);
    assert_eq!(cluster.prepared(), 0);
}

#[test]
fn create_if_absent_across_shards_has_one_result() {
    let mut cluster = Cluster::new();
    let (client, [path, ..]) = populated(&mut cluster, 1);
    let child = format!("{path}/x");
    let reply = cluster.call(
        client,
        &Request::Multi(vec![create_as(CreateOp::IfNotExists, &path, 0), create(&child)]),
    );
    let done =
        |opcode: CreateOp, path| OpResult::Done { opcode: opcode.code(), reply: Reply::Path(path) };
    assert_eq!(
        reply,
        Ok(Reply::Multi(vec![done(CreateOp::IfNotExists, path), done(CreateOp::Create, child)]))
    );
}

#[test]
fn one_wild_clock_is_not_used() {
    let mut cluster = Cluster::new();
    let (client, [path, ..]) = populated(&mut cluster, 1);
    cluster.errors[0] = 8 * HOUR;
    cluster.send(client, &set(&path, "x"));
    cluster.run(millis(500));
    assert!(cluster.now(0).interval.is_none() && cluster.now(1).interval.is_some());
    cluster.errors[0] = 0;
    cluster.wait(client).unwrap();
    assert!(stat(&mut cluster, client, &path).mtime <= cluster.unix_millis());
    assert_eq!(cluster.cores[1].time_offset(), Duration::ZERO);
}

#[test]
fn writes_go_on_with_the_right_times_after_all_clocks_are_set_back() {
    let mut cluster = Cluster::new();
    let (client, [ahead, later, _]) = populated(&mut cluster, 1);
    cluster.errors = [8 * HOUR; NODES];
    cluster.call(client, &set(&ahead, "x")).unwrap();
    cluster.errors = [0; NODES];
    cluster.cores.iter_mut().for_each(|core| core.abort_all("the time jumped"));
    cluster.run(millis(200));

    let (client, corrected) = (cluster.connect(2, None), cluster.unix_millis());
    cluster.call(client, &set(&later, "y")).unwrap();
    let (first, second) = (stat(&mut cluster, client, &ahead), stat(&mut cluster, client, &later));
    assert!(second.mzxid > first.mzxid);
    assert!((corrected..corrected + 3000).contains(&second.mtime) && second.ctime < corrected);
}

#[test]
fn a_clock_that_stays_ahead_of_the_corrected_ones_is_not_used() {
    let mut cluster = Cluster::new();
    cluster.errors = [8 * HOUR; NODES];
    cluster.run(millis(200));
    assert!(cluster.now(2).interval.is_some());
    cluster.errors = [0, 0, 8 * HOUR];
    cluster.run(millis(200));
    assert!(cluster.now(0).interval.is_some() && cluster.now(2).interval.is_none());
}

#[test]
fn a_full_node_refuses_only_growth() {
    let mut cluster = Cluster::new();
    let (client, [path, other, _]) = populated(&mut cluster, 1);
    cluster.call(client, &set(&path, "abc")).unwrap();
    let before = cluster.cores[1].tree_bytes();
    cluster.cores[1].set_full(true);
    assert_eq!(cluster.call(client, &create("/more")), Err(ErrorCode::QuotaExceeded));
    assert_eq!(cluster.call(client, &set(&path, "abcd")), Err(ErrorCode::QuotaExceeded));
    cluster.call(client, &set(&path, "xyz")).unwrap();
    let newcomer = cluster.connect(1, None);
    cluster.call(newcomer, &Request::Delete { path: other, version: -1 }).unwrap();
    assert!(cluster.cores[1].tree_bytes() < before);
}

#[test]
fn frequent_handovers_neither_prolong_a_silent_session_nor_shorten_a_live_one() {
    let mut cluster = Cluster::new();
    cluster.session_timeout = Duration::from_secs(10);
    let (_silent, live) = (cluster.connect(1, None), cluster.connect(2, None));
    for second in 1..=30 {
        cluster.run(Duration::from_secs(1));
        stat(&mut cluster, live, "/");
        if second % 3 == 0 {
            cluster.elect(second / 3 % NODES as u16);
        }
        match second {
            ..=9 => assert_eq!(cluster.sessions(), 2, "after {second} s"),
            10..=12 => {}
            13.. => assert_eq!(cluster.sessions(), 1, "after {second} s"),
        }
    }
}

/// Sends 30 writes at once that go round the shards, and returns their outcomes and the time taken.
fn scatter(failing: Option<usize>) -> (Vec<Result<Stat, ErrorCode>>, Duration) {
    let mut cluster = Cluster::new();
    let (client, paths) = populated(&mut cluster, 1);
    cluster.commit_time = millis(10);
    let began = cluster.elapsed;
    for n in 0..30 {
        let path = if failing == Some(n) { "/missing" } else { &paths[n % 3] };
        cluster.send(client, &set(path, "x"));
    }
    let outcomes = (0..30).map(|_| match cluster.wait(client)? {
        Reply::Stat(stat) => Ok(stat),
        other => panic!("{other:?}"),
    });
    let outcomes: Vec<_> = outcomes.collect();
    let took = cluster.elapsed - began;
    let reader = cluster.connect(2, None);
    for (path, last) in paths.iter().zip(&outcomes[27..]) {
        assert_eq!(Ok(stat(&mut cluster, reader, path)), *last);
    }
    (outcomes, took)
}

#[test]
fn writes_that_keep_changing_shard_share_rounds_and_keep_their_own_timestamps() {
    let (outcomes, took) = scatter(None);
    let stats: Vec<_> = outcomes.into_iter().map(Result::unwrap).collect();
    assert!(stats.is_sorted_by(|earlier, later| earlier.mzxid < later.mzxid));
    assert!(stats.iter().zip(0..).all(|(stat, n)| stat.version == n / 3 + 1));
    assert!(took < millis(50), "one round for the first, and one for each shard: {took:?}");
}

#[test]
fn one_failing_write_among_them_fails_alone() {
    let (mut outcomes, _) = scatter(Some(13));
    assert_eq!(outcomes.remove(13), Err(ErrorCode::NoNode));
    let stats: Vec<_> = outcomes.into_iter().map(Result::unwrap).collect();
    assert!(stats.is_sorted_by(|earlier, later| earlier.mzxid < later.mzxid));
    assert_eq!(stats[26..].iter().map(|stat| stat.version).collect::<Vec<_>>(), [10, 9, 10]);
}

/// A client would name that zxid in its next setWatches, and miss what changed before it.
#[test]
fn a_ping_tells_a_resumed_session_no_zxid_beyond_its_replies() {
    let mut cluster = Cluster::new();
    let (first, [path, ..]) = populated(&mut cluster, 1);
    let resumed = cluster.connect(2, Some(first));
    cluster.run(millis(100));
    let mut zxid_of = |request: &Request| {
        cluster.send(resumed, request);
        cluster.run(millis(100));
        cluster.stamped_reply(resumed).unwrap().0
    };
    assert_eq!(zxid_of(&Request::Ping), 0);
    let written = zxid_of(&set(&path, "new"));
    assert_eq!(zxid_of(&Request::Ping), written);
}
