//! ZooKeeper's rules for paths.

pub const ROOT: &str = "/";
pub(crate) const SYSTEM: &str = "/zookeeper";
pub(crate) const QUOTAS: &str = "/zookeeper/quota";
pub(crate) const CONFIG: &str = "/zookeeper/config";

/// The most parts that a path may have.
pub const MAX_DEPTH: usize = 1024;
const SEQUENCE_DIGITS: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    #[error("a path must start with /")]
    Relative,
    #[error("a path must not end with / or hold //")]
    EmptyPart,
    #[error("a path must not have . or .. as a part")]
    Dots,
    #[error("a path must not hold the character U+{:04X}", u32::from(*.0))]
    Character(char),
    #[error("a path must not have more than {MAX_DEPTH} parts")]
    TooDeep,
}

pub fn validate(path: &str) -> Result<(), PathError> {
    let parts = path.strip_prefix('/').ok_or(PathError::Relative)?;
    if parts.is_empty() {
        return Ok(());
    }
    for (depth, part) in parts.split('/').enumerate() {
        match part {
            "" => return Err(PathError::EmptyPart),
            "." | ".." => return Err(PathError::Dots),
            _ if depth >= MAX_DEPTH => return Err(PathError::TooDeep),
            _ => {}
        }
    }
    let forbidden =
        |&c: &char| c.is_control() || matches!(c, '\u{E000}'..='\u{F8FF}' | '\u{FFF0}'..);
    parts.chars().find(forbidden).map_or(Ok(()), |c| Err(PathError::Character(c)))
}

/// What precedes the last slash. The root is its own parent.
pub(crate) fn parent(path: &str) -> &str {
    match path.rfind('/') {
        None | Some(0) => ROOT,
        Some(slash) => &path[..slash],
    }
}

pub(crate) fn name(path: &str) -> &str {
    path.rfind('/').map_or(path, |slash| &path[slash + 1..])
}

/// The path itself, then each ancestor up to the root.
pub(crate) fn lineage(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |&path| (path != ROOT).then(|| parent(path)))
}

/// Whether `path` is `top` or lies below it.
pub(crate) fn is_within(path: &str, top: &str) -> bool {
    top == ROOT
        || path.strip_prefix(top).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub(crate) fn is_built_in(path: &str) -> bool {
    matches!(path, ROOT | SYSTEM | QUOTAS | CONFIG)
}

pub(crate) fn sequential(prefix: &str, number: i32) -> String {
    format!("{prefix}{number:0SEQUENCE_DIGITS$}")
}

pub(crate) fn looks_sequential(name: &str) -> bool {
    name.as_bytes()
        .last_chunk::<SEQUENCE_DIGITS>()
        .is_some_and(|end| end.iter().all(u8::is_ascii_digit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_follow_zookeepers_rules() {
        for path in ["/", "/a", "/a/.b", "/a/...", "/é/名", "/a b", "/\u{F900}"] {
            assert_eq!(validate(path), Ok(()), "{path}");
        }
        for path in
            ["", "a", "/a/", "//", "/a//b", "/.", "/a/../b", "/\0", "/\u{9F}", "/😀", "/\u{E000}"]
        {
            assert!(validate(path).is_err(), "{path}");
        }
        assert_eq!(validate(&"/a".repeat(MAX_DEPTH)), Ok(()));
        assert_eq!(validate(&"/a".repeat(MAX_DEPTH + 1)), Err(PathError::TooDeep));
    }

    #[test]
    fn a_lineage_ends_at_the_root() {
        assert_eq!(lineage("/a/b").collect::<Vec<_>>(), ["/a/b", "/a", "/"]);
        assert!(is_within("/a/b", "/a") && is_within("/a", "/a") && !is_within("/ab", "/a"));
    }
}
