//! The host's ptp4l as a source, by PTP management messages.
//!
//! ptp4l steers a clock: the system's with software timestamps, else one in the network card. That
//! clock is off by at most the last offset, the path delay, the grandmaster's accuracy and the
//! drift since the last Sync message. The error of switches on the way is invisible.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use truetime::Anchor;

use super::daemon::{self, Connection, Daemon, field};
use super::hardware::Device;
use super::{Failure, Probe, Sample};
use crate::Error;
use crate::host::{NANOS_PER_SECOND, Now};

const TIME_STATUS_NP: u16 = 0xC000;
const PORT_PROPERTIES_NP: u16 = 0xC004;
const CURRENT_DATA_SET: u16 = 0x2001;
const PARENT_DATA_SET: u16 = 0x2002;
const TIME_PROPERTIES_DATA_SET: u16 = 0x2003;

const HEAD_BYTES: usize = 54;
const LEAP_FLAGS: u8 = 1 | 2;
const UTC_OFFSET_VALID: u8 = 4;
const PTP_TIMESCALE: u8 = 8;
/// The classes of a grandmaster that is locked to its source, or in holdover within its accuracy.
const TRUSTED_CLASSES: [u8; 2] = [6, 7];

pub struct Ptp4l {
    daemon: Daemon,
    domain: u8,
    device: Option<Device>,
}

/// The data of ptp4l's replies.
struct DataSets {
    port: Vec<u8>,
    status: Vec<u8>,
    current: Vec<u8>,
    parent: Vec<u8>,
    properties: Vec<u8>,
}

impl Ptp4l {
    pub fn new(socket: PathBuf, domain: u8, device: Option<&Path>) -> Result<Self, Error> {
        let device = device.map(|path| Device::open("--ptp-device", path)).transpose()?;
        Ok(Self { daemon: Daemon::Unix(socket), domain, device })
    }

    fn get(&self, connection: &Connection, id: u16) -> Result<Vec<u8>, Failure> {
        // Each poll has its own socket, so the id can double as the sequence number.
        let id = id.to_be_bytes();
        let mut request = [0; HEAD_BYTES];
        request[..5].copy_from_slice(&[0x0D, 2, 0, HEAD_BYTES as u8, self.domain]);
        request[30..34].copy_from_slice(&[id[0], id[1], 4, 0x7F]);
        request[34..44].fill(0xFF);
        request[48..].copy_from_slice(&[0, 1, 0, 2, id[0], id[1]]);
        let reply = connection.ask(&request, |reply| field(reply, 30) == Ok(id));
        let reply = reply.map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => "does not answer; check --ptp-domain".into(),
            _ => Failure::from(error),
        })?;
        if field(&reply, 48)? != [0, 1] || field(&reply, 52)? != id {
            return Err("refuses a management request".into());
        }
        Ok(reply[HEAD_BYTES..].to_vec())
    }
}

impl Probe for Ptp4l {
    fn name(&self) -> String {
        format!("ptp {}", self.daemon)
    }

    fn measure(&mut self) -> Result<Sample, Failure> {
        let connection = self.daemon.connect()?;
        let get = |id| self.get(&connection, id);
        let read = || self.device.as_ref().map_or(Ok(Now::read().time_of_day), Device::read);
        let (clock, sets) = daemon::around(read, || {
            Ok::<_, Failure>(DataSets {
                port: get(PORT_PROPERTIES_NP)?,
                status: get(TIME_STATUS_NP)?,
                current: get(CURRENT_DATA_SET)?,
                parent: get(PARENT_DATA_SET)?,
                properties: get(TIME_PROPERTIES_DATA_SET)?,
            })
        })?;
        sets.sample(clock, self.device.is_some())
    }

    fn poll(&self) -> Duration {
        daemon::POLL
    }
}

impl DataSets {
    fn sample(&self, clock: Anchor, is_device: bool) -> Result<Sample, Failure> {
        match (field(&self.port, 11)? != [0], is_device) {
            (true, false) => Err("steers a hardware clock; name it with --ptp-device")?,
            (false, true) => Err("uses software timestamps; leave out --ptp-device")?,
            _ => {}
        }
        // When the grandmaster dies, the rest keeps its last values.
        let ingress = i64::from_be_bytes(field(&self.status, 8)?);
        let delay = i64::from_be_bytes(field(&self.current, 10)?) >> 16;
        if ingress == 0 || delay == 0 || field(&self.status, 38)? == [0; 4] {
            return Err("follows no grandmaster".into());
        }
        let [class, accuracy_code] = field(&self.parent, 19)?;
        if !TRUSTED_CLASSES.contains(&class) {
            let text = format!("its grandmaster has class {class}, so it is not locked to UTC");
            return Err(Failure::Passing(text));
        }
        let accuracy = accuracy(accuracy_code).ok_or("its grandmaster states no accuracy")?;
        let [high, low, flags] = field(&self.properties, 0)?;
        // With software timestamps ptp4l itself keeps the system's clock in UTC.
        let counts_tai = is_device && flags & PTP_TIMESCALE != 0;
        if flags & (PTP_TIMESCALE | UTC_OFFSET_VALID) == PTP_TIMESCALE {
            return Err("its grandmaster does not know the offset of UTC".into());
        }
        let utc_offset = i64::from(i16::from_be_bytes([high, low])) * NANOS_PER_SECOND;
        let correction = if counts_tai { -utc_offset } else { 0 };
        let offset = i64::from_be_bytes(field(&self.status, 0)?);
        let error =
            [offset.unsigned_abs(), delay.unsigned_abs(), accuracy].map(Duration::from_nanos);
        let (age, leap) = (clock.interval.latest.saturating_sub(ingress), flags & LEAP_FLAGS != 0);
        Ok(Sample::of_steered(clock, correction, error.iter().sum(), age, leap))
    }
}

/// In nanoseconds. From 0x20 the codes go 25 ns, 100 ns, 250 ns, 1 µs, and so on to 1 s.
fn accuracy(code: u8) -> Option<u64> {
    let step = (0x17..=0x2F).contains(&code).then(|| u32::from(code.saturating_sub(0x20)))?;
    Some(if step % 2 == 0 { 25 } else { 100 } * 10u64.pow(step / 2))
}

#[cfg(test)]
mod tests {
    use truetime::{Interval, RawInstant};

    use super::*;
    use crate::quorum::exactly;

    const UTC: i64 = 1_800_000_000 * NANOS_PER_SECOND;
    const TAI: i64 = UTC + 37 * NANOS_PER_SECOND;
    const CARD: Anchor =
        Anchor { at: RawInstant::from_nanos(0), interval: exactly(TAI), drift_ppm: 0 };

    /// A card that was 40 ns behind a second ago, 500 ns away from a grandmaster good to 100 ns.
    fn with_card() -> DataSets {
        let ingress = TAI - NANOS_PER_SECOND;
        DataSets {
            port: [&[0; 11][..], &[1]].concat(),
            status: [&(-40i64).to_be_bytes()[..], &ingress.to_be_bytes(), &[0; 25], &[1]].concat(),
            current: [&[0; 10][..], &(500i64 << 16).to_be_bytes()].concat(),
            parent: [&[0; 19][..], &[6, 0x21]].concat(),
            properties: vec![0, 37, PTP_TIMESCALE | UTC_OFFSET_VALID],
        }
    }

    #[test]
    fn a_hardware_clock_is_turned_from_tai_into_utc_with_every_error_added() {
        let error = 40 + 500 + 100 + 200_000;
        let interval = with_card().sample(CARD, true).unwrap().anchor.interval;
        assert_eq!(interval, Interval { earliest: UTC - error, latest: UTC + error });
    }

    #[test]
    fn refuses_what_it_cannot_bound() {
        let refusal = |change: fn(&mut DataSets)| {
            let mut sets = with_card();
            change(&mut sets);
            sets.sample(CARD, true).unwrap_err().to_string()
        };
        assert!(refusal(|sets| sets.port[11] = 0).contains("software"));
        assert!(refusal(|sets| sets.status[8..16].fill(0)).contains("no grandmaster"));
        assert!(refusal(|sets| sets.parent[19] = 248).contains("class 248"));
        assert!(refusal(|sets| sets.parent[20] = 0xFE).contains("no accuracy"));
        assert!(refusal(|sets| sets.properties[2] = PTP_TIMESCALE).contains("offset of UTC"));
        assert!(refusal(|sets| sets.current.truncate(17)).contains("too short"));
        assert!(with_card().sample(CARD, false).unwrap_err().to_string().contains("--ptp-device"));
    }

    #[test]
    fn accuracy_codes_follow_the_standard() {
        let known = [0x17, 0x20, 0x23, 0x28, 0x2F].map(|code| accuracy(code).unwrap());
        assert_eq!(known, [25, 25, 1_000, 250_000, 1_000_000_000]);
    }
}
