//! Checks a finished history against the promises. P8 alone is checked while the cluster runs.

mod durability;
mod events;
mod past;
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
    let replayed = replay::check(&timeline);
    let tree = replayed.as_ref().ok();
    let verdicts = [
        durability::check(&timeline),
        replayed.as_ref().map(drop).map_err(Violation::clone),
        tree.map_or(Ok(()), |tree| events::check(history, &tree.changes)),
        tree.map_or(Ok(()), |tree| past::check(history, &tree.versions)),
        real_time::check_writes(&timeline, &(..)),
        real_time::check_strong_reads(&timeline, &(..)),
        real_time::check_calms(&timeline),
        session_order::check(&timeline),
        session_end::check_ephemerals(&timeline),
        session_end::check_fences(&timeline),
        session_end::check_leases(&timeline),
    ];
    verdicts.into_iter().filter_map(Result::err).collect()
}
