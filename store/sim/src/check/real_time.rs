//! P3 and the freshness of P7: zxids follow the true order of what any clients did and saw.

use truekeeper_wire::Request;

use super::Timeline;
use crate::Violation;
use crate::history::{History, Moment, is_write};
use crate::violation::ensure;

/// The highest zxid that anyone had heard by each moment.
struct Seen(Vec<(Moment, i64)>);

impl Seen {
    fn of(history: &History) -> Self {
        let heard = history.connections.iter().flat_map(|connection| connection.stamped());
        let mut seen = Vec::from_iter(heard.map(|heard| (heard.at, heard.zxid)));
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

pub fn check_writes(timeline: &Timeline) -> Result<(), Violation> {
    let seen = Seen::of(timeline.history);
    for (zxid, write) in timeline.placed().filter(|(_, exchange)| is_write(exchange.request)) {
        let seen = seen.before(write.sent);
        ensure!(zxid > seen, ExternalConsistency, "{write} was sent after {seen} was seen");
    }
    Ok(())
}

/// Later reads are as fresh, since a session's view never goes back.
pub fn check_strong_reads(timeline: &Timeline) -> Result<(), Violation> {
    let seen = Seen::of(timeline.history);
    for (zxid, exchange) in timeline.placed() {
        let began = match exchange.request {
            Request::SetWatches { .. } => continue,
            Request::Sync { .. } => exchange.sent,
            _ => timeline.history.connections[exchange.connection].dialed,
        };
        let seen = seen.before(began);
        ensure!(zxid >= seen, Freshness, "{exchange} is behind {seen}, which had been seen");
    }
    Ok(())
}
