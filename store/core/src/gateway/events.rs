//! Turns a replica's changes into events for the connections that watch them.

use std::cmp::Reverse;
use std::rc::Rc;

use truekeeper_wire::{Acl, EventType};

use super::Gateway;
use super::output::{EventOrder, Output};
use super::watches::{CHILDREN, DATA};
use crate::Placement;
use crate::shard::Change;
use crate::tree::Tree;

/// The events that may wait for one connection, and for all together.
const MAX_BYTES_EACH: usize = 64 << 20;
const MAX_BYTES_IN_ALL: usize = 128 << 20;

impl Gateway {
    pub fn notice(&mut self, change: &Change, tree: &Tree, placement: &Placement) {
        let (shared, path) = (&mut self.shared, tree.path(change.slot));
        shared.quotas.iter_mut().for_each(|quotas| quotas.note(path, change));
        shared.changes += 1;
        let on_parent = change.kind == EventType::ChildrenChanged;
        let order = EventOrder { at: change.at, op: change.op, on_parent, serial: shared.changes };
        let mut named: Option<Rc<str>> = None;
        let mut overfull = false;

        for (id, watched) in shared.watchers.concerned(path) {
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
                connection.output.push_event(order, change.kind, named.clone());
                shared.event_bytes += connection.output.event_bytes - before;
                overfull |= connection.output.event_bytes > MAX_BYTES_EACH;
                connection.last_event = order.serial;
                connection.floor = connection.floor.max(change.at);
                shared.wake(connection);
            }
        }
        if overfull || shared.event_bytes > MAX_BYTES_IN_ALL {
            self.drop_laggards();
        }
    }

    /// Closes the connections that are furthest behind, until a quarter of the room is free.
    fn drop_laggards(&mut self) {
        let mut connections: Vec<_> = self.connections.values_mut().collect();
        connections.sort_unstable_by_key(|connection| {
            (Reverse(connection.output.event_bytes), connection.id)
        });
        for connection in connections {
            let bytes = connection.output.event_bytes;
            if bytes <= MAX_BYTES_EACH && self.shared.event_bytes <= MAX_BYTES_IN_ALL / 4 * 3 {
                break;
            }
            tracing::warn!(client = %connection.peer.address, "closing a connection that reads its events too slowly");
            connection.output = Output::default();
            self.shared.event_bytes -= bytes;
            self.shared.traffic.laggards += 1;
            self.shared.abort(connection, "it reads its events too slowly");
        }
    }
}
