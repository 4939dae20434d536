//! Ports, Services and the NetworkPolicy.

use k8s_openapi::api::core::v1::{ContainerPort, Service, ServicePort, ServiceSpec};
use k8s_openapi::api::networking::v1::{
    NetworkPolicy, NetworkPolicyIngressRule, NetworkPolicyPeer, NetworkPolicyPort,
    NetworkPolicySpec,
};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{pod_identity, pod_selector};
use crate::api::Cluster;
use crate::part::pod_name;

#[derive(Clone, Copy, PartialEq)]
pub struct Port {
    name: &'static str,
    pub number: i32,
    protocol: &'static str,
}

pub const SECURE_CLIENT: Port = Port { name: "secure-client", number: 2281, protocol: "TCP" };
pub const CLIENT: Port = Port { name: "client", number: 2181, protocol: "TCP" };
pub const HTTP: Port = Port { name: "http", number: 8080, protocol: "TCP" };
pub const HTTPS: Port = Port { name: "https", number: 8443, protocol: "TCP" };
pub const PEER: Port = Port { name: "peer", number: 2888, protocol: "TCP" };
pub const CLOCK: Port = Port { name: "clock", number: 2123, protocol: "UDP" };

const FOR_PEERS: &[Port] = &[PEER, CLOCK];

impl Port {
    pub fn of_container(self) -> ContainerPort {
        ContainerPort {
            name: Some(self.name.into()),
            container_port: self.number,
            protocol: Some(self.protocol.into()),
            ..Default::default()
        }
    }

    fn of_service(&self) -> ServicePort {
        // While a change rolls out, a name leads only to the pods that have the port. Older
        // versions of Kubernetes do not find the names of a sidecar's ports.
        let target = match *self {
            CLIENT | SECURE_CLIENT => IntOrString::String(self.name.into()),
            _ => IntOrString::Int(self.number),
        };
        ServicePort {
            name: Some(self.name.into()),
            port: self.number,
            target_port: Some(target),
            protocol: Some(self.protocol.into()),
            ..Default::default()
        }
    }

    fn of_policy(&self) -> NetworkPolicyPort {
        NetworkPolicyPort {
            port: Some(IntOrString::Int(self.number)),
            protocol: Some(self.protocol.into()),
            ..Default::default()
        }
    }
}

/// The ports on which the nodes speak the ZooKeeper protocol.
pub fn zookeeper_ports(cluster: &Cluster) -> impl Iterator<Item = Port> {
    let clients = &cluster.spec.clients;
    let secure = clients.tls.is_some().then_some(SECURE_CLIENT);
    clients.plaintext.then_some(CLIENT).into_iter().chain(secure)
}

/// The sidecar always listens on plain HTTP, because the kubelet's probes pass any policy.
fn for_clients(cluster: &Cluster) -> Vec<Port> {
    let http = cluster.spec.clients.plaintext.then_some(HTTP);
    zookeeper_ports(cluster).chain(http).chain([HTTPS]).collect()
}

/// Leads to the nodes that serve.
pub fn client_service(cluster: &Cluster) -> Service {
    let spec = ServiceSpec {
        selector: Some(pod_identity(cluster)),
        type_: Some(format!("{:?}", cluster.spec.service.type_)),
        ..Default::default()
    };
    service(&for_clients(cluster), spec)
}

/// Gives each pod a name, ready or not.
pub fn headless_service(cluster: &Cluster) -> Service {
    let spec = ServiceSpec {
        selector: Some(pod_identity(cluster)),
        cluster_ip: Some("None".into()),
        publish_not_ready_addresses: Some(true),
        ..Default::default()
    };
    service(&for_clients(cluster), spec)
}

/// Gives one node an address for its peers that exists before its pod and outlives it.
///
/// A pod's own name would not do: DNS caches its absence, or its old address, for 30 s.
pub fn node_service(cluster: &Cluster, index: i32) -> Service {
    let mut selector = pod_identity(cluster);
    selector.insert("statefulset.kubernetes.io/pod-name".into(), pod_name(cluster, index));
    let spec = ServiceSpec {
        selector: Some(selector),
        // A node becomes ready only after it has reached its peers.
        publish_not_ready_addresses: Some(true),
        ..Default::default()
    };
    service(FOR_PEERS, spec)
}

fn service(ports: &[Port], spec: ServiceSpec) -> Service {
    let ports = Some(ports.iter().map(Port::of_service).collect());
    Service { spec: Some(ServiceSpec { ports, ..spec }), ..Default::default() }
}

/// Admits whom the spec names to the client ports, and only the cluster's own pods to the peer ports.
pub fn policy(cluster: &Cluster) -> NetworkPolicy {
    let admit = |ports: &[Port], from| NetworkPolicyIngressRule {
        ports: Some(ports.iter().map(Port::of_policy).collect()),
        from,
    };
    let peers =
        NetworkPolicyPeer { pod_selector: Some(pod_selector(cluster)), ..Default::default() };
    NetworkPolicy {
        spec: Some(NetworkPolicySpec {
            pod_selector: Some(pod_selector(cluster)),
            policy_types: Some(vec!["Ingress".into()]),
            ingress: Some(vec![
                admit(&for_clients(cluster), cluster.spec.clients.allow_from.clone()),
                admit(FOR_PEERS, Some(vec![peers])),
            ]),
            egress: None,
        }),
        ..Default::default()
    }
}
