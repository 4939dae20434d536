//! The bodies of `POST /v1/txn`.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Data, Grant, Id, Stat};

/// Operations that take effect in order, all at one timestamp or not at all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Transaction {
    #[schema(min_items = 1)]
    pub ops: Vec<Op>,
}

/// Where `version` is left out, any will do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
pub enum Op {
    Create {
        path: String,
        #[serde(default)]
        data: Data,
        /// Left out, anyone may do anything.
        acl: Option<Vec<Grant>>,
        #[serde(default)]
        lifetime: Lifetime,
        /// Appends a counter of ten digits to the name.
        #[serde(default)]
        sequential: bool,
    },
    Set {
        path: String,
        data: Data,
        version: Option<u32>,
    },
    Delete {
        path: String,
        version: Option<u32>,
    },
    /// Its `version` is the Stat's `aversion`.
    SetAcl {
        path: String,
        acl: Vec<Grant>,
        version: Option<u32>,
    },
    /// Fails unless the znode exists.
    Check {
        path: String,
        version: Option<u32>,
    },
    CheckAbsent {
        path: String,
    },
    /// Sees the operations before it.
    Get {
        path: String,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Lifetime {
    #[default]
    Persistent,
    /// It ends with the request's session.
    Ephemeral,
    /// It is deleted after its last child.
    Container,
    /// It is deleted once it has no child and has not been set for so many milliseconds.
    TtlMs(u64),
}

impl Op {
    pub fn path(&self) -> &str {
        match self {
            Self::Create { path, .. }
            | Self::Set { path, .. }
            | Self::Delete { path, .. }
            | Self::SetAcl { path, .. }
            | Self::Check { path, .. }
            | Self::CheckAbsent { path }
            | Self::Get { path } => path,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Committed {
    pub zxid: Id,
    /// One for each operation.
    pub results: Vec<OpResult>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct OpResult {
    /// With the counter, after a sequential create.
    pub path: String,
    /// After a get, unless the data is null.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Data>,
    /// After all but a delete or a check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stat: Option<Stat>,
}
