//! The value of one clock, and the mark that outlives it.

use std::time::Duration;

use truetime::{Anchor, Interval, RawInstant, nanos};

use super::{DRIFT_PPM, SILENCE, STEERING_PPM};
use crate::quorum;

/// How long a new mark lets the clock serve. It is renewed half way.
const MARK_LEAD: Duration = Duration::from_secs(8);
/// An error is steered away at a rate that would end it in this time.
const STEP_HORIZON: Duration = Duration::from_millis(250);
const DAY_HORIZON: Duration = Duration::from_secs(10);
const DAY_PULL_PPM: u32 = 150;
/// The pull pauses while any clock is further away than this, so that it can catch up.
const IN_STEP: Duration = Duration::from_micros(100);

/// A clock that never goes back, and runs within [`STEERING_PPM`] of the raw clock.
#[derive(Clone, Copy)]
pub struct Dial {
    at: RawInstant,
    value: i64,
    rate_ppb: i64,
}

impl Dial {
    pub fn new(at: RawInstant, value: i64) -> Self {
        Self { at, value, rate_ppb: 0 }
    }

    pub fn read(&self, now: RawInstant) -> i64 {
        let age = now.nanos_since(self.at);
        self.value + age + (i128::from(age) * i128::from(self.rate_ppb) / 1_000_000_000) as i64
    }

    /// Steers toward the median of the running `clocks`, this one included, and more gently toward
    /// the hosts' time of day. A clock whose interval holds our value counts as in step.
    pub fn steer(&mut self, now: RawInstant, clocks: &[Interval], time_of_day: Option<Interval>) {
        let value = self.read(now);
        let error = |to: &Interval| value.max(to.earliest).min(to.latest).saturating_sub(value);
        let errors = quorum::ascending(clocks.iter().map(error));
        let median = errors[(errors.len() - 1) / 2].midpoint(errors[errors.len() / 2]);
        let in_step = errors.iter().all(|error| error.abs() <= nanos(IN_STEP));
        let day_rate =
            time_of_day.filter(|_| in_step).map_or(0, |day| rate(error(&day), DAY_HORIZON));
        let rate = rate(median, STEP_HORIZON) + limited(day_rate, DAY_PULL_PPM);
        *self = Self { at: now, value, rate_ppb: limited(rate, STEERING_PPM) };
    }

    pub fn mark(&self, now: RawInstant, set: usize) -> Mark {
        Mark::new(now, self.read(now), set)
    }
}

fn rate(error: i64, horizon: Duration) -> i64 {
    error.saturating_mul(1_000_000_000) / nanos(horizon)
}

fn limited(rate_ppb: i64, ppm: u32) -> i64 {
    let limit = i64::from(ppm) * 1000;
    rate_ppb.clamp(-limit, limit)
}

/// What a clock keeps on disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    /// No observer has counted on the clock being above this.
    pub limit: i64,
    /// The clock's value at one instant. A reboot voids it.
    pub reading: Option<(RawInstant, i64)>,
    /// The size of the set that the clock is in.
    pub set: usize,
}

impl Mark {
    /// The `set` of a mark that a source of UTC left.
    pub const NO_SET: usize = 0;
    pub const RENEWAL: Duration = MARK_LEAD.checked_div(2).unwrap();

    pub fn new(now: RawInstant, value: i64, set: usize) -> Self {
        Self { limit: value + nanos(SILENCE + MARK_LEAD), reading: Some((now, value)), set }
    }

    pub fn covers(&self, value: i64) -> bool {
        value + nanos(SILENCE) <= self.limit
    }

    pub fn is_due(&self, value: i64) -> bool {
        !self.covers(value + nanos(Self::RENEWAL))
    }

    /// The highest value that the clock can have been credited with by `instant`. The reading
    /// saves a restart within one boot from jumping ahead to the limit.
    pub fn ceiling(&self, instant: RawInstant) -> i64 {
        let Some((at, value)) = self.reading else { return self.limit };
        let anchor = Anchor { at, interval: quorum::exactly(value), drift_ppm: DRIFT_PPM };
        anchor.aged(instant).latest.min(self.limit)
    }
}
