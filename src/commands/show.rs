//! The API's answers as text for people.

use std::time::Duration;

use truekeeper_client::{Placement, ReplicaStatus, Status, Time};

use super::table::{fields, headed};

pub fn status(status: &Status) -> String {
    let state = match (status.serving, status.degraded) {
        (true, false) => "serving".into(),
        (true, true) => "serving, degraded: a shard lacks a caught-up voter".into(),
        (false, _) => format!("not serving: {}", or_dash(status.reason.as_ref())),
    };
    // The root is always a spread point, so the API lists only the others.
    let spread = [&["/".to_owned()], &status.spread[..]].concat();
    let summary = fields([
        ("node", status.index.to_string()),
        ("state", state),
        ("sessions", status.sessions.to_string()),
        ("spread", spread.join(" ")),
    ]);
    let nodes = status.nodes.iter().map(|node| {
        let leads = status.shards.iter().filter(|shard| shard.leader == Some(node.index)).count();
        let connected = if node.connected { "yes" } else { "no" };
        [node.index.to_string(), node.address.clone(), connected.into(), leads.to_string()]
    });
    let shards = status.shards.iter().map(|shard| {
        [
            shard.shard.to_string(),
            or_dash(shard.leader),
            shard.term.to_string(),
            shard.applied.to_string(),
            shard.znodes.to_string(),
            shard.replicas.iter().map(replica).collect::<Vec<_>>().join(", "),
        ]
    });
    let nodes = headed(["NODE", "ADDRESS", "CONNECTED", "LEADS"], nodes);
    let shards = headed(["SHARD", "LEADER", "TERM", "APPLIED", "ZNODES", "REPLICAS"], shards);
    [summary, nodes, shards].join("\n")
}

fn replica(replica: &ReplicaStatus) -> String {
    let note = match (replica.voter, replica.caught_up) {
        (true, true) => "",
        (true, false) => " (behind)",
        (false, _) => " (learner)",
    };
    format!("{}{note}", replica.node)
}

pub fn time(time: &Time) -> String {
    let summary = fields([
        ("earliest", format!("{:.9}", time.earliest)),
        ("latest", format!("{:.9}", time.latest)),
        ("width", span(time.width_ns)),
        ("reference", time.reference.to_string()),
        ("faults", time.faults.to_string()),
    ]);
    let signed =
        |nanos: i64| if nanos < 0 { "-" } else { "+" }.to_owned() + &span(nanos.unsigned_abs());
    let sources = time.sources.iter().map(|source| {
        [
            source.name.clone(),
            source.state.to_string(),
            or_dash(source.offset_ns.map(signed)),
            or_dash(source.width_ns.map(span)),
            source.detail.clone().unwrap_or_default(),
        ]
    });
    [summary, headed(["SOURCE", "STATE", "OFFSET", "WIDTH", "DETAIL"], sources)].join("\n")
}

pub fn placement(placement: &Placement) -> String {
    fields([
        ("path", placement.path.clone()),
        ("shard", placement.shard.to_string()),
        ("placed by", or_dash(placement.placed_by.as_ref())),
        ("leader", or_dash(placement.leader.map(|node| format!("node {node}")))),
    ])
}

fn span(nanos: u64) -> String {
    format!("{:.1?}", Duration::from_nanos(nanos))
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

#[cfg(test)]
mod tests {
    use truekeeper_client::{NodeStatus, ShardStatus};

    use super::*;

    #[test]
    fn status_shows_why_a_node_does_not_serve_and_which_replica_lags() {
        let replicas = [(0, true), (1, false)]
            .map(|(node, caught_up)| ReplicaStatus { node, voter: true, caught_up })
            .into();
        let shard =
            ShardStatus { shard: 0, leader: None, term: 2, applied: 7, znodes: 3, replicas };
        let text = status(&Status {
            reason: Some("shard 0 has no leader".into()),
            nodes: vec![NodeStatus { index: 0, address: "a:1".into(), connected: true }],
            shards: vec![shard],
            spread: vec!["/app/*".into()],
            ..Status::default()
        });
        let expected = "\
node      0
state     not serving: shard 0 has no leader
sessions  0
spread    / /app/*

NODE  ADDRESS  CONNECTED  LEADS
0     a:1      yes        0

SHARD  LEADER  TERM  APPLIED  ZNODES  REPLICAS
0      -       2     7        3       0, 1 (behind)
";
        assert_eq!(text, expected);
    }
}
