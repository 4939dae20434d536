//! The StatefulSet and its disruption budget.

use k8s_openapi::api::apps::v1::{
    StatefulSet, StatefulSetPersistentVolumeClaimRetentionPolicy, StatefulSetSpec,
    StatefulSetUpdateStrategy,
};
use k8s_openapi::api::core::v1::{
    PersistentVolumeClaim, PersistentVolumeClaimSpec, PodAffinityTerm, PodAntiAffinity,
    PodSecurityContext, PodSpec, PodTemplateSpec, SeccompProfile, TopologySpreadConstraint,
    VolumeResourceRequirements, WeightedPodAffinityTerm,
};
use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{containers, metadata_with, pod_selector};
use crate::api::{Cluster, Labels};
use crate::part::{DATA_VOLUME, LAYOUT_ANNOTATION, Part, layout};

/// The user and group of the image.
const USER: i64 = 65532;

pub fn stateful_set(cluster: &Cluster, default_image: &str) -> StatefulSet {
    let image = cluster.spec.image.as_deref().unwrap_or(default_image);
    let pods = &cluster.spec.pods;
    let spec = StatefulSetSpec {
        replicas: Some(cluster.spec.nodes),
        service_name: Some(Part::HeadlessService.name(cluster)),
        selector: pod_selector(cluster),
        // No node is ready without a majority, so none may wait for another to be ready.
        pod_management_policy: Some("Parallel".into()),
        // The operator chooses which pod to replace, and when.
        update_strategy: Some(StatefulSetUpdateStrategy {
            type_: Some("OnDelete".into()),
            rolling_update: None,
        }),
        template: PodTemplateSpec {
            metadata: Some(metadata_with(cluster, &pods.labels, pods.annotations.clone())),
            spec: Some(pod(cluster, image)),
        },
        volume_claim_templates: Some(vec![claim(cluster)]),
        persistent_volume_claim_retention_policy: Some(
            StatefulSetPersistentVolumeClaimRetentionPolicy {
                when_deleted: Some("Retain".into()),
                when_scaled: Some("Retain".into()),
            },
        ),
        ..Default::default()
    };
    StatefulSet { spec: Some(spec), ..Default::default() }
}

fn pod(cluster: &Cluster, image: &str) -> PodSpec {
    let over_zones = TopologySpreadConstraint {
        topology_key: "topology.kubernetes.io/zone".into(),
        max_skew: 1,
        when_unsatisfiable: "ScheduleAnyway".into(),
        label_selector: Some(pod_selector(cluster)),
        ..Default::default()
    };
    let wishes = cluster.spec.pods.clone();
    let mut affinity = wishes.affinity.unwrap_or_default();
    affinity.pod_anti_affinity.get_or_insert_with(|| apart_from_peers(cluster));
    PodSpec {
        init_containers: Some(vec![containers::sidecar(cluster, image)]),
        containers: vec![containers::node(cluster, image)],
        volumes: Some(containers::volumes(cluster)),
        affinity: Some(affinity),
        topology_spread_constraints: wishes.topology_spread_constraints.or(Some(vec![over_zones])),
        node_selector: wishes.node_selector,
        tolerations: wishes.tolerations,
        priority_class_name: wishes.priority_class_name.map(|name| name.0),
        image_pull_secrets: wishes.image_pull_secrets,
        automount_service_account_token: Some(false),
        enable_service_links: Some(false),
        security_context: Some(PodSecurityContext {
            run_as_non_root: Some(true),
            run_as_user: Some(USER),
            run_as_group: Some(USER),
            fs_group: Some(USER),
            fs_group_change_policy: Some("OnRootMismatch".into()),
            seccomp_profile: Some(SeccompProfile {
                type_: "RuntimeDefault".into(),
                localhost_profile: None,
            }),
            ..Default::default()
        }),
        ..Default::default()
    }
}

/// Not a second spread constraint: the scheduler ignores them all on hosts that lack a zone.
fn apart_from_peers(cluster: &Cluster) -> PodAntiAffinity {
    let term = WeightedPodAffinityTerm {
        weight: 100,
        pod_affinity_term: PodAffinityTerm {
            topology_key: "kubernetes.io/hostname".into(),
            label_selector: Some(pod_selector(cluster)),
            ..Default::default()
        },
    };
    PodAntiAffinity {
        preferred_during_scheduling_ignored_during_execution: Some(vec![term]),
        ..Default::default()
    }
}

fn claim(cluster: &Cluster) -> PersistentVolumeClaim {
    let storage = &cluster.spec.storage;
    let annotations = [(LAYOUT_ANNOTATION.into(), layout(cluster).to_string())];
    PersistentVolumeClaim {
        metadata: ObjectMeta {
            name: Some(DATA_VOLUME.into()),
            ..metadata_with(cluster, &Labels::new(), Some(annotations.into()))
        },
        spec: Some(PersistentVolumeClaimSpec {
            access_modes: Some(vec!["ReadWriteOnce".into()]),
            storage_class_name: storage.storage_class_name.clone(),
            resources: Some(VolumeResourceRequirements {
                requests: Some([("storage".into(), storage.size.0.clone())].into()),
                limits: None,
            }),
            ..Default::default()
        }),
        status: None,
    }
}

/// One pod at a time. A lone node may go too, or it would block every drain.
pub fn disruption_budget(cluster: &Cluster) -> PodDisruptionBudget {
    let spec = PodDisruptionBudgetSpec {
        max_unavailable: Some(IntOrString::Int(1)),
        selector: Some(pod_selector(cluster)),
        ..Default::default()
    };
    PodDisruptionBudget { spec: Some(spec), ..Default::default() }
}
