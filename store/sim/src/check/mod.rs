//! Checks a finished history against P1 to P7. P8 is checked while the cluster runs.

mod durability;
mod events;
mod real_time;
mod replay;
mod session_end;
mod session_order;
mod timeline;

use crate::Violation;
use crate::history::History;
use timeline::Timeline;

/// Each checker gives the first violation that it finds.
pub fn check(history: &History) -> Vec<Violation> {
    let timeline = Timeline::of(history);
    let verdicts = [
        durability::check(&timeline),
        replay::check(&timeline).and_then(|changes| events::check(history, &changes)),
        real_time::check_writes(&timeline),
        real_time::check_strong_reads(&timeline),
        session_order::check(&timeline),
        session_end::check_ephemerals(&timeline),
        session_end::check_fences(&timeline),
        session_end::check_leases(&timeline),
    ];
    verdicts.into_iter().filter_map(Result::err).collect()
}
