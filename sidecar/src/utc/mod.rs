//! UTC from outside sources. Each has a thread that polls it, and one more counts their votes.

mod chrony;
mod daemon;
mod hardware;
mod leap;
mod ntp;
mod ptp;
mod votes;

use std::sync::mpsc::{self, Sender};
use std::time::Duration;
use std::{io, thread};

use truetime::{Anchor, Interval, RawInstant};

use crate::handover::Handover;
use crate::publisher::Publisher;
use crate::{Error, Options};
pub use daemon::Daemon;
use votes::Votes;

/// How far this host's raw clock may run from UTC.
const DRIFT_PPM: u32 = 200;
const REPUBLISH: Duration = Duration::from_millis(500);
const REPLY_TIMEOUT: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_secs(2);
/// The reference id of an NTP daemon that follows only its own crystal.
const FREE_RUNNING: [u8; 4] = [127, 127, 1, 1];
const FREE_RUNNING_REASON: &str = "runs free on its own clock, so its error is unknown";

/// One way to ask for UTC.
pub trait Probe: Send {
    fn name(&self) -> String;
    fn measure(&mut self) -> Result<Sample, Failure>;
    /// The pause after a sample.
    fn poll(&self) -> Duration;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub anchor: Anchor,
    /// The source announces a leap second.
    pub leap: bool,
}

impl Sample {
    /// From a reading of a clock that a daemon steers: what to add to it for UTC, how wrong the
    /// daemon says that can be, and how many nanoseconds ago the daemon last heard its own source.
    fn of_steered(clock: Anchor, correction: i64, error: Duration, age: i64, leap: bool) -> Self {
        let Interval { earliest, latest } = clock.interval;
        let (earliest, latest) =
            (earliest.saturating_add(correction), latest.saturating_add(correction));
        let drift = Duration::from_nanos(age.unsigned_abs()) * DRIFT_PPM / 1_000_000;
        let interval = Interval { earliest, latest }.widened(error.saturating_add(drift));
        Self { anchor: Anchor { interval, ..clock }, leap }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Passing(String),
    #[error("{0}; it is not asked again until the sidecar restarts")]
    Final(String),
}

impl From<&str> for Failure {
    fn from(reason: &str) -> Self {
        Self::Passing(reason.into())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock => "does not answer".into(),
            _ => Self::Passing(error.to_string()),
        }
    }
}

/// The sources that the flags name.
pub fn probes(options: &Options) -> Result<Vec<Box<dyn Probe>>, Error> {
    let mut probes: Vec<Box<dyn Probe>> = Vec::new();
    for server in &options.ntp {
        probes.push(Box::new(ntp::Server::new(server.clone(), options.ntp_poll)));
    }
    if let Some(daemon) = &options.chrony {
        probes.push(Box::new(chrony::Chronyd(daemon.clone())));
    }
    if let Some(socket) = &options.ptp {
        let device = options.ptp_device.as_deref();
        probes.push(Box::new(ptp::Ptp4l::new(socket.clone(), options.ptp_domain, device)?));
    }
    if let Some(path) = &options.phc {
        let device = hardware::Device::open("--phc", path)?;
        probes.push(Box::new(hardware::HardwareClock {
            path: path.clone(),
            read: move || device.read(),
            error: options.phc_error.unwrap_or_default(),
            error_file: options.phc_error_file.clone(),
        }));
    }
    let mut names = std::collections::BTreeSet::new();
    match probes.iter().find_map(|probe| names.replace(probe.name())) {
        Some(name) => Err(Error::Repeated(name)),
        None => Ok(probes),
    }
}

pub fn run(probes: Vec<Box<dyn Probe>>, mut handover: Handover, mut publisher: Publisher) -> ! {
    let mut votes = Votes::new(probes.iter().map(|probe| probe.name()));
    let (sender, results) = mpsc::channel();
    for (index, probe) in probes.into_iter().enumerate() {
        let sender = sender.clone();
        crate::spawn("source", move || keep_polling(probe, index, &sender));
    }
    loop {
        if let Ok((index, result)) = results.recv_timeout(REPUBLISH) {
            votes.record(index, result);
        }
        if publisher.withdraw_after_suspend() {
            votes.forget();
        }
        let (bound, sources) = votes.count(RawInstant::now());
        publisher.report(bound.and_then(|bound| handover.admit(bound)), sources);
    }
}

fn keep_polling(
    mut probe: Box<dyn Probe>,
    index: usize,
    results: &Sender<(usize, Result<Sample, Failure>)>,
) {
    let mut failures = 0;
    loop {
        let result = probe.measure();
        match &result {
            Ok(_) if failures > 0 => tracing::info!("{} gives the time", probe.name()),
            Ok(_) => {}
            Err(Failure::Passing(_)) if failures > 0 => {}
            Err(failure) => tracing::warn!("{}: {failure}", probe.name()),
        }
        failures = if result.is_ok() { 0 } else { failures + 1 };
        let is_final = matches!(result, Err(Failure::Final(_)));
        if results.send((index, result)).is_err() || is_final {
            return;
        }
        // Jitter keeps the sidecars of a cluster from asking in one burst.
        thread::sleep(pause(probe.poll(), failures).mul_f64(rand::random_range(1.0..1.1)));
    }
}

/// A first failure may be one lost packet, so it is retried soon. Lasting ones back off.
fn pause(poll: Duration, failures: u32) -> Duration {
    match failures {
        0 => poll,
        _ => (FIRST_RETRY.min(poll) * (1 << (failures - 1).min(16))).min(poll * 2),
    }
}
