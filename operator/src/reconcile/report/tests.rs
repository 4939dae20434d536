use serde_json::{Value, json};

use super::*;
use crate::fixtures::{cluster, pod};

/// A Cluster whose status is carried from one pass to the next, a second apart.
struct Story {
    cluster: Cluster,
    revision: &'static str,
    now: i64,
}

impl Story {
    fn new() -> Self {
        Self { cluster: cluster(json!({})), revision: "first", now: 0 }
    }

    fn formed() -> Self {
        let mut story = Self::new();
        story.ready([true; 3]);
        story
    }

    fn ready(&mut self, ready: [bool; 3]) -> String {
        self.pass([0, 1, 2].map(|index| pod(index, ready[index])), None)
    }

    /// Returns the reasons of Ready, Progressing and Degraded, marked + if true and - if false.
    fn pass(&mut self, pods: [Value; 3], obstacle: Option<&Problem>) -> String {
        let observed = Observed::of_pods(self.revision, pods.into());
        self.now += 1;
        let now = Timestamp::from_second(self.now).unwrap();
        let status = status(&self.cluster, &observed, obstacle, now);
        let mark = |c: &Condition| if c.status == "True" { '+' } else { '-' };
        let conditions = &self.cluster.status.insert(status).conditions;
        conditions.iter().map(|c| format!("{}{}", mark(c), c.reason)).collect::<Vec<_>>().join(" ")
    }

    fn complaint(&self) -> &str {
        &self.cluster.status.as_ref().unwrap().condition(ConditionType::Degraded).unwrap().message
    }
}

#[test]
fn a_missing_node_degrades_only_a_cluster_that_has_formed() {
    let mut story = Story::new();
    assert_eq!(story.ready([false, false, false]), "-Forming +Forming -Forming");
    assert_eq!(story.ready([true, true, false]), "+Serving +Forming -Forming");
    assert_eq!(story.ready([true, true, true]), "+Serving -Settled -Healthy");
    assert_eq!(story.ready([true, false, true]), "+Serving -Settled +NodesNotServing");
    assert!(story.complaint().starts_with("not serving: demo-1;"));
    assert_eq!(story.ready([true, false, false]), "-NoMajority -Settled +NodesNotServing");
}

#[test]
fn the_same_facts_give_the_same_status_later() {
    let mut story = Story::formed();
    let earlier = story.cluster.status.clone();
    story.ready([true; 3]);
    assert_eq!(story.cluster.status, earlier);
}

#[test]
fn a_rollout_lasts_until_its_last_pod_serves() {
    let mut story = Story::formed();
    story.revision = "second";
    assert_eq!(story.ready([true; 3]), "+Serving +RollingOut -Healthy");
    story.revision = "first";
    assert_eq!(story.ready([false, true, true]), "+Serving +RollingOut +NodesNotServing");
    assert_eq!(story.ready([true; 3]), "+Serving -Settled -Healthy");
}

#[test]
fn pods_that_are_leaving_or_not_ours_do_not_count() {
    let (mut leaving, mut foreign) = (pod(0, true), pod(1, true));
    leaving["metadata"]["deletionTimestamp"] = json!("2030-01-01T00:00:00Z");
    foreign["metadata"]["ownerReferences"][0]["uid"] = json!("another");
    let mut story = Story::formed();
    story.pass([leaving, foreign, pod(2, true)], None);
    assert_eq!(story.cluster.status.unwrap().ready_nodes, 1);
}

#[test]
fn a_failing_container_is_quoted_as_plain_text() {
    let mut failing = pod(2, false);
    failing["status"]["containerStatuses"] = json!([{
        "name": "node",
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"message": "starting\nerror: disk\u{1b}full\n"}},
    }]);
    let mut story = Story::new();
    let reasons = story.pass([pod(0, true), pod(1, true), failing], None);
    assert_eq!(reasons, "+Serving +Forming +ContainerFailing");
    assert_eq!(story.complaint(), "pod demo-2: container node: CrashLoopBackOff: error: disk full");
}

#[test]
fn an_obstacle_blocks_progress_but_not_readiness() {
    let obstacle = Problem { reason: Reason::ApplyFailed, message: "over quota".into() };
    let reasons = Story::formed().pass([0, 1, 2].map(|index| pod(index, true)), Some(&obstacle));
    assert_eq!(reasons, "+Serving -Blocked +ApplyFailed");
}

#[test]
fn a_paused_cluster_still_reports_its_health() {
    let mut story = Story::formed();
    story.cluster.spec.paused = true;
    assert_eq!(story.ready([true, true, false]), "+Serving -Paused +NodesNotServing");
}
