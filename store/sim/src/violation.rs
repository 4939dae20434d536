//! What a run can find.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    Durability,
    OneOrder,
    ExternalConsistency,
    SessionOrder,
    Events,
    SessionEnd,
    /// The part of P6 that is measured in time: a client notices before its locks pass on.
    Lease,
    Reads,
    /// The part of P7 that needs the clock.
    Freshness,
    Progress,
    /// What needs the clock holds again once the clocks are right.
    ClockRecovery,
    /// A node panicked, or stopped for no reason that it was given.
    Survival,
}

impl Promise {
    /// Whether a wrong clock may break it (P9).
    pub fn needs_the_clock(self) -> bool {
        matches!(self, Self::ExternalConsistency | Self::Freshness | Self::Lease)
    }

    pub(crate) fn broken(self, how: impl Into<String>) -> Violation {
        Violation { promise: self, how: how.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub promise: Promise,
    pub how: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = match self.promise {
            Promise::Durability => "P1",
            Promise::OneOrder => "P2",
            Promise::ExternalConsistency => "P3",
            Promise::SessionOrder => "P4",
            Promise::Events => "P5",
            Promise::SessionEnd | Promise::Lease => "P6",
            Promise::Reads | Promise::Freshness => "P7",
            Promise::Progress => "P8",
            Promise::ClockRecovery => "P9",
            Promise::Survival => "crash",
        };
        write!(f, "{name}: {}", self.how)
    }
}

/// Returns a violation of a promise unless a condition holds.
macro_rules! ensure {
    ($holds:expr, $promise:ident, $($how:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::Promise::$promise.broken(format!($($how)+)));
        }
    };
}

pub(crate) use ensure;
