//! P6: how a session ends, and how it leaves a connection behind.
//!
//! The replay removes all of a session's ephemerals at its end, so every read checks that too.

use truekeeper_core::Timestamp;
use truekeeper_wire::Request;

use super::Timeline;
use crate::Violation;
use crate::receipts::creates_ephemeral;
use crate::violation::ensure;

/// The delay on a client's link, the rounding of two times, and the drift of the cluster's clock.
const SLACK_MILLIS: i64 = 5;

pub fn check_ephemerals(timeline: &Timeline) -> Result<(), Violation> {
    for (zxid, write) in timeline.placed().filter(|(_, write)| write.took_effect()) {
        let (own, end) = (write.session_end(), timeline.ends.get(&write.session).copied());
        if creates_ephemeral(write.request) || own.is_some() {
            let with_the_rest = own.is_some() && own == end;
            ensure!(with_the_rest, SessionEnd, "{write} lasted to {own:?}, its session to {end:?}");
        }
        ensure!(end.is_none_or(|end| zxid <= end), SessionEnd, "{write} outlived its session");
    }
    Ok(())
}

/// No write takes effect once its session has resumed on another connection.
pub fn check_fences(timeline: &Timeline) -> Result<(), Violation> {
    for (zxid, write) in timeline.placed().filter(|(_, write)| write.took_effect()) {
        let later = timeline.history.connections[write.connection + 1..].iter();
        for resumed in later.filter(|connection| connection.session == write.session) {
            let is_before = write.sent < resumed.accepted
                && resumed.stamped().next().is_none_or(|first| zxid <= first.zxid);
            ensure!(is_before, SessionEnd, "{write} took effect after its session had moved");
        }
    }
    Ok(())
}

/// A session expires only once its client, hearing nothing, has had the time to give it up.
pub fn check_leases(timeline: &Timeline) -> Result<(), Violation> {
    for (number, connection) in timeline.history.connections.iter().enumerate() {
        let Some(&end) = timeline.ends.get(&connection.session) else { continue };
        let knows = timeline.exchanges.iter().any(|exchange| {
            exchange.session == connection.session
                && (*exchange.request == Request::CloseSession || exchange.met_an_ended_session())
        });
        let heard = connection.heard.last().map_or(connection.accepted, |heard| heard.at);
        let notice = Timestamp::from_zxid(end).unix_millis() - heard.unix_millis;
        let in_time = notice + SLACK_MILLIS >= connection.timeout.as_millis() as i64 * 2 / 3;
        ensure!(
            knows || in_time,
            Lease,
            "connection {number} was served {notice} ms before expiry"
        );
    }
    Ok(())
}
