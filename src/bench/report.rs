//! The result of a run, for a person or as JSON.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};

use anyhow::ensure;
use clap::ValueEnum;
use serde::Serialize;

use super::Options;
use super::load::Tally;
use super::workload::Workload;

#[derive(Serialize)]
pub struct Report {
    workload: Workload,
    sessions: u16,
    in_flight: u16,
    value_size: u32,
    seconds: f64,
    /// Successes within the measured period.
    requests: u64,
    requests_per_second: f64,
    latency_us: Latencies,
    errors: u64,
    errors_by_code: BTreeMap<String, u64>,
}

#[derive(Serialize)]
struct Latencies {
    p50: f64,
    p90: f64,
    p99: f64,
    p999: f64,
    max: f64,
}

impl Report {
    pub fn new(options: &Options, tally: &Tally) -> Self {
        let micros = |quantile| tally.latencies.value_at_quantile(quantile) as f64 / 1e3;
        let (requests, seconds) = (tally.latencies.len(), tally.period().as_secs_f64());
        Self {
            workload: options.workload,
            sessions: options.sessions,
            in_flight: options.in_flight,
            value_size: options.value_size,
            seconds,
            requests,
            requests_per_second: if requests == 0 { 0.0 } else { requests as f64 / seconds },
            latency_us: Latencies {
                p50: micros(0.5),
                p90: micros(0.9),
                p99: micros(0.99),
                p999: micros(0.999),
                max: micros(1.0),
            },
            errors: tally.errors.values().sum(),
            errors_by_code: tally
                .errors
                .iter()
                .map(|(code, n)| (format!("{code:?}"), *n))
                .collect(),
        }
    }

    pub fn print(&self, json: bool) -> anyhow::Result<()> {
        let text = if json { serde_json::to_string(self)? } else { self.to_string() };
        Ok(writeln!(io::stdout(), "{text}")?)
    }

    /// Fails a run whose figures cannot be trusted.
    pub fn verdict(&self) -> anyhow::Result<()> {
        let kinds: Vec<_> =
            self.errors_by_code.iter().map(|(code, n)| format!("{n} {code}")).collect();
        ensure!(kinds.is_empty(), "requests failed: {}", kinds.join(", "));
        ensure!(self.requests > 0, "no reply arrived in the measured period; raise --duration");
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { sessions, in_flight, value_size, seconds, requests, errors, .. } = self;
        let Latencies { p50, p90, p99, p999, max } = self.latency_us;
        let workload = self.workload.to_possible_value().expect("no workload is hidden");
        let (workload, rate) = (workload.get_name(), self.requests_per_second);
        writeln!(
            f,
            "workload    {workload}, {sessions} sessions x {in_flight} in flight, {value_size} bytes"
        )?;
        writeln!(f, "throughput  {rate:.0} requests/s ({requests} in {seconds:.1} s)")?;
        writeln!(
            f,
            "latency µs  p50 {p50:.0}, p90 {p90:.0}, p99 {p99:.0}, p99.9 {p999:.0}, max {max:.0}"
        )?;
        write!(f, "errors      {errors}")
    }
}
