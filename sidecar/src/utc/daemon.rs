//! Questions to a time daemon on this host, and readings of the clock that it steers.

use std::fs::{self, Permissions};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, io};

use rustix::net::sockopt::{Timeout, set_socket_timeout};
use truetime::{Anchor, Interval, RawInstant};

use super::{DRIFT_PPM, REPLY_TIMEOUT};
use crate::endpoint::{self, Endpoint};

pub const POLL: Duration = Duration::from_millis(500);
const MAX_REPLY_BYTES: usize = 512;

#[derive(Clone, Debug)]
pub enum Daemon {
    Udp(Endpoint),
    Unix(PathBuf),
}

pub struct Connection {
    socket: OwnedFd,
    _name: Option<Unlink>,
    deadline: RawInstant,
}

impl Daemon {
    pub fn connect(&self) -> io::Result<Connection> {
        let (socket, name): (OwnedFd, _) = match self {
            Self::Udp(server) => {
                // chronyd may listen on only one of the families of a name such as localhost.
                let address = server.resolve()?.into_iter().min_by_key(|at| at.is_ipv6());
                (endpoint::connect(address.ok_or(io::ErrorKind::AddrNotAvailable)?)?.into(), None)
            }
            Self::Unix(path) => {
                // The daemon replies to a path, which it must see under the same name and, having
                // dropped its privileges, be allowed to write.
                let own = path.with_file_name(format!("truekeeper.{:08x}", rand::random::<u32>()));
                let socket = UnixDatagram::bind(&own)?;
                let name = Unlink(own);
                socket.connect(path)?;
                fs::set_permissions(&name.0, Permissions::from_mode(0o666))?;
                (socket.into(), Some(name))
            }
        };
        set_socket_timeout(&socket, Timeout::Send, Some(REPLY_TIMEOUT))?;
        set_socket_timeout(&socket, Timeout::Recv, Some(REPLY_TIMEOUT))?;
        Ok(Connection { socket, _name: name, deadline: RawInstant::now() + REPLY_TIMEOUT })
    }
}

impl fmt::Display for Daemon {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Udp(server) => server.fmt(formatter),
            Self::Unix(path) => path.display().fmt(formatter),
        }
    }
}

impl Connection {
    /// Skips datagrams until one `belongs` to the request.
    pub fn ask(&self, request: &[u8], belongs: impl Fn(&[u8]) -> bool) -> io::Result<Vec<u8>> {
        rustix::io::write(&self.socket, request)?;
        let mut buffer = [0; MAX_REPLY_BYTES];
        while RawInstant::now() < self.deadline {
            let length = rustix::io::retry_on_intr(|| rustix::io::read(&self.socket, &mut buffer))?;
            if belongs(&buffer[..length]) {
                return Ok(buffer[..length].to_vec());
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }
}

struct Unlink(PathBuf);

impl Drop for Unlink {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_file(&self.0) {
            tracing::debug!(%error, path = ?self.0, "cannot remove a socket");
        }
    }
}

/// Runs `ask` between two readings of a clock. The anchor holds both, so it is right whichever side
/// of a step the answer was given on.
pub fn around<T, E: From<io::Error>>(
    read: impl Fn() -> io::Result<i64>,
    ask: impl FnOnce() -> Result<T, E>,
) -> Result<(Anchor, T), E> {
    let sample = || {
        let (before, value, at) = (RawInstant::now(), read()?, RawInstant::now());
        let interval = Interval { earliest: value, latest: value + at.nanos_since(before) };
        io::Result::Ok(Anchor { at, interval, drift_ppm: DRIFT_PPM })
    };
    let (first, answer, mut last) = (sample()?, ask()?, sample()?);
    let first = first.aged(last.at);
    last.interval.earliest = last.interval.earliest.min(first.earliest);
    last.interval.latest = last.interval.latest.max(first.latest);
    Ok((last, answer))
}

/// The `N` bytes at `offset`.
pub fn field<const N: usize>(bytes: &[u8], offset: usize) -> Result<[u8; N], &'static str> {
    let chunk = bytes.get(offset..).and_then(<[u8]>::first_chunk);
    chunk.copied().ok_or("sent a reply that is too short")
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_step_during_the_question_widens_the_anchor_over_both_sides() {
        for step in [-1_000_000_000, 1_000_000_000] {
            let offset = Cell::new(0);
            let read = || Ok(RawInstant::now().as_nanos() + offset.get());
            let (anchor, _) = around(read, || io::Result::Ok(offset.replace(step))).unwrap();
            let allowed = anchor.interval.earliest..=anchor.interval.latest;
            assert!(allowed.contains(&anchor.at.as_nanos()));
            assert!(allowed.contains(&(anchor.at.as_nanos() + step)));
        }
    }
}
