//! Works out a Cluster's status. The same facts give the same status, so that it settles.

#[cfg(test)]
mod tests;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::pods::{self, Fleet, serves};
use super::{Observed, Problem};
use crate::api::{Cluster, ClusterStatus, ConditionType, Reason};
use crate::part::{pod_name, selector_text};

/// The most bytes of a message, which may quote a container's log. An Event holds no more.
const MESSAGE_LIMIT: usize = 1024;

pub fn status(
    cluster: &Cluster,
    observed: &Observed,
    obstacle: Option<&Problem>,
    now: Timestamp,
) -> ClusterStatus {
    let fleet = Fleet::of(cluster, observed);
    let pods = &fleet.pods;

    let nodes = cluster.spec.nodes;
    let idle: Vec<_> = (0..nodes)
        .map(|index| pod_name(cluster, index))
        .filter(|name| !pods.iter().any(|pod| pod.name_any() == *name && serves(pod)))
        .collect();
    let ready_nodes = nodes - idle.len() as i32;
    let before = cluster.status.clone().unwrap_or_default();
    let formed = before.formed || idle.is_empty();
    let was_rolling = before
        .condition(ConditionType::Progressing)
        .is_some_and(|condition| condition.reason == format!("{:?}", Reason::RollingOut));
    // A rollout ends only when its last pod serves.
    let rolling = fleet.awaits_revision()
        || pods.iter().any(|pod| fleet.is_outdated(pod))
        || was_rolling && !idle.is_empty();

    let count = format!("{ready_nodes} of {nodes} nodes serve");
    let ready = match (ready_nodes > nodes / 2, formed) {
        (true, _) => (true, Reason::Serving, count.as_str()),
        (false, true) => (false, Reason::NoMajority, count.as_str()),
        (false, false) => (false, Reason::Forming, count.as_str()),
    };
    let progressing = if cluster.spec.paused {
        (false, Reason::Paused, "the operator changes nothing while spec.paused is true")
    } else if obstacle.is_some() {
        (false, Reason::Blocked, "the spec cannot be carried out: see the Degraded condition")
    } else if !formed {
        (true, Reason::Forming, "the nodes are starting for the first time")
    } else if rolling {
        (true, Reason::RollingOut, "the pods are being replaced one at a time")
    } else {
        (false, Reason::Settled, "the pods match the spec")
    };
    let pod_problem = pods.iter().find_map(|pod| pods::problem(pod));
    // Only the StatefulSet learns that a pod was refused, as by the Pod Security level.
    let witness = if pods.len() < nodes as usize {
        "the StatefulSet's events say why a pod is missing"
    } else {
        "a pod's /readyz and logs say why"
    };
    let absent = format!("not serving: {}; {witness}", idle.join(", "));
    let degraded = match obstacle.or(pod_problem.as_ref()) {
        Some(problem) => (true, problem.reason, problem.message.as_str()),
        None if idle.is_empty() => (false, Reason::Healthy, count.as_str()),
        None if formed => (true, Reason::NodesNotServing, absent.as_str()),
        None => (false, Reason::Forming, absent.as_str()),
    };

    let condition = |type_: ConditionType, (holds, reason, message): (bool, Reason, &str)| {
        let status = if holds { "True" } else { "False" };
        let unchanged = before.condition(type_).filter(|earlier| earlier.status == status);
        let mut message = message.replace(char::is_control, " ");
        message.truncate(message.floor_char_boundary(MESSAGE_LIMIT));
        Condition {
            type_: format!("{type_:?}"),
            status: status.into(),
            reason: format!("{reason:?}"),
            message,
            observed_generation: cluster.metadata.generation,
            last_transition_time: unchanged.map_or(Time(now), |c| c.last_transition_time.clone()),
        }
    };
    ClusterStatus {
        observed_generation: cluster.metadata.generation.unwrap_or_default(),
        nodes: pods.len() as i32,
        ready_nodes,
        formed,
        selector: selector_text(cluster),
        conditions: vec![
            condition(ConditionType::Ready, ready),
            condition(ConditionType::Progressing, progressing),
            condition(ConditionType::Degraded, degraded),
        ],
    }
}
