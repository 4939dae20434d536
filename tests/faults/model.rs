//! What one server would do with a few znodes, for porcupine to compare a history with.
//!
//! Beyond linearizability, the zxids of writes must rise in the order found (P2, P3).

use std::collections::BTreeSet;

use crate::lab::SHARDS;

/// Register R is on shard R mod `SHARDS`.
pub const REGISTERS: usize = 2 * SHARDS;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register {
    pub value: u64,
    pub version: i32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tree {
    pub registers: [Register; REGISTERS],
    /// The highest known.
    pub zxid: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub register: usize,
    pub expected_version: Option<i32>,
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Done {
        zxid: i64,
        versions: Vec<i32>,
    },
    /// With the position of the target that failed.
    BadVersion(usize),
    /// The connection was lost. The write took effect before the session was resumed, or never.
    Unknown,
}

#[derive(Clone, Debug)]
pub enum Op {
    Start(Tree),
    /// After a `sync`.
    Read(Vec<(usize, Register)>),
    Write {
        targets: Vec<Target>,
        value: u64,
        outcome: Outcome,
    },
}

impl Op {
    pub fn kind(&self) -> &'static str {
        let shard = |target: &Target| target.register % SHARDS;
        match self {
            Self::Start(_) | Self::Read(_) => "reads",
            Self::Write { outcome: Outcome::Unknown, .. } => "unknown outcomes",
            Self::Write { outcome: Outcome::BadVersion(_), .. } => "bad versions",
            Self::Write { targets, .. }
                if targets.iter().all(|t| shard(t) == shard(&targets[0])) =>
            {
                "writes"
            }
            Self::Write { .. } => "multis across shards",
        }
    }

    /// The trees that can follow. There is none if the answer was wrong.
    fn run(&self, tree: Tree) -> Vec<Tree> {
        let (targets, value, outcome) = match self {
            Self::Start(start) => return vec![*start],
            Self::Read(seen) => {
                let is_right = seen.iter().all(|&(at, register)| tree.registers[at] == register);
                return Vec::from_iter(is_right.then_some(tree));
            }
            Self::Write { targets, value, outcome } => (targets, *value, outcome),
        };
        let mut after = tree;
        let failed = targets.iter().position(|target| {
            let register = &mut after.registers[target.register];
            let is_stale = target.expected_version.is_some_and(|it| it != register.version);
            *register = Register { value, version: register.version + 1 };
            is_stale
        });
        match (outcome, failed) {
            (Outcome::Unknown, None) => vec![tree, after],
            (Outcome::Unknown, Some(_)) => vec![tree],
            (Outcome::BadVersion(named), Some(first)) if *named == first => vec![tree],
            (&Outcome::Done { zxid, ref versions }, None) => {
                let expected = targets.iter().map(|it| &after.registers[it.register].version);
                let is_right = zxid > tree.zxid && expected.eq(versions);
                Vec::from_iter(is_right.then_some(Tree { zxid, ..after }))
            }
            _ => Vec::new(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct OneServer;

impl porcupine_rs::Model for OneServer {
    /// Every tree that the writes with unknown outcomes allow.
    type State = BTreeSet<Tree>;
    type Op = Op;
    type Metadata = ();

    fn init() -> Self::State {
        BTreeSet::from([Tree::default()])
    }

    fn step(trees: &Self::State, op: &Op) -> (bool, Self::State) {
        let next = BTreeSet::from_iter(trees.iter().flat_map(|&tree| op.run(tree)));
        (!next.is_empty(), next)
    }
}

#[test]
fn the_model_tells_right_histories_from_wrong() {
    let write = |registers: &[usize], expected_version, outcome| Op::Write {
        targets: registers.iter().map(|&register| Target { register, expected_version }).collect(),
        value: 7,
        outcome,
    };
    let done = |zxid, versions: &[i32]| Outcome::Done { zxid, versions: versions.into() };
    let (old, new) = (Register::default(), Register { value: 7, version: 1 });
    let read = |first, second| Op::Read(vec![(0, first), (1, second)]);
    let unknown = || write(&[0, 1], None, Outcome::Unknown);
    let first = || write(&[0], Some(0), done(5, &[1]));
    for (name, is_right, ops) in [
        ("applied", true, vec![unknown(), read(new, new)]),
        ("not applied", true, vec![unknown(), read(old, old)]),
        ("refused", true, vec![first(), write(&[1, 0], Some(0), Outcome::BadVersion(1))]),
        ("half applied", false, vec![unknown(), read(new, old)]),
        ("applied late", false, vec![unknown(), read(old, old), read(new, new)]),
        ("lost", false, vec![first(), read(old, old)]),
        ("applied twice", false, vec![first(), write(&[0], None, done(6, &[3]))]),
        ("unchecked", false, vec![first(), write(&[0], Some(0), done(6, &[2]))]),
        ("out of order", false, vec![first(), write(&[1], None, done(4, &[1]))]),
    ] {
        let history = Vec::from_iter((0..).zip(ops).map(|(step, op)| porcupine_rs::Operation {
            client_id: None,
            call_time: 2 * step,
            return_time: 2 * step + 1,
            op,
            metadata: None,
        }));
        assert_eq!(porcupine_rs::check_operations::<OneServer>(&history), is_right, "{name}");
    }
}
