//! A UDP socket that tells when each datagram arrived, however long this thread waited for a core.
//!
//! Invariant: the instant reported is never before the true arrival, since that would make a round
//! trip look shorter than it was. The kernel stamps with the time of day, which can step or slew,
//! so the stamp is converted with the less favourable of the offsets from before and after it.

use std::io::{self, IoSliceMut};
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::{AsFd, AsRawFd};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{
    ControlMessageOwned, MsgFlags, SockaddrStorage, recvmsg, setsockopt, sockopt,
};
use nix::sys::time::{TimeSpec, TimeValLike};
use truetime::RawInstant;

use crate::host::Now;

pub struct StampedSocket {
    socket: UdpSocket,
    /// When the queue was last seen empty.
    drained: Now,
}

pub struct Datagram {
    pub length: usize,
    pub sender: SocketAddr,
    pub arrived: RawInstant,
}

impl StampedSocket {
    pub fn new(socket: UdpSocket) -> io::Result<Self> {
        let drained = Now::read();
        socket.set_nonblocking(true)?;
        if let Err(error) = setsockopt(&socket, sockopt::ReceiveTimestampns, &true) {
            tracing::debug!(%error, "the kernel does not stamp datagrams");
        }
        Ok(Self { socket, drained })
    }

    pub fn send_to(&self, bytes: &[u8], address: SocketAddr) -> io::Result<()> {
        self.socket.send_to(bytes, address).map(drop)
    }

    /// The next datagram, cut to fit `buffer`, or `None` if there is none by `deadline`.
    pub fn receive(
        &mut self,
        buffer: &mut [u8],
        deadline: RawInstant,
    ) -> io::Result<Option<Datagram>> {
        loop {
            let before = Now::read();
            match self.take(buffer) {
                Err(Errno::EAGAIN) => self.drained = before,
                taken => return Ok(Some(taken?)),
            }
            if before.raw >= deadline {
                return Ok(None);
            }
            let millis = deadline.since(before.raw).as_micros().div_ceil(1000);
            let timeout = PollTimeout::try_from(millis).unwrap_or(PollTimeout::MAX);
            match poll(&mut [PollFd::new(self.socket.as_fd(), PollFlags::POLLIN)], timeout) {
                Ok(_) | Err(Errno::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn take(&self, buffer: &mut [u8]) -> nix::Result<Datagram> {
        let (mut parts, mut control) = ([IoSliceMut::new(buffer)], nix::cmsg_space!(TimeSpec));
        let descriptor = self.socket.as_raw_fd();
        let message = recvmsg::<SockaddrStorage>(
            descriptor,
            &mut parts,
            Some(&mut control),
            MsgFlags::empty(),
        )?;
        let now = Now::read();
        let stamp = message.cmsgs()?.find_map(|control| match control {
            ControlMessageOwned::ScmTimestampns(stamp) => Some(stamp.num_nanoseconds()),
            _ => None,
        });
        let sender = message.address.and_then(|address| {
            let v4 = address.as_sockaddr_in().map(|&v4| v4.into());
            v4.or_else(|| address.as_sockaddr_in6().map(|&v6| v6.into()))
        });
        Ok(Datagram {
            length: message.bytes,
            sender: sender.ok_or(Errno::EAFNOSUPPORT)?,
            arrived: stamp.map_or(now.raw, |stamp| arrival(stamp, self.drained, now)),
        })
    }
}

fn arrival(stamp: i64, before: Now, after: Now) -> RawInstant {
    let offset = before.day_offset().min(after.day_offset());
    RawInstant::from_nanos(stamp - offset).clamp(before.raw, after.raw)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_of_the_time_of_day_never_makes_an_arrival_earlier() {
        let at = |raw, time_of_day| Now { raw: RawInstant::from_nanos(raw), time_of_day };
        let truth = RawInstant::from_nanos(150);
        assert_eq!(arrival(5_150, at(100, 5_100), at(200, 5_200)), truth);
        for step in [-1_000, -10, 10, 1_000] {
            for stamp in [5_150, 5_150 + step] {
                assert!(arrival(stamp, at(100, 5_100), at(200, 5_200 + step)) >= truth);
            }
        }
    }
}
