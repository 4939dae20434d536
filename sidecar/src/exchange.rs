//! One NTP exchange, free of I/O: sntpc runs over a socket in memory, at instants that it is told.
//!
//! The server's clock read T3 when its reply left, and the reply took at most the round trip. So on
//! arrival the clock is in [T3, T3 + round trip], however lopsided the path is.

use std::cell::Cell;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};

use futures::FutureExt;
use sntpc::{NtpContext, NtpResult, NtpTimestampGenerator, NtpUdpSocket, SendRequestResult};
use truetime::{Anchor, Interval, RawInstant};

use crate::host::NANOS_PER_SECOND;

pub type NtpPacket = [u8; 48];

/// sntpc cuts both of our timestamps, and the round trip, to microseconds.
const ROUNDING_NANOS: i64 = 3_000;
const SECONDS_FROM_1900_TO_1970: i64 = 2_208_988_800;
/// The real socket checks who sent a datagram.
const NOWHERE: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0));

/// A request that awaits its reply.
#[derive(Clone, Copy)]
pub struct Exchange {
    pub sent: RawInstant,
    origin: i64,
    request: SendRequestResult,
}

impl Exchange {
    /// `origin` is the time that the request claims. Any within 68 years of the server's will do.
    pub fn begin(sent: RawInstant, origin: i64) -> (Self, NtpPacket) {
        let socket = MemorySocket(Cell::new([0; _]));
        let request = sntpc::sntp_send_request(NOWHERE, &socket, NtpContext::new(Told(origin)))
            .now_or_never()
            .and_then(Result::ok)
            .expect("a socket in memory neither waits nor fails");
        (Self { sent, origin, request }, socket.0.get())
    }

    /// Bounds the server's clock at the instant when `reply` arrived.
    pub fn finish(
        self,
        reply: NtpPacket,
        arrived: RawInstant,
        drift_ppm: u32,
    ) -> Result<(Anchor, NtpResult), sntpc::Error> {
        let elapsed = arrived.nanos_since(self.sent).max(0);
        let (socket, told) = (MemorySocket(reply.into()), Told(self.origin + elapsed));
        let result =
            sntpc::sntp_process_response(NOWHERE, &socket, NtpContext::new(told), self.request)
                .now_or_never()
                .expect("a socket in memory does not wait")?;
        let earliest = (result.seconds.cast_signed().checked_mul(NANOS_PER_SECOND))
            .ok_or(sntpc::Error::InvalidTimestamp)?
            .saturating_add(sntpc::fraction_to_nanoseconds(result.seconds_fraction).into());
        let drift = elapsed * i64::from(drift_ppm) / 1_000_000;
        let latest =
            earliest.saturating_add(result.roundtrip.cast_signed() * 1000 + drift + ROUNDING_NANOS);
        Ok((Anchor { at: arrived, interval: Interval { earliest, latest }, drift_ppm }, result))
    }
}

/// The reply of a server whose clock read `received` and `sent` as the request came and went.
pub fn reply_to(request: &NtpPacket, received: i64, sent: i64) -> NtpPacket {
    const VERSION_4_SERVER: u8 = 4 << 3 | 4;
    const STRATUM: u8 = 1;
    const PRECISION: u8 = (-29i8).cast_unsigned();
    let mut reply = [0; _];
    reply[..4].copy_from_slice(&[VERSION_4_SERVER, STRATUM, 0, PRECISION]);
    reply[16..24].copy_from_slice(&ntp_timestamp(received).to_be_bytes());
    reply[24..32].copy_from_slice(&request[40..48]);
    reply[32..40].copy_from_slice(&ntp_timestamp(received).to_be_bytes());
    reply[40..48].copy_from_slice(&ntp_timestamp(sent).to_be_bytes());
    reply
}

/// Seconds since 1900 in 32.32 fixed point, wrapping in 2036 and rounded down.
pub fn ntp_timestamp(time: i64) -> u64 {
    let seconds = time.div_euclid(NANOS_PER_SECOND) + SECONDS_FROM_1900_TO_1970;
    let fraction = (time.rem_euclid(NANOS_PER_SECOND) << 32) / NANOS_PER_SECOND;
    (seconds << 32 | fraction).cast_unsigned()
}

struct MemorySocket(Cell<NtpPacket>);

impl NtpUdpSocket for MemorySocket {
    async fn send_to(&self, bytes: &[u8], _: SocketAddr) -> sntpc::Result<usize> {
        self.0.set(bytes.try_into().map_err(|_| sntpc::Error::IncorrectPayload)?);
        Ok(bytes.len())
    }

    async fn recv_from(&self, buffer: &mut [u8]) -> sntpc::Result<(usize, SocketAddr)> {
        buffer.copy_from_slice(&self.0.get());
        Ok((buffer.len(), NOWHERE))
    }
}

#[derive(Clone, Copy)]
struct Told(i64);

impl NtpTimestampGenerator for Told {
    fn init(&mut self) {}

    fn timestamp_sec(&self) -> u64 {
        (self.0 / NANOS_PER_SECOND).unsigned_abs()
    }

    fn timestamp_subsec_micros(&self) -> u32 {
        (self.0 % NANOS_PER_SECOND / 1000).unsigned_abs() as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_that_the_server_held_the_request_adds_no_width_in_either_era() {
        for time in [1_800_000_000_123_456_789, 2_200_000_000_123_456_789] {
            let (exchange, request) = Exchange::begin(RawInstant::from_nanos(0), time - 77);
            let reply = reply_to(&request, time, time + 5_000_000);
            let (anchor, _) = exchange.finish(reply, RawInstant::from_nanos(5_040_000), 0).unwrap();
            assert!((0..=1).contains(&(time + 5_000_000 - anchor.interval.earliest)));
            assert!((40_000..=44_000).contains(&anchor.interval.width().as_nanos()));
        }
    }
}
