//! The bodies about sessions, and about the locks, elections and groups that are built on them.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Data, Id};

/// The header that makes a request part of a session. Its value is [`Session::secret`].
pub const SESSION_HEADER: &str = "truekeeper-session";

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Session {
    pub id: Id,
    /// The value of the `TrueKeeper-Session` header. Whoever has it can act as the session.
    pub secret: String,
    /// The session expires if no request names it for this long.
    pub timeout_ms: u32,
}

impl fmt::Debug for Session {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Session").field("id", &self.id).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Ephemerals {
    /// The session.
    pub id: Id,
    /// The paths of its ephemeral znodes, sorted.
    pub ephemerals: Vec<String>,
}

/// A session's place in a lock, an election or a group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Member {
    /// Its ephemeral znode.
    pub path: String,
    pub session: Id,
    /// The fencing token. Each holder of a lock has a higher one than all before it.
    pub token: Id,
    /// The zxid of the last request that took this place. A release can name it.
    pub claim: Id,
    pub data: Data,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Lock {
    pub holder: Option<Member>,
    /// In the order in which they will hold it.
    pub waiting: Vec<Member>,
    pub at: Id,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Election {
    pub leader: Option<Member>,
    /// In the order in which they will lead.
    pub candidates: Vec<Member>,
    pub at: Id,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Group {
    /// In the order in which they joined.
    pub members: Vec<Member>,
    pub at: Id,
}
