//! Checks what the API server could not when it admitted the spec: the objects around it.

use kube::ResourceExt;
use kube::api::ObjectMeta;
use serde_json::Value;

use super::{Observed, Problem};
use crate::api::{Cluster, Reason};
use crate::mount::SecretMount;
use crate::part::{CLUSTER_LABEL, LAYOUT_ANNOTATION, layout, selector_text};

pub fn validate(cluster: &Cluster, observed: &Observed) -> Result<(), Problem> {
    names_are_ours(cluster, observed)?;
    volumes_fit(cluster, observed)?;
    secrets_exist(cluster, observed)
}

fn names_are_ours(cluster: &Cluster, observed: &Observed) -> Result<(), Problem> {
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

/// New, empty nodes beside the volumes of a smaller cluster could outvote its data.
fn volumes_fit(cluster: &Cluster, observed: &Observed) -> Result<(), Problem> {
    let differing = observed.waiting_claims.iter().find_map(|claim| {
        let formed = claim.annotations.as_ref()?.get(LAYOUT_ANNOTATION)?;
        let fits = serde_json::from_str::<Value>(formed).is_ok_and(|it| it == layout(cluster));
        (!fits).then_some((claim.name.as_ref()?, formed))
    });
    let Some((claim, formed)) = differing else { return Ok(()) };
    Err(Problem {
        reason: Reason::LayoutDiffers,
        message: format!(
            "PersistentVolumeClaim {claim} holds a cluster formed with {formed}: create the \
             Cluster again with those settings, or delete its claims and their data"
        ),
    })
}

/// A pod would wait for a missing key without saying so in its status.
fn secrets_exist(cluster: &Cluster, observed: &Observed) -> Result<(), Problem> {
    let missing = |message| Err(Problem { reason: Reason::SecretMissing, message });
    for SecretMount { secret, keys, .. } in SecretMount::all(cluster).filter(|m| m.is_provided) {
        let Some(found) = observed.provided_keys.get(&secret) else {
            return missing(format!("Secret {secret} does not exist: create it"));
        };
        if let Some(key) = keys.iter().find(|key| !found.contains(key)) {
            return missing(format!("Secret {secret} has no key {key}: add it"));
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

    #[test]
    fn claims_are_picked_up_only_with_the_layout_that_made_them() {
        let set = built(Part::StatefulSet, json!({"nodes": 1}));
        let claim = from_value(set["spec"]["volumeClaimTemplates"][0]["metadata"].clone());
        let observed = Observed { waiting_claims: vec![claim.unwrap()], ..Default::default() };
        let verdict = |spec| validate(&cluster(spec), &observed).map_err(|problem| problem.reason);
        assert_eq!(verdict(json!({"nodes": 1, "image": "other:2"})), Ok(()));
        assert_eq!(verdict(json!({"nodes": 3})), Err(Reason::LayoutDiffers));
        assert_eq!(verdict(json!({"nodes": 1, "spread": ["/a"]})), Err(Reason::LayoutDiffers));
    }

    #[test]
    fn a_ca_is_needed_only_to_verify_clients() {
        let provided_keys = [("pair".into(), vec!["tls.crt".into(), "tls.key".into()])].into();
        let observed = Observed { provided_keys, ..Default::default() };
        let complaint = |tls| {
            let cluster = cluster(json!({"clients": {"tls": tls}}));
            validate(&cluster, &observed).err().map(|problem| problem.message).unwrap_or_default()
        };
        assert_eq!(complaint(json!({})), "");
        assert_eq!(complaint(json!({"secretName": "pair", "clientAuth": "None"})), "");
        assert!(complaint(json!({"secretName": "pair"})).contains("pair has no key ca.crt"));
        assert!(complaint(json!({"secretName": "typo"})).contains("typo does not exist"));
    }
}
