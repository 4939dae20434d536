//! An NTP server as a source.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use sntpc::{KissOfDeathCode, NtpResult};
use truetime::{Anchor, RawInstant};

use super::{DRIFT_PPM, FREE_RUNNING, FREE_RUNNING_REASON, Failure, Probe, REPLY_TIMEOUT, Sample};
use crate::endpoint::Endpoint;
use crate::exchange::{self, Exchange};
use crate::host::{NANOS_PER_SECOND, Now};
use crate::stamped_socket::StampedSocket;

/// RFC 4330 forbids less than 15 s toward other people's servers.
const POLL: Duration = Duration::from_secs(16);
/// For a server on this host or its hypervisor.
const NEARBY_POLL: Duration = Duration::from_secs(1);
const MAX_POLL: Duration = Duration::from_secs(512);
const MAX_ROOT_DISTANCE: Duration = Duration::from_millis(1500);
const MAX_REFERENCE_AGE: Duration = Duration::from_secs(24 * 3600);

pub struct Server {
    endpoint: Endpoint,
    /// Kept while it works, since a name may stand for several servers.
    address: Option<SocketAddr>,
    attempts: usize,
    nearby: bool,
    poll: Option<Duration>,
    /// Set when the server says that we ask too often.
    not_before: RawInstant,
}

impl Server {
    pub fn new(endpoint: Endpoint, poll: Option<Duration>) -> Self {
        let not_before = RawInstant::now();
        Self { endpoint, address: None, attempts: 0, nearby: false, poll, not_before }
    }

    /// Takes the name's addresses in turn.
    fn next_address(&mut self) -> Result<SocketAddr, Failure> {
        let addresses = self.endpoint.resolve()?;
        let turn = self.attempts.checked_rem(addresses.len()).ok_or("its name has no address")?;
        self.attempts += 1;
        self.nearby = match addresses[turn].ip() {
            IpAddr::V4(ip) => ip.is_loopback() || ip.is_link_local(),
            IpAddr::V6(ip) => ip.is_loopback() || ip.is_unicast_link_local(),
        };
        Ok(addresses[turn])
    }

    fn refusal(&mut self, error: sntpc::Error) -> Failure {
        use sntpc::Error::*;
        match error {
            KissOfDeath(KissOfDeathCode::Deny | KissOfDeathCode::Rstr) => {
                Failure::Final("denies us access".into())
            }
            KissOfDeath(KissOfDeathCode::Rate) => {
                self.poll = Some((self.poll() * 2).min(MAX_POLL));
                self.not_before = RawInstant::now() + self.poll();
                "asks us to poll less often".into()
            }
            KissOfDeath(_) | UnsynchronizedClock | IncorrectStratumHeaders => {
                "is not synchronized".into()
            }
            other => Failure::Passing(format!("sent a reply that is not valid ({other:?})")),
        }
    }
}

impl Probe for Server {
    fn name(&self) -> String {
        format!("ntp {}", self.endpoint)
    }

    fn measure(&mut self) -> Result<Sample, Failure> {
        std::thread::sleep(self.not_before.since(RawInstant::now()));
        let address = self.address.take().map_or_else(|| self.next_address(), Ok)?;
        // A new port and a random origin make it hard to forge a reply without seeing the request.
        let mut socket = StampedSocket::new(crate::endpoint::connect(address)?)?;
        let noise = rand::random_range(0..3600 * NANOS_PER_SECOND);
        let now = Now::read();
        let (exchange, request) = Exchange::begin(now.raw, now.time_of_day + noise);
        socket.send_to(&request, address)?;

        let mut reply = [0; _];
        let datagram = socket.receive(&mut reply, now.raw + REPLY_TIMEOUT)?;
        let datagram = datagram.ok_or(io::Error::from(io::ErrorKind::TimedOut))?;
        if datagram.length < reply.len() {
            return Err("sent a reply that is too short".into());
        }
        let finished = exchange.finish(reply, datagram.arrived, DRIFT_PPM);
        let (anchor, result) = finished.map_err(|error| self.refusal(error))?;
        let sample = sample(anchor, &result)?;
        self.address = Some(address);
        Ok(sample)
    }

    fn poll(&self) -> Duration {
        self.poll.unwrap_or(if self.nearby { NEARBY_POLL } else { POLL })
    }
}

/// Turns bounds on the server's clock into bounds on UTC, by the error that the server admits.
fn sample(mut anchor: Anchor, reply: &NtpResult) -> Result<Sample, Failure> {
    if reply.reference_id == FREE_RUNNING {
        return Err(FREE_RUNNING_REASON.into());
    }
    // sntpc turns a negative round trip into 1 µs, which would look perfect.
    if reply.roundtrip <= 1 {
        return Err("claims to have held the request for longer than the round trip".into());
    }
    if reply.roundtrip > 2 * REPLY_TIMEOUT.as_micros() as u64 {
        return Err("claims to have replied before the request came".into());
    }
    let root = (f64::from(reply.root_delay) / 2.0 + f64::from(reply.root_dispersion)) / 65536.0;
    let distance = Duration::try_from_secs_f64(root + 2f64.powi(reply.precision.into()));
    let distance = distance.ok().filter(|&distance| distance <= MAX_ROOT_DISTANCE);
    let distance = distance.ok_or("admits an error of more than 1.5 s")?;
    let sent = exchange::ntp_timestamp(anchor.interval.earliest);
    let age_seconds = sent.wrapping_sub(reply.reference_timestamp).cast_signed() >> 32;
    if reply.reference_timestamp == 0 || age_seconds.unsigned_abs() > MAX_REFERENCE_AGE.as_secs() {
        return Err("has not been set by its own source for more than a day".into());
    }
    anchor.interval = anchor.interval.widened(distance);
    Ok(Sample { anchor, leap: reply.leap_indicator != 0 })
}
