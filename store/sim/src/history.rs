//! All that the clients sent and heard. The checkers see nothing else.

use std::ops::Range;
use std::time::Duration;

use truekeeper_wire::native::{Answer, Call};
use truekeeper_wire::{ErrorCode, Event, Reply, Request};

pub type Outcome = Result<Reply, ErrorCode>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// In the order that they were accepted.
    pub connections: Vec<Connection>,
    /// The connections from this one on read the whole tree after all other sessions had ended.
    pub first_audit: usize,
    pub lookups: Vec<Lookup>,
    /// Nodes were out of room at times, and so could refuse any write that makes the tree grow.
    pub ran_out_of_room: bool,
    /// When all was well, the clocks included.
    pub calms: Vec<Range<Moment>>,
    /// The cluster has added an offset to its time, so zxids no longer give the times in Stats.
    pub time_shifted: bool,
}

/// A point in true time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    /// Orders what happens within one millisecond too.
    pub order: u64,
    /// By the reference that the nodes follow, or a little before.
    pub unix_millis: i64,
}

/// A call that reads at a timestamp, with its answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lookup {
    pub call: Call,
    pub sent: Moment,
    pub heard: Moment,
    pub zxid: i64,
    pub answer: Result<Answer, ErrorCode>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Connection {
    pub session: i64,
    pub timeout: Duration,
    pub dialed: Moment,
    pub accepted: Moment,
    /// Without the pings.
    pub sent: Vec<(Moment, Request)>,
    pub heard: Vec<Heard>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heard {
    pub at: Moment,
    pub zxid: i64,
    pub message: Message,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    /// To the request at this position.
    Reply(usize, Outcome),
    Event(Event),
    Pong,
}

impl Connection {
    /// Whether the zxid is a point that the session has reached. The reply to setWatches repeats
    /// the client's own, the events that it catches up on have none, and a pong repeats an earlier one.
    pub fn is_stamped(&self, heard: &Heard) -> bool {
        match heard.message {
            Message::Reply(to, _) => !matches!(self.sent[to].1, Request::SetWatches { .. }),
            Message::Event(_) => heard.zxid >= 0,
            Message::Pong => false,
        }
    }

    pub fn stamped(&self) -> impl Iterator<Item = &Heard> {
        self.heard.iter().filter(|heard| self.is_stamped(heard))
    }
}

/// The operations of a request: those of a multi, or else itself.
pub(crate) fn operations(request: &Request) -> &[Request] {
    match request {
        Request::Multi(ops) => ops,
        single => std::slice::from_ref(single),
    }
}

pub fn is_write(request: &Request) -> bool {
    matches!(
        request,
        Request::Multi(_)
            | Request::Create { .. }
            | Request::Delete { .. }
            | Request::SetData { .. }
            | Request::SetAcl { .. }
            | Request::RemoveRecursive { .. }
            | Request::CloseSession
    )
}
