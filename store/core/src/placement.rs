//! Which shard holds a path.
//!
//! Each child of a spread point is placed, with its subtree, by a hash of its path. A sequential
//! child stays with its parent, whose counter names it, and `/zookeeper` stays on shard 0.
//! Stored data depends on this function, so it must never change.

use bytes::Bytes;
use minicbor::{Decode, Encode};

use crate::ShardId;
use crate::codec::{self, FORMAT_VERSION, FormatError};
use crate::path::{self, PathError};

pub const MAX_SHARDS: u16 = 256;
const SLOT_BITS: u32 = 12;

#[derive(Debug, thiserror::Error)]
pub enum PlacementError {
    #[error("a cluster has 1 to {MAX_SHARDS} shards, not {0}")]
    Shards(u16),
    #[error("{0:?} is no spread pattern: {1}")]
    Pattern(String, PathError),
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Placement {
    #[n(0)]
    version: u16,
    #[n(1)]
    shards: u16,
    /// Sorted, and without the root, which is always a spread point.
    #[n(2)]
    spread: Vec<String>,
}

impl Placement {
    /// In a pattern, `*` matches any run of characters within one part.
    pub fn new(shards: u16, patterns: &[String]) -> Result<Self, PlacementError> {
        if !(1..=MAX_SHARDS).contains(&shards) {
            return Err(PlacementError::Shards(shards));
        }
        for pattern in patterns {
            path::validate(pattern).map_err(|why| PlacementError::Pattern(pattern.clone(), why))?;
        }
        let mut spread: Vec<_> = patterns.iter().filter(|&p| p != path::ROOT).cloned().collect();
        spread.sort();
        spread.dedup();
        Ok(Self { version: FORMAT_VERSION, shards, spread })
    }

    pub fn to_bytes(&self) -> Bytes {
        codec::encoded(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FormatError> {
        let placement: Self = minicbor::decode(bytes)?;
        codec::check_version(placement.version).map(|()| placement)
    }

    pub fn shard_count(&self) -> u16 {
        self.shards
    }

    pub fn shards(&self) -> impl Iterator<Item = ShardId> + use<> {
        (0..self.shards).map(ShardId)
    }

    pub fn spread(&self) -> &[String] {
        &self.spread
    }

    pub fn shard_of(&self, path: &str) -> ShardId {
        self.placed_by(path).map_or(ShardId(0), |top| {
            // A CRC is linear, so similar names need mixing.
            let slot = crc32c::crc32c(top.as_bytes()).wrapping_mul(0x9E37_79B1) >> (32 - SLOT_BITS);
            ShardId(slot as u16 % self.shards)
        })
    }

    /// The path itself or the ancestor whose hash decides the shard.
    pub fn placed_by<'p>(&self, path: &'p str) -> Option<&'p str> {
        if !path.starts_with('/') || path::is_within(path, path::SYSTEM) {
            return None;
        }
        // One part deeper than the deepest spread point, nothing changes shard any more.
        let deepest = self.spread.iter().map(|pattern| parts(pattern).count()).max().unwrap_or(0);
        let (mut top, mut end) = (None, 0);
        for name in parts(path).take(deepest + 1) {
            let parent = &path[..end];
            end += 1 + name.len();
            let spreads = parent.is_empty() || self.spread.iter().any(|p| names(p, parent));
            if spreads && !path::looks_sequential(name) {
                top = Some(&path[..end]);
            }
        }
        top
    }

    /// The shards that can hold `path` or a znode below it, in order.
    pub(crate) fn shards_below(&self, path: &str) -> Vec<ShardId> {
        let reaches = |pattern: &String| {
            let mut pattern = parts(pattern);
            parts(path).all(|name| pattern.next().is_some_and(|part| matches(part, name)))
        };
        let spreads = path == path::ROOT || self.spread.iter().any(reaches);
        if spreads && !path::is_within(path, path::SYSTEM) {
            self.shards().collect()
        } else {
            vec![self.shard_of(path)]
        }
    }
}

fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.split_terminator('/').skip(1)
}

fn names(pattern: &str, path: &str) -> bool {
    let mut names = parts(path);
    parts(pattern).all(|part| names.next().is_some_and(|name| matches(part, name)))
        && names.next().is_none()
}

fn matches(part: &str, name: &str) -> bool {
    let Some((prefix, rest)) = part.split_once('*') else { return part == name };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_circumfix(prefix, suffix);
    between
        .and_then(|text| {
            middle.split('*').try_fold(text, |text, piece| Some(text.split_once(piece)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spread(patterns: &[&str]) -> Placement {
        Placement::new(4, &patterns.iter().map(|&p| p.into()).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn the_deepest_spread_point_decides() {
        let placement = spread(&["/app/t*s/*", "/*"]);
        for (path, top) in [
            ("/", None),
            ("/zookeeper/quota/app", None),
            ("/n-0000000007", None),
            ("/app", Some("/app")),
            ("/app/x/y/z", Some("/app/x")),
            ("/app/tables/one", Some("/app/tables")),
            ("/app/tables/one/two/three", Some("/app/tables/one/two")),
            ("/app/tables/one/lock-0000000001/x", Some("/app/tables")),
        ] {
            assert_eq!(placement.placed_by(path), top, "{path}");
        }
    }

    #[test]
    fn a_subtree_spans_shards_only_down_to_a_spread_point() {
        let placement = spread(&["/app/*/parts"]);
        for (path, shards) in
            [("/", 4), ("/app", 4), ("/app/a/parts", 4), ("/app/a/parts/p", 1), ("/other", 1)]
        {
            assert_eq!(placement.shards_below(path).len(), shards, "{path}");
        }
    }

    #[test]
    fn similar_names_fall_evenly() {
        let mut counts = vec![0; 4];
        (0..4000).for_each(|n| counts[spread(&[]).shard_of(&format!("/app-{n}"))] += 1);
        assert!(counts.iter().all(|count| (900..1100).contains(count)), "{counts:?}");
    }

    #[test]
    fn stars_match_within_a_part() {
        assert!(matches("*", "") && matches("a*b*c", "a-b-c") && matches("a*", "a"));
        assert!(!matches("a*a", "a") && !matches("a*b*c", "a-c") && !matches("a", "ab"));
    }
}
