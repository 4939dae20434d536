//! Damages a real data folder, then starts a node on it and salvages it. Random bytes would never
//! get past the first checksum.
//!
//! Neither may panic or yield an entry that was not written. A node that starts has every entry,
//! unless the damage can pass for a write that a crash interrupted.

#![no_main]

#[allow(dead_code)]
#[path = "../../tests/raft/cluster.rs"]
mod cluster;
#[allow(dead_code)]
#[path = "../../tests/raft/ledger.rs"]
mod ledger;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use bytes::Bytes;
use cluster::{Cluster, SECOND, simulate};
use ledger::Ledger;
use truekeeper_raft::memory::MemoryDisk;
use truekeeper_raft::{Error, Retention, Survivor};

const GROUPS: u16 = 2;
const SECTOR: usize = 512;
const RETENTION: Retention =
    Retention { segment_bytes: 4 << 10, snapshot_after_bytes: 6 << 10, cache_bytes: 1 << 10 };

type Files = BTreeMap<String, Vec<u8>>;

/// A folder with snapshots and a compacted log, and each group's entries.
static WRITTEN: LazyLock<(Files, Vec<Vec<Bytes>>)> = LazyLock::new(|| {
    simulate(async {
        let mut cluster = lone_node(MemoryDisk::default());
        for number in 0..40 {
            cluster.write(u16::from(number % 4 == 0), 8 + number % 5 * 150).await;
            tokio::time::sleep(SECOND / 4).await;
        }
        cluster.kill(0).await;
        let files = cluster.node(0).disk.files();
        assert!(files.contains_key("snapshot-001") && !files.contains_key("log-0000000001"));
        (files, (0..GROUPS).map(|group| cluster.node(0).ledger.payloads(group)).collect())
    })
});

/// Numbers are taken modulo whatever they count.
#[derive(Debug, arbitrary::Arbitrary)]
enum Edit {
    Flip { at: u16, mask: u8 },
    Blank { sector: u8, count: u8 },
    Misplace { sector: u8, from_file: u8, from_sector: u8 },
    Resize(u16),
    Remove,
}

libfuzzer_sys::fuzz_target!(|edits: Vec<(u8, Edit)>| {
    let (original, written) = &*WRITTEN;
    let mut files = original.clone();
    edits.iter().for_each(|(file, edit)| apply(&mut files, *file, edit));
    let may_look_torn = edits.iter().any(|it| !matches!(it.1, Edit::Flip { .. } | Edit::Remove));
    let check = |ledger: &Ledger, is_whole: bool| {
        for (group, written) in (0..).zip(written) {
            let found = ledger.payloads(group);
            assert!(written.starts_with(&found) && (!is_whole || found.len() == written.len()));
        }
    };
    simulate(async {
        let mut cluster = lone_node(MemoryDisk::holding(files.clone()));
        match cluster.outcome(0).await {
            Ok(_) => {
                cluster.settle().await;
                for group in 0..GROUPS {
                    cluster.handle(0).confirm_leadership(group).await.unwrap();
                }
                check(&cluster.node(0).ledger, !may_look_torn && !files.is_empty());
            }
            Err(error) => assert!(matches!(error, Error::Damaged { .. }), "{error}"),
        }
        cluster.kill(0).await;

        if let Ok(survivor) = Survivor::open(MemoryDisk::holding(files.clone())).await {
            let ledger = Ledger::new(GROUPS);
            survivor.replay(GROUPS, &*ledger).await.unwrap();
            check(&ledger, files == *original);
        }
    });
});

fn lone_node(disk: MemoryDisk) -> Cluster {
    let mut cluster = Cluster::new(1, GROUPS, 0);
    (cluster.retention, cluster.node_mut(0).disk) = (RETENTION, disk);
    cluster.start(0);
    cluster
}

fn apply(files: &mut Files, file: u8, edit: &Edit) {
    let original = |file: u8| WRITTEN.0.iter().nth(usize::from(file) % WRITTEN.0.len()).unwrap();
    let name = original(file).0;
    let Some(data) = files.get_mut(name).filter(|data| !data.is_empty()) else { return };
    let start_of =
        |sector: u8, data: &[u8]| usize::from(sector) % data.len().div_ceil(SECTOR) * SECTOR;
    match *edit {
        Edit::Flip { at, mask } => {
            let at = usize::from(at) % data.len();
            data[at] ^= mask;
        }
        Edit::Blank { sector, count } => {
            let start = start_of(sector, data);
            data[start..].iter_mut().take(usize::from(count) * SECTOR).for_each(|byte| *byte = 0);
        }
        Edit::Misplace { sector, from_file, from_sector } => {
            let (start, source) = (start_of(sector, data), original(from_file).1);
            let source = source[start_of(from_sector, source)..].iter().take(SECTOR);
            data[start..].iter_mut().zip(source).for_each(|(byte, new)| *byte = *new);
        }
        Edit::Resize(length) => data.resize(usize::from(length) % (2 * data.len()), 0),
        Edit::Remove => drop(files.remove(name)),
    }
}
