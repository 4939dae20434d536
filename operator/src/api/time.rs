//! Where the time comes from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Time {
    /// Takes UTC from NTP servers, with one vote each.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ntp: Option<Ntp>,
    /// Takes UTC from the chronyd of each pod's host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chrony: Option<Chrony>,
    /// Takes UTC from the ptp4l of each pod's host. It needs the privileged Pod Security level.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ptp: Option<Ptp>,
    /// Takes UTC from a PTP hardware clock that needs no ptp4l, such as a hypervisor's. It needs
    /// the privileged Pod Security level.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hardware_clock: Option<HardwareClock>,
    /// Widens each end of the interval, for an error that the source does not report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_uncertainty: Option<Span>,
    /// With more than this between the interval's middle and its ends, a node does not serve.
    /// From 1ms to 60s. Left out, it is 250ms.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_uncertainty: Option<Span>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Ntp {
    /// The servers, each as HOST or HOST:PORT, with an IPv6 address in square brackets.
    #[schemars(length(min = 1, max = 16), inner(length(max = 260)))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub servers: Vec<String>,
    /// How often to ask each, from 100ms to 300s. Left out, it is 16s, or 1s at a link-local
    /// address. Go below 15s only with your own servers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub poll: Option<Span>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Chrony {
    /// The read-only command port at the host's address, which chronyd must open to pods with
    /// bindcmdaddress and cmdallow. Left out, it is 323.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 65535))]
    pub port: Option<i32>,
    /// chronyd's socket on the host, such as /run/chrony/chronyd.sock, in place of the port. It
    /// needs the privileged Pod Security level.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub socket: Option<HostPath>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Ptp {
    /// ptp4l's management socket on the host, in a folder of its own.
    pub socket: HostPath,
    /// The domain number that ptp4l runs in.
    #[schemars(range(min = 0, max = 255))]
    pub domain: i32,
    /// The hardware clock that ptp4l steers, such as /dev/ptp0. Leave it out for software
    /// timestamps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<HostPath>,
}

impl Default for Ptp {
    fn default() -> Self {
        Self { socket: HostPath("/var/run/ptp/ptp4lro".into()), domain: 0, device: None }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HardwareClock {
    /// The device on the host, such as /dev/ptp0. It must count UTC.
    pub device: HostPath,
    /// The most that it differs from UTC, up to 60s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Span>,
    /// A file under /sys in which its driver gives its error in nanoseconds. That adds to `error`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_file: Option<HostPath>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Span(
    #[schemars(length(max = 12), regex(pattern = "^[0-9]{1,6}([.][0-9]{1,3})?(us|ms|s)$"))]
    pub  String,
);

// The sidecar binds a socket beside the daemon's, and a socket's path holds 107 bytes.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct HostPath(
    #[schemars(length(max = 88), regex(pattern = "^(/[-_a-zA-Z0-9][-_.:a-zA-Z0-9]*){2,}$"))]
    pub  String,
);
