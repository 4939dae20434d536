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
use super::host_access::HostAccess;
use super::network::{CLIENT, CLOCK, HTTP, HTTPS, PEER, Port, SECURE_CLIENT, zookeeper_ports};
use crate::api::{Amounts, Cluster, Time};
use crate::mount::{SecretMount, folder};
use crate::part::{DATA_VOLUME, Part};

const RUN_VOLUME: &str = "run";
const CHRONY_PORT: i32 = 323;

/// What one container is told, and the volumes that this needs.
struct Command {
    name: &'static str,
    arguments: Vec<String>,
    volumes: Vec<&'static str>,
    /// The variables in the arguments, and the fields of the pod that they stand for.
    variables: Vec<(&'static str, &'static str)>,
}

impl Command {
    /// Starts with what both containers have.
    fn new(name: &'static str, cluster: &Cluster) -> Self {
        let arguments = vec![name.into(), "--index=$(POD_INDEX)".into()];
        let variables = vec![("POD_INDEX", "metadata.labels['apps.kubernetes.io/pod-index']")];
        let volumes = vec![DATA_VOLUME, RUN_VOLUME];
        let mut command = Self { name, arguments, volumes, variables };
        command.flag("run-dir", folder(RUN_VOLUME));
        command.secret("tls-dir", SecretMount::peer_tls(cluster));
        let limit = cluster.spec.time.max_uncertainty.as_ref();
        command.flags("max-uncertainty", limit.map(|span| &span.0));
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
    name_time_sources(&mut command, &cluster.spec.time);

    let mut sidecar = Container {
        restart_policy: Some("Always".into()),
        ports: Some([HTTP, HTTPS, CLOCK].map(Port::of_container).into()),
        resources: Some(ResourceRequirements {
            requests: Some(cpu_and_memory("50m", "32Mi")),
            ..Default::default()
        }),
        liveness_probe: Some(probe("/healthz", 10)),
        ..container(command, image)
    };
    let access = HostAccess::of(&cluster.spec.time);
    sidecar.volume_mounts.get_or_insert_default().extend(access.mounts());
    access.grant(sidecar.security_context.get_or_insert_default());
    sidecar
}

fn name_time_sources(command: &mut Command, time: &Time) {
    command.flags("extra-uncertainty", time.extra_uncertainty.as_ref().map(|span| &span.0));
    if let Some(ntp) = &time.ntp {
        command.flags("ntp", &ntp.servers);
        command.flags("ntp-poll", ntp.poll.as_ref().map(|span| &span.0));
    }
    if let Some(chrony) = &time.chrony {
        if let Some(socket) = &chrony.socket {
            command.flag("chrony", &socket.0);
        } else {
            let port = chrony.port.unwrap_or(CHRONY_PORT);
            command.variables.push(("HOST_IP", "status.hostIP"));
            command.arguments.push(format!("--chrony=$(HOST_IP):{port}"));
        }
    }
    if let Some(ptp) = &time.ptp {
        command.flag("ptp", &ptp.socket.0);
        command.flag("ptp-domain", ptp.domain);
        command.flags("ptp-device", ptp.device.as_ref().map(|path| &path.0));
    }
    if let Some(clock) = &time.hardware_clock {
        command.flag("phc", &clock.device.0);
        command.flags("phc-error", clock.error.as_ref().map(|span| &span.0));
        command.flags("phc-error-file", clock.error_file.as_ref().map(|path| &path.0));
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
    [run].into_iter().chain(secrets).chain(HostAccess::of(&cluster.spec.time).volumes()).collect()
}

fn container(command: Command, image: &str) -> Container {
    let mounts = command.volumes.iter().map(|&name| VolumeMount {
        name: name.into(),
        mount_path: folder(name),
        ..Default::default()
    });
    let variables = command.variables.iter().map(|&(name, path)| {
        let field = ObjectFieldSelector { field_path: path.into(), api_version: Some("v1".into()) };
        let source = EnvVarSource { field_ref: Some(field), ..Default::default() };
        EnvVar { name: name.into(), value_from: Some(source), value: None }
    });
    Container {
        name: command.name.into(),
        image: Some(image.into()),
        args: Some(command.arguments),
        env: Some(variables.collect()),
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
