//! What one sidecar knows about another's clock.

use std::collections::VecDeque;
use std::time::Duration;

use truetime::{Anchor, Interval, RawInstant};

use super::packet::{Packet, Standing};
use super::resize::Sizes;
use super::{DRIFT_PPM, EXPIRY};
use crate::exchange::{Exchange, NtpPacket};

/// Only answers this young go into a new bound, so that it has half its life ahead of it.
const FRESH: Duration = EXPIRY.checked_div(2).unwrap();

#[derive(Default)]
pub struct Peer {
    pending: VecDeque<(u64, Exchange)>,
    /// They all overlap. Several are kept because a slow exchange is worse than an older one.
    samples: VecDeque<Sample>,
    answer: Option<Answer>,
    /// It had no mark, and our list, at some time during this process's life.
    pub seen_blank: bool,
}

struct Sample {
    asked: RawInstant,
    anchor: Anchor,
}

/// A peer's newest answer.
#[derive(Clone, Copy)]
pub struct Answer {
    pub asked: RawInstant,
    pub standing: Standing,
    pub sizes: Sizes,
    /// What to add to our raw clock to get its host's time of day.
    pub day_offset: i64,
}

/// Bounds on one clock, and until when they may be aged.
#[derive(Clone, Copy)]
pub struct Reading {
    pub interval: Interval,
    pub expires: RawInstant,
}

impl Peer {
    pub fn ask(&mut self, nonce: u64, now: RawInstant, origin: i64) -> NtpPacket {
        self.pending.retain(|(_, exchange)| now < exchange.sent + FRESH);
        self.samples.retain(|sample| now < sample.asked + FRESH);
        let (exchange, request) = Exchange::begin(now, origin);
        self.pending.push_back((nonce, exchange));
        request
    }

    /// Returns whether the reply was awaited. One that a later reply overtook is not.
    pub fn hear(&mut self, reply: &Packet, arrived: RawInstant) -> bool {
        let Some(position) = self.pending.iter().position(|&(nonce, _)| nonce == reply.nonce)
        else {
            return false;
        };
        let (_, exchange) = self.pending[position];
        self.pending.drain(..=position);
        let asked = exchange.sent;
        if reply.standing == Standing::Running {
            let Ok((anchor, _)) = exchange.finish(reply.ntp, arrived, DRIFT_PPM) else {
                return false;
            };
            // A contradiction means that its machine or ours was paused.
            let agrees = |old: &Sample| old.anchor.aged(arrived).intersection(anchor.interval);
            self.samples.retain(|old| agrees(old).is_some());
            self.samples.push_back(Sample { asked, anchor });
        } else {
            self.samples.clear();
        }
        let day_offset = reply.time_of_day - arrived.as_nanos();
        self.answer =
            Some(Answer { asked, standing: reply.standing, sizes: reply.sizes, day_offset });
        true
    }

    pub fn answer(&self, now: RawInstant) -> Option<Answer> {
        self.answer.filter(|answer| now < answer.asked + FRESH)
    }

    pub fn is_in(&self, set: usize, now: RawInstant) -> bool {
        self.answer(now).is_some_and(|answer| answer.sizes.set == set)
    }

    /// The best lower and the best upper bound among the fresh samples.
    pub fn reading(&self, now: RawInstant) -> Option<Reading> {
        let fresh = self.samples.iter().filter(|sample| now < sample.asked + FRESH);
        let aged = fresh.map(|sample| (sample.anchor.aged(now), sample.asked));
        let (low, low_asked) = aged.clone().max_by_key(|(interval, _)| interval.earliest)?;
        let (high, high_asked) = aged.min_by_key(|(interval, _)| interval.latest)?;
        Some(Reading {
            interval: Interval { earliest: low.earliest, latest: high.latest },
            expires: low_asked.min(high_asked) + EXPIRY,
        })
    }
}
