//! Runs the sessions and counts their answers.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use futures::stream::FuturesUnordered;
use futures::{StreamExt, TryStreamExt, stream};
use hdrhistogram::Histogram;
use tokio::task::JoinSet;
use truekeeper_wire::{ErrorCode, Reply};

use super::connection::{Answer, Connection};
use super::report::Report;
use super::tree::Tree;
use super::workload::{Script, Workload};
use super::{Options, recipes};

/// Few enough for any server's listen queue.
const CONCURRENT_CONNECTS: usize = 32;

/// When to stop sending.
enum Limit {
    Until(Instant),
    /// How many requests are left to send.
    Requests(u64),
}

/// The state that all sessions share.
pub struct Tally {
    limit: Limit,
    /// The end of the warm-up.
    measure_from: Instant,
    last_answer: Instant,
    /// In nanoseconds, for each success that arrived in the measured period.
    pub latencies: Histogram<u64>,
    /// From the whole run, warm-up included.
    pub errors: BTreeMap<ErrorCode, u64>,
}

impl Tally {
    fn new(measure_from: Instant, limit: Limit) -> Self {
        let latencies = Histogram::new(3).expect("three significant digits are supported");
        Self { limit, measure_from, last_answer: measure_from, latencies, errors: BTreeMap::new() }
    }

    pub fn may_send(&mut self, now: Instant) -> bool {
        match &mut self.limit {
            Limit::Until(end) => now < *end,
            Limit::Requests(left) => left.checked_sub(1).map(|fewer| *left = fewer).is_some(),
        }
    }

    fn record(&mut self, Answer { outcome, sent, received }: Answer) {
        let late = matches!(self.limit, Limit::Until(end) if received >= end);
        match outcome {
            Err(error) => *self.errors.entry(error).or_default() += 1,
            Ok(_) if received < self.measure_from || late => {}
            Ok(_) => {
                self.latencies += (received - sent).as_nanos() as u64;
                self.last_answer = received;
            }
        }
    }

    /// Counts something that began at `sent` and has just succeeded.
    pub fn finished(&mut self, sent: Instant) {
        self.record(Answer { outcome: Ok(Reply::Empty), sent, received: Instant::now() });
    }

    /// The length of the measured period.
    pub fn period(&self) -> Duration {
        match self.limit {
            Limit::Until(end) => end - self.measure_from,
            Limit::Requests(_) => self.last_answer - self.measure_from,
        }
    }
}

/// Needs a `LocalSet`. A lost session ends the run with no report.
pub async fn run(options: &Options, tree: &Tree<'_>) -> anyhow::Result<Report> {
    let hosts = options.hosts.iter().cycle().take(options.sessions.into());
    if options.workload == Workload::Connect {
        return Ok(Report::new(options, &connect_at_once(hosts).await?));
    }
    let opening = stream::iter(hosts).map(|host| Connection::open(host));
    let connections: Vec<_> = opening.buffered(CONCURRENT_CONNECTS).try_collect().await?;

    let (start, warm) = (Instant::now(), options.warm_up);
    let tally = Rc::new(RefCell::new(match options.requests {
        Some(count) => Tally::new(start, Limit::Requests(count)),
        None => Tally::new(start + warm, Limit::Until(start + warm + options.duration)),
    }));
    if options.workload == Workload::Watch {
        let writer = Connection::open(&options.hosts[0]).await?;
        recipes::fan_out(writer, connections, tree, &tally).await?;
    } else {
        let mut sessions = JoinSet::new();
        for (session, connection) in connections.into_iter().enumerate() {
            let (tally, window) = (tally.clone(), options.in_flight.into());
            if options.workload == Workload::Lock {
                sessions.spawn_local(recipes::contend(connection, tree.subtree(0), tally));
            } else {
                sessions.spawn_local(drive(connection, tree.script(session), window, tally));
            }
        }
        while let Some(finished) = sessions.join_next().await {
            finished??;
        }
    }
    Ok(Report::new(options, &tally.borrow()))
}

async fn connect_at_once(hosts: impl Iterator<Item = &String>) -> anyhow::Result<Tally> {
    let start = Instant::now();
    let mut opening: FuturesUnordered<_> = hosts.map(|host| Connection::open(host)).collect();
    let (mut tally, mut connections) = (Tally::new(start, Limit::Requests(0)), Vec::new());
    while let Some(connection) = opening.try_next().await? {
        tally.finished(start);
        connections.push(connection);
    }
    join_all(connections.into_iter().map(Connection::close)).await;
    Ok(tally)
}

async fn drive(
    mut connection: Connection,
    script: Script,
    window: usize,
    tally: Rc<RefCell<Tally>>,
) -> anyhow::Result<()> {
    let mut requests = script.endless();
    let next = |now| tally.borrow_mut().may_send(now).then(|| requests.next()).flatten();
    connection.pipeline(window, next, |answer| tally.borrow_mut().record(answer)).await?;
    connection.close().await;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn successes_count_within_the_period_and_errors_always() {
        let start = Instant::now();
        let at = |second| start + Duration::from_secs(second);
        let mut tally = Tally::new(at(2), Limit::Until(at(4)));
        for second in 1..=5 {
            for outcome in [Ok(Reply::Empty), Err(ErrorCode::NoNode)] {
                tally.record(Answer { outcome, sent: start, received: at(second) });
            }
        }
        assert_eq!((tally.latencies.len(), tally.period()), (2, Duration::from_secs(2)));
        assert_eq!(tally.errors, BTreeMap::from([(ErrorCode::NoNode, 5)]));
    }

    #[test]
    fn a_request_limit_is_exact() {
        let now = Instant::now();
        let mut tally = Tally::new(now, Limit::Requests(3));
        assert_eq!((0..10).filter(|_| tally.may_send(now)).count(), 3);
    }
}
