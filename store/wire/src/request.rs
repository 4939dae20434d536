//! What a client can ask. The codec checks only the form: paths, ACLs and, outside a multi,
//! create flags are judged by the store, which knows the order in which errors apply.

use crate::jute::numbered;
use crate::{Acl, Data, opcode};

/// A request's body. A `version` of -1 matches any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// `flags`: 0 persistent, 1 ephemeral, 2 sequential, 3 both, 4 container, 5 TTL, 6 sequential
    /// TTL. `ttl` is in milliseconds, and present exactly with [`CreateOp::Ttl`].
    Create {
        path: String,
        data: Data,
        acl: Vec<Acl>,
        flags: i32,
        ttl: Option<i64>,
        opcode: CreateOp,
    },
    Delete {
        path: String,
        version: i32,
    },
    SetData {
        path: String,
        data: Data,
        version: i32,
    },
    SetAcl {
        path: String,
        acl: Vec<Acl>,
        version: i32,
    },
    Check {
        path: String,
        version: i32,
    },
    CheckNotExists {
        path: String,
        version: i32,
    },
    RemoveRecursive {
        path: String,
        limit: u32,
    },
    Exists {
        path: String,
        watch: bool,
    },
    GetData {
        path: String,
        watch: bool,
    },
    GetAcl {
        path: String,
    },
    GetChildren {
        path: String,
        watch: bool,
        with_stat: bool,
    },
    FilteredList {
        path: String,
        watch: bool,
        filter: ListFilter,
    },
    Sync {
        path: String,
    },
    Ping,
    CloseSession,
    /// Holds only creates, deletes, setData, checks and recursive removals.
    Multi(Vec<Request>),
    /// Holds only getData and getChildren without a Stat, or Keeper's exists and filtered list.
    MultiRead(Vec<Request>),
    Reconfig {
        joining: String,
        leaving: String,
        members: String,
        config_id: i64,
    },
    CheckWatches {
        path: String,
        kind: WatchKind,
    },
    RemoveWatches {
        path: String,
        kind: WatchKind,
    },
    AddWatch {
        path: String,
        mode: WatchMode,
    },
    /// Both setWatches and setWatches2. The former has no `persistent` or `recursive`.
    SetWatches {
        zxid: i64,
        data: Vec<String>,
        exist: Vec<String>,
        child: Vec<String>,
        persistent: Vec<String>,
        recursive: Vec<String>,
    },
    Auth {
        scheme: String,
        credentials: Data,
    },
    Sasl {
        token: Data,
    },
    GetEphemerals {
        prefix: String,
    },
    GetAllChildrenNumber {
        path: String,
    },
    WhoAmI,
}

numbered! {
    /// The operations that create a znode.
    CreateOp: i32, "create opcode" {
        Create = 1,
        Create2 = 15,
        Container = 19,
        Ttl = 21,
        IfNotExists = 502,
    }
}

impl CreateOp {
    /// Whether the reply has a Stat after the path.
    pub fn returns_stat(self) -> bool {
        !matches!(self, Self::Create | Self::IfNotExists)
    }
}

numbered! {
    /// Which children a filtered list returns.
    ListFilter: u8, "list filter" {
        All = 0,
        Persistent = 1,
        Ephemeral = 2,
    }
}

numbered! {
    /// Which watches to check or remove.
    WatchKind: i32, "watch type" {
        Children = 1,
        Data = 2,
        Any = 3,
        Persistent = 4,
        Recursive = 5,
    }
}

numbered! {
    /// Which lasting watch to add.
    WatchMode: i32, "watch mode" {
        Persistent = 0,
        Recursive = 1,
    }
}

impl Request {
    pub fn opcode(&self) -> i32 {
        match self {
            Self::Create { opcode, .. } => opcode.code(),
            Self::Delete { .. } => opcode::DELETE,
            Self::SetData { .. } => opcode::SET_DATA,
            Self::SetAcl { .. } => opcode::SET_ACL,
            Self::Check { .. } => opcode::CHECK,
            Self::CheckNotExists { .. } => opcode::CHECK_NOT_EXISTS,
            Self::RemoveRecursive { .. } => opcode::REMOVE_RECURSIVE,
            Self::Exists { .. } => opcode::EXISTS,
            Self::GetData { .. } => opcode::GET_DATA,
            Self::GetAcl { .. } => opcode::GET_ACL,
            Self::GetChildren { with_stat: false, .. } => opcode::GET_CHILDREN,
            Self::GetChildren { with_stat: true, .. } => opcode::GET_CHILDREN2,
            Self::FilteredList { .. } => opcode::FILTERED_LIST,
            Self::Sync { .. } => opcode::SYNC,
            Self::Ping => opcode::PING,
            Self::CloseSession => opcode::CLOSE_SESSION,
            Self::Multi(_) => opcode::MULTI,
            Self::MultiRead(_) => opcode::MULTI_READ,
            Self::Reconfig { .. } => opcode::RECONFIG,
            Self::CheckWatches { .. } => opcode::CHECK_WATCHES,
            Self::RemoveWatches { .. } => opcode::REMOVE_WATCHES,
            Self::AddWatch { .. } => opcode::ADD_WATCH,
            Self::SetWatches { persistent, recursive, .. } => {
                let old_form = persistent.is_empty() && recursive.is_empty();
                if old_form { opcode::SET_WATCHES } else { opcode::SET_WATCHES2 }
            }
            Self::Auth { .. } => opcode::AUTH,
            Self::Sasl { .. } => opcode::SASL,
            Self::GetEphemerals { .. } => opcode::GET_EPHEMERALS,
            Self::GetAllChildrenNumber { .. } => opcode::GET_ALL_CHILDREN_NUMBER,
            Self::WhoAmI => opcode::WHO_AM_I,
        }
    }

    /// Whether ZooKeeper would refuse this request, so that only a Keeper client can mean it.
    pub fn is_keeper_extension(&self) -> bool {
        match self {
            Self::Multi(ops) | Self::MultiRead(ops) => {
                ops.iter().any(|op| op.is_keeper_extension() || matches!(op, Self::Exists { .. }))
            }
            _ => self.opcode() >= opcode::FILTERED_LIST,
        }
    }
}
