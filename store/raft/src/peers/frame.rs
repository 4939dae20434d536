//! What travels on a link.

use bytes::Bytes;
use openraft::raft::{
    AppendEntriesRequest, AppendError, TransferLeaderRequest, VoteRequest, VoteResponse,
};

use crate::codec::{wire_enum, wire_struct};
use crate::types::{LogId, Types, Vote};
use crate::{GroupId, ReplicaStatus};

pub enum Frame {
    Request { id: u64, group: GroupId, request: Request },
    Reply { id: u64, reply: Reply },
    Message(Bytes),
    Beat(Beat),
}

pub enum Request {
    /// Nothing waits for the reply to an unhurried one, so it can leave with the next frame.
    Append {
        append: AppendEntriesRequest<Types>,
        unhurried: bool,
    },
    Vote(VoteRequest<Types>),
    PreVote(VoteRequest<Types>),
    TransferLeader(TransferLeaderRequest<Types>),
    /// Asks the follower to fetch a snapshot and install it.
    Snapshot {
        vote: Vote,
        offer: u64,
    },
}

pub enum Reply {
    Failed,
    Appended(Option<LogId>),
    NotAppended(AppendError<Types>),
    Vote(VoteResponse<Types>),
    Transferred,
    Installed(Vote),
}

/// Goes to each peer once a heartbeat.
#[derive(Clone)]
pub struct Beat {
    /// Whether the sender wants to lead.
    pub fit: bool,
    /// Whether its disk is stuck, and the others can go on without it.
    pub left_behind: bool,
    /// One for each group that the sender leads with a majority.
    pub reports: Vec<Report>,
}

#[derive(Clone)]
pub struct Report {
    pub group: GroupId,
    pub term: u64,
    pub replicas: Vec<ReplicaStatus>,
}

wire_enum!(Frame {
    0 => Request { id, group, request },
    1 => Reply { id, reply },
    2 => Message(payload),
    3 => Beat(beat),
});
wire_enum!(Request {
    0 => Append { append, unhurried },
    1 => Vote(request),
    2 => PreVote(request),
    3 => TransferLeader(request),
    4 => Snapshot { vote, offer },
});
wire_enum!(Reply {
    0 => Failed,
    1 => Appended(last),
    2 => NotAppended(cause),
    3 => Vote(response),
    4 => Transferred,
    5 => Installed(vote),
});
wire_struct!(Beat { fit, left_behind, reports });
wire_struct!(Report { group, term, replicas });
