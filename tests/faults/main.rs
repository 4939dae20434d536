//! Real nodes and sidecars in network namespaces, under signals, partitions and lost disks.
//!
//! `tests/faults/run` runs these as root. They read:
//!
//! ```text
//! TRUEKEEPER_BINARY  the binary to test (default: this build's)
//! FAULT_SECONDS      how long to inject faults (default 40)
//! FAULT_SEED         picks the faults and requests, though not their timing (default: random)
//! ```

mod coordinator;
mod lab;
mod model;
mod nemesis;
mod workload;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::env;
use std::time::{Duration, Instant};

use futures::future::{join, join_all};
use porcupine_rs::CheckResult;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::time::timeout;

use lab::{Lab, NODES};
use model::Op;
use nemesis::Nemesis;
use workload::{History, Worker};

const WORKERS: usize = 6;
const ROUND_PATIENCE: Duration = Duration::from_secs(120);

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

/// Each round's history is checked by itself, from the state that the one before ended with.
#[test]
#[ignore = "needs root; tests/faults/run runs it"]
fn histories_under_faults_are_linearizable() {
    lab::run(async |lab: &mut Lab| {
        let seed = setting("FAULT_SEED").unwrap_or_else(rand::random);
        let duration = Duration::from_secs(setting("FAULT_SECONDS").unwrap_or(40));
        println!("FAULT_SEED={seed}");
        let mut random = StdRng::seed_from_u64(seed);
        let paths = workload::create_registers(lab).await;
        let mut workers = Vec::new();
        for id in 0..WORKERS {
            // Half stay with one node, whatever happens to it.
            let hosts = if id < NODES { lab::hosts(id..=id) } else { lab::hosts(0..NODES) };
            workers.push(Worker::start(id as u32, hosts, paths.clone(), random.random()).await);
        }
        let mut nemesis = Nemesis::new(random.random());
        let mut state = workers[0].read_all(&History::default()).await;
        let (began, mut rounds, mut counts) = (Instant::now(), 0, BTreeMap::new());
        while began.elapsed() < duration {
            let history = History::starting_at(state);
            let round = async {
                let over = Cell::new(false);
                let faults = async {
                    nemesis.strike(lab).await;
                    lab.heal().await;
                    over.set(true);
                };
                join(faults, join_all(workers.iter_mut().map(|it| it.run(&history, &over)))).await;
                lab.until_nothing_is_prepared().await;
                for worker in &mut workers[..NODES] {
                    state = worker.read_all(&history).await;
                }
            };
            timeout(ROUND_PATIENCE, round).await.expect("the cluster did not recover");
            let operations = history.operations.into_inner();
            let (verdict, details) =
                porcupine_rs::check_operations_info_timeout(&operations, ROUND_PATIENCE);
            if verdict != CheckResult::Ok {
                let page = lab.folder.join("history.html");
                porcupine_rs::visualize_path(&details, &page).unwrap();
                panic!("round {rounds} is {verdict:?}; see {}", page.display());
            }
            for operation in operations.iter().filter(|it| !matches!(it.op, Op::Start(_))) {
                *counts.entry(operation.op.kind()).or_insert(0) += 1;
            }
            rounds += 1;
        }
        let expired: u32 = workers.iter().map(|worker| worker.sessions - 1).sum();
        println!("{rounds} rounds in {:.0?} are linearizable", began.elapsed());
        println!("requests: {counts:?}\nfaults: {:?}\nsessions lost: {expired}", nemesis.counts);
        for kind in ["reads", "writes", "multis across shards"] {
            assert!(counts.get(kind).is_some_and(|&count| count >= rounds), "too few {kind}");
        }
    });
}
