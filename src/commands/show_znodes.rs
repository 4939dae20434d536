//! Znodes as text for people. No byte of a name or of data reaches a terminal as a command.

use truekeeper_client::{Change, Committed, Data, Election, Snapshot, Stat};

use super::table::{fields, printable, table};

const PREVIEW_BYTES: usize = 60;

/// Keeps the characters in `kept`, and escapes other control characters and what is not UTF-8.
fn escaped(bytes: &[u8], kept: &[char]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for piece in chunk.valid().split_inclusive(kept) {
            let (body, end) = piece.split_at(piece.strip_suffix(kept).unwrap_or(piece).len());
            text.extend([&printable(body), end]);
        }
        text += &chunk.invalid().escape_ascii().to_string();
    }
    text
}

fn bytes(data: &Option<Data>) -> &[u8] {
    data.as_ref().map_or(&[], |data| &data.0)
}

fn preview(data: &Option<Data>) -> String {
    match bytes(data) {
        short if short.len() <= PREVIEW_BYTES => escaped(short, &[]),
        long => format!("{}... ({} bytes)", escaped(&long[..PREVIEW_BYTES], &[]), long.len()),
    }
}

pub fn data(snapshot: &Snapshot) -> String {
    escaped(bytes(&snapshot.data), &['\n', '\t'])
}

pub fn names(snapshot: &Snapshot) -> String {
    snapshot.children.iter().flatten().map(|name| printable(name) + "\n").collect()
}

pub fn tree(snapshot: &Snapshot) -> String {
    let top = snapshot.path.trim_end_matches('/');
    let mut below: Vec<(Vec<_>, _)> = (snapshot.descendants.iter().flatten())
        .map(|znode| (znode.path[top.len()..].split('/').collect(), &znode.data))
        .collect();
    // By parts, since `a-b` sorts between `a` and `a/x` as text.
    below.sort_by(|one, other| one.0.cmp(&other.0));
    let rows = below.iter().map(|(parts, data)| {
        ["  ".repeat(parts.len() - 1) + parts[parts.len() - 1], preview(data)]
    });
    table([[snapshot.path.clone(), preview(&snapshot.data)]].into_iter().chain(rows))
}

pub fn stat(snapshot: &Snapshot) -> String {
    let stat: &Stat = &snapshot.stat;
    let time = |millis| {
        jiff::Timestamp::from_millisecond(millis).map_or("-".into(), |time| format!("{time:.3}"))
    };
    fields([
        ("path", snapshot.path.clone()),
        ("czxid", stat.czxid.to_string()),
        ("mzxid", stat.mzxid.to_string()),
        ("pzxid", stat.pzxid.to_string()),
        ("ctime", time(stat.ctime)),
        ("mtime", time(stat.mtime)),
        ("version", stat.version.to_string()),
        ("cversion", stat.cversion.to_string()),
        ("aversion", stat.aversion.to_string()),
        ("ephemeral_owner", stat.ephemeral_owner.to_string()),
        ("data_length", stat.data_length.to_string()),
        ("num_children", stat.num_children.to_string()),
    ])
}

pub fn paths(committed: &Committed) -> String {
    table(committed.results.iter().map(|result| [result.path.clone()]))
}

pub fn results(committed: &Committed) -> String {
    table(committed.results.iter().map(|result| [result.path.clone(), preview(&result.data)]))
}

pub fn changes(changes: &[Change]) -> String {
    table(changes.iter().map(|Change { kind, path, zxid, data, .. }| {
        [zxid.to_string(), format!("{:8}", kind.to_string()), path.clone(), preview(data)]
    }))
}

pub fn election(election: &Election) -> String {
    let leader = election.leader.iter().map(|member| ("leader", member));
    let members = leader.chain(election.candidates.iter().map(|member| ("candidate", member)));
    table(members.map(|(role, member)| {
        [role.into(), member.token.to_string(), escaped(&member.data.0, &[])]
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_keeps_its_lines_and_loses_its_commands() {
        let data = b"\xc3\xa9\n\x1b[2J\r\xff\xc2\x9b";
        assert_eq!(escaped(data, &['\n']), "é\n\\u{1b}[2J\\r\\xff\\u{9b}");
        assert!(escaped(data, &[]).starts_with("é\\n"));
    }
}
