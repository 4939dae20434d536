//! Combines the sources' samples so that a minority of false ones cannot cut UTC out.
//!
//! Of n sources, f = (n - 1) / 2 may be false. Each end of the interval is the best that f + 1
//! sources vouch for, so a true one is among them. The narrowest overlap would not be safe.

use std::time::Duration;

use truekeeper_client::SourceState;
use truetime::{Anchor, Bound, Interval, RawInstant};

use super::{DRIFT_PPM, Failure, Sample, leap};
use crate::publisher::Observation;
use crate::quorum;

/// How long a page lasts if the sidecar stops.
const LEASE: Duration = Duration::from_secs(5);
/// An older sample could miss the announcement of a leap second.
const MAX_AGE: Duration = Duration::from_secs(30 * 60);

pub struct Votes(Vec<Voter>);

struct Voter {
    name: String,
    sample: Option<Sample>,
    failure: Option<Failure>,
}

impl Votes {
    pub fn new(names: impl Iterator<Item = String>) -> Self {
        Self(names.map(|name| Voter { name, sample: None, failure: None }).collect())
    }

    pub fn record(&mut self, index: usize, result: Result<Sample, Failure>) {
        let voter = &mut self.0[index];
        voter.failure = result.as_ref().err().cloned();
        let Ok(mut sample) = result else { return };
        // After a slow exchange the last sample may still be the better. After a step it is void.
        let Anchor { at, interval, .. } = &mut sample.anchor;
        let last = voter.sample.map(|last| leap::aged(&last, *at, *at));
        *interval = last.and_then(|last| last.intersection(*interval)).unwrap_or(*interval);
        voter.sample = Some(sample);
    }

    pub fn forget(&mut self) {
        for voter in &mut self.0 {
            voter.sample = None;
        }
    }

    pub fn count(&self, now: RawInstant) -> (Result<Bound, String>, Vec<Observation>) {
        let expires = now + LEASE;
        let aged = |voter: &Voter| {
            let sample = voter.sample.filter(|sample| now < sample.anchor.at + MAX_AGE)?;
            Some(leap::aged(&sample, now, expires))
        };
        let agreed = agree(&self.0.iter().filter_map(aged).collect::<Vec<_>>(), self.0.len());
        let seen = self.0.iter().map(|voter| voter.observe(aged(voter), agreed.as_ref().ok()));
        let seen = seen.collect();
        let anchor = agreed.map(|interval| Anchor { at: now, interval, drift_ppm: DRIFT_PPM });
        (anchor.map(|anchor| Bound { anchor, expires }), seen)
    }
}

impl Voter {
    fn observe(&self, interval: Option<Interval>, agreed: Option<&Interval>) -> Observation {
        let failure = self.failure.as_ref().map(Failure::to_string);
        let (state, detail) = match (interval, failure) {
            (None, None) => (SourceState::Waiting, Some("has not answered yet".into())),
            (None, failure) => (SourceState::Failed, failure),
            (Some(own), _) if agreed.is_some_and(|all| all.intersection(own).is_none()) => {
                (SourceState::Outvoted, Some("the other sources rule its time out".into()))
            }
            (Some(_), None) => {
                let leap = self.sample.is_some_and(|sample| sample.leap);
                (SourceState::Ok, leap.then(|| "announces a leap second".into()))
            }
            (Some(_), failure) => (SourceState::Stale, failure),
        };
        Observation { name: self.name.clone(), state, interval, detail }
    }
}

fn agree(intervals: &[Interval], sources: usize) -> Result<Interval, String> {
    let (heard, needed) = (intervals.len(), sources.div_ceil(2));
    let interval = quorum::interval(intervals, needed)
        .ok_or_else(|| format!("{heard} of {sources} sources give the time, and {needed} must"))?;
    let allowing = |time| {
        intervals.iter().filter(|other| (other.earliest..=other.latest).contains(&time)).count()
    };
    let overlap = intervals.iter().any(|source| allowing(source.earliest) >= needed);
    if overlap && interval.earliest <= interval.latest {
        Ok(interval)
    } else {
        Err("the sources disagree, and no majority outvotes the rest".into())
    }
}
