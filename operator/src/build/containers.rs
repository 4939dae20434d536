//! The two containers of a pod: their arguments, files, probes and resources.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Capabilities, Container, EmptyDirVolumeSource, EnvVar, EnvVarSource, HTTPGetAction, KeyToPath,
    ObjectFieldSelector, Probe, ResourceRequirements, SecretVolumeSource, SecurityContext, Volume,
    VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use truekeeper_tls::{CA_FILE, CERTIFICATE_FILE, KEY_FILE};

use super::host;
use super::network::{CLIENT, CLOCK, HTTP, HTTPS, PEER, Port};
use super::secrets::{ADMIN_TOKEN, CLOCK_KEY};
use crate::api::{Amounts, Cluster};
use crate::part::{DATA_VOLUME, Part};

// Each volume is mounted at /truekeeper/NAME.
const RUN_VOLUME: &str = "run";
const TLS_VOLUME: &str = "tls";
const CLOCK_VOLUME: &str = "clock";
const ADMIN_VOLUME: &str = "admin";

pub fn node(cluster: &Cluster, image: &str) -> Container {
    let mut flags = vec![
        ("peers", peers(cluster, PEER)),
        ("peer-listen", listen(PEER)),
        ("client-listen", listen(CLIENT)),
        ("data-dir", format!("{}/node", folder(DATA_VOLUME))),
        ("shards", cluster.spec.shards.to_string()),
    ];
    flags.extend(cluster.spec.spread.iter().map(|pattern| ("spread", pattern.clone())));

    let resources = &cluster.spec.resources;
    let (mut requests, limits) = (by_name(&resources.requests), by_name(&resources.limits));
    // A default request could exceed the user's limit. Without one, the limit is the request.
    for (name, amount) in cpu_and_memory("100m", "256Mi") {
        if !limits.contains_key(&name) {
            requests.entry(name).or_insert(amount);
        }
    }

    Container {
        ports: Some([CLIENT, PEER].map(Port::of_container).into()),
        resources: Some(ResourceRequirements {
            requests: (!requests.is_empty()).then_some(requests),
            limits: (!limits.is_empty()).then_some(limits),
            claims: None,
        }),
        // No liveness probe: a restart cures neither a lost majority nor a long recovery.
        readiness_probe: Some(probe("/readyz", 2)),
        ..container("node", image, flags, &[])
    }
}

/// A native sidecar: it stops after the node, which needs the time to hand over its shards.
pub fn sidecar(cluster: &Cluster, image: &str) -> Container {
    let mut flags = vec![
        ("state-dir", format!("{}/sidecar", folder(DATA_VOLUME))),
        ("http-listen", listen(HTTP)),
        ("https-listen", listen(HTTPS)),
        ("admin-token-file", format!("{}/{ADMIN_TOKEN}", folder(ADMIN_VOLUME))),
        ("clock-peers", peers(cluster, CLOCK)),
        ("clock-listen", listen(CLOCK)),
        ("clock-key-file", format!("{}/{CLOCK_KEY}", folder(CLOCK_VOLUME))),
    ];
    let servers = cluster.spec.time.ntp.iter().flat_map(|ntp| &ntp.servers);
    flags.extend(servers.map(|server| ("ntp", server.clone())));

    Container {
        restart_policy: Some("Always".into()),
        ports: Some([HTTP, HTTPS, CLOCK].map(Port::of_container).into()),
        resources: Some(ResourceRequirements {
            requests: Some(cpu_and_memory("50m", "32Mi")),
            ..Default::default()
        }),
        liveness_probe: Some(probe("/healthz", 10)),
        ..container("sidecar", image, flags, &[CLOCK_VOLUME, ADMIN_VOLUME])
    }
}

pub fn volumes(cluster: &Cluster) -> Vec<Volume> {
    let secret = |name: &str, part: Part, keys: &[&str]| {
        let file = |&key: &&str| KeyToPath { key: key.into(), path: key.into(), mode: None };
        Volume {
            name: name.into(),
            secret: Some(SecretVolumeSource {
                secret_name: Some(part.name(cluster)),
                items: Some(keys.iter().map(file).collect()),
                // Root owns the files, and the pod reads them through its group.
                default_mode: Some(0o440),
                optional: None,
            }),
            ..Default::default()
        }
    };
    let memory = EmptyDirVolumeSource { medium: Some("Memory".into()), size_limit: None };
    vec![
        Volume { name: RUN_VOLUME.into(), empty_dir: Some(memory), ..Default::default() },
        secret(TLS_VOLUME, Part::Certificates, &[CA_FILE, CERTIFICATE_FILE, KEY_FILE]),
        secret(CLOCK_VOLUME, Part::ClockKey, &[CLOCK_KEY]),
        secret(ADMIN_VOLUME, Part::AdminToken, &[ADMIN_TOKEN]),
    ]
}

/// Runs `subcommand` with the flags and volumes that both containers have, and its own.
fn container(
    subcommand: &str,
    image: &str,
    own_flags: Vec<(&str, String)>,
    own_volumes: &[&str],
) -> Container {
    let flags = [("run-dir", folder(RUN_VOLUME)), ("tls-dir", folder(TLS_VOLUME))]
        .into_iter()
        .chain(own_flags)
        // The kubelet expands $(NAME) in arguments, and reads $$ as $.
        .map(|(flag, value)| format!("--{flag}={}", value.replace('$', "$$")));
    let args = [subcommand.to_owned(), "--index=$(POD_INDEX)".to_owned()].into_iter().chain(flags);
    let mounts = [DATA_VOLUME, RUN_VOLUME, TLS_VOLUME].iter().chain(own_volumes).map(|&name| {
        VolumeMount { name: name.into(), mount_path: folder(name), ..Default::default() }
    });
    let index = ObjectFieldSelector {
        field_path: "metadata.labels['apps.kubernetes.io/pod-index']".into(),
        api_version: Some("v1".into()),
    };
    Container {
        name: subcommand.into(),
        image: Some(image.into()),
        args: Some(args.collect()),
        env: Some(vec![EnvVar {
            name: "POD_INDEX".into(),
            value_from: Some(EnvVarSource { field_ref: Some(index), ..Default::default() }),
            value: None,
        }]),
        volume_mounts: Some(mounts.collect()),
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            capabilities: Some(Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn folder(volume: &str) -> String {
    format!("/truekeeper/{volume}")
}

fn listen(port: Port) -> String {
    format!("0.0.0.0:{}", port.number)
}

fn peers(cluster: &Cluster, port: Port) -> String {
    let address = |index| format!("{}:{}", host(Part::NodeService(index), cluster), port.number);
    (0..cluster.spec.nodes).map(address).collect::<Vec<_>>().join(",")
}

fn probe(path: &str, period_seconds: i32) -> Probe {
    Probe {
        http_get: Some(HTTPGetAction {
            path: Some(path.into()),
            port: IntOrString::Int(HTTP.number),
            ..Default::default()
        }),
        period_seconds: Some(period_seconds),
        timeout_seconds: Some(period_seconds),
        ..Default::default()
    }
}

fn cpu_and_memory(cpu: &str, memory: &str) -> BTreeMap<String, Quantity> {
    by_name(&Amounts { cpu: Some(cpu.into()), memory: Some(memory.into()) })
}

fn by_name(amounts: &Amounts) -> BTreeMap<String, Quantity> {
    [("cpu", &amounts.cpu), ("memory", &amounts.memory)]
        .into_iter()
        .filter_map(|(name, amount)| Some((name.to_owned(), amount.clone()?.0)))
        .collect()
}
