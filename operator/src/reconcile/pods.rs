//! What the pods of a cluster are doing.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodCondition};
use kube::ResourceExt;
use kube::api::DynamicObject;

use super::validate::is_owned;
use super::{Observed, Problem};
use crate::api::{Cluster, Reason};
use crate::part::Part;

/// A cluster's own StatefulSet, if it exists, and that one's pods.
pub struct Fleet<'a> {
    set: Option<&'a DynamicObject>,
    pub pods: Vec<&'a Pod>,
}

impl<'a> Fleet<'a> {
    pub fn of(cluster: &Cluster, observed: &'a Observed) -> Self {
        let set = observed.parts.get(&Part::StatefulSet);
        let set = set.filter(|set| is_owned(&set.metadata, &cluster.metadata));
        let ours = |pod: &&Pod| set.is_some_and(|set| is_owned(&pod.metadata, &set.metadata));
        Self { set, pods: observed.pods.iter().filter(ours).collect() }
    }

    /// Whether the StatefulSet has changed, and its controller has not yet named the new revision.
    pub fn awaits_revision(&self) -> bool {
        self.set.is_some_and(|set| {
            set.data["status"]["observedGeneration"].as_i64() != set.metadata.generation
        })
    }

    pub fn is_outdated(&self, pod: &Pod) -> bool {
        let wanted = self.set.and_then(|set| set.data["status"]["updateRevision"].as_str());
        pod.labels().get("controller-revision-hash").map(String::as_str) != wanted
    }
}

pub fn is_leaving(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_some()
}

pub fn serves(pod: &Pod) -> bool {
    !is_leaving(pod) && condition(pod, "Ready").is_some_and(|ready| ready.status == "True")
}

/// Whether both processes run, which they may without a majority or the time.
pub fn runs(pod: &Pod) -> bool {
    let is_running = |c: &ContainerStatus| c.state.as_ref().is_some_and(|s| s.running.is_some());
    containers(pod).next().is_some() && containers(pod).all(is_running)
}

fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    let lists = pod.status.iter().flat_map(|s| [&s.init_container_statuses, &s.container_statuses]);
    lists.flatten().flatten()
}

fn condition<'a>(pod: &'a Pod, type_: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.iter().flatten().find(|condition| condition.type_ == type_)
}

/// What keeps a pod from running, if waiting is unlikely to cure it.
pub fn problem(pod: &Pod) -> Option<Problem> {
    let problem = |reason, detail: &str| Problem {
        reason,
        message: format!("pod {}: {}", pod.name_any(), detail.trim()),
    };
    if let Some(scheduled) = condition(pod, "PodScheduled")
        && scheduled.reason.as_deref() == Some("Unschedulable")
    {
        return Some(problem(Reason::Unschedulable, scheduled.message.as_deref().unwrap_or("")));
    }
    let failure = containers(pod).find_map(container_failure)?;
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
