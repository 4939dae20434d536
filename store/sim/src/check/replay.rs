//! P2 and P7: the plain tree, given the writes in zxid order, gives every reply that was heard.

use truekeeper_wire::{OpResult, Reply, Request, Stat};

use super::Timeline;
use super::timeline::Exchange;
use crate::history::{Outcome, is_write};
use crate::tree::Tree;
use crate::violation::ensure;
use crate::{Promise, Violation};

enum Step<'a> {
    Write(&'a Exchange<'a>),
    End { session: i64 },
    Read(&'a Exchange<'a>),
}

/// Returns the tree, with its past.
pub fn check(timeline: &Timeline) -> Result<Tree, Violation> {
    let requests = timeline.placed().filter(|(_, exchange)| {
        *exchange.request != Request::CloseSession && !exchange.met_an_ended_session()
    });
    let requests = requests.map(|(zxid, exchange)| {
        (
            zxid,
            if is_write(exchange.request) { Step::Write(exchange) } else { Step::Read(exchange) },
        )
    });
    let ends = timeline.ends.iter().map(|(&session, &zxid)| (zxid, Step::End { session }));
    let mut steps = Vec::from_iter(requests.chain(ends));
    steps.sort_by_key(|(zxid, step)| (*zxid, matches!(step, Step::Read(_))));

    let compare = |exchange: &Exchange, due: Outcome, promise: Promise| {
        let tidy = |mut outcome: Outcome| {
            outcome.iter_mut().for_each(|reply| tidy(reply, timeline.history.time_shifted));
            outcome
        };
        match (exchange.outcome.cloned().map(tidy), tidy(due)) {
            (Some(heard), due) if heard != due => {
                Err(promise.broken(format!("{exchange}\n    gave {heard:?}\n    not  {due:?}")))
            }
            _ => Ok(()),
        }
    };
    let (mut tree, mut last_write) = (Tree::new(), 0);
    for (zxid, step) in steps {
        if !matches!(step, Step::Read(_)) {
            ensure!(zxid > last_write, OneOrder, "two writes have the zxid {zxid}");
            last_write = zxid;
        }
        match step {
            Step::End { session } => _ = tree.write(&Request::CloseSession, session, zxid),
            Step::Write(write) if timeline.history.ran_out_of_room && write.found_no_room() => {}
            Step::Write(write) => {
                let changes = tree.changes.len();
                let due = tree.write(write.request, write.session, zxid);
                let is_possible = write.outcome.is_some() || tree.changes.len() > changes;
                ensure!(is_possible, OneOrder, "{write} took effect, but must give {due:?}");
                compare(write, due, Promise::OneOrder)?;
            }
            Step::Read(read) => {
                compare(read, tree.read(read.request, read.session), Promise::Reads)?;
            }
        }
    }
    Ok(tree)
}

pub fn forget_times(stat: &mut Stat) {
    (stat.ctime, stat.mtime) = (0, 0);
}

/// Takes out what may differ from the plain tree: the order of lists, and times after a shift.
fn tidy(reply: &mut Reply, time_shifted: bool) {
    if let Reply::Children(names) | Reply::ChildrenStat(names, _) = reply {
        names.sort();
    }
    match reply {
        Reply::Stat(stat)
        | Reply::PathStat(_, stat)
        | Reply::Data(_, stat)
        | Reply::ChildrenStat(_, stat)
            if time_shifted =>
        {
            forget_times(stat);
        }
        Reply::Multi(results) => {
            for result in results {
                if let OpResult::Done { reply, .. } = result {
                    tidy(reply, time_shifted);
                }
            }
        }
        _ => {}
    }
}
