//! Leap seconds. UTC jumps by one second against the raw clock as a month ends.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use truetime::{Interval, RawInstant, nanos};

use super::Sample;

const LEAP: Duration = Duration::from_secs(1);
/// A source that still announces the leap this soon after midnight may not have applied it yet.
const LAG: Duration = Duration::from_secs(60);

/// The sample aged to `now`, and widened by a second if an announced leap can come by `until`.
pub fn aged(sample: &Sample, now: RawInstant, until: RawInstant) -> Interval {
    let interval = sample.anchor.aged(now);
    // A deleted second is the month's last, so the jump can come one second early.
    let reach = sample.anchor.aged(until).latest.saturating_add(nanos(LEAP));
    let since = sample.anchor.interval.earliest.saturating_sub(nanos(LAG));
    if sample.leap && month(since) != month(reach) { interval.widened(LEAP) } else { interval }
}

fn month(time: i64) -> (i16, i8) {
    let time = Timestamp::from_nanosecond(time.into()).expect("an i64 spans under 300 years");
    let date = TimeZone::UTC.to_datetime(time);
    (date.year(), date.month())
}
