//! Replaces outdated pods one at a time.
//!
//! A StatefulSet's own rolling update would stop the last pod even while the first is down, and
//! so cost the majority.

use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, Preconditions};
use kube::{Api, Client, ResourceExt};

use super::pods::{Fleet, is_leaving, runs, serves};
use super::{Observed, Problem};
use crate::api::Cluster;

pub async fn advance(
    client: &Client,
    namespace: &str,
    cluster: &Cluster,
    observed: &Observed,
) -> Result<(), Problem> {
    let Some(pod) = next(cluster, observed) else { return Ok(()) };
    let name = pod.name_any();
    let this_one = Preconditions { uid: pod.uid(), resource_version: None };
    let pods = Api::<Pod>::namespaced(client.clone(), namespace);
    match pods.delete(&name, &DeleteParams::default().preconditions(this_one)).await {
        Ok(_) => tracing::info!(pod = name, "replacing"),
        // It has gone by itself.
        Err(kube::Error::Api(refusal)) if refusal.is_conflict() || refusal.is_not_found() => {}
        Err(error) => return Err(Problem::refused(&format!("replace pod {name}"), error)),
    }
    Ok(())
}

fn next<'a>(cluster: &Cluster, observed: &'a Observed) -> Option<&'a Pod> {
    let fleet = Fleet::of(cluster, observed);
    let (outdated, current): (Vec<&Pod>, Vec<&Pod>) =
        fleet.pods.iter().partition(|pod| fleet.is_outdated(pod));
    let is_steady = !fleet.awaits_revision()
        && fleet.pods.len() == cluster.spec.nodes as usize
        && !fleet.pods.iter().any(|pod| is_leaving(pod));
    // A new pod that does not even run shows that the change is bad.
    if !is_steady || !current.iter().all(|pod| runs(pod)) {
        return None;
    }
    // The change may be what cures a pod that does not serve, and no client loses by its restart.
    let idle = outdated.iter().rfind(|pod| !serves(pod));
    idle.or_else(|| outdated.last().filter(|_| current.iter().all(|pod| serves(pod)))).copied()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{cluster, pod};

    /// Each word is a pod: `old` or `new`, and `serving`, `idle`, `failing` or `leaving`.
    fn observed(words: &str) -> Observed {
        let pods = words.split(' ').enumerate().map(|(index, word)| {
            let (revision, state) = word.split_once('-').unwrap();
            let mut pod = pod(index, state == "serving");
            pod["metadata"]["labels"]["controller-revision-hash"] = json!(revision);
            match state {
                "failing" => pod["status"]["containerStatuses"][0]["state"] = json!({}),
                "leaving" => pod["metadata"]["deletionTimestamp"] = json!("2030-01-01T00:00:00Z"),
                _ => {}
            }
            pod
        });
        Observed::of_pods("new", pods.collect())
    }

    fn replaced(words: &str) -> Option<String> {
        next(&cluster(json!({})), &observed(words)).map(ResourceExt::name_any)
    }

    #[test]
    fn a_serving_pod_goes_only_while_all_others_serve() {
        assert_eq!(replaced("old-serving old-serving old-serving").unwrap(), "demo-2");
        assert_eq!(replaced("old-serving old-serving old-leaving"), None);
        assert_eq!(replaced("old-serving old-serving"), None);
        assert_eq!(replaced("old-serving old-serving new-idle"), None);
        assert_eq!(replaced("old-serving old-serving new-serving").unwrap(), "demo-1");
        assert_eq!(replaced("new-serving new-serving new-serving"), None);
    }

    #[test]
    fn a_pod_that_is_down_goes_first() {
        assert_eq!(replaced("old-failing old-serving old-serving").unwrap(), "demo-0");
    }

    #[test]
    fn a_bad_change_stops_at_one_pod() {
        assert_eq!(replaced("old-serving old-serving new-failing"), None);
        assert_eq!(replaced("old-idle old-idle new-failing"), None);
    }

    #[test]
    fn a_cure_reaches_all_pods_of_a_cluster_without_a_majority() {
        assert_eq!(replaced("old-failing old-failing new-idle").unwrap(), "demo-1");
    }

    #[test]
    fn no_pod_goes_before_the_new_revision_is_known() {
        let mut observed = observed("old-serving old-serving old-serving");
        observed.parts.values_mut().for_each(|set| set.metadata.generation = Some(2));
        assert!(next(&cluster(json!({})), &observed).is_none());
    }
}
