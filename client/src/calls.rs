//! The calls about the cluster and about znodes.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    AccessList, Client, Committed, Deleted, Error, History, Id, Op, Placement, Snapshot, Status,
    Time, Transaction, Written,
};

/// A point in the past. It parses from a zxid, an RFC 3339 time, or a span such as `-5m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Zxid(Id),
    Time(Timestamp),
    Ago(Duration),
}

impl FromStr for When {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = match text.strip_prefix('-') {
            Some(span) => span
                .parse::<SignedDuration>()
                .ok()
                .and_then(|span| span.try_into().ok().map(Self::Ago)),
            // In a query, an offset's unescaped plus sign reads as a space.
            None if text.contains(':') => {
                let zoned =
                    text.get(19..).map(|end| format!("{}{}", &text[..19], end.replace(' ', "+")));
                zoned.and_then(|time| time.parse().ok()).map(Self::Time)
            }
            None => text.parse().ok().map(|zxid| Self::Zxid(Id(zxid))),
        };
        parsed.ok_or_else(|| {
            format!("{text:?} is not a zxid, an RFC 3339 time, or a span back from now such as -5m")
        })
    }
}

impl fmt::Display for When {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Zxid(zxid) => zxid.fmt(formatter),
            Self::Time(time) => time.fmt(formatter),
            Self::Ago(span) => write!(formatter, "-{}.{:09}s", span.as_secs(), span.subsec_nanos()),
        }
    }
}

impl Serialize for When {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for When {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}

/// How much a read returns besides the znode itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    Znode,
    /// Its children's names, which need no permission on the children. Not for the past.
    Names,
    Children,
    Subtree,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct WriteOptions {
    /// Write only if the znode exists and has this version.
    pub version: Option<u32>,
    /// Create the ancestors that are missing.
    pub parents: bool,
}

impl Client {
    /// The time interval. It is [`Error::Refused`] while the sidecar has no bound.
    pub async fn time(&self) -> Result<Time, Error> {
        self.json(self.request(Method::GET, ["time"])).await
    }

    /// Nodes, shards and leaders, as the sidecar's node sees them.
    pub async fn status(&self) -> Result<Status, Error> {
        self.json(self.request(Method::GET, ["status"])).await
    }

    /// The shard that holds `path`, whether or not the znode exists.
    pub async fn placement(&self, path: &str) -> Result<Placement, Error> {
        self.json(self.about(Method::GET, "where", path)?).await
    }

    /// A strong read: it sees every write that was acknowledged before it began.
    pub async fn get(&self, path: &str) -> Result<Snapshot, Error> {
        self.read(path, Depth::Znode, None).await
    }

    /// Reads at one timestamp on all shards. Without `at`, it is a strong read.
    pub async fn read(
        &self,
        path: &str,
        depth: Depth,
        at: Option<When>,
    ) -> Result<Snapshot, Error> {
        let flags = [
            ("names", depth == Depth::Names),
            ("children", depth == Depth::Children),
            ("recursive", depth == Depth::Subtree),
        ];
        self.json(self.about(Method::GET, "nodes", path)?.query(&flags).query(&[("at", at)])).await
    }

    /// Sets the znode's data, or creates it.
    pub async fn put(&self, path: &str, data: impl Into<Vec<u8>>) -> Result<Written, Error> {
        self.put_with(path, data, WriteOptions::default()).await
    }

    /// As [`Self::put`], on a condition or with the znode's ancestors.
    pub async fn put_with(
        &self,
        path: &str,
        data: impl Into<Vec<u8>>,
        options: WriteOptions,
    ) -> Result<Written, Error> {
        self.json(self.about(Method::PUT, "nodes", path)?.query(&options).body(data.into())).await
    }

    /// Deletes a znode, and if `recursive` also its subtree, at one timestamp.
    pub async fn delete(
        &self,
        path: &str,
        version: Option<u32>,
        recursive: bool,
    ) -> Result<Deleted, Error> {
        let request = self.about(Method::DELETE, "nodes", path)?.query(&[("version", version)]);
        self.json(request.query(&[("recursive", recursive)])).await
    }

    /// The znode's access control list. [`Op::SetAcl`] changes it.
    pub async fn acl(&self, path: &str) -> Result<AccessList, Error> {
        self.json(self.about(Method::GET, "acls", path)?).await
    }

    /// The changes after `after`, or all that the node still has.
    pub async fn history(
        &self,
        path: &str,
        recursive: bool,
        after: Option<When>,
    ) -> Result<History, Error> {
        let request = self.about(Method::GET, "history", path)?.query(&[("after", after)]);
        self.json(request.query(&[("recursive", recursive)])).await
    }

    /// Runs the operations on any shards, all or nothing. A refusal names the one that failed.
    pub async fn transact(&self, ops: impl Into<Vec<Op>>) -> Result<Committed, Error> {
        let transaction = Transaction { ops: ops.into() };
        self.json(self.request(Method::POST, ["txn"]).json(&transaction)).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_when_parses_and_survives_printing() {
        let noon = When::Time("2027-01-05T12:00:00Z".parse().unwrap());
        for (text, when) in [
            ("42", When::Zxid(Id(42))),
            ("-5m", When::Ago(Duration::from_secs(300))),
            ("-1.5s", When::Ago(Duration::from_millis(1500))),
            ("2027-01-05T13:00:00+01:00", noon),
            ("2027-01-05T13:00:00 01:00", noon),
        ] {
            assert_eq!(text.parse(), Ok(when));
            assert_eq!(when.to_string().parse(), Ok(when));
        }
        for text in ["", "-5", "5m", "--5m", "2027-01-05", "2027-01-05T13:00:00", "éééééééééé:"]
        {
            assert!(text.parse::<When>().is_err(), "{text}");
        }
    }
}
