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
        let last = voter.aged(*at, *at);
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
        let aged = |voter: &Voter| voter.aged(now, expires);
        let agreed = agree(&self.0.iter().filter_map(aged).collect::<Vec<_>>(), self.0.len());
        let seen = self.0.iter().map(|voter| voter.observe(aged(voter), agreed.as_ref().ok()));
        let seen = seen.collect();
        let anchor = agreed.map(|interval| Anchor { at: now, interval, drift_ppm: DRIFT_PPM });
        (anchor.map(|anchor| Bound { anchor, expires }), seen)
    }
}

impl Voter {
    fn aged(&self, now: RawInstant, until: RawInstant) -> Option<Interval> {
        let sample = self.sample.filter(|sample| now < sample.anchor.at + MAX_AGE)?;
        Some(leap::aged(&sample, now, until))
    }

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

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::host::NANOS_PER_SECOND as SECOND;

    /// 2027-01-01T00:00:00Z. In these tests the raw clock counts UTC as if nothing leapt.
    const NEW_YEAR: i64 = 1_798_761_600 * SECOND;

    fn votes(sources: usize) -> Votes {
        Votes::new((0..sources).map(|index| index.to_string()))
    }

    fn sample(at: i64, earliest: i64, latest: i64, leap: bool) -> Result<Sample, Failure> {
        let interval = Interval { earliest: at + earliest, latest: at + latest };
        let anchor = Anchor { at: RawInstant::from_nanos(at), interval, drift_ppm: DRIFT_PPM };
        Ok(Sample { anchor, leap })
    }

    fn interval(votes: &Votes, now: i64) -> Result<Interval, String> {
        votes.count(RawInstant::from_nanos(now)).0.map(|bound| bound.anchor.interval)
    }

    #[test]
    fn a_false_minority_never_cuts_the_true_time_out() {
        let mut random = StdRng::seed_from_u64(0);
        for _ in 0..5_000 {
            let sources = random.random_range(1..=7);
            let (mut votes, mut all_answer) = (votes(sources), true);
            for index in 0..sources {
                let lie = if index < (sources - 1) / 2 { random.random_range(-90..90) } else { 0 };
                let (below, above) = (random.random_range(0..50), random.random_range(0..50));
                if random.random_bool(0.8) {
                    votes.record(index, sample(0, lie - below, lie + above, false));
                } else {
                    all_answer = false;
                }
            }
            match interval(&votes, 0) {
                Ok(Interval { earliest, latest }) => assert!(earliest <= 0 && 0 <= latest),
                Err(why) => assert!(!all_answer, "{why}"),
            }
        }
    }

    #[test]
    fn two_sources_that_disagree_give_nothing() {
        for sources in [2, 3] {
            let mut votes = votes(sources);
            votes.record(0, sample(0, 0, 1, false));
            votes.record(1, sample(0, 5, 6, false));
            assert!(interval(&votes, 0).unwrap_err().contains("disagree"));
        }
    }

    #[test]
    fn a_stale_source_widens_and_then_counts_no_more() {
        let mut votes = votes(1);
        votes.record(0, sample(0, 0, 0, false));
        votes.record(0, Err("does not answer".into()));
        assert_eq!(interval(&votes, 10 * SECOND).unwrap().width(), Duration::from_millis(4));
        assert_eq!(votes.count(RawInstant::from_nanos(0)).1[0].state, SourceState::Stale);
        assert!(interval(&votes, truetime::nanos(MAX_AGE)).is_err());
    }

    /// ptp4l learns the new offset of TAI only from the grandmaster's next announcement.
    #[test]
    fn a_source_that_has_not_yet_applied_the_leap_stays_wide_after_midnight() {
        let (mut votes, now) = (votes(1), NEW_YEAR + 3 * SECOND);
        votes.record(0, sample(now, 0, 0, true));
        assert!(interval(&votes, now).unwrap().earliest <= now - SECOND);
    }

    #[test]
    fn an_announced_leap_widens_every_page_that_reaches_midnight_until_a_later_sample() {
        let mut votes = votes(1);
        let wide = |votes: &Votes, now| interval(votes, now).unwrap().uncertainty().as_secs() >= 1;
        votes.record(0, sample(NEW_YEAR - 20 * SECOND, 0, 0, true));
        assert!(!wide(&votes, NEW_YEAR - 7 * SECOND));
        assert!(wide(&votes, NEW_YEAR - 6 * SECOND));
        assert!(wide(&votes, NEW_YEAR + 9 * SECOND));
        votes.record(0, sample(NEW_YEAR + 9 * SECOND, -SECOND, -SECOND, false));
        assert_eq!(
            interval(&votes, NEW_YEAR + 9 * SECOND),
            Ok(quorum::exactly(NEW_YEAR + 8 * SECOND))
        );
    }
}
