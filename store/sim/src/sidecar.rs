//! A sidecar's real clock logic, on a crystal that drifts, with its mark and its page.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tokio::task::{JoinHandle, spawn_local};
use truekeeper_raft::NodeIndex;
use truekeeper_sidecar::clock::{CRYSTAL_PPM, Clock, Mark, Now, POLL};
use truetime::{Bound, Interval, RawInstant, Unavailable};

use crate::clock::TrueTime;
use crate::scenario::pick;
use crate::world::World;

pub const MAX_UNCERTAINTY: Duration = Duration::from_millis(50);

pub struct Sidecar {
    /// How far the host's time of day is off. The cluster's clock must not depend on it.
    pub day_error_millis: Cell<i64>,
    index: NodeIndex,
    time: TrueTime,
    crystal_ppm: i64,
    booted: Cell<i64>,
    mark: Cell<Option<Mark>>,
    page: Cell<Option<Bound>>,
    /// How many bounds contradicted the one before.
    faults: Cell<u64>,
    serves_its_clock: Cell<bool>,
    process: RefCell<Option<JoinHandle<()>>>,
}

impl Sidecar {
    pub fn new(index: NodeIndex, time: TrueTime, random: &mut SmallRng) -> Self {
        let worst = i64::from(CRYSTAL_PPM / 2);
        Self {
            day_error_millis: random.random_range(-20..=20).into(),
            index,
            time,
            crystal_ppm: pick(random, &[-worst, 0, worst]),
            booted: (time.unix_nanos() - random.random_range(0..1 << 40)).into(),
            mark: Cell::default(),
            page: Cell::default(),
            faults: Cell::default(),
            serves_its_clock: Cell::default(),
            process: RefCell::default(),
        }
    }

    /// What its node reads from the page.
    pub fn interval(&self) -> Result<Interval, Unavailable> {
        self.page.get().ok_or(Unavailable::NoBound)?.at(self.now().raw, MAX_UNCERTAINTY)
    }

    pub fn faults(&self) -> u64 {
        self.faults.get()
    }

    pub fn is_settled(&self) -> bool {
        self.serves_its_clock.get() && self.interval().is_ok()
    }

    /// Does nothing if it runs.
    pub fn start(self: &Rc<Self>, world: &Rc<World>, random: &mut SmallRng) {
        let run = || spawn_local(self.clone().run(world.clone(), SmallRng::from_rng(random)));
        self.process.borrow_mut().get_or_insert_with(run);
    }

    /// Its page stays in use, and widens until it expires.
    pub fn kill(&self) {
        self.process.take().inspect(JoinHandle::abort);
        self.serves_its_clock.set(false);
    }

    pub fn cut_power(&self) {
        self.kill();
        self.page.set(None);
        self.booted.set(self.time.unix_nanos());
        self.mark.update(|mark| mark.map(|mark| Mark { reading: None, ..mark }));
    }

    pub fn wipe(&self) {
        self.cut_power();
        self.mark.set(None);
    }

    async fn run(self: Rc<Self>, world: Rc<World>, mut random: SmallRng) {
        let (index, clocks) = (usize::from(self.index), usize::from(world.scenario.nodes));
        let mut clock = Clock::new(index, clocks, self.mark.get(), random.random(), self.now().raw);
        let (mut inbox, mut polls) =
            (world.datagrams.bind(self.index), tokio::time::interval(POLL));
        let mut saving = None;
        loop {
            let packet = tokio::select! {
                biased;
                _ = polls.tick() => None,
                packet = inbox.recv() => packet,
            };
            let now = self.now();
            if let Some(packet) = packet {
                clock.admit(&packet).expect("all sidecars have the same settings");
                if packet.is_reply {
                    clock.hear(&packet, now.raw);
                } else {
                    world.datagrams.send(clock.answer(&packet, now.raw, now), &mut random);
                }
            } else {
                // A mark takes one poll to reach the disk.
                if let Some(mark) = saving {
                    self.mark.set(saving);
                    clock.saved(mark, true);
                }
                saving = clock.tick(now);
                for peer in (0..clocks).filter(|&peer| peer != index) {
                    world.datagrams.send(clock.ask(peer, now), &mut random);
                }
                self.serves_its_clock.set(clock.reading(index, now.raw).is_some());
            }
            if let Some(bound) = clock.bound(now.raw) {
                self.publish(bound);
            }
        }
    }

    fn publish(&self, bound: Bound) {
        let before = self.page.replace(Some(bound));
        if let Some(before) = before.and_then(|it| it.at(bound.anchor.at, Duration::MAX).ok())
            && before.intersection(bound.anchor.interval).is_none()
        {
            self.faults.update(|faults| faults + 1);
        }
    }

    fn now(&self) -> Now {
        let time = self.time.unix_nanos();
        let uptime = time - self.booted.get();
        Now {
            raw: RawInstant::from_nanos(uptime + uptime * self.crystal_ppm / 1_000_000),
            time_of_day: time + self.day_error_millis.get() * 1_000_000,
        }
    }
}
