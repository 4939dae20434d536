//! Turns a replica's changes into events for the connections that watch them.

use std::cmp::Reverse;
use std::rc::Rc;

use truekeeper_wire::{Acl, EventType};

use super::Gateway;
use super::laggards::EVENTS;
use super::output::EventOrder;
use super::watches::{CHILDREN, DATA};
use crate::Placement;
use crate::shard::Change;
use crate::tree::Tree;

impl Gateway {
    pub fn notice(&mut self, change: &Change, tree: &Tree, placement: &Placement) {
        let shared = &mut self.shared;
        shared.changes += 1;
        if shared.quotas.is_none() && shared.watchers.is_empty() {
            return;
        }
        let path = &*tree.path(change.slot);
        shared.quotas.iter_mut().for_each(|quotas| quotas.note(path, change));
        let concerned = shared.watchers.concerned(path);
        let sharers = concerned.len();
        if sharers == 0 {
            return;
        }
        let order = EventOrder {
            at: change.at,
            op: change.op,
            on_parent: change.kind == EventType::ChildrenChanged,
            depth: Reverse(path.matches('/').count() as u16),
            serial: shared.changes,
        };
        let mut named: Option<Rc<str>> = None;
        let mut overfull = false;
        for (id, watched) in concerned {
            let connection = self.connections.get_mut(&id).expect("a watch has its connection");
            let itself = watched.len() == path.len();
            let fired = connection.watches.fired(&watched, itself, change.kind, change.at);
            connection.watches.remove(
                &watched,
                fired & (DATA | CHILDREN),
                &mut shared.watchers,
                placement,
            );
            let is_due =
                fired != 0 && connection.last_event != order.serial && !connection.is_aborted();
            if is_due && connection.identities.caller().may(Acl::READ, &change.acl) {
                let named = named.get_or_insert_with(|| if itself { watched } else { path.into() });
                let before = connection.output.event_bytes;
                connection.output.push_event(order, change.kind, named.clone(), sharers);
                shared.event_bytes += connection.output.event_bytes - before;
                overfull |= connection.output.event_bytes > EVENTS.each;
                connection.last_event = order.serial;
                connection.floor = connection.floor.max(change.at);
                shared.wake(connection);
            }
        }
        if overfull || shared.event_bytes > EVENTS.in_all {
            self.drop_laggards(&EVENTS);
        }
    }
}
