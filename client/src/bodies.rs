//! The bodies about the time, and of errors.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

use crate::Id;

/// The answer to `GET /v1/time`: an interval that held the reference's time during the call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Time {
    #[serde(serialize_with = "with_nanoseconds")]
    pub earliest: Timestamp,
    #[serde(serialize_with = "with_nanoseconds")]
    pub latest: Timestamp,
    /// From `earliest` to `latest`, which is the longest that a commit wait lasts.
    pub width_ns: u64,
    pub reference: Reference,
    /// How often the time has jumped out of its interval since the host booted.
    pub faults: u64,
    pub sources: Vec<Source>,
}

/// All nine digits, so that these strings sort as the times do.
fn with_nanoseconds<S: Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{time:.9}"))
}

/// Whose time the interval bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reference {
    /// The majority of the sidecars' own clocks.
    Cluster,
    Utc,
}

/// One clock of the cluster, or one source of UTC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Source {
    pub name: String,
    pub state: SourceState,
    /// The width of what this source alone says.
    pub width_ns: Option<u64>,
    /// From the middle of the interval to the middle of what this source says.
    pub offset_ns: Option<i64>,
    /// What is wrong with it.
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SourceState {
    Ok,
    /// It has not given a time yet.
    Waiting,
    /// Its last poll failed, and its last sample is ageing.
    Stale,
    /// The other sources rule its time out.
    Outvoted,
    /// It does not answer, or its answers are refused.
    Failed,
}

impl fmt::Display for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for SourceState {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// An error, in the `application/problem+json` form of RFC 9457.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    pub title: String,
    pub status: u16,
    /// The cause, for programs: `no_node`, `bad_version`, `outcome_unknown` and so on.
    #[serde(default)]
    pub code: String,
    /// The cause, for people.
    pub detail: String,
    /// Which operation of a transaction failed, counted from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub op: Option<usize>,
    /// The oldest zxid that can be read, when an older one was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oldest: Option<Id>,
    /// Each source's state, when the problem is that there is no bound on the time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Source>,
}
