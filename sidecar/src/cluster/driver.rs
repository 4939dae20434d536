//! Runs the clock on a thread that waits only for its socket: never for the disk or for DNS.

use std::net::{SocketAddr, UdpSocket};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use ring::hmac;
use truekeeper_client::SourceState;
use truetime::RawInstant;

use super::addresses::Addresses;
use super::clock::Clock;
use super::dial::Mark;
use super::mark_file::MarkFile;
use super::packet::{PACKET_BYTES, Packet, PacketError};
use super::resize::Sizes;
use super::{MAX_CLOCKS, POLL, majority};
use crate::host::Now;
use crate::publisher::{Observation, Publisher};
use crate::stamped_socket::{Datagram, StampedSocket};
use crate::{Error, Options};

const MIN_KEY_BYTES: usize = 16;
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(30);
const SAVE_RETRY: Duration = Duration::from_secs(1);

pub struct Driver {
    clock: Clock,
    socket: StampedSocket,
    key: hmac::Key,
    /// By index, with `None` for this sidecar.
    addresses: Vec<Option<Addresses>>,
    to_save: Sender<Mark>,
    saved: Receiver<(Mark, bool)>,
    publisher: Publisher,
    serving: bool,
    quiet_until: RawInstant,
}

impl Driver {
    pub fn new(options: &Options, publisher: Publisher) -> Result<Self, Error> {
        let (Some(listen), Some(key_file)) = (options.clock_listen, &options.clock_key_file) else {
            return Err(Error::NoSource);
        };
        let (index, clocks) = (usize::from(options.index), options.clock_peers.len());
        if clocks > MAX_CLOCKS || index >= clocks {
            return Err(Error::Peers { index, clocks });
        }
        let key = crate::read_secret("--clock-key-file", key_file, MIN_KEY_BYTES)?;
        let socket = UdpSocket::bind(listen)
            .and_then(StampedSocket::new)
            .map_err(Error::at("--clock-listen", listen))?;
        let (file, mark) = MarkFile::of_sidecar(options)?;
        Sizes::new(mark, clocks)?;
        let (to_save, saved) = spawn_saver(file);
        let locate = |peer: usize| options.clock_peers.get(peer).cloned().map(Addresses::new);
        let now = RawInstant::now();
        Ok(Self {
            clock: Clock::new(index, clocks, mark, rand::random(), now),
            socket,
            key: hmac::Key::new(hmac::HMAC_SHA256, &key),
            addresses: (0..MAX_CLOCKS)
                .map(|peer| (peer != index).then(|| locate(peer).unwrap_or_default()))
                .collect(),
            to_save,
            saved,
            publisher,
            serving: false,
            quiet_until: now,
        })
    }

    pub fn run(mut self) -> ! {
        // One byte more, so that a longer datagram is not cut to a valid one.
        let mut buffer = [0; PACKET_BYTES + 1];
        loop {
            let next_poll = RawInstant::now() + POLL;
            self.poll();
            while RawInstant::now() < next_poll {
                match self.socket.receive(&mut buffer, next_poll) {
                    Ok(Some(datagram)) => {
                        if let Err(error) = self.receive(&buffer[..datagram.length], &datagram) {
                            self.complain(datagram.sender, &error);
                        }
                    }
                    Ok(None) => {}
                    Err(error) => {
                        tracing::warn!(%error, "cannot receive from the other clocks");
                        thread::sleep(POLL);
                    }
                }
            }
        }
    }

    fn poll(&mut self) {
        if self.publisher.withdraw_after_suspend() {
            self.clock.forget_peers();
        }
        let before = self.clock.sizes();
        for (mark, succeeded) in self.saved.try_iter() {
            self.clock.saved(mark, succeeded);
        }
        if self.clock.sizes() != before {
            tracing::info!("this sidecar's clock is now one of {}", before.listed);
        }
        if let Some(mark) = self.clock.tick(Now::read()) {
            self.to_save.send(mark).expect("the saver runs as long as the driver");
        }
        self.report();
        for peer in self.clock.known() {
            let Some(addresses) = &self.addresses[peer] else { continue };
            let targets = addresses.targets(RawInstant::now());
            let request = self.clock.ask(peer, Now::read()).seal(&self.key);
            for target in targets {
                self.send(&request, target);
            }
        }
    }

    fn receive(&mut self, bytes: &[u8], datagram: &Datagram) -> Result<(), PacketError> {
        let &Datagram { sender, arrived, .. } = datagram;
        let packet = Packet::open(bytes, &self.key)?;
        self.clock.admit(&packet)?;
        let addresses = self.addresses[usize::from(packet.from)].as_mut();
        let addresses = addresses.ok_or(PacketError::Misaddressed)?;
        if !packet.is_reply {
            addresses.note_request(sender);
            self.send(&self.clock.answer(&packet, arrived, Now::read()).seal(&self.key), sender);
        } else if self.clock.hear(&packet, arrived) {
            addresses.note_reply(sender, arrived);
            if let Some(bound) = self.clock.bound(RawInstant::now()) {
                self.publisher.publish(bound);
            }
        }
        Ok(())
    }

    fn send(&self, bytes: &[u8], target: SocketAddr) {
        if let Err(error) = self.socket.send_to(bytes, target) {
            tracing::debug!(%error, %target, "cannot send to a clock");
        }
    }

    fn complain(&mut self, sender: SocketAddr, error: &PacketError) {
        let now = RawInstant::now();
        if now >= self.quiet_until {
            tracing::warn!("ignoring a clock packet from {sender}: {error}");
            self.quiet_until = now + COMPLAINT_INTERVAL;
        }
    }

    fn report(&mut self) {
        let (now, clocks) = (RawInstant::now(), self.clock.sizes().set);
        let sources: Vec<_> = self.clock.known().map(|index| self.observe(index, now)).collect();
        let runs = |source: &Observation| source.interval.is_some();
        let serving = sources.iter().zip(&self.addresses).any(|(s, at)| at.is_none() && runs(s));
        match (std::mem::replace(&mut self.serving, serving), serving) {
            (false, true) => tracing::info!("this sidecar's clock runs"),
            (true, false) => tracing::warn!("this sidecar's clock stopped: {}", self.clock.hold()),
            _ => {}
        }
        let bound = self.clock.bound(now).ok_or_else(|| {
            let (running, needed) = (sources.iter().filter(|s| runs(s)).count(), majority(clocks));
            format!("{running} of the cluster's {clocks} clocks give the time, and {needed} must")
        });
        self.publisher.report(bound, sources);
    }

    fn observe(&self, index: usize, now: RawInstant) -> Observation {
        let (ours, theirs) = (self.clock.sizes(), self.clock.sizes_of(index, now));
        let counts = index < ours.set && theirs.is_some_and(|theirs| theirs.set == ours.set);
        let reading = self.clock.reading(index, now).filter(|_| counts);
        let interval = reading.map(|reading| reading.interval);
        let peer = self.addresses[index].as_ref();
        let name = match peer.map(|peer| &peer.name) {
            Some(Some(name)) => format!("clock {index} at {name}"),
            Some(None) => format!("clock {index} (not listed)"),
            None => format!("clock {index} (local)"),
        };
        let difference = theirs.and_then(|theirs| difference(ours, theirs));
        let (state, detail) = match peer {
            _ if interval.is_some() => (SourceState::Ok, difference),
            None => (SourceState::Waiting, Some(self.clock.hold().to_string())),
            Some(_) if theirs.is_some() => {
                (SourceState::Waiting, difference.or(Some("answers, but has not started".into())))
            }
            Some(peer) => {
                (SourceState::Failed, peer.lookup_error().or(Some("does not answer".into())))
            }
        };
        Observation { name, state, interval, detail }
    }
}

/// Why a clock and ours are not both in the set that we list.
fn difference(ours: Sizes, Sizes { set, listed }: Sizes) -> Option<String> {
    if listed != ours.listed {
        Some(format!("its --clock-peers lists {listed} clocks, and this sidecar's {}", ours.listed))
    } else if set != listed {
        Some(format!("is one of {set} clocks until all {listed} have that list"))
    } else {
        (set != ours.set).then(|| format!("is already one of {set} clocks"))
    }
}

fn spawn_saver(file: MarkFile) -> (Sender<Mark>, Receiver<(Mark, bool)>) {
    let ((to_save, marks), (done, saved)) = (mpsc::channel(), mpsc::channel());
    crate::spawn("mark", move || {
        for mark in marks {
            let result = file.save(mark);
            if let Err(error) = &result {
                tracing::error!(%error, "cannot save the clock's mark in --state-dir");
                thread::sleep(SAVE_RETRY);
            }
            if done.send((mark, result.is_ok())).is_err() {
                return;
            }
        }
    });
    (to_save, saved)
}
