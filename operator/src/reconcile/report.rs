//! Works out a Cluster's status. The same facts give the same status, so that it settles.

#[cfg(test)]
mod tests;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodCondition};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::DynamicObject;

use super::validate::is_owned;
use super::{Observed, Problem};
use crate::api::{Cluster, ClusterStatus, ConditionType, Reason};
use crate::part::{Part, pod_name, selector_text};

/// The most characters of a message, which may quote a container's log.
const MESSAGE_LIMIT: usize = 1024;

pub fn status(
    cluster: &Cluster,
    observed: &Observed,
    obstacle: Option<&Problem>,
    now: Timestamp,
) -> ClusterStatus {
    let set = observed.parts.get(&Part::StatefulSet);
    let set = set.filter(|set| is_owned(&set.metadata, &cluster.metadata));
    let ours = |pod: &&Pod| set.is_some_and(|set| is_owned(&pod.metadata, &set.metadata));
    let pods: Vec<_> = observed.pods.iter().filter(ours).collect();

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
    let rolling = set.is_some_and(|set| is_rolling(set, &pods)) || was_rolling && !idle.is_empty();

    let count = format!("{ready_nodes} of {nodes} nodes serve");
    let ready = match (ready_nodes > nodes / 2, formed) {
        (true, _) => (true, Reason::Serving, count.as_str()),
        (false, true) => (false, Reason::NoMajority, count.as_str()),
        (false, false) => (false, Reason::Forming, count.as_str()),
    };
    let progressing = if obstacle.is_some() {
        (false, Reason::Blocked, "the spec cannot be carried out: see the Degraded condition")
    } else if !formed {
        (true, Reason::Forming, "the nodes are starting for the first time")
    } else if rolling {
        (true, Reason::RollingOut, "the pods are being replaced one at a time")
    } else {
        (false, Reason::Settled, "the pods match the spec")
    };
    let pod_problem = pods.iter().find_map(|pod| pod_problem(pod));
    let absent = format!("not serving: {}; a pod's /readyz and logs say why", idle.join(", "));
    let degraded = match obstacle.or(pod_problem.as_ref()) {
        Some(problem) => (true, problem.reason, problem.message.as_str()),
        None if idle.is_empty() => (false, Reason::Healthy, count.as_str()),
        None if formed => (true, Reason::NodesNotServing, absent.as_str()),
        None => (false, Reason::Forming, absent.as_str()),
    };

    let condition = |type_: ConditionType, (holds, reason, message): (bool, Reason, &str)| {
        let status = if holds { "True" } else { "False" };
        let unchanged = before.condition(type_).filter(|earlier| earlier.status == status);
        Condition {
            type_: format!("{type_:?}"),
            status: status.into(),
            reason: format!("{reason:?}"),
            message: message.replace(char::is_control, " ").chars().take(MESSAGE_LIMIT).collect(),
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

fn is_rolling(set: &DynamicObject, pods: &[&Pod]) -> bool {
    let status = &set.data["status"];
    let is_outdated = |pod: &&Pod| {
        let revision = pod.labels().get("controller-revision-hash");
        revision.map(String::as_str) != status["updateRevision"].as_str()
    };
    status["observedGeneration"].as_i64() != set.metadata.generation || pods.iter().any(is_outdated)
}

fn serves(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_none()
        && pod_condition(pod, "Ready").is_some_and(|ready| ready.status == "True")
}

fn pod_condition<'a>(pod: &'a Pod, type_: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.iter().flatten().find(|condition| condition.type_ == type_)
}

/// What keeps a pod from running, if waiting is unlikely to cure it.
fn pod_problem(pod: &Pod) -> Option<Problem> {
    let problem = |reason, detail: &str| Problem {
        reason,
        message: format!("pod {}: {}", pod.name_any(), detail.trim()),
    };
    if let Some(scheduled) = pod_condition(pod, "PodScheduled")
        && scheduled.reason.as_deref() == Some("Unschedulable")
    {
        return Some(problem(Reason::Unschedulable, scheduled.message.as_deref().unwrap_or("")));
    }
    let status = pod.status.as_ref()?;
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses);
    let failure = containers.flatten().find_map(container_failure)?;
    Some(problem(Reason::ContainerFailing, &failure))
}

fn container_failure(container: &ContainerStatus) -> Option<String> {
    let waiting = container.state.as_ref()?.waiting.as_ref()?;
    let reason = waiting.reason.as_deref()?;
    if matches!(reason, "ContainerCreating" | "PodInitializing") {
        return None;
    }
    // A process that gives up says why in its last line.
    let ended = container.last_state.as_ref().and_then(|state| state.terminated.as_ref());
    let last_words = ended.and_then(|ended| ended.message.as_deref()?.lines().last());
    let detail = last_words.or(waiting.message.as_deref()).unwrap_or_default();
    Some(format!("container {}: {reason}: {detail}", container.name))
}
