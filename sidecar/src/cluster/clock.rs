//! One sidecar's clock and its view of the others, as a state machine.
//!
//! Every poll the caller calls `tick`, saves the mark that it returns, reports that with `saved`,
//! and sends what `ask` returns to each peer. It passes each packet to `answer` or `hear`. `now`
//! must never go back, and must be read before the packet that is made with it leaves.

use std::ops::Range;
use std::time::Duration;

use truetime::{Anchor, Bound, Interval, RawInstant, nanos};

use super::dial::{Dial, Mark};
use super::packet::{Packet, PacketError, Standing};
use super::peer::{Peer, Reading};
use super::resize::{Resize, Sizes};
use super::start::{Hold, Start, View};
use super::{DRIFT_PPM, EXPIRY, MAX_CLOCKS, majority};
use crate::exchange::{self, NtpPacket};
use crate::host::Now;
use crate::quorum;

/// A clock this far from the majority starts afresh, since steering would take too long.
const MAX_STEP: Duration = Duration::from_millis(10);

pub struct Clock {
    index: usize,
    /// The set is that of the newest mark on disk, or the list if there is none.
    sizes: Sizes,
    resize: Resize,
    /// By index. Our own entry stays empty.
    peers: [Peer; MAX_CLOCKS],
    next_nonce: u64,
    start: Start,
    hold: Hold,
    /// `None` while the clock is stopped.
    dial: Option<Dial>,
    /// The mark of this dial that is on disk. The dial is not served without one.
    durable: Option<Mark>,
    saving: Option<Mark>,
}

impl Clock {
    /// `first_nonce` must be random, and a list of `listed` clocks must suit the mark.
    pub fn new(
        index: usize,
        listed: usize,
        mark: Option<Mark>,
        first_nonce: u64,
        now: RawInstant,
    ) -> Self {
        Self {
            index,
            sizes: Sizes::new(mark, listed).expect("the caller has checked the list"),
            resize: Resize::default(),
            peers: Default::default(),
            next_nonce: first_nonce,
            start: Start::new(mark, now),
            hold: Hold::Silence,
            dial: None,
            durable: None,
            saving: None,
        }
    }

    /// Starts, steers or stops the clock. Returns a mark to save.
    pub fn tick(&mut self, now: Now) -> Option<Mark> {
        match self.dial {
            None => self.try_to_start(now),
            Some(dial) => self.keep_step(dial, now),
        }
        let dial = self.dial?;
        let value = dial.read(now.raw);
        let moves = self.resize.advance(self.time_to_move_on(now.raw), value, now.raw);
        let set = if moves { self.sizes.listed } else { self.sizes.set };
        let due = moves || self.durable.is_none_or(|mark| mark.is_due(value));
        (due && self.saving.is_none()).then(|| *self.saving.insert(dial.mark(now.raw, set)))
    }

    /// After a failure, the next tick asks again.
    pub fn saved(&mut self, mark: Mark, succeeded: bool) {
        if self.saving.take_if(|saving| *saving == mark).is_some() && succeeded {
            (self.durable, self.sizes.set) = (Some(mark), mark.set);
        }
    }

    pub fn sizes(&self) -> Sizes {
        self.sizes
    }

    /// The clocks that are in our set or on our list, ours included.
    pub fn known(&self) -> Range<usize> {
        0..self.sizes.set.max(self.sizes.listed)
    }

    pub fn ask(&mut self, peer: usize, now: Now) -> Packet {
        self.next_nonce = self.next_nonce.wrapping_add(1);
        let ntp = self.peers[peer].ask(self.next_nonce, now.raw, now.time_of_day);
        self.packet(peer as u8, self.next_nonce, ntp, now)
    }

    /// Call this before `answer` or `hear`.
    pub fn admit(&mut self, packet: &Packet) -> Result<(), PacketError> {
        let [from, to] = [packet.from, packet.to].map(usize::from);
        if to != self.index || from == to || from >= MAX_CLOCKS {
            return Err(PacketError::Misaddressed);
        }
        self.peers[from].seen_blank |=
            packet.standing == Standing::Blank && packet.sizes == self.sizes;
        Ok(())
    }

    pub fn answer(&self, request: &Packet, arrived: RawInstant, now: Now) -> Packet {
        let held = now.raw.nanos_since(arrived);
        let reply = |value| exchange::reply_to(&request.ntp, value - held, value);
        let ntp = self.value(now.raw).map_or([0; _], reply);
        Packet { is_reply: true, ..self.packet(request.from, request.nonce, ntp, now) }
    }

    /// Returns whether the reply was awaited.
    pub fn hear(&mut self, reply: &Packet, arrived: RawInstant) -> bool {
        self.peers[usize::from(reply.from)].hear(reply, arrived)
    }

    /// Drops every sample, for when the raw clock has stood still.
    pub fn forget_peers(&mut self) {
        self.peers.fill_with(Peer::default);
    }

    /// `None` unless a majority of our set run, answer and are in it too.
    pub fn bound(&self, now: RawInstant) -> Option<Bound> {
        self.bound_among(|set| set == self.sizes.set, now)
    }

    fn bound_among(&self, counts: impl Fn(usize) -> bool, now: RawInstant) -> Option<Bound> {
        let readings: Vec<_> = (0..self.sizes.set)
            .filter(|&index| self.sizes_of(index, now).is_some_and(|sizes| counts(sizes.set)))
            .filter_map(|index| self.reading(index, now))
            .collect();
        let clocks: Vec<_> = readings.iter().map(|reading| reading.interval).collect();
        let interval = quorum::interval(&clocks, majority(self.sizes.set))?;
        Some(Bound {
            anchor: Anchor { at: now, interval, drift_ppm: DRIFT_PPM },
            expires: readings.iter().map(|reading| reading.expires).min()?,
        })
    }

    /// Bounds on one clock, which may be ours.
    pub fn reading(&self, index: usize, now: RawInstant) -> Option<Reading> {
        if index != self.index {
            return self.peers[index].reading(now);
        }
        Some(Reading { interval: quorum::exactly(self.value(now)?), expires: now + EXPIRY })
    }

    /// `None` for a peer that does not answer.
    pub fn sizes_of(&self, index: usize, now: RawInstant) -> Option<Sizes> {
        if index == self.index {
            return Some(self.sizes);
        }
        Some(self.peers[index].answer(now)?.sizes)
    }

    /// Why our clock gives no reading, when it gives none.
    pub fn hold(&self) -> Hold {
        self.hold
    }

    fn value(&self, now: RawInstant) -> Option<i64> {
        let value = self.dial?.read(now);
        self.durable?.covers(value).then_some(value)
    }

    fn packet(&self, to: u8, nonce: u64, ntp: NtpPacket, now: Now) -> Packet {
        let mark = self.durable.map(|mark| mark.limit).or(self.start.ceiling());
        let standing = match self.value(now.raw) {
            Some(_) => Standing::Running,
            None => mark.map_or(Standing::Blank, Standing::Marked),
        };
        let (from, sizes, time_of_day) = (self.index as u8, self.sizes, now.time_of_day);
        Packet { ntp, is_reply: false, from, to, sizes, standing, nonce, time_of_day }
    }

    /// Our set's time, while every clock on our list has that list and it names another set.
    fn time_to_move_on(&self, now: RawInstant) -> Option<Interval> {
        let Sizes { set, listed } = self.sizes;
        let agrees = |index| self.sizes_of(index, now).is_some_and(|sizes| sizes.listed == listed);
        if set == listed || !(0..listed).all(agrees) {
            return None;
        }
        Some(self.bound_among(|set| self.sizes.spans(set), now)?.anchor.interval)
    }

    fn try_to_start(&mut self, now: Now) {
        let members = self.peers[..self.sizes.set].iter().enumerate();
        let view = View {
            now: now.raw,
            index: self.index,
            clocks: self.sizes.set,
            peers: members.filter(|&(index, _)| index != self.index).collect(),
            time_of_day: self.time_of_day(now),
        };
        let decision = self.start.decide(&view);
        self.dial = decision.ok().map(|value| Dial::new(now.raw, value));
        self.hold = decision.err().unwrap_or(Hold::Disk);
    }

    fn keep_step(&mut self, mut dial: Dial, now: Now) {
        let value = dial.read(now.raw);
        let others = self.peers[..self.sizes.set].iter().filter_map(|peer| peer.reading(now.raw));
        let clocks: Vec<_> =
            others.map(|reading| reading.interval).chain([quorum::exactly(value)]).collect();
        if is_out_of_step(value, &clocks, majority(self.sizes.set)) {
            self.stop(now.raw);
        } else {
            dial.steer(now.raw, &clocks, self.time_of_day(now));
            self.dial = Some(dial);
        }
    }

    fn stop(&mut self, now: RawInstant) {
        // A dial that was never served leaves the last one's mark in force.
        let inherited =
            self.start.ceiling().map(|limit| Mark { limit, reading: None, set: self.sizes.set });
        self.start = Start::new(self.durable.take().or(inherited), now);
        (self.dial, self.saving, self.hold) = (None, None, Hold::Silence);
        self.resize = Resize::default();
    }

    /// What a majority of the hosts say, so that no host decides alone.
    fn time_of_day(&self, now: Now) -> Option<Interval> {
        let answers = self.peers[..self.sizes.set].iter().filter_map(|peer| peer.answer(now.raw));
        let others = answers.map(|answer| answer.day_offset + now.raw.as_nanos());
        let hosts: Vec<_> = others.chain([now.time_of_day]).map(quorum::exactly).collect();
        quorum::interval(&hosts, majority(self.sizes.set))
    }
}

/// Compares with the clock that decides `latest`. That is the median when all run. When a bare
/// majority runs it is the highest, since the others can come up to it but it cannot go back.
fn is_out_of_step(value: i64, clocks: &[Interval], majority: usize) -> bool {
    let decider = |end: fn(&Interval) -> i64| {
        quorum::ascending(clocks.iter().map(end)).get(majority - 1).copied()
    };
    decider(|clock| clock.earliest).is_some_and(|low| low - value > nanos(MAX_STEP))
        || decider(|clock| clock.latest).is_some_and(|high| value - high > nanos(MAX_STEP))
}
