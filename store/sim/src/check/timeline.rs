//! Gives each request its zxid, from its reply or else from its receipt, and each session its end.

use std::collections::BTreeMap;
use std::fmt;

use truekeeper_wire::{ErrorCode, OpResult, Reply, Request, Stat};

use crate::history::{History, Message, Moment, Outcome, is_write};
use crate::receipts::{creates_ephemeral, receipt_of};

pub struct Timeline<'a> {
    pub history: &'a History,
    /// By connection, and then in the order sent.
    pub exchanges: Vec<Exchange<'a>>,
    /// The zxid at which each session ended, where that left a trace.
    pub ends: BTreeMap<i64, i64>,
}

pub struct Exchange<'a> {
    pub session: i64,
    pub connection: usize,
    pub position: usize,
    pub request: &'a Request,
    pub sent: Moment,
    pub outcome: Option<&'a Outcome>,
    /// `None` for a request that got no reply and had no effect.
    pub zxid: Option<i64>,
    /// Its receipt, as the audit found it.
    pub receipt: Option<Stat>,
}

impl Exchange<'_> {
    /// Whether it is a write that changed the tree.
    pub fn took_effect(&self) -> bool {
        match self.outcome {
            None => self.receipt.is_some(),
            Some(Ok(Reply::Multi(results))) if !matches!(results[0], OpResult::Done { .. }) => {
                false
            }
            Some(outcome) => outcome.is_ok() && is_write(self.request),
        }
    }

    /// Only writes with a receipt meet a full node, and the receipt is what it refuses.
    pub fn found_no_room(&self) -> bool {
        matches!(self.outcome, Some(Ok(Reply::Multi(results)))
            if results[0] == OpResult::Failed(ErrorCode::QuotaExceeded))
    }

    pub fn met_an_ended_session(&self) -> bool {
        self.outcome == Some(&Err(ErrorCode::SessionExpired))
    }

    /// When the ephemeral under its receipt was deleted.
    pub fn session_end(&self) -> Option<i64> {
        let emptied = |receipt: &Stat| creates_ephemeral(self.request) && receipt.num_children == 0;
        match self.request {
            Request::CloseSession => self.zxid.filter(|_| self.took_effect()),
            _ => self.receipt.filter(emptied).map(|receipt| receipt.pzxid),
        }
    }
}

impl fmt::Display for Exchange<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { connection, position, request, zxid, .. } = self;
        write!(f, "request {position} of connection {connection} (zxid {zxid:?}, {request:?})")
    }
}

impl<'a> Timeline<'a> {
    pub fn of(history: &'a History) -> Self {
        let mut exchanges = Vec::new();
        for (connection, record) in history.connections.iter().enumerate() {
            let mut replies = record.heard.iter().filter_map(|heard| match &heard.message {
                Message::Reply(_, outcome) => Some((heard.zxid, outcome)),
                _ => None,
            });
            for (position, &(sent, ref request)) in record.sent.iter().enumerate() {
                let ((zxid, outcome), session) = (replies.next().unzip(), record.session);
                let receipt = None;
                exchanges.push(Exchange {
                    session,
                    connection,
                    position,
                    request,
                    sent,
                    outcome,
                    zxid,
                    receipt,
                });
            }
        }
        let audit = exchanges.iter().filter(|exchange| exchange.connection == history.first_audit);
        let found =
            BTreeMap::from_iter(audit.filter_map(|read| match (read.request, read.outcome) {
                (Request::GetChildren { path, .. }, Some(Ok(Reply::ChildrenStat(_, stat)))) => {
                    Some((path.as_str(), *stat))
                }
                _ => None,
            }));
        for exchange in &mut exchanges {
            exchange.receipt =
                receipt_of(exchange.request).and_then(|path| found.get(path)).copied();
            exchange.zxid = exchange.zxid.or(exchange.receipt.map(|receipt| receipt.czxid));
        }
        let ends = exchanges.iter().filter_map(|one| Some((one.session, one.session_end()?)));
        Self { history, ends: ends.collect(), exchanges }
    }

    /// The exchanges that have a zxid.
    pub fn placed(&self) -> impl Iterator<Item = (i64, &Exchange<'a>)> {
        self.exchanges.iter().filter_map(|exchange| Some((exchange.zxid?, exchange)))
    }
}
