//! A session's watches, as a client library keeps them.

use std::collections::BTreeSet;

use truekeeper_wire::{ErrorCode, Event, EventType, Request, WatchMode};

use crate::history::Outcome;
use crate::tree::is_within;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Data,
    /// Set on a znode that was absent.
    Exist,
    Child,
    Persistent,
    Recursive,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Watch {
    pub kind: Kind,
    pub path: String,
}

impl Watch {
    pub fn is_lasting(&self) -> bool {
        matches!(self.kind, Kind::Persistent | Kind::Recursive)
    }

    pub fn fires_on(&self, event: &Event) -> bool {
        let of_children = event.kind == EventType::ChildrenChanged;
        match self.kind {
            Kind::Recursive => !of_children && is_within(&event.path, &self.path),
            _ if event.path != self.path => false,
            Kind::Data | Kind::Exist => !of_children,
            Kind::Child => of_children || event.kind == EventType::Deleted,
            Kind::Persistent => true,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Watches(BTreeSet<Watch>);

impl Watches {
    pub fn iter(&self) -> impl Iterator<Item = &Watch> {
        self.0.iter()
    }

    /// Adds the watch that a request set, if any.
    pub fn note(&mut self, request: &Request, outcome: &Outcome) {
        let (kind, path) = match (request, outcome) {
            (Request::Exists { path, watch: true }, Err(ErrorCode::NoNode)) => (Kind::Exist, path),
            (_, Err(_)) => return,
            (Request::Exists { path, watch: true } | Request::GetData { path, watch: true }, _) => {
                (Kind::Data, path)
            }
            (Request::GetChildren { path, watch: true, .. }, _) => (Kind::Child, path),
            (Request::AddWatch { path, mode: WatchMode::Persistent }, _) => {
                (Kind::Persistent, path)
            }
            (Request::AddWatch { path, mode: WatchMode::Recursive }, _) => (Kind::Recursive, path),
            _ => return,
        };
        self.0.insert(Watch { kind, path: path.clone() });
    }

    /// Returns whether any watch fired. Those that fire once are then gone.
    pub fn fire(&mut self, event: &Event) -> bool {
        let fired = self.0.iter().any(|watch| watch.fires_on(event));
        self.0.retain(|watch| watch.is_lasting() || !watch.fires_on(event));
        fired
    }

    /// The request that carries the watches to a new connection, if there are any.
    pub fn set_again(&self, zxid: i64) -> Option<Request> {
        let paths = |kind| {
            self.iter().filter(|watch| watch.kind == kind).map(|watch| watch.path.clone()).collect()
        };
        (!self.0.is_empty()).then(|| Request::SetWatches {
            zxid,
            data: paths(Kind::Data),
            exist: paths(Kind::Exist),
            child: paths(Kind::Child),
            persistent: paths(Kind::Persistent),
            recursive: paths(Kind::Recursive),
        })
    }
}
