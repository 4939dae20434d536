//! Answers the sidecar.

use truekeeper_control::{
    NodeStatus, Placement, ReplicaStatus, Request, Response, ShardStatus, Status,
};
use truekeeper_core::path;
use truekeeper_raft::{GroupStatus, UNUSABLE_NOTE};

use crate::{Node, Options};

/// `node` is `None` until the cluster has formed and the shards are recovered.
pub(crate) fn answer(node: Option<&Node>, options: &Options, request: Request) -> Response {
    match (node, request) {
        (Some(node), Request::Status) => Response::Status(status(node, options)),
        (Some(node), Request::Metrics) => {
            Response::Metrics(node.scrape(options.index, options.peers.len()))
        }
        (Some(node), Request::Where { path }) => locate(node, path),
        (None, Request::Metrics) => Response::Metrics(String::new()),
        (None, Request::Status) => Response::Status(Status {
            index: options.index.into(),
            reason: Some(why_not_started(options)),
            degraded: true,
            max_frame: options.clients.max_frame,
            ..Status::default()
        }),
        (None, Request::Where { .. }) => Response::NotReady(why_not_started(options)),
    }
}

fn why_not_started(options: &Options) -> String {
    match std::fs::read_to_string(options.data_dir.join(UNUSABLE_NOTE)) {
        Ok(why) => format!("{}; waiting until the other nodes can refill this one", why.trim()),
        Err(_) => {
            "the node is reading its data, or waits for the others to form the cluster".into()
        }
    }
}

fn status(node: &Node, options: &Options) -> Status {
    let reason = node.obstacle();
    let (groups, core) = (node.replication().status(), node.core());
    let shards = groups.iter().zip(core.shards()).map(|(group, shard)| {
        let replicas = group.replicas.iter().map(|replica| ReplicaStatus {
            node: replica.index.into(),
            voter: replica.voter,
            caught_up: replica.caught_up,
        });
        ShardStatus {
            shard: group.group.into(),
            leader: group.leader.map(Into::into),
            term: group.term,
            applied: group.applied,
            znodes: shard.totals.znodes,
            replicas: replicas.collect(),
        }
    });
    let nodes = (0..).zip(&options.peers).map(|(index, address)| NodeStatus {
        index: u32::from(index),
        address: address.clone(),
        connected: index == options.index || node.replication().is_connected(index),
    });
    Status {
        index: options.index.into(),
        serving: reason.is_none(),
        reason,
        nodes: nodes.collect(),
        spread: core.placement().spread().into(),
        sessions: core.shards().map(|shard| shard.sessions as u64).sum(),
        degraded: is_degraded(&groups, options.peers.len()),
        max_frame: options.clients.max_frame,
        time_offset_millis: core.time_offset().as_millis() as u64,
        shards: shards.collect(),
    }
}

pub(crate) fn is_degraded(groups: &[GroupStatus], nodes: usize) -> bool {
    groups.iter().any(|group| {
        let sound = group.replicas.iter().filter(|replica| replica.voter && replica.caught_up);
        group.leader.is_none() || sound.count() < nodes
    })
}

fn locate(node: &Node, path: String) -> Response {
    if let Err(why) = path::validate(&path) {
        return Response::BadPath(why.to_string());
    }
    let core = node.core();
    let shard = core.placement().shard_of(&path);
    Response::Where(Placement {
        shard: shard.0.into(),
        placed_by: core.placement().placed_by(&path).map(Into::into),
        leader: core.leader(shard).map(|leader| leader.0.into()),
        path,
    })
}
