//! The true time, and each node's interval around it.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tokio::time::{Instant, Sleep, sleep};
use truetime::{Interval, Unavailable};

use crate::sidecar::Sidecar;

/// Every run starts in January 2027.
const START_UNIX_NANOS: i64 = 1_800_000_000_000_000_000;
/// How often an interval changes its shape, as it would with each sample of the sidecar.
const SAMPLE_NANOS: i64 = 100_000_000;
/// Simulated time moves only when all tasks wait, so a task that spins would hang the run.
const MOST_READINGS_AT_ONE_TIME: u32 = 2_000_000;

#[derive(Clone, Copy)]
pub struct TrueTime(Instant);

impl TrueTime {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    pub fn unix_nanos(self) -> i64 {
        START_UNIX_NANOS + self.0.elapsed().as_nanos() as i64
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub enum ClockState {
    #[default]
    Right,
    Unavailable,
    /// The interval is off by this much, and the node cannot tell.
    Wrong {
        millis: i64,
    },
}

pub enum Source {
    Sidecar(Rc<Sidecar>),
    /// Stands in for sources of UTC.
    Drawn {
        uncertainty: Duration,
        seed: u64,
    },
}

impl Source {
    fn interval(&self, now: i64) -> Result<Interval, Unavailable> {
        match self {
            Self::Sidecar(sidecar) => sidecar.interval(),
            Self::Drawn { uncertainty, seed } => {
                let mut sample = SmallRng::seed_from_u64(seed ^ (now / SAMPLE_NANOS) as u64);
                // An end that touches the true time leaves a mistake no slack to hide in.
                let mut reach = || {
                    sample.random_range(0..=uncertainty.as_nanos() as i64)
                        * i64::from(sample.random_ratio(2, 3))
                };
                Ok(Interval { earliest: now - reach(), latest: now + reach() })
            }
        }
    }
}

pub struct NodeClock {
    time: TrueTime,
    state: Rc<Cell<ClockState>>,
    source: Source,
    readings: Cell<(i64, u32)>,
    alarm: RefCell<Option<Pin<Box<Sleep>>>>,
}

impl NodeClock {
    pub fn new(time: TrueTime, state: Rc<Cell<ClockState>>, source: Source) -> Self {
        Self { time, state, source, readings: Cell::default(), alarm: None.into() }
    }
}

impl truekeeper_node::Clock for NodeClock {
    fn interval(&self) -> Result<Interval, Unavailable> {
        let now = self.time.unix_nanos();
        self.readings.update(|(at, count)| (now, if at == now { count + 1 } else { 0 }));
        assert!(self.readings.get().1 < MOST_READINGS_AT_ONE_TIME, "a node spins without waiting");
        let error = match self.state.get() {
            ClockState::Right => 0,
            ClockState::Unavailable => return Err(Unavailable::Expired),
            ClockState::Wrong { millis } => millis * 1_000_000,
        };
        let Interval { earliest, latest } = self.source.interval(now)?;
        Ok(Interval { earliest: earliest + error, latest: latest + error })
    }

    fn faults(&self) -> u64 {
        match &self.source {
            Source::Sidecar(sidecar) => sidecar.faults(),
            Source::Drawn { .. } => 0,
        }
    }

    fn set_alarm(&self, wait: Duration) {
        let mut alarm = self.alarm.borrow_mut();
        if alarm.as_ref().is_none_or(|alarm| alarm.deadline() > Instant::now() + wait) {
            *alarm = Some(Box::pin(sleep(wait)));
        }
    }

    fn poll_alarm(&self, cx: &mut Context) -> Poll<()> {
        let mut alarm = self.alarm.borrow_mut();
        ready!(alarm.as_mut().map_or(Poll::Pending, |alarm| alarm.as_mut().poll(cx)));
        *alarm = None;
        Poll::Ready(())
    }
}
