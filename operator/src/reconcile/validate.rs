//! Checks what the API server could not when it admitted the spec: who holds the needed names.

use kube::ResourceExt;
use kube::api::ObjectMeta;

use super::{Observed, Problem};
use crate::api::{Cluster, Reason};
use crate::part::{CLUSTER_LABEL, selector_text};

pub fn names_are_ours(cluster: &Cluster, observed: &Observed) -> Result<(), Problem> {
    let taken = |message| Err(Problem { reason: Reason::NameTaken, message });
    for (part, object) in &observed.parts {
        if !is_owned(&object.metadata, &cluster.metadata) {
            return taken(format!(
                "{} {} exists and does not belong to this Cluster: delete it, or give the \
                 Cluster another name",
                part.resource().kind,
                object.name_any(),
            ));
        }
    }
    // Claims outlive their Cluster, so a label is all that marks them.
    for claim in &observed.waiting_claims {
        let label = claim.labels.as_ref().and_then(|labels| labels.get(CLUSTER_LABEL));
        if label != cluster.metadata.name.as_ref() {
            return taken(format!(
                "PersistentVolumeClaim {} exists and may hold another program's data: label it \
                 {} to use it, or give the Cluster another name",
                claim.name.as_deref().unwrap_or_default(),
                selector_text(cluster),
            ));
        }
    }
    Ok(())
}

pub fn is_owned(object: &ObjectMeta, owner: &ObjectMeta) -> bool {
    let mut references = object.owner_references.iter().flatten();
    references.any(|reference| Some(&reference.uid) == owner.uid.as_ref())
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::fixtures::{built, cluster};
    use crate::part::Part;

    #[test]
    fn a_part_of_an_earlier_cluster_of_the_same_name_is_not_ours() {
        let mut cluster = cluster(json!({}));
        let mut observed = Observed::default();
        let service = from_value(built(Part::ClientService, json!({}))).unwrap();
        observed.parts.insert(Part::ClientService, service);
        assert!(names_are_ours(&cluster, &observed).is_ok());

        cluster.metadata.uid = Some("later".into());
        let problem = names_are_ours(&cluster, &observed).unwrap_err();
        assert!(problem.message.starts_with("Service demo exists"), "{problem:?}");
    }

    #[test]
    fn only_claims_with_our_label_are_picked_up() {
        let verdict = |labels| {
            let claim = from_value(json!({"name": "data-demo-0", "labels": labels})).unwrap();
            let observed = Observed { waiting_claims: vec![claim], ..Default::default() };
            names_are_ours(&cluster(json!({})), &observed).map_err(|problem| problem.reason)
        };
        assert_eq!(verdict(json!({CLUSTER_LABEL: "demo"})), Ok(()));
        assert_eq!(verdict(json!({"app": "zookeeper"})), Err(Reason::NameTaken));
    }
}
