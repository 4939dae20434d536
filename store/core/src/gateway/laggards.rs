//! Bounds the memory that clients hold by not reading.

use std::cmp::Reverse;

use super::Gateway;
use super::connection::Connection;
use super::output::Output;

/// How many bytes may wait for one connection, and for all together.
pub(super) struct Backlog {
    pub each: usize,
    pub in_all: usize,
    bytes: fn(&Connection) -> usize,
}

/// Wide enough for a burst that has had no chance to leave yet.
pub(super) const EVENTS: Backlog = Backlog {
    each: 64 << 20,
    in_all: 512 << 20,
    bytes: |connection| connection.output.event_bytes,
};

/// Of the connections whose sockets are full.
pub(super) const UNREAD_EVENTS: Backlog = Backlog {
    each: usize::MAX,
    in_all: 128 << 20,
    bytes: |connection| if connection.unsent > 0 { connection.output.event_bytes } else { 0 },
};

/// Of the connections whose sockets are full. Each stops making replies by itself.
pub(super) const REPLIES: Backlog = Backlog {
    each: usize::MAX,
    in_all: 512 << 20,
    bytes: |connection| {
        if connection.unsent > 0 { connection.unsent + connection.output.reply_bytes() } else { 0 }
    },
};

impl Gateway {
    /// Past a limit, closes the connections that are furthest behind until a quarter of the room is free.
    pub(super) fn drop_laggards(&mut self, backlog: &Backlog) {
        let sizes = self.connections.values().map(backlog.bytes);
        let (mut total, largest) =
            sizes.fold((0, 0), |(total, largest), bytes| (total + bytes, bytes.max(largest)));
        if total <= backlog.in_all && largest <= backlog.each {
            return;
        }
        let mut connections: Vec<_> = self.connections.values_mut().collect();
        connections.sort_unstable_by_key(|connection| {
            (Reverse((backlog.bytes)(connection)), connection.id)
        });
        for connection in connections {
            let bytes = (backlog.bytes)(connection);
            if bytes <= backlog.each && total <= backlog.in_all / 4 * 3 {
                break;
            }
            tracing::warn!(client = %connection.peer.address, "closing a connection that reads too slowly");
            total -= bytes;
            self.shared.event_bytes -= connection.output.event_bytes;
            (connection.output, connection.unsent) = (Output::default(), 0);
            self.shared.traffic.laggards += 1;
            self.shared.abort(connection, "it reads too slowly");
        }
    }
}
