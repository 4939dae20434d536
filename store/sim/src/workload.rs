//! Draws requests over a tree so small that the clients collide all the time.

use std::collections::BTreeMap;

use rand::RngExt;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use truekeeper_wire::{Acl, CreateOp, Data, ListFilter, OpResult, Reply, Request, WatchMode};

use crate::history::{Outcome, operations};
use crate::receipts::{self, EPHEMERAL, SEQUENTIAL};
use crate::scenario::pick;

const NAMES: [&[&str]; 3] = [&["/a", "/b", "/c"], &["/x", "/y", "/z"], &["/p", "/q"]];
const REMEMBERED_SEQUENTIALS: usize = 8;

pub fn path_at(random: &mut SmallRng, depth: usize) -> String {
    NAMES[..depth].iter().map(|names| pick(random, names)).collect()
}

pub struct Workload {
    random: SmallRng,
    /// The versions last seen, so that a conditional write often succeeds.
    versions: BTreeMap<String, i32>,
    sequentials: Vec<String>,
}

impl Workload {
    pub fn new(random: SmallRng) -> Self {
        Self { random, versions: BTreeMap::new(), sequentials: Vec::new() }
    }

    pub fn learn(&mut self, request: &Request, outcome: &Outcome) {
        match (request, outcome) {
            (Request::Multi(_), Ok(Reply::Multi(results))) => {
                for (op, result) in operations(request).iter().zip(results) {
                    if let OpResult::Done { reply, .. } = result {
                        self.learn(op, &Ok(reply.clone()));
                    }
                }
            }
            (
                Request::GetData { path, .. } | Request::SetData { path, .. },
                Ok(Reply::Data(_, stat) | Reply::Stat(stat)),
            ) => _ = self.versions.insert(path.clone(), stat.version),
            (Request::Create { flags, .. }, Ok(Reply::Path(path) | Reply::PathStat(path, _)))
                if flags & SEQUENTIAL != 0 =>
            {
                self.sequentials.insert(0, path.clone());
                self.sequentials.truncate(REMEMBERED_SEQUENTIALS);
            }
            _ => {}
        }
    }

    pub fn request(&mut self) -> Request {
        match self.random.random_range(0..100) {
            0..30 => self.change(),
            30..48 => Request::Multi(self.several(Self::multi_operation)),
            // The empty multi becomes a write that cannot fail once it has a receipt.
            48..52 => Request::Multi(Vec::new()),
            52..76 => self.read(),
            76..84 => Request::Sync { path: "/".into() },
            84..92 => Request::MultiRead(self.several(Self::multi_read_operation)),
            92..94 => Request::GetAllChildrenNumber { path: self.path_or_root() },
            94..96 => Request::GetEphemerals { prefix: path_at(&mut self.random, 1) },
            96..99 => {
                let filter =
                    pick(&mut self.random, &[ListFilter::Persistent, ListFilter::Ephemeral]);
                Request::FilteredList { path: self.path_or_root(), watch: false, filter }
            }
            _ => {
                let mode = pick(&mut self.random, &[WatchMode::Persistent, WatchMode::Recursive]);
                Request::AddWatch { path: self.path_or_root(), mode }
            }
        }
    }

    /// No multi can hold it, so it cannot have a receipt.
    pub fn set_acl(&mut self) -> Request {
        let version = pick(&mut self.random, &[-1, -1, 0, 1]);
        Request::SetAcl { path: self.path(), acl: vec![Acl::anyone(Acl::ALL)], version }
    }

    fn several(&mut self, draw: fn(&mut Self) -> Request) -> Vec<Request> {
        (0..self.random.random_range(2..=4)).map(|_| draw(self)).collect()
    }

    fn change(&mut self) -> Request {
        let path = self.path();
        let version = self.version(&path);
        match self.random.random_range(0..100) {
            0..32 => {
                let is_top = path.rfind('/') == Some(0);
                let flags = pick(&mut self.random, &[0, if is_top { 0 } else { EPHEMERAL }]);
                self.create(path, flags)
            }
            32..42 => {
                let flags = SEQUENTIAL | pick(&mut self.random, &[0, EPHEMERAL]);
                self.create(format!("{path}/n-"), flags)
            }
            42..78 => Request::SetData { path, data: self.data(), version },
            78..95 => Request::Delete { path, version },
            _ => Request::RemoveRecursive { path, limit: pick(&mut self.random, &[1, 3, 6, 1000]) },
        }
    }

    /// Leans to what succeeds, or few multis would commit.
    fn multi_operation(&mut self) -> Request {
        let path = path_at(&mut self.random, 1);
        match self.random.random_range(0..10) {
            0..4 => Request::SetData { path, data: self.data(), version: -1 },
            4 => Request::Check { version: self.version(&path), path },
            5 => Request::CheckNotExists { path: self.path(), version: -1 },
            _ => self.change(),
        }
    }

    fn create(&mut self, path: String, flags: i32) -> Request {
        let mut create = receipts::create(path, flags);
        if let Request::Create { data, opcode, .. } = &mut create {
            *data = self.data();
            let opcodes = [CreateOp::Create, CreateOp::Create2, CreateOp::IfNotExists];
            *opcode =
                pick(&mut self.random, &opcodes[..if flags & SEQUENTIAL == 0 { 3 } else { 2 }]);
        }
        create
    }

    fn read(&mut self) -> Request {
        let (path, watch) = (self.path_or_root(), self.random.random_ratio(1, 3));
        match self.random.random_range(0..4) {
            0 => Request::Exists { path, watch },
            1 => Request::GetChildren { path, watch, with_stat: self.random.random() },
            _ => Request::GetData { path, watch },
        }
    }

    fn multi_read_operation(&mut self) -> Request {
        match (self.path(), self.random.random()) {
            (path, true) => Request::GetData { path, watch: false },
            (path, false) => Request::GetChildren { path, watch: false, with_stat: false },
        }
    }

    fn path_or_root(&mut self) -> String {
        if self.random.random_ratio(1, 10) { "/".into() } else { self.path() }
    }

    fn path(&mut self) -> String {
        let sequential = self.sequentials.choose(&mut self.random).cloned();
        let depth = pick(&mut self.random, &[1, 1, 2, 2, 2, 3]);
        sequential
            .filter(|_| self.random.random_ratio(1, 8))
            .unwrap_or_else(|| path_at(&mut self.random, depth))
    }

    fn version(&mut self, path: &str) -> i32 {
        pick(&mut self.random, &[-1, self.versions.get(path).copied().unwrap_or_default()])
    }

    fn data(&mut self) -> Data {
        let text = format!("{:x}", self.random.random::<u32>());
        Some(text.repeat(pick(&mut self.random, &[0, 1, 1, 1, 2, 8])).into())
    }
}
