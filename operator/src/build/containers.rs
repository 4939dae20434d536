//! The two containers of a pod: their arguments, files, probes and resources.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Capabilities, Container, EmptyDirVolumeSource, EnvVar, EnvVarSource, HTTPGetAction, KeyToPath,
    ObjectFieldSelector, Probe, ResourceRequirements, SecretVolumeSource, SecurityContext, Volume,
    VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::host;
use super::network::{CLIENT, CLOCK, HTTP, HTTPS, PEER, Port, SECURE_CLIENT, zookeeper_ports};
use crate::api::{Amounts, Cluster};
use crate::mount::{SecretMount, folder};
use crate::part::{DATA_VOLUME, Part};

const RUN_VOLUME: &str = "run";

/// What one container is told, and the volumes that this needs.
struct Command {
    name: &'static str,
    arguments: Vec<String>,
    volumes: Vec<&'static str>,
}

impl Command {
    /// Starts with what both containers have.
    fn new(name: &'static str, cluster: &Cluster) -> Self {
        let arguments = vec![name.into(), "--index=$(POD_INDEX)".into()];
        let mut command = Self { name, arguments, volumes: vec![DATA_VOLUME, RUN_VOLUME] };
        command.flag("run-dir", folder(RUN_VOLUME));
        command.secret("tls-dir", SecretMount::peer_tls(cluster));
        command
    }

    fn flag(&mut self, flag: &str, value: impl ToString) {
        // The kubelet expands $(NAME) in arguments, and reads $$ as $.
        self.arguments.push(format!("--{flag}={}", value.to_string().replace('$', "$$")));
    }

    /// Repeats a flag for each value, and so leaves it out for `None`.
    fn flags(&mut self, flag: &str, values: impl IntoIterator<Item: ToString>) {
        values.into_iter().for_each(|value| self.flag(flag, value));
    }

    fn switch(&mut self, flag: &str, is_on: bool) {
        self.arguments.extend(is_on.then(|| format!("--{flag}")));
    }

    fn secret(&mut self, flag: &str, mount: impl Into<Option<SecretMount>>) {
        if let Some(mount) = mount.into() {
            self.flag(flag, mount.path());
            self.volumes.push(mount.volume);
        }
    }
}

pub fn node(cluster: &Cluster, image: &str) -> Container {
    let mut command = Command::new("node", cluster);
    command.flag("peers", peers(cluster, PEER));
    command.flag("peer-listen", listen(PEER));
    command.flag("data-dir", format!("{}/node", folder(DATA_VOLUME)));
    command.flag("shards", cluster.spec.shards);
    command.flags("spread", &cluster.spec.spread);

    let clients = &cluster.spec.clients;
    command.flags("client-listen", clients.plaintext.then(|| listen(CLIENT)));
    if let Some(tls) = &clients.tls {
        command.flag("secure-client-listen", listen(SECURE_CLIENT));
        command.flag("client-auth", format!("{:?}", tls.client_auth()).to_lowercase());
    }
    command.secret("client-tls-dir", SecretMount::client_tls(cluster));
    command.secret("superuser-file", SecretMount::superusers(cluster));
    command.secret("sasl-users-file", SecretMount::sasl_users(cluster));
    command.switch("require-auth", clients.require_auth);
    command.switch("enforce-quota", clients.enforce_quota);
    command.flags("max-frame", clients.max_frame_bytes);
    command.flags("four-letter-words", clients.four_letter_words.as_ref().map(|w| w.join(",")));

    let resources = &cluster.spec.resources;
    let (mut requests, limits) = (by_name(&resources.requests), by_name(&resources.limits));
    // A default request could exceed the user's limit. Without one, the limit is the request.
    for (name, amount) in cpu_and_memory("100m", "256Mi") {
        if !limits.contains_key(&name) {
            requests.entry(name).or_insert(amount);
        }
    }

    Container {
        ports: Some(zookeeper_ports(cluster).chain([PEER]).map(Port::of_container).collect()),
        resources: Some(ResourceRequirements {
            requests: (!requests.is_empty()).then_some(requests),
            limits: (!limits.is_empty()).then_some(limits),
            claims: None,
        }),
        // No liveness probe: a restart cures neither a lost majority nor a long recovery.
        readiness_probe: Some(probe("/readyz", 2)),
        ..container(command, image)
    }
}

/// A native sidecar: it stops after the node, which needs the time to hand over its shards.
pub fn sidecar(cluster: &Cluster, image: &str) -> Container {
    let mut command = Command::new("sidecar", cluster);
    command.flag("state-dir", format!("{}/sidecar", folder(DATA_VOLUME)));
    command.flag("http-listen", listen(HTTP));
    command.flag("https-listen", listen(HTTPS));
    command.secret("admin-token-file", SecretMount::admin_token(cluster));
    command.flag("clock-peers", peers(cluster, CLOCK));
    command.flag("clock-listen", listen(CLOCK));
    command.secret("clock-key-file", SecretMount::clock_key(cluster));
    command.flags("ntp", cluster.spec.time.ntp.iter().flat_map(|ntp| &ntp.servers));

    Container {
        restart_policy: Some("Always".into()),
        ports: Some([HTTP, HTTPS, CLOCK].map(Port::of_container).into()),
        resources: Some(ResourceRequirements {
            requests: Some(cpu_and_memory("50m", "32Mi")),
            ..Default::default()
        }),
        liveness_probe: Some(probe("/healthz", 10)),
        ..container(command, image)
    }
}

pub fn volumes(cluster: &Cluster) -> Vec<Volume> {
    let file = |key: String| KeyToPath { path: key.clone(), key, mode: None };
    let secrets = SecretMount::all(cluster).map(|mount| Volume {
        name: mount.volume.into(),
        secret: Some(SecretVolumeSource {
            secret_name: Some(mount.secret),
            items: Some(mount.keys.into_iter().map(file).collect()),
            // Root owns the files, and the pod reads them through its group.
            default_mode: Some(0o440),
            optional: None,
        }),
        ..Default::default()
    });
    let memory = EmptyDirVolumeSource { medium: Some("Memory".into()), ..Default::default() };
    let run = Volume { name: RUN_VOLUME.into(), empty_dir: Some(memory), ..Default::default() };
    [run].into_iter().chain(secrets).collect()
}

fn container(command: Command, image: &str) -> Container {
    let mounts = command.volumes.iter().map(|&name| VolumeMount {
        name: name.into(),
        mount_path: folder(name),
        ..Default::default()
    });
    let index = ObjectFieldSelector {
        field_path: "metadata.labels['apps.kubernetes.io/pod-index']".into(),
        api_version: Some("v1".into()),
    };
    Container {
        name: command.name.into(),
        image: Some(image.into()),
        args: Some(command.arguments),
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
