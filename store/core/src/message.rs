//! What nodes tell each other outside the logs, and what the core asks its node to do.

use bytes::Bytes;
use minicbor::{Decode, Encode};

use crate::clock::Probe;
use crate::ids::TransactionId;
use crate::shard::{Batch, Fence, Place};
use crate::{NodeId, ShardId, Timestamp, codec};

/// Any message may be lost, late or repeated.
#[derive(Debug, Encode, Decode)]
pub(crate) enum Message {
    /// To the leader.
    #[n(0)]
    Batch(#[n(0)] Batch),
    /// Asks the leader to close this timestamp.
    #[n(1)]
    Close(#[n(0)] Timestamp),
    /// From the leader: no entry after this one writes at or below this timestamp.
    #[n(2)]
    Closed(#[n(0)] Place, #[n(1)] Timestamp),
    /// To the leader.
    #[n(3)]
    Heartbeats(#[n(0)] Heartbeats),
    /// From the leader: these sessions live for their whole timeout from when they were reported.
    #[n(4)]
    Confirmed(#[n(0)] Heartbeats),
    /// To the leader: these prepared transactions wait their turn for a lock on a later shard.
    #[n(5)]
    Queued(#[n(0)] Vec<TransactionId>),
    #[n(6)]
    Probe(#[n(0)] Probe),
    #[n(7)]
    Agreed(#[n(0)] i64),
    /// From the leader of this term to the next: the milliseconds that each session had left.
    #[n(8)]
    TimeLeft(#[n(0)] u64, #[n(1)] Vec<(Fence, u32)>),
}

#[derive(Debug, Encode, Decode)]
pub(crate) struct Heartbeats {
    /// When the gateway sent them, in a form that only it reads.
    #[n(0)]
    pub sent: u64,
    #[n(1)]
    pub sessions: Vec<Fence>,
}

#[derive(Debug)]
pub enum Duty {
    /// Appends to the shard's log. Of what one term proposes, only a prefix may commit.
    Propose(ShardId, Bytes),
    Send(NodeId, Bytes),
    /// Asks a majority whether this node still leads, then calls
    /// [`Core::leadership_checked`](crate::Core::leadership_checked) with the same ticket.
    CheckLeadership {
        shard: ShardId,
        ticket: u64,
    },
}

pub(crate) struct Outbox {
    pub node: NodeId,
    pub duties: Vec<Duty>,
    /// Messages from this node to itself.
    pub local: Vec<(ShardId, Message)>,
    tickets: u64,
}

impl Outbox {
    pub fn new(node: NodeId) -> Self {
        Self { node, duties: Vec::new(), local: Vec::new(), tickets: 0 }
    }

    pub fn send(&mut self, to: NodeId, shard: ShardId, message: Message) {
        if to == self.node {
            self.local.push((shard, message));
        } else {
            self.duties.push(Duty::Send(to, codec::encoded(&(shard, message))));
        }
    }

    pub fn check_leadership(&mut self, shard: ShardId) -> u64 {
        self.tickets += 1;
        self.duties.push(Duty::CheckLeadership { shard, ticket: self.tickets });
        self.tickets
    }
}
