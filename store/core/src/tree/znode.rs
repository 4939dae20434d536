//! What a shard holds under one path.

use std::time::Duration;

use minicbor::{Decode, Encode};
use truekeeper_wire::{Data, Stat};

use crate::access::AclList;
use crate::codec::Blob;
use crate::{SessionId, Timestamp};

/// An emptied container stays this long, since a lock's parent is usually needed again at once.
const CONTAINER_GRACE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, Encode, Decode)]
pub(crate) enum State {
    #[default]
    #[n(0)]
    Absent,
    /// The parent is here and the znode is on another shard. Holds the owner of an ephemeral.
    #[n(1)]
    Link(#[n(0)] Option<SessionId>),
    #[n(2)]
    Present(#[n(0)] Znode),
}

impl State {
    pub fn exists(&self) -> bool {
        !matches!(self, Self::Absent)
    }

    pub fn znode(&self) -> Option<&Znode> {
        if let Self::Present(znode) = self { Some(znode) } else { None }
    }

    pub fn owner(&self) -> Option<SessionId> {
        match self {
            Self::Absent => None,
            Self::Link(owner) => *owner,
            Self::Present(znode) => znode.lifetime.owner(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub(crate) enum Lifetime {
    #[default]
    #[n(0)]
    Persistent,
    #[n(1)]
    Ephemeral(#[n(0)] SessionId),
    #[n(2)]
    Container,
    /// In milliseconds.
    #[n(3)]
    Ttl(#[n(0)] u64),
}

impl Lifetime {
    pub fn owner(self) -> Option<SessionId> {
        if let Self::Ephemeral(owner) = self { Some(owner) } else { None }
    }
}

#[derive(Clone, Debug, Default, Encode, Decode)]
pub(crate) struct Znode {
    #[n(0)]
    pub data: Option<Blob>,
    #[n(1)]
    pub acl: AclList,
    #[n(2)]
    pub lifetime: Lifetime,
    #[n(3)]
    pub created: Timestamp,
    #[n(4)]
    pub modified: Timestamp,
    #[n(5)]
    pub children_changed: Timestamp,
    #[n(6)]
    pub version: i32,
    #[n(7)]
    pub acl_version: i32,
    /// How many children were ever created. It numbers the sequential ones.
    #[n(8)]
    pub creations: i32,
    #[n(9)]
    pub children: i32,
}

impl Znode {
    pub fn new(data: Option<Blob>, acl: AclList, lifetime: Lifetime, at: Timestamp) -> Self {
        Self {
            data,
            acl,
            lifetime,
            created: at,
            modified: at,
            children_changed: at,
            ..Self::default()
        }
    }

    pub fn data(&self) -> Data {
        self.data.as_ref().map(Blob::to_bytes)
    }

    pub fn bytes(&self) -> &[u8] {
        self.data.as_ref().map_or(&[], |blob| &blob.0)
    }

    pub fn stat(&self) -> Stat {
        Stat {
            czxid: self.created.zxid(),
            mzxid: self.modified.zxid(),
            ctime: self.created.unix_millis(),
            mtime: self.modified.unix_millis(),
            version: self.version,
            cversion: self.creations.wrapping_mul(2).wrapping_sub(self.children),
            aversion: self.acl_version,
            ephemeral_owner: self.lifetime.owner().map_or(0, |owner| owner.0),
            data_length: self.bytes().len() as i32,
            num_children: self.children,
            pzxid: self.children_changed.zxid(),
        }
    }

    /// When the store deletes this znode by itself, unless it changes first.
    pub fn due(&self) -> Option<Timestamp> {
        match self.lifetime {
            _ if self.children > 0 => None,
            Lifetime::Container if self.creations > 0 => {
                Some(self.children_changed.plus(CONTAINER_GRACE))
            }
            Lifetime::Ttl(millis) => Some(self.modified.plus(Duration::from_millis(millis))),
            _ => None,
        }
    }
}
