//! The flags of `truekeeper sidecar`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use truetime::parse_duration;

use crate::endpoint::Endpoint;
use crate::http::DataApi;
use crate::utc::Daemon;

const NTP_PORT: u16 = 123;
const CHRONY_PORT: u16 = 323;

#[derive(Clone, Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("phc_bound").multiple(true).requires("phc")))]
pub struct Options {
    /// This node's place in --clock-peers, counted from 0
    #[arg(long, value_name = "I")]
    pub(crate) index: u8,
    /// The folder shared with the node, for the time page and the control socket
    #[arg(long, value_name = "DIR")]
    pub(crate) run_dir: PathBuf,
    /// A folder that outlives a reboot, for the clock's mark
    #[arg(long, value_name = "DIR")]
    pub(crate) state_dir: PathBuf,
    /// Where to serve the HTTP API
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    pub(crate) http_listen: SocketAddr,
    /// Where to serve the same API under TLS
    #[arg(long, value_name = "ADDR", requires = "tls_dir")]
    pub(crate) https_listen: Option<SocketAddr>,
    /// The folder with ca.crt, tls.crt and tls.key
    #[arg(long, value_name = "DIR")]
    pub(crate) tls_dir: Option<PathBuf>,
    /// Whether to serve znodes and sessions: on both ports, only under TLS, or not at all
    #[arg(long, value_name = "WHERE", default_value = "on")]
    pub(crate) data_api: DataApi,
    /// A further name that requests over loopback may have in their Host header (repeatable)
    #[arg(long, value_name = "NAME")]
    pub(crate) http_allow_host: Vec<String>,
    /// The admin credential. It is checked at start; no call asks for it yet
    #[arg(long, value_name = "FILE")]
    pub(crate) admin_token_file: Option<PathBuf>,
    /// Every sidecar's clock, this one included, in the same order on all. It may gain or lose
    /// its last entry across a restart
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',')]
    #[arg(value_parser = |text: &str| Endpoint::parse(text, None))]
    pub(crate) clock_peers: Vec<Endpoint>,
    /// The UDP address on which this sidecar's clock answers
    #[arg(long, value_name = "ADDR")]
    pub(crate) clock_listen: Option<SocketAddr>,
    /// A secret of 16 bytes or more that all sidecars share
    #[arg(long, value_name = "FILE")]
    pub(crate) clock_key_file: Option<PathBuf>,
    /// Take UTC from this NTP server in place of the cluster's own clock (repeatable)
    #[arg(long, value_name = "HOST[:PORT]")]
    #[arg(value_parser = |text: &str| Endpoint::parse(text, Some(NTP_PORT)))]
    pub(crate) ntp: Vec<Endpoint>,
    /// How often to ask each NTP server [default: 16s; 1s at a loopback or link-local address]
    #[arg(long, value_name = "D", value_parser = parse_poll, requires = "ntp")]
    pub(crate) ntp_poll: Option<Duration>,
    /// Take UTC from this host's chronyd: its command port, or the path of its socket
    #[arg(long, value_name = "HOST[:PORT]|/PATH", value_parser = parse_chrony)]
    pub(crate) chrony: Option<Daemon>,
    /// Take UTC from this host's ptp4l: the path of its management socket
    #[arg(long, value_name = "PATH")]
    pub(crate) ptp: Option<PathBuf>,
    /// The domain number that ptp4l runs in
    #[arg(long, value_name = "N", default_value_t = 0, requires = "ptp")]
    pub(crate) ptp_domain: u8,
    /// The hardware clock that ptp4l steers, such as /dev/ptp0; not for software timestamps
    #[arg(long, value_name = "PATH", requires = "ptp")]
    pub(crate) ptp_device: Option<PathBuf>,
    /// Take UTC from a PTP hardware clock that needs no ptp4l, such as that of ptp_kvm
    #[arg(long, value_name = "PATH", requires = "phc_bound")]
    pub(crate) phc: Option<PathBuf>,
    /// The most that this hardware clock differs from UTC
    #[arg(long, value_name = "D", value_parser = parse_uncertainty, group = "phc_bound")]
    pub(crate) phc_error: Option<Duration>,
    /// A file in which its driver gives its error in nanoseconds, such as phc_error_bound
    #[arg(long, value_name = "FILE", group = "phc_bound")]
    pub(crate) phc_error_file: Option<PathBuf>,
    /// Widen each end of the interval by this much
    #[arg(long, value_name = "D", default_value = "0s", value_parser = parse_uncertainty)]
    pub(crate) extra_uncertainty: Duration,
    /// With more than this between the interval's middle and its ends, there is no time
    #[arg(long, value_name = "D", default_value = "250ms", value_parser = parse_uncertainty)]
    pub(crate) max_uncertainty: Duration,
}

fn parse_chrony(text: &str) -> Result<Daemon, String> {
    if text.starts_with('/') {
        return Ok(Daemon::Unix(text.into()));
    }
    Endpoint::parse(text, Some(CHRONY_PORT)).map(Daemon::Udp)
}

fn parse_poll(text: &str) -> Result<Duration, String> {
    parse_between(text, Duration::from_millis(100), Duration::from_secs(300))
}

fn parse_uncertainty(text: &str) -> Result<Duration, String> {
    parse_between(text, Duration::ZERO, Duration::from_secs(3600))
}

fn parse_between(text: &str, least: Duration, most: Duration) -> Result<Duration, String> {
    let span = parse_duration(text).map_err(|error| error.to_string())?;
    let fits = (least..=most).contains(&span);
    fits.then_some(span).ok_or_else(|| format!("it must be from {least:?} to {most:?}"))
}
