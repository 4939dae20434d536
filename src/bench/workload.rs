//! What the sessions send.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use truekeeper_wire::{Acl, CreateOp, Data, Request};

/// How many top-level subtrees a run has, and how many znodes each session works on.
pub const SUBTREES: usize = 16;

const ANY_VERSION: i32 = -1;
const PERSISTENT: i32 = 0;
const SEQUENTIAL: i32 = 2;
pub const EPHEMERAL_SEQUENTIAL: i32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Workload {
    /// setData within the session's subtree
    Set,
    /// getData within the session's subtree
    Get,
    /// Nine getData to one setData
    Mixed,
    /// A create, then its delete; each counts as one request
    CreateDelete,
    /// Sequential creates, which make the tree grow
    Create,
    /// A multi of three setData within the session's subtree
    Multi,
    /// A multi of two setData, in two different subtrees
    CrossMulti,
    /// setData in a random subtree each time
    Scatter,
    /// setData on one znode that all sessions share
    Hot,
    /// getChildren of one znode that has --children of them
    List,
    /// Takes and releases one lock that all sessions want; each turn counts as one request
    Lock,
    /// Changes one znode that all sessions watch; the change and all its events count as one request
    Watch,
    /// Opens all sessions at once; each counts as one request
    Connect,
}

/// The znodes that a session works on.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Its own, all in one subtree.
    Together,
    /// Its own, one in each subtree.
    Apart,
    /// The top of the first subtree, as do all others.
    Shared,
}

impl Workload {
    pub fn layout(self) -> Layout {
        match self {
            Self::CrossMulti | Self::Scatter => Layout::Apart,
            Self::Hot | Self::List | Self::Lock | Self::Watch | Self::Connect => Layout::Shared,
            _ => Layout::Together,
        }
    }

    /// Whether a session's own znodes must exist before it starts.
    pub fn needs_znodes(self) -> bool {
        self.layout() != Layout::Shared && !matches!(self, Self::CreateDelete | Self::Create)
    }

    /// The requests of the session that owns `paths`.
    pub fn script(self, session: usize, paths: &[String], value: &Data) -> Script {
        let path = |key: usize| paths[key % paths.len()].clone();
        let get = |key| Request::GetData { path: path(key), watch: false };
        let set = |key| set(path(key), value.clone());
        let keys = 0..paths.len();
        let mut random = SmallRng::seed_from_u64(session as u64);
        let requests = match self {
            Self::Set | Self::Scatter | Self::Hot => keys.map(set).collect(),
            Self::List => vec![list(path(0))],
            Self::Lock | Self::Watch | Self::Connect => unreachable!("these follow no script"),
            Self::Get => keys.map(get).collect(),
            Self::Mixed => keys.flat_map(|key| (key..key + 9).map(get).chain([set(key)])).collect(),
            Self::CreateDelete => {
                keys.flat_map(|key| [create(path(key), value.clone()), delete(path(key))]).collect()
            }
            Self::Create => vec![create_with(format!("{}-", path(0)), value.clone(), SEQUENTIAL)],
            Self::Multi => {
                keys.map(|key| Request::Multi((key..key + 3).map(set).collect())).collect()
            }
            Self::CrossMulti => keys
                .map(|key| {
                    Request::Multi(vec![set(key), set(key + random.random_range(1..paths.len()))])
                })
                .collect(),
        };
        Script { requests, order: (self.layout() == Layout::Apart).then_some(random) }
    }
}

/// A session's requests, built once and sent again and again.
pub struct Script {
    requests: Vec<Request>,
    /// Picks each request. Without it they go in turn.
    order: Option<SmallRng>,
}

impl Script {
    pub fn endless(&self) -> impl Iterator<Item = &Request> {
        let mut order = self.order.clone();
        self.requests.iter().cycle().map(move |in_turn| match &mut order {
            Some(random) => &self.requests[random.random_range(..self.requests.len())],
            None => in_turn,
        })
    }
}

pub fn create(path: String, data: Data) -> Request {
    create_with(path, data, PERSISTENT)
}

pub fn create_with(path: String, data: Data, flags: i32) -> Request {
    let acl = vec![Acl::anyone(Acl::ALL)];
    Request::Create { path, data, acl, flags, ttl: None, opcode: CreateOp::Create }
}

pub fn set(path: String, data: Data) -> Request {
    Request::SetData { path, data, version: ANY_VERSION }
}

pub fn list(path: String) -> Request {
    Request::GetChildren { path, watch: false, with_stat: false }
}

pub fn delete(path: String) -> Request {
    Request::Delete { path, version: ANY_VERSION }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(workload: Workload) -> Vec<Request> {
        let paths: Vec<_> = (0..SUBTREES).map(|key| format!("/{key}")).collect();
        workload.script(7, &paths, &None).endless().take(1000).cloned().collect()
    }

    #[test]
    fn one_mixed_request_in_ten_is_a_write() {
        let is_write = |request: &&Request| matches!(request, Request::SetData { .. });
        assert_eq!(sample(Workload::Mixed).iter().filter(is_write).count(), 100);
    }

    #[test]
    fn a_cross_multi_names_two_different_znodes() {
        for request in sample(Workload::CrossMulti) {
            assert!(matches!(&request, Request::Multi(ops) if ops.len() == 2 && ops[0] != ops[1]));
        }
    }
}
