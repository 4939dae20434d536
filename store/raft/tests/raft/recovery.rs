//! A lone node's folder after crashes and damage. With no peer, nothing can mask a loss.

use std::assert_matches;
use std::collections::BTreeMap;

use bytes::Bytes;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::time::sleep;
use truekeeper_raft::Error;
use truekeeper_raft::memory::MemoryDisk;

use crate::cluster::{Cluster, MILLISECOND, SECOND, simulate};

type Files = BTreeMap<String, Vec<u8>>;
const SECTOR: usize = 512;

/// The folder after `writes` writes, and their payloads.
async fn folder(writes: usize) -> (Files, Vec<Bytes>) {
    let mut cluster = Cluster::formed(1, 1).await;
    for number in 0..writes {
        cluster.write(0, 8 + number % 5 * 300).await;
    }
    sleep(SECOND).await;
    cluster.kill(0).await;
    (cluster.node(0).disk.files(), cluster.node(0).ledger.payloads(0))
}

async fn recover(files: Files) -> Result<Vec<Bytes>, Error> {
    let mut cluster = Cluster::new(1, 1, 1);
    cluster.node_mut(0).disk = MemoryDisk::holding(files);
    cluster.start(0);
    cluster.outcome(0).await?;
    cluster.settle().await;
    cluster.handle(0).confirm_leadership(0).await.unwrap();
    cluster.kill(0).await;
    Ok(cluster.node(0).ledger.payloads(0))
}

async fn assert_damage_in(name: &str, files: Files, how: &str) {
    match recover(files).await.map(|payloads| payloads.len()) {
        Err(Error::Damaged { file, .. }) if file == name => {}
        other => panic!("{how} in {name} gave {other:?}"),
    }
}

fn used_bytes(content: &[u8]) -> usize {
    content.iter().rposition(|&byte| byte != 0).unwrap() + 1
}

#[test]
fn a_torn_tail_loses_only_what_was_not_acknowledged() {
    simulate(async {
        let mut random = StdRng::seed_from_u64(1);
        let mut cluster = Cluster::formed(1, 1).await;
        let mut torn = 0;
        for _ in 0..150 {
            cluster.write(0, random.random_range(8..1000)).await;
            let mut expected = cluster.node(0).ledger.payloads(0);
            let filler = if random.random() { 0 } else { 0xff };
            let unsure = Bytes::from(vec![filler; random.random_range(8..3000)]);
            cluster.handle(0).propose(0, unsure.clone());
            sleep(MILLISECOND).await;
            cluster.cut_power(0).await;
            // Recovery's own repairs can be interrupted too.
            cluster.start(0);
            sleep(random.random_range(0..12) * MILLISECOND).await;
            cluster.cut_power(0).await;
            cluster.start(0);
            cluster.outcome(0).await.unwrap();
            let marker = cluster.write(0, 8).await;
            let found = cluster.node(0).ledger.payloads(0);
            if found.len() == expected.len() + 1 {
                torn += 1
            } else {
                expected.push(unsure)
            }
            expected.push(marker);
            assert!(found == expected);
        }
        assert!((20..130).contains(&torn), "{torn} writes were torn");
    });
}

#[test]
fn a_flipped_bit_anywhere_in_the_data_is_an_error_that_names_the_file() {
    simulate(async {
        let mut random = StdRng::seed_from_u64(2);
        let (files, payloads) = folder(70).await;
        assert!(files.contains_key("snapshot-000"));
        assert_eq!(recover(files.clone()).await.unwrap(), payloads);
        for (name, content) in &files {
            // The last bytes are those of the last acknowledged write.
            let used = used_bytes(content);
            let places = (0..60).map(|_| random.random_range(0..used)).chain([0, 8, used - 1]);
            for (bit, at) in places.enumerate() {
                let mut flipped = files.clone();
                flipped.get_mut(name).unwrap()[at] ^= 1 << (bit % 8);
                assert_damage_in(name, flipped, &format!("a flip at byte {at}")).await;
            }
        }
    });
}

#[test]
fn a_zeroed_sector_before_the_last_record_is_damage() {
    simulate(async {
        let (files, _) = folder(26).await;
        let used = |name: &str| used_bytes(&files[name]).div_ceil(SECTOR);
        assert!(used("log-0000000002") > 4 && used("log-0000000003") == 1);
        for (name, spared) in [("log-0000000001", 0), ("log-0000000002", 1)] {
            for start in (0..used(name) - spared).map(|sector| sector * SECTOR) {
                let mut zeroed = files.clone();
                let sector = &mut zeroed.get_mut(name).unwrap()[start..start + SECTOR];
                if sector.iter().any(|&byte| byte != 0) {
                    sector.fill(0);
                    assert_damage_in(name, zeroed, &format!("zeros at byte {start}")).await;
                }
            }
        }
    });
}

#[test]
fn a_missing_or_shortened_file_is_an_error_that_names_it() {
    simulate(async {
        let (files, payloads) = folder(70).await;
        let spare = files.keys().rfind(|name| name.starts_with("log-")).unwrap();
        for (name, content) in &files {
            let mut changed = files.clone();
            changed.get_mut(name).unwrap().truncate(content.len() / 2);
            assert_damage_in(name, changed.clone(), "a cut").await;
            changed.remove(name);
            // The second spare segment is empty, and the log still has all that the snapshot has.
            if name == spare || name == "snapshot-000" {
                assert_eq!(recover(changed).await.unwrap(), payloads);
            } else {
                assert_damage_in(name, changed, "a removal").await;
            }
        }
        let (mut compacted, _) = folder(400).await;
        compacted.remove("snapshot-000");
        assert_damage_in("snapshot-000", compacted, "a removal").await;
        let only_identity = files.into_iter().filter(|(name, _)| name == "identity").collect();
        assert_damage_in("log-0000000001", only_identity, "a removal").await;
    });
}

#[test]
fn a_refused_snapshot_or_setting_is_an_error_with_its_cause() {
    simulate(async {
        let mut cluster = Cluster::new(1, 1, 1);
        cluster.retention.segment_bytes = 1000;
        cluster.start(0);
        assert!(
            cluster.outcome(0).await.unwrap_err().to_string().contains("segment of 1000 bytes")
        );

        let mut cluster = Cluster::new(1, 1, 1);
        cluster.node_mut(0).disk = MemoryDisk::holding(folder(70).await.0);
        cluster.start(0);
        cluster.node(0).ledger.refuses_snapshots.set(true);
        let refusal = cluster.outcome(0).await.unwrap_err().to_string();
        assert_eq!(refusal, "group 0 cannot restore its snapshot: refused");
    });
}

#[test]
fn a_newer_format_is_not_taken_for_damage() {
    simulate(async {
        let (files, _) = folder(70).await;
        for name in ["identity", "log-0000000001", "snapshot-000"] {
            let mut newer = files.clone();
            let content = newer.get_mut(name).unwrap();
            content[8] = 2;
            let checksum = crc32c::crc32c(&content[..10]);
            content[10..14].copy_from_slice(&checksum.to_le_bytes());
            let refusal = recover(newer).await.unwrap_err();
            assert_matches!(refusal, Error::Version { file, found: 2 } if file == name);
        }
    });
}

#[test]
fn a_record_whose_sync_failed_is_made_durable_before_it_counts() {
    simulate(async {
        let mut cluster = Cluster::formed(1, 1).await;
        for _ in 0..10 {
            let unsure = cluster.payload(8);
            cluster.write(0, 8).await;
            cluster.node(0).disk.set_failing(true);
            cluster.handle(0).propose(0, unsure.clone());
            cluster.handle(0).failed().await;
            cluster.kill(0).await;
            cluster.node(0).disk.set_failing(false);
            cluster.start(0);
            cluster.write(0, 8).await;
            assert!(cluster.node(0).ledger.has(0, &unsure));

            cluster.cut_power(0).await;
            cluster.start(0);
            cluster.outcome(0).await.unwrap();
            cluster.write(0, 8).await;
            assert!(cluster.node(0).ledger.has(0, &unsure));
        }
    });
}
