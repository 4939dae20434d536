//! The sidecar's calls.

use truekeeper_wire::Request;
use truekeeper_wire::native::{Answer, Call, Depth};

use crate::cluster::Cluster;
use crate::{millis, populated};

#[test]
fn a_read_of_the_present_is_answered_though_the_history_overflows_while_it_waits() {
    let mut cluster = Cluster::new();
    let (writer, [path, ..]) = populated(&mut cluster, 1);
    cluster.run(millis(500));
    cluster.commit_time = millis(10);
    let calls = [
        Call::Read { path: path.clone(), depth: Depth::Znode, at: None },
        Call::Changes { path: path.clone(), recursive: false, after: None },
    ];
    let readers = calls.map(|call| cluster.look(1, call));
    let large = Request::SetData { path, data: Some(vec![0; 700_000].into()), version: -1 };
    (0..4).for_each(|_| cluster.send(writer, &large));
    cluster.run(millis(500));
    for reader in readers {
        let Some(Answer::Versions(versions)) = cluster.answer(reader) else { panic!("refused") };
        // Had the history kept its first timestamp, it would have seen none of the writes.
        assert!(versions.last().unwrap().stat.unwrap().version > 0);
    }
}
