//! The values that requests and replies are made of.

use bytes::Bytes;

use crate::jute::{numbered, record};

/// A znode's data. Clients can tell null from empty.
pub type Data = Option<Bytes>;

/// A znode's metadata. Times are Unix milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, minicbor::Encode, minicbor::Decode)]
pub struct Stat {
    #[n(0)]
    pub czxid: i64,
    #[n(1)]
    pub mzxid: i64,
    #[n(2)]
    pub ctime: i64,
    #[n(3)]
    pub mtime: i64,
    #[n(4)]
    pub version: i32,
    #[n(5)]
    pub cversion: i32,
    #[n(6)]
    pub aversion: i32,
    #[n(7)]
    pub ephemeral_owner: i64,
    #[n(8)]
    pub data_length: i32,
    #[n(9)]
    pub num_children: i32,
    #[n(10)]
    pub pzxid: i64,
}

record!(Stat {
    czxid,
    mzxid,
    ctime,
    mtime,
    version,
    cversion,
    aversion,
    ephemeral_owner,
    data_length,
    num_children,
    pzxid
});

/// One entry of an access control list.
#[derive(
    Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, minicbor::Encode, minicbor::Decode,
)]
pub struct Acl {
    #[n(0)]
    pub perms: i32,
    #[n(1)]
    pub scheme: String,
    #[n(2)]
    pub id: String,
}

record!(Acl { perms, scheme, id });

impl Acl {
    pub const READ: i32 = 1;
    pub const WRITE: i32 = 2;
    pub const CREATE: i32 = 4;
    pub const DELETE: i32 = 8;
    pub const ADMIN: i32 = 16;
    pub const ALL: i32 = 31;

    /// Grants `perms` to every client.
    pub fn anyone(perms: i32) -> Self {
        Self { perms, scheme: "world".into(), id: "anyone".into() }
    }
}

/// One of a connection's identities, as whoAmI lists them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub scheme: String,
    pub user: String,
}

record!(Identity { scheme, user });

numbered! {
    EventType: i32, "event type" {
        Created = 1,
        Deleted = 2,
        DataChanged = 3,
        ChildrenChanged = 4,
    }
}

/// What a watch reports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub kind: EventType,
    pub path: String,
}
