//! The bodies about znodes and their changes.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Data, Id};

/// A znode's metadata, as in ZooKeeper. Times are Unix milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Stat {
    pub czxid: Id,
    pub mzxid: Id,
    pub pzxid: Id,
    pub ctime: i64,
    pub mtime: i64,
    pub version: i32,
    pub cversion: i32,
    pub aversion: i32,
    /// The session that an ephemeral znode ends with, else 0.
    pub ephemeral_owner: Id,
    pub data_length: i32,
    pub num_children: i32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Znode {
    pub path: String,
    /// Null if a ZooKeeper client stored null.
    pub data: Option<Data>,
    pub stat: Stat,
}

/// A znode and what lies below it, all as of one timestamp.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Snapshot {
    pub path: String,
    /// Null if a ZooKeeper client stored null.
    pub data: Option<Data>,
    pub stat: Stat,
    /// Read at this zxid to get the same answer, or watch from it to miss nothing.
    pub at: Id,
    /// The children's names, sorted. With `names`, `children` or `recursive`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub children: Option<Vec<String>>,
    /// The znodes below, sorted by path. With `children` or `recursive`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub descendants: Option<Vec<Znode>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Written {
    pub path: String,
    pub stat: Stat,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Deleted {
    pub path: String,
    pub zxid: Id,
}

/// One entry of an access control list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    /// `world`, `auth`, `digest`, `ip`, `sasl` or `x509`.
    pub scheme: String,
    #[serde(default)]
    pub id: String,
    pub perms: Vec<Permission>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Permission {
    Read = 1,
    Write = 2,
    Create = 4,
    Delete = 8,
    Admin = 16,
}

impl Permission {
    pub const ALL: [Self; 5] = [Self::Read, Self::Write, Self::Create, Self::Delete, Self::Admin];
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct AccessList {
    pub path: String,
    pub acl: Vec<Grant>,
    pub stat: Stat,
}

/// The state that one write left a znode in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Change {
    pub kind: ChangeKind,
    pub path: String,
    pub zxid: Id,
    pub data: Option<Data>,
    /// Null once it is deleted.
    pub stat: Option<Stat>,
}

/// What a write did to a znode. If it did several things, this is the first that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Deleted,
    Created,
    /// Its data was set.
    Changed,
    /// A child was created or deleted.
    Children,
    Acl,
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct History {
    pub path: String,
    /// Oldest first.
    pub changes: Vec<Change>,
    /// The list is complete up to this zxid.
    pub at: Id,
}

/// One message of a watch: all that one write did to the watched znodes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Event {
    pub zxid: Id,
    pub changes: Vec<Change>,
}
