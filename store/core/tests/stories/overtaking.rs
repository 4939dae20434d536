//! Reads between pipelined writes.

use std::assert_matches;

use truekeeper_wire::{Reply, Request};

use crate::cluster::{Client, Cluster};
use crate::{create, millis, populated, set};

const LARGE: usize = 1_000_000;
const ROUNDS: usize = 4;
const READS: usize = 32;

fn get(path: &str) -> Request {
    Request::GetData { path: path.into(), watch: false }
}

fn enlarge(path: &str) -> Request {
    Request::SetData { path: path.into(), data: Some(vec![0; LARGE].into()), version: -1 }
}

fn read_between_writes(cluster: &mut Cluster, client: Client, read: &str, written: &str) {
    for _ in 0..ROUNDS {
        (0..READS).for_each(|_| cluster.send(client, &get(read)));
        cluster.send(client, &set(written, ""));
    }
}

#[test]
fn reads_between_pipelined_writes_see_just_the_earlier_ones_and_cost_no_round() {
    let mut cluster = Cluster::new();
    let (client, [path, ..]) = populated(&mut cluster, 1);
    cluster.commit_time = millis(10);
    let began = cluster.elapsed;
    for _ in 0..10 {
        cluster.send(client, &set(&path, "x"));
        cluster.send(client, &Request::Exists { path: path.clone(), watch: false });
    }
    for version in 1..=10 {
        let (written, read) = (cluster.wait(client), cluster.wait(client));
        assert_matches!(&written, Ok(Reply::Stat(stat)) if stat.version == version);
        assert_eq!(read, written);
    }
    assert!(cluster.elapsed - began < millis(20));
}

#[test]
fn a_read_of_the_empty_path_waits_for_a_lock_on_the_root() {
    let mut cluster = Cluster::new();
    let (client, other) = (cluster.connect(1, None), cluster.connect(2, None));
    let (beside_root, elsewhere) = (cluster.path_on(0), cluster.path_on(1));
    cluster.call(client, &create(&beside_root)).unwrap();
    cluster.call(other, &create(&elsewhere)).unwrap();
    cluster.commit_time = millis(10);
    cluster.send(other, &Request::Delete { path: elsewhere, version: -1 });
    cluster.run(millis(2));
    for request in [set(&beside_root, "a"), get(""), set(&beside_root, "b")] {
        cluster.send(client, &request);
    }
    cluster.wait(client).unwrap();
    assert_matches!(cluster.wait(client), Ok(Reply::Data(..)));
    cluster.wait(client).unwrap();
}

#[test]
fn reads_of_a_znode_that_the_session_enlarges_are_all_answered() {
    let mut cluster = Cluster::new();
    let (client, [path, ..]) = populated(&mut cluster, 1);
    let child = format!("{path}/child");
    cluster.call(client, &create(&child)).unwrap();
    cluster.commit_time = millis(10);
    cluster.send(client, &enlarge(&path));
    read_between_writes(&mut cluster, client, &path, &child);
    let replies = (0..=ROUNDS * (READS + 1)).map(|_| cluster.wait(client).unwrap());
    let is_large =
        |reply: &Reply| matches!(reply, Reply::Data(Some(data), _) if data.len() == LARGE);
    assert_eq!(replies.filter(is_large).count(), ROUNDS * READS);
}

#[test]
fn reads_of_a_znode_that_another_session_enlarges_cost_only_their_connection() {
    let mut cluster = Cluster::new();
    let (client, [path, ..]) = populated(&mut cluster, 1);
    let (other, child) = (cluster.connect(1, None), format!("{path}/child"));
    cluster.call(other, &create(&child)).unwrap();
    cluster.commit_time = millis(10);
    cluster.send(other, &enlarge(&path));
    cluster.send(client, &set(&child, ""));
    read_between_writes(&mut cluster, client, &path, &child);
    cluster.wait(other).unwrap();
    cluster.run(millis(100));
    assert!(cluster.is_closed(client));
}
