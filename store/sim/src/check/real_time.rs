//! P3 and the freshness of P7: zxids follow the true order of what any clients did and saw.
//!
//! P9: they do so within each calm, however wrong the clocks were before it.

use std::ops::RangeBounds;

use truekeeper_wire::Request;
use truekeeper_wire::native::{Answer, Call};

use super::Timeline;
use crate::history::{History, Moment, is_write};
use crate::violation::ensure;
use crate::{Promise, Violation};

/// The highest zxid that anyone had heard by each moment.
struct Seen(Vec<(Moment, i64)>);

impl Seen {
    fn of(history: &History, during: &impl RangeBounds<Moment>) -> Self {
        let heard = history.connections.iter().flat_map(|connection| connection.stamped());
        let mut seen = Vec::from_iter(heard.map(|heard| (heard.at, heard.zxid)));
        seen.extend(history.lookups.iter().map(|lookup| (lookup.heard, lookup.zxid)));
        seen.retain(|(at, _)| during.contains(at));
        seen.sort_unstable();
        let mut highest = 0;
        for (_, zxid) in &mut seen {
            highest = highest.max(*zxid);
            *zxid = highest;
        }
        Self(seen)
    }

    fn before(&self, moment: Moment) -> i64 {
        self.0[..self.0.partition_point(|(at, _)| *at < moment)].last().map_or(0, |(_, zxid)| *zxid)
    }
}

pub fn check_writes(
    timeline: &Timeline,
    during: &impl RangeBounds<Moment>,
) -> Result<(), Violation> {
    let seen = Seen::of(timeline.history, during);
    for (zxid, write) in timeline.placed().filter(|(_, exchange)| is_write(exchange.request)) {
        let seen = seen.before(write.sent);
        let holds = zxid > seen || !during.contains(&write.sent);
        ensure!(holds, ExternalConsistency, "{write} was sent after {seen} was seen");
    }
    Ok(())
}

/// Later reads are as fresh, since a session's view never goes back.
pub fn check_strong_reads(
    timeline: &Timeline,
    during: &impl RangeBounds<Moment>,
) -> Result<(), Violation> {
    let seen = Seen::of(timeline.history, during);
    for (zxid, exchange) in timeline.placed() {
        let began = match exchange.request {
            Request::SetWatches { .. } => continue,
            Request::Sync { .. } => exchange.sent,
            _ => timeline.history.connections[exchange.connection].dialed,
        };
        let seen = seen.before(began);
        let holds = zxid >= seen || !during.contains(&began);
        ensure!(holds, Freshness, "{exchange} is behind {seen}, which had been seen");
    }
    for lookup in timeline.history.lookups.iter().filter(|lookup| during.contains(&lookup.sent)) {
        let seen = seen.before(lookup.sent);
        let holds = matches!(lookup.call, Call::Read { at: Some(_), .. }) || lookup.zxid >= seen;
        ensure!(holds, Freshness, "{lookup:?} is behind {seen}, which had been seen");
        let holds = lookup.answer != Ok(Answer::InTheFuture);
        ensure!(holds, Freshness, "{lookup:?} names a zxid that was seen, or nearly");
    }
    Ok(())
}

pub fn check_calms(timeline: &Timeline) -> Result<(), Violation> {
    let mut calms = timeline.history.calms.iter();
    calms
        .try_for_each(|calm| check_writes(timeline, calm).and(check_strong_reads(timeline, calm)))
        .map_err(|found| Promise::ClockRecovery.broken(format!("in a calm, {found}")))
}
