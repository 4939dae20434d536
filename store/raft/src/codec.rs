//! The encoding of values on disk and between nodes.
//!
//! Integers are little-endian, a sequence starts with its length, and a variant with its tag.
//! Decoding shares the input's buffer, so that a payload is never copied on its way in.

use std::collections::BTreeSet;

use bytes::{Buf, Bytes, TryGetError};
use openraft::raft::{
    AppendEntriesRequest, AppendError, ConflictHint, TransferLeaderRequest, VoteRequest,
    VoteResponse,
};

use crate::ReplicaStatus;
use crate::types::{
    Entry, LogId, Membership, NodeId, Payload, Proposal, SnapshotMeta, StoredMembership, Types,
    Vote, log_id,
};

#[derive(Debug, thiserror::Error)]
#[error("it holds a value that cannot be decoded")]
pub struct Malformed;

impl From<TryGetError> for Malformed {
    fn from(_: TryGetError) -> Self {
        Self
    }
}

impl From<Malformed> for std::io::Error {
    fn from(cause: Malformed) -> Self {
        Self::new(std::io::ErrorKind::InvalidData, cause)
    }
}

pub trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);

    fn get(input: &mut Bytes) -> Result<Self, Malformed>;

    fn encoded(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.put(&mut out);
        out
    }
}

/// Encodes a struct as the named fields, in that order.
macro_rules! wire_struct {
    ($type:ty { $($field:ident),* }) => {
        impl $crate::codec::Wire for $type {
            fn put(&self, out: &mut Vec<u8>) {
                $($crate::codec::Wire::put(&self.$field, out);)*
            }

            fn get(input: &mut bytes::Bytes) -> Result<Self, $crate::codec::Malformed> {
                Ok(Self { $($field: $crate::codec::Wire::get(input)?),* })
            }
        }
    };
}

/// Encodes an enum as a tag and the variant's fields.
macro_rules! wire_enum {
    ($type:ty {
        $($tag:literal => $variant:ident $(($inner:ident))? $({ $($field:ident),* })?),* $(,)?
    }) => {
        impl $crate::codec::Wire for $type {
            fn put(&self, out: &mut Vec<u8>) {
                match self {$(
                    Self::$variant $(($inner))? $({ $($field),* })? => {
                        out.push($tag);
                        $($crate::codec::Wire::put($inner, out);)?
                        $($($crate::codec::Wire::put($field, out);)*)?
                    }
                )*}
            }

            fn get(input: &mut bytes::Bytes) -> Result<Self, $crate::codec::Malformed> {
                match bytes::Buf::try_get_u8(input)? {
                    $($tag => {
                        $(let $inner = $crate::codec::Wire::get(input)?;)?
                        $($(let $field = $crate::codec::Wire::get(input)?;)*)?
                        Ok(Self::$variant $(($inner))? $({ $($field),* })?)
                    })*
                    _ => Err($crate::codec::Malformed),
                }
            }
        }
    };
}

pub(crate) use {wire_enum, wire_struct};

macro_rules! wire_integers {
    ($($type:ty: $get:ident),*) => {$(
        impl Wire for $type {
            fn put(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }

            fn get(input: &mut Bytes) -> Result<Self, Malformed> {
                Ok(input.$get()?)
            }
        }
    )*};
}

wire_integers!(u16: try_get_u16_le, u32: try_get_u32_le, u64: try_get_u64_le);

impl Wire for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        Ok(input.try_get_u8()? != 0)
    }
}

impl Wire for Bytes {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        out.extend_from_slice(self);
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        let length = u32::get(input)? as usize;
        (length <= input.len()).then(|| input.split_to(length)).ok_or(Malformed)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        bool::get(input)?.then(|| T::get(input)).transpose()
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        self.iter().for_each(|value| value.put(out));
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        (0..u32::get(input)?).map(|_| T::get(input)).collect()
    }
}

impl Wire for Proposal {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        Bytes::get(input).map(Self)
    }
}

impl Wire for LogId {
    fn put(&self, out: &mut Vec<u8>) {
        self.leader_id.term.put(out);
        self.index.put(out);
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        Ok(log_id(u64::get(input)?, u64::get(input)?))
    }
}

impl Wire for Membership {
    fn put(&self, out: &mut Vec<u8>) {
        let listed = |voters: &BTreeSet<NodeId>| Vec::from_iter(voters.iter().copied());
        Vec::from_iter(self.get_joint_config().iter().map(listed)).put(out);
        Vec::from_iter(self.non_write_voter_ids()).put(out);
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        let voters = Vec::<Vec<NodeId>>::get(input)?.into_iter().map(BTreeSet::from_iter).collect();
        Ok(Self::new_with_defaults(voters, Vec::<NodeId>::get(input)?))
    }
}

impl Wire for StoredMembership {
    fn put(&self, out: &mut Vec<u8>) {
        self.log_id().put(out);
        self.membership().put(out);
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        Ok(Self::new(Wire::get(input)?, Wire::get(input)?))
    }
}

impl Wire for ConflictHint<Types> {
    fn put(&self, out: &mut Vec<u8>) {
        self.log_ids.put(out);
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        Wire::get(input).map(Self::new)
    }
}

impl Wire for TransferLeaderRequest<Types> {
    fn put(&self, out: &mut Vec<u8>) {
        self.from_leader().put(out);
        self.to_node_id().put(out);
        self.last_log_id().copied().put(out);
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        Ok(Self::new(Wire::get(input)?, Wire::get(input)?, Wire::get(input)?))
    }
}

wire_struct!(NodeId { index, incarnation });
wire_struct!(openraft::type_config::alias::LeaderIdOf<Types> { term, voted_for });
wire_struct!(Vote { leader_id, committed });
wire_struct!(Entry { log_id, payload });
wire_struct!(SnapshotMeta { last_log_id, last_membership });
wire_struct!(AppendEntriesRequest<Types> { vote, prev_log_id, leader_commit, entries });
wire_struct!(VoteRequest<Types> { vote, last_log_id, leadership_transfer_from });
wire_struct!(VoteResponse<Types> { vote, vote_granted, last_log_id });
wire_struct!(ReplicaStatus { index, voter, caught_up });
wire_enum!(Payload { 0 => Blank, 1 => Normal(proposal), 2 => Membership(members) });
wire_enum!(AppendError<Types> { 0 => Conflict { log_id, hint }, 1 => HigherVote(vote) });
