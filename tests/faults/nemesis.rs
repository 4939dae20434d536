//! Picks the faults of each round.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rustix::process::Signal;
use tokio::time::sleep;

use crate::lab::{Lab, NODES, ROLES, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillNode,
    KillSidecar,
    KillAll,
    Terminate,
    StopNode,
    StopBoth,
    Isolate,
    CutPair,
    CutOneWay,
    Wipe,
    FlipBit,
}

use Fault::*;

/// Rounds take two at a time. The first pass is in this order, so that a short run has kills,
/// freezes and partitions.
const DECK: [Fault; 12] = [
    KillNode,
    CutOneWay,
    StopNode,
    KillSidecar,
    Isolate,
    Terminate,
    KillAll,
    CutPair,
    StopBoth,
    FlipBit,
    Wipe,
    KillNode,
];

pub struct Nemesis {
    random: StdRng,
    deck: Vec<Fault>,
    pub counts: BTreeMap<Fault, u32>,
}

impl Nemesis {
    pub fn new(seed: u64) -> Self {
        let deck = DECK.into_iter().rev().collect();
        Self { random: StdRng::seed_from_u64(seed), deck, counts: BTreeMap::new() }
    }

    /// Injects two faults that overlap. Together they may take the majority away for a while.
    pub async fn strike(&mut self, lab: &mut Lab) {
        if self.deck.is_empty() {
            self.deck = DECK.into();
            self.deck.shuffle(&mut self.random);
        }
        self.pause(300, 1500).await;
        let mut node = self.random.random_range(0..NODES);
        let first = self.inject(lab, node);
        self.pause(0, 2500).await;
        // The data of two nodes would be lost for good.
        if !matches!(first, Wipe | FlipBit) || !matches!(self.deck.last(), Some(Wipe | FlipBit)) {
            node = self.random.random_range(0..NODES);
        }
        self.inject(lab, node);
        self.pause(100, 2500).await;
    }

    async fn pause(&mut self, least_millis: u64, most_millis: u64) {
        sleep(Duration::from_millis(self.random.random_range(least_millis..most_millis))).await;
    }

    fn inject(&mut self, lab: &mut Lab, node: usize) -> Fault {
        let fault = self.deck.pop().expect("a deck has an even number of faults");
        let other = (node + self.random.random_range(1..NODES)) % NODES;
        println!("{:.3} {fault:?} {node} (other: {other})", jiff::Timestamp::now());
        *self.counts.entry(fault).or_default() += 1;
        match fault {
            KillNode => lab.end(node, Role::Node, Signal::KILL),
            KillSidecar => lab.end(node, Role::Sidecar, Signal::KILL),
            KillAll => {
                for role in [Role::Node, Role::Sidecar] {
                    (0..NODES).for_each(|node| lab.end(node, role, Signal::KILL));
                }
            }
            Terminate => lab.end(node, Role::Node, Signal::TERM),
            StopNode => lab.signal(node, Role::Node, Signal::STOP),
            StopBoth => ROLES.into_iter().for_each(|role| lab.signal(node, role, Signal::STOP)),
            Isolate => {
                for other in 0..NODES {
                    lab.cut(node, other);
                    lab.cut(other, node);
                }
            }
            CutPair => {
                lab.cut(node, other);
                lab.cut(other, node);
            }
            CutOneWay => lab.cut(node, other),
            Wipe => {
                ROLES.into_iter().for_each(|role| lab.end(node, role, Signal::KILL));
                for folder in ["data", "clock"] {
                    fs::remove_dir_all(lab.home(node).join(folder)).unwrap();
                }
            }
            FlipBit => {
                lab.end(node, Role::Node, Signal::KILL);
                self.flip_bit(lab, node);
            }
        }
        fault
    }

    /// In the first record of the oldest segment, unless the node has just been wiped.
    fn flip_bit(&mut self, lab: &Lab, node: usize) {
        let names = fs::read_dir(lab.home(node).join("data")).into_iter().flatten().flatten();
        let segments = names.filter(|file| file.file_name().to_string_lossy().starts_with("log-"));
        if let Some(oldest) = segments.map(|file| file.path()).min() {
            let file = fs::File::options().read(true).write(true).open(oldest).unwrap();
            let (at, mut byte) = (self.random.random_range(512..1024), [0]);
            file.read_exact_at(&mut byte, at).unwrap();
            file.write_all_at(&[byte[0] ^ 1], at).unwrap();
        }
    }
}
