//! Ageing: what an interval that held at one instant says about another.

use std::time::Duration;

use crate::{Interval, RawInstant};

/// An interval that held the reference at one reading of the raw clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Anchor {
    pub at: RawInstant,
    pub interval: Interval,
    /// The most that the reference's rate can differ from the raw clock's.
    pub drift_ppm: u32,
}

impl Anchor {
    /// The interval at `now`, rounded outward. It widens in both directions of time.
    #[inline]
    pub fn aged(&self, now: RawInstant) -> Interval {
        let age = now.nanos_since(self.at);
        let drift = age.unsigned_abs().saturating_mul(self.drift_ppm.into()).div_ceil(1_000_000);
        Interval {
            earliest: self.interval.earliest.saturating_add(age).saturating_sub_unsigned(drift),
            latest: self.interval.latest.saturating_add(age).saturating_add_unsigned(drift),
        }
    }
}

/// An anchor, and the instant from which it may no longer be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bound {
    pub anchor: Anchor,
    pub expires: RawInstant,
}

impl Bound {
    /// The interval at `now`, unless it has expired or is too wide.
    #[inline]
    pub fn at(&self, now: RawInstant, max_uncertainty: Duration) -> Result<Interval, Unavailable> {
        if now >= self.expires {
            return Err(Unavailable::Expired);
        }
        let interval = self.anchor.aged(now);
        let uncertainty = interval.uncertainty();
        if uncertainty > max_uncertainty {
            return Err(Unavailable::TooWide { uncertainty, max: max_uncertainty });
        }
        Ok(interval)
    }
}

/// Why there is no interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    #[error("there is no time page; start the sidecar with the same --run-dir")]
    NoPage,
    #[error("the time page has format {0}; run the same release as node and as sidecar")]
    UnknownFormat(u32),
    #[error("the sidecar has no bound on the time yet")]
    NoBound,
    #[error("the bound on the time has expired: the sidecar has stopped or lost its time sources")]
    Expired,
    #[error("the time is uncertain by {uncertainty:.1?}, above the --max-uncertainty of {max:?}")]
    TooWide { uncertainty: Duration, max: Duration },
}

#[cfg(test)]
mod tests {
    use super::*;

    const ANCHOR: Anchor = Anchor {
        at: RawInstant::from_nanos(0),
        interval: Interval { earliest: 100, latest: 200 },
        drift_ppm: 200,
    };

    #[test]
    fn ageing_rounds_outward_in_both_directions() {
        let aged = |nanos| ANCHOR.aged(RawInstant::from_nanos(nanos));
        assert_eq!(aged(0), ANCHOR.interval);
        assert_eq!(aged(1), Interval { earliest: 100, latest: 202 });
        assert_eq!(aged(-1), Interval { earliest: 98, latest: 200 });
        assert_eq!(aged(1_000_000), Interval { earliest: 999_900, latest: 1_000_400 });
    }

    #[test]
    fn a_bound_ends_at_its_expiry_or_the_limit() {
        let bound = Bound { anchor: ANCHOR, expires: RawInstant::from_nanos(2_000_000) };
        let at = |nanos, max| bound.at(RawInstant::from_nanos(nanos), Duration::from_nanos(max));
        assert!(at(1_000_000, 250).is_ok());
        assert!(matches!(at(1_000_000, 249), Err(Unavailable::TooWide { .. })));
        assert_eq!(at(2_000_000, 1_000), Err(Unavailable::Expired));
    }
}
