//! When a clock moves to a set of one clock more or fewer.
//!
//! A set is the clocks numbered below its size. Each clock is in one set, which its mark records,
//! and only that set's sidecars count it. Majorities of two sets that differ by one clock share a
//! clock, so those two may give the time at once. Sets further apart may not, and so a clock moves
//! only when both of these hold:
//!
//! - For an expiry, every listed clock has had the same list, and a majority of the old set have
//!   been in one of the two sets. So no page from a third set is still in use.
//! - It has passed the `latest` that this majority gave after that. So it is above every `earliest`
//!   that a third set ever gave.

use truetime::{Interval, RawInstant};

use super::SILENCE;
use super::dial::Mark;

/// In a smaller set, one lost mark would leave no majority to witness the larger set's time.
const SMALLEST_AFTER_SHRINKING: usize = 3;

/// Counts of clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    /// The set that a clock is in.
    pub set: usize,
    /// Its sidecar's list, and so the set that it is to be in.
    pub listed: usize,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ResizeError {
    #[error(
        "this clock is one of {set}, and --clock-peers lists {listed}; \
         add or remove one clock at a time"
    )]
    TooFar { set: usize, listed: usize },
    #[error(
        "this clock is one of {set}, and --clock-peers lists {listed}; \
         a set cannot shrink below {SMALLEST_AFTER_SHRINKING}"
    )]
    TooFew { set: usize, listed: usize },
}

impl Sizes {
    /// A clock with no mark of its own is in the set that it lists.
    pub fn new(mark: Option<Mark>, listed: usize) -> Result<Self, ResizeError> {
        let set = mark.map(|mark| mark.set).filter(|&set| set != Mark::NO_SET).unwrap_or(listed);
        if set.abs_diff(listed) > 1 {
            Err(ResizeError::TooFar { set, listed })
        } else if listed < set.min(SMALLEST_AFTER_SHRINKING) {
            Err(ResizeError::TooFew { set, listed })
        } else {
            Ok(Self { set, listed })
        }
    }

    /// Whether `set` is the one that this clock leaves or the one that it enters.
    pub fn spans(self, set: usize) -> bool {
        set == self.set || set == self.listed
    }
}

#[derive(Clone, Copy, Default)]
pub enum Resize {
    #[default]
    Unagreed,
    AgreedSince(RawInstant),
    MustPass(i64),
}

impl Resize {
    /// Returns whether a clock at `value` may move. `agreed` is the old set's time, for as long as
    /// all listed clocks have the same list.
    pub fn advance(&mut self, agreed: Option<Interval>, value: i64, now: RawInstant) -> bool {
        *self = match (*self, agreed) {
            (_, None) => Self::Unagreed,
            (Self::Unagreed, Some(_)) => Self::AgreedSince(now),
            (Self::AgreedSince(since), Some(time)) if now >= since + SILENCE => {
                Self::MustPass(time.latest)
            }
            (unchanged, Some(_)) => unchanged,
        };
        matches!(*self, Self::MustPass(latest) if value >= latest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::quorum::exactly;

    #[test]
    fn a_list_may_differ_by_one_clock_but_not_shrink_below_three() {
        let mark = |set| Some(Mark { limit: 0, reading: None, set });
        let allowed = |set| (1..=5).filter(move |&listed| Sizes::new(mark(set), listed).is_ok());
        let table: Vec<Vec<_>> = (1..=5).map(|set| allowed(set).collect()).collect();
        assert_eq!(table, [&[1, 2][..], &[2, 3], &[3, 4], &[3, 4, 5], &[4, 5]]);
    }

    #[test]
    fn a_move_takes_an_unbroken_expiry_of_agreement_and_then_the_old_sets_latest() {
        let at = |silences| RawInstant::from_nanos(0) + SILENCE * silences;
        let mut resize = Resize::default();
        assert!(!resize.advance(Some(exactly(10)), 10, at(0)));
        assert!(!resize.advance(None, 10, at(1)));
        assert!(!resize.advance(Some(exactly(20)), 20, at(2)));
        assert!(!resize.advance(Some(exactly(30)), 29, at(3)));
        assert!(resize.advance(Some(exactly(40)), 30, at(4)));
    }
}
