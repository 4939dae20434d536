//! P4: a session's requests take effect in the order sent, and its view never goes back.
//!
//! The connection itself checks that replies come in that order.

use std::collections::BTreeMap;

use truekeeper_wire::Request;

use super::Timeline;
use crate::Violation;
use crate::history::{is_write, operations};
use crate::receipts::receipt_of;
use crate::violation::ensure;

pub fn check(timeline: &Timeline) -> Result<(), Violation> {
    let mut reached = BTreeMap::new();
    for (zxid, exchange) in timeline.placed() {
        if !matches!(exchange.request, Request::SetWatches { .. }) {
            let before = reached.insert(exchange.session, zxid).unwrap_or_default();
            let follows = if is_write(exchange.request) { zxid > before } else { zxid >= before };
            ensure!(follows, SessionOrder, "{exchange} follows one with the zxid {before}");
        }
    }
    if timeline.history.ran_out_of_room { Ok(()) } else { check_gaps(timeline) }
}

/// Of the writes that were in flight when a connection broke, only the first ones take effect.
fn check_gaps(timeline: &Timeline) -> Result<(), Violation> {
    for exchanges in timeline.exchanges.chunk_by(|one, next| one.connection == next.connection) {
        // Given room, a receipt alone cannot fail, so without an effect it never ran.
        let mut from_gap = exchanges.iter().skip_while(|exchange| {
            let is_bare = operations(exchange.request).len() == 1;
            !is_bare || receipt_of(exchange.request).is_none() || exchange.took_effect()
        });
        if let Some(gap) = from_gap.next() {
            let overtaken = from_gap.any(|later| later.outcome.is_none() && later.took_effect());
            ensure!(!overtaken, SessionOrder, "{gap} was skipped, but a later write took effect");
        }
    }
    Ok(())
}
