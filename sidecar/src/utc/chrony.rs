//! The host's chronyd as a source, by the request behind `chronyc tracking`.

use std::time::Duration;

use truetime::Anchor;

use super::daemon::{self, Daemon, field};
use super::{FREE_RUNNING, FREE_RUNNING_REASON, Failure, Probe, Sample};
use crate::host::{NANOS_PER_SECOND, Now};

/// chronyd answers only a request that is as long as its reply.
const MESSAGE_BYTES: usize = 104;
/// Protocol 6, a request, command 33.
const REQUEST_HEAD: [u8; 6] = [6, 1, 0, 0, 0, 33];
/// Protocol 6, a reply to command 33, a tracking report, success.
const REPLY_HEAD: [u8; 10] = [6, 2, 0, 0, 0, 33, 0, 5, 0, 0];
const UNSYNCHRONIZED: u16 = 3;

pub struct Chronyd(pub Daemon);

impl Probe for Chronyd {
    fn name(&self) -> String {
        format!("chrony {}", self.0)
    }

    fn measure(&mut self) -> Result<Sample, Failure> {
        let sequence: [u8; 4] = rand::random();
        let mut request = [0; MESSAGE_BYTES];
        request[..6].copy_from_slice(&REQUEST_HEAD);
        request[8..12].copy_from_slice(&sequence);
        let connection = self.0.connect()?;
        let ask = || connection.ask(&request, |reply| field(reply, 16) == Ok(sequence));
        let (clock, reply) = daemon::around(|| Ok(Now::read().time_of_day), ask)?;
        sample(clock, &reply)
    }

    fn poll(&self) -> Duration {
        daemon::POLL
    }
}

fn sample(clock: Anchor, reply: &[u8]) -> Result<Sample, Failure> {
    if !reply.starts_with(&REPLY_HEAD) {
        let status = u16::from_be_bytes(field(reply, 8)?);
        return Err(Failure::Passing(format!("refuses the tracking request (status {status})")));
    }
    let leap = u16::from_be_bytes(field(reply, 54)?);
    if leap >= UNSYNCHRONIZED {
        return Err("is not synchronized".into());
    }
    if field(reply, 28)? == FREE_RUNNING {
        return Err(FREE_RUNNING_REASON.into());
    }
    let seconds = |offset| field(reply, offset).map(float);
    let correction = (seconds(68)? * 1e9) as i64;
    let error = Duration::try_from_secs_f64(seconds(92)?.abs() / 2.0 + seconds(96)?.abs())
        .map_err(|_| "admits a boundless error")?;
    // A chronyd that has lost its servers goes on claiming a small error, so the age must count.
    let updated = i64::from_be_bytes(field(reply, 56)?).saturating_mul(NANOS_PER_SECOND);
    let updated = updated.saturating_add(u32::from_be_bytes(field(reply, 64)?).into());
    let age = clock.interval.latest.saturating_add(correction).saturating_sub(updated);
    // The correction has 24 significant bits.
    let rounding = Duration::from_nanos((correction.unsigned_abs() >> 23) + 1);
    Ok(Sample::of_steered(clock, correction, error.saturating_add(rounding), age, leap != 0))
}

/// A signed 7-bit exponent above a signed 25-bit coefficient.
fn float(bytes: [u8; 4]) -> f64 {
    let word = i32::from_be_bytes(bytes);
    f64::from(word << 7 >> 7) * 2f64.powi((word >> 25) - 25)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decodes_floats_of_both_signs() {
        assert!((float(0xFEFF_FFB3_u32.to_be_bytes()) - 0.249_998_85).abs() < 1e-8);
        assert_eq!(float(0x0380_0000_u32.to_be_bytes()), -0.5);
        assert_eq!(float([0; 4]), 0.0);
    }
}
