//! Hosts with drifting crystals, disks and pages, on a network that delays, reorders and loses.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use truetime::{Bound, Interval, RawInstant, nanos};

use crate::cluster::clock::Clock;
use crate::cluster::dial::Mark;
use crate::cluster::packet::Packet;
use crate::cluster::resize::Sizes;
use crate::cluster::{CRYSTAL_PPM, MAX_CLOCKS, POLL, majority};
use crate::host::Now;

pub const MILLISECOND: i64 = 1_000_000;
pub const SECOND: i64 = 1000 * MILLISECOND;
const START: i64 = 1_800_000_000 * SECOND;
const LAN_DELAY: i64 = 200_000;

pub struct World {
    seed: u64,
    pub random: StdRng,
    /// True time since [`START`].
    time: i64,
    events: BTreeMap<(i64, u64), (usize, Event)>,
    scheduled: u64,
    pub hosts: Vec<Host>,
    /// Links that carry nothing from the first host to the second.
    pub cut: Vec<(usize, usize)>,
    pub loss: f64,
    pub max_delay: i64,
    /// The hosts whose pages are checked.
    pub trusted: Range<usize>,
    highest_earliest: i64,
}

#[derive(Default)]
pub struct Host {
    crystal_ppm: i64,
    raw_offset: i64,
    /// How many clocks its sidecar lists when it next starts.
    listed: usize,
    pub day_offset: i64,
    pub disk_delay: i64,
    disk: Option<Mark>,
    /// Writes finish in order.
    disk_busy_until: i64,
    page: Option<Bound>,
    clock: Option<Clock>,
    life: u64,
}

enum Event {
    Poll { life: u64 },
    Written { life: u64, mark: Mark },
    Receive { packet: Packet, queued: i64 },
}

impl World {
    pub fn new(seed: u64, clocks: usize) -> Self {
        Self::with_hosts(seed, clocks, clocks)
    }

    /// The hosts past `clocks` start once they list themselves.
    pub fn with_spares(seed: u64, clocks: usize) -> Self {
        Self::with_hosts(seed, clocks, MAX_CLOCKS)
    }

    fn with_hosts(seed: u64, clocks: usize, hosts: usize) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let worst = i64::from(CRYSTAL_PPM / 2);
        let trusted = 0..hosts;
        let hosts = (0..hosts).map(|_| Host {
            listed: clocks,
            crystal_ppm: random.random_range(-2 * worst..=2 * worst).clamp(-worst, worst),
            raw_offset: random.random_range(0..START),
            ..Host::default()
        });
        let mut world = Self {
            seed,
            hosts: hosts.collect(),
            random,
            time: 0,
            events: BTreeMap::new(),
            scheduled: 0,
            cut: Vec::new(),
            loss: 0.0,
            max_delay: LAN_DELAY,
            trusted,
            highest_earliest: i64::MIN,
        };
        (0..clocks).for_each(|host| world.start(host));
        world
    }

    /// It stays down if it refuses its list.
    pub fn start(&mut self, index: usize) {
        let (now, clocks) = (self.now(index).raw, self.hosts[index].listed);
        let host = &mut self.hosts[index];
        if host.clock.is_none() && index < clocks && Sizes::new(host.disk, clocks).is_ok() {
            host.clock = Some(Clock::new(index, clocks, host.disk, self.random.random(), now));
            let (life, delay) = (host.life, self.random.random_range(0..nanos(POLL)));
            self.schedule(delay, index, Event::Poll { life });
        }
    }

    /// Its page stays in use.
    pub fn kill(&mut self, index: usize) {
        let host = &mut self.hosts[index];
        (host.clock, host.life, host.disk_busy_until) = (None, host.life + 1, 0);
    }

    pub fn restart(&mut self, index: usize) {
        self.kill(index);
        self.start(index);
    }

    pub fn relist(&mut self, index: usize, listed: usize) {
        self.hosts[index].listed = listed;
        self.restart(index);
    }

    /// The size of the set that a host's mark puts it in.
    pub fn set_of(&self, index: usize) -> Option<usize> {
        Some(self.hosts[index].disk?.set)
    }

    pub fn reboot(&mut self, index: usize) {
        self.kill(index);
        let host = &mut self.hosts[index];
        host.disk = host.disk.map(|mark| Mark { reading: None, ..mark });
        (host.page, host.raw_offset) = (None, -self.time);
    }

    /// Whether a majority of each set that some clock is in would still have a mark.
    pub fn survives_wipe(&self) -> bool {
        let marked = |set| self.hosts[..set].iter().filter(|host| host.disk.is_some()).count();
        let mut sets = self.hosts.iter().filter_map(|host| host.disk).map(|mark| mark.set);
        sets.clone().next().is_some() && sets.all(|set| marked(set) > majority(set))
    }

    pub fn wipe(&mut self, index: usize) {
        self.kill(index);
        self.hosts[index].disk = None;
    }

    /// Stops a whole machine, raw clock included, and lets it go on where it was.
    pub fn freeze(&mut self, index: usize, span: i64) {
        let (clock, page) = (self.hosts[index].clock.take(), self.hosts[index].page.take());
        let stopped_at = self.now(index).raw;
        self.run(span);
        self.hosts[index].raw_offset -= self.now(index).raw.nanos_since(stopped_at);
        (self.hosts[index].clock, self.hosts[index].page) = (clock, page);
        self.schedule(0, index, Event::Poll { life: self.hosts[index].life });
    }

    pub fn heal(&mut self) {
        (self.cut, self.loss, self.max_delay) = (Vec::new(), 0.0, LAN_DELAY);
        self.hosts.iter_mut().for_each(|host| host.disk_delay = 0);
    }

    pub fn run(&mut self, span: i64) {
        let end = self.time + span;
        while self.time < end {
            let pause = end.min(self.time + 20 * MILLISECOND);
            let due = self.events.first_entry().filter(|entry| entry.key().0 <= pause);
            self.time = due.as_ref().map_or(pause, |entry| entry.key().0);
            if let Some((index, event)) = due.map(|entry| entry.remove()) {
                self.handle(index, event);
            }
            self.check_order();
        }
    }

    pub fn interval(&self, index: usize) -> Option<Interval> {
        self.hosts[index].page?.at(self.now(index).raw, Duration::MAX).ok()
    }

    /// `None` unless every host has the time.
    pub fn widest(&self) -> Option<i64> {
        let widths = (0..self.hosts.len()).map(|index| Some(nanos(self.interval(index)?.width())));
        widths.collect::<Option<Vec<_>>>()?.into_iter().max()
    }

    /// From the lowest clock to the highest. `None` unless they all run.
    pub fn spread(&self) -> Option<i64> {
        let value = |index: usize| {
            let own = self.hosts[index].clock.as_ref()?.reading(index, self.now(index).raw)?;
            Some(own.interval.latest)
        };
        let values = (0..self.hosts.len()).map(value).collect::<Option<Vec<_>>>()?;
        Some(values.iter().max()? - values.iter().min()?)
    }

    pub fn ahead_of_true_time(&self) -> i64 {
        self.interval(0).expect("host 0 has the time").earliest - START - self.time
    }

    fn check_order(&mut self) {
        let intervals: Vec<_> = self.trusted.clone().filter_map(|i| self.interval(i)).collect();
        for interval in &intervals {
            self.highest_earliest = self.highest_earliest.max(interval.earliest);
        }
        for interval in &intervals {
            let (seed, time, short) =
                (self.seed, self.time, self.highest_earliest - interval.latest);
            assert!(
                short <= 0,
                "at {time} ns a latest is {short} ns below an earliest; replay with \
                 CLOCK_SEEDS={seed}..{} cargo test -p truekeeper-sidecar simulation",
                seed + 1
            );
        }
    }

    fn handle(&mut self, index: usize, event: Event) {
        let Some(mut clock) = self.hosts[index].clock.take() else { return };
        let (now, current) = (self.now(index), self.hosts[index].life);
        match event {
            Event::Poll { life } if life == current => self.poll(index, &mut clock),
            Event::Written { life, mark } if life == current => {
                self.hosts[index].disk = Some(mark);
                // A write that reports a failure may have reached the disk all the same.
                clock.saved(mark, self.random.random_bool(1.0 - self.loss));
            }
            Event::Receive { packet, queued } => {
                clock.admit(&packet).unwrap();
                let arrived = self.raw(index, self.time - queued);
                if packet.is_reply {
                    clock.hear(&packet, arrived);
                } else {
                    self.send(clock.answer(&packet, arrived, now));
                }
            }
            Event::Poll { .. } | Event::Written { .. } => {}
        }
        let host = &mut self.hosts[index];
        host.page = clock.bound(now.raw).or(host.page);
        host.clock = Some(clock);
    }

    fn poll(&mut self, index: usize, clock: &mut Clock) {
        let (now, life) = (self.now(index), self.hosts[index].life);
        if let Some(mark) = clock.tick(now) {
            let host = &mut self.hosts[index];
            host.disk_busy_until = host.disk_busy_until.max(self.time) + host.disk_delay + 1;
            let delay = host.disk_busy_until - self.time;
            self.schedule(delay, index, Event::Written { life, mark });
        }
        for peer in clock.known().filter(|&peer| peer != index) {
            self.send(clock.ask(peer, now));
        }
        let late = self.delay();
        self.schedule(nanos(POLL) + late, index, Event::Poll { life });
    }

    fn send(&mut self, packet: Packet) {
        let link = (usize::from(packet.from), usize::from(packet.to));
        let copies = if self.random.random_bool(self.loss / 4.0) { 2 } else { 1 };
        for _ in 0..copies {
            if !self.cut.contains(&link) && !self.random.random_bool(self.loss) {
                let (flight, queued) = (self.delay(), self.delay());
                self.schedule(flight + queued, link.1, Event::Receive { packet, queued });
            }
        }
    }

    /// Spread over orders of magnitude, so that the two ways of an exchange differ widely.
    fn delay(&mut self) -> i64 {
        self.random.random_range(0..=self.max_delay) >> self.random.random_range(0..10)
    }

    fn schedule(&mut self, delay: i64, host: usize, event: Event) {
        self.scheduled += 1;
        self.events.insert((self.time + delay, self.scheduled), (host, event));
    }

    fn now(&self, index: usize) -> Now {
        let time_of_day = START + self.time + self.hosts[index].day_offset;
        Now { raw: self.raw(index, self.time), time_of_day }
    }

    fn raw(&self, index: usize, time: i64) -> RawInstant {
        let host = &self.hosts[index];
        RawInstant::from_nanos(host.raw_offset + time + time * host.crystal_ppm / 1_000_000)
    }
}
