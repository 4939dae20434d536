//! P5: a session hears exactly the events that its watches call for, in order, each before any
//! reply at or above its zxid.

use std::collections::BTreeMap;

use truekeeper_wire::{Event, EventType};

use crate::Violation;
use crate::history::{Connection, Heard, History, Message};
use crate::violation::ensure;
use crate::watches::{Kind, Watches};

type Change = (i64, Event);

pub fn check(history: &History, changes: &[Change]) -> Result<(), Violation> {
    let mut sessions = BTreeMap::new();
    for (number, connection) in history.connections.iter().enumerate() {
        let fresh = || Watcher { changes, watches: Watches::default(), told: 0 };
        sessions.entry(connection.session).or_insert_with(fresh).follow(connection).map_err(
            |found| Violation { how: format!("connection {number} {}", found.how), ..found },
        )?;
    }
    Ok(())
}

struct Watcher<'a> {
    changes: &'a [Change],
    watches: Watches,
    /// The session has heard all its events up to this zxid.
    told: i64,
}

impl<'a> Watcher<'a> {
    fn follow(&mut self, connection: &Connection) -> Result<(), Violation> {
        let heard =
            Vec::from_iter(connection.heard.iter().filter(|it| it.message != Message::Pong));
        let mut rest = &heard[..];
        if self.watches.iter().next().is_some() {
            rest = self.catch_up(rest)?;
        }
        let mut reached = 0;
        // What is still due at the zxid `reached`. The events of one write may come in any order.
        let mut due = Vec::new();
        let mut fired = self.watches.clone();
        for Heard { zxid, message, .. } in rest {
            ensure!(*zxid >= reached, Events, "heard {message:?} at {zxid}, after {reached}");
            let unseen = self.between(reached.max(self.told), *zxid).iter();
            due.extend(unseen.filter(|(_, event)| fired.fire(event)));
            reached = *zxid;
            if let Message::Event(event) = message {
                let called_for = due.iter().position(|(at, due)| at == zxid && due == event);
                ensure!(called_for.is_some(), Events, "heard {event:?} at {zxid} for no reason");
                called_for.map(|position| due.remove(position));
                self.watches.fire(event);
            }
            let is_event = matches!(message, Message::Event(_));
            let missed: Option<&&Change> = due.iter().find(|(at, _)| at < zxid || !is_event);
            ensure!(missed.is_none(), Events, "heard {message:?} at {zxid} before {missed:?}");
            if let Message::Reply(to, outcome) = message {
                self.watches.note(&connection.sent[*to].1, outcome);
                fired.clone_from(&self.watches);
            }
            if !is_event {
                self.told = *zxid;
            }
        }
        Ok(())
    }

    /// Follows a resumed connection up to its reply to setWatches, and returns what comes after.
    ///
    /// As in ZooKeeper, a lasting watch misses what happened in between, and so does a watch for a
    /// znode that came and went.
    fn catch_up<'h>(&mut self, heard: &'h [&'h Heard]) -> Result<&'h [&'h Heard], Violation> {
        let reply = heard.iter().position(|heard| matches!(heard.message, Message::Reply(..)));
        let (before, after) = heard.split_at(reply.map_or(heard.len(), |reply| reply + 1));
        let (carried, since) = (self.watches.clone(), self.between(self.told, i64::MAX));
        for Heard { message, .. } in before {
            if let Message::Event(event) = message {
                let mut watches = carried.iter().filter(|watch| watch.fires_on(event));
                let has_cause = watches.any(|watch| since.iter().any(|(_, it)| watch.fires_on(it)));
                ensure!(has_cause, Events, "caught up on {event:?} for no reason");
                self.watches.fire(event);
            }
        }
        let Some(next) = after.first() else { return Ok(after) };
        let resumed = next.zxid - i64::from(matches!(next.message, Message::Event(_)));
        for watch in self.watches.iter().filter(|watch| !watch.is_lasting()) {
            let last = self.between(self.told, resumed).iter().rfind(|(_, it)| watch.fires_on(it));
            let missed =
                last.filter(|(_, it)| (watch.kind, it.kind) != (Kind::Exist, EventType::Deleted));
            ensure!(missed.is_none(), Events, "resumed {watch:?}, which never got {missed:?}");
        }
        self.told = resumed;
        Ok(after)
    }

    /// The changes above `after`, up to `until`.
    fn between(&self, after: i64, until: i64) -> &'a [Change] {
        let up_to = |zxid| self.changes.partition_point(|(at, _)| *at <= zxid);
        &self.changes[up_to(after)..up_to(until.max(after))]
    }
}
