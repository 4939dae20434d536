//! Runs seeds, and prints the command that replays each failure.

use std::ops::Range;
use std::process::ExitCode;
use std::{fmt, io};

use clap::Parser;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::FormatTime;
use truekeeper_sim::{Scenario, replay_command, run};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs whole nodes under faults, and checks the promises
#[derive(Parser)]
struct Options {
    /// One seed, or a range such as 0..100 that leaves out its end
    #[arg(value_parser = parse_seeds)]
    seeds: Range<u64>,
    /// What to log: truekeeper_sim=info for the faults, truekeeper=debug for each request too
    #[arg(long, default_value = "off", value_parser = |text: &str| EnvFilter::try_new(text).map(|_| text.to_owned()))]
    log: String,
}

fn parse_seeds(text: &str) -> Result<Range<u64>, String> {
    let number = |text: &str| text.parse::<u64>().map_err(|why| format!("{text:?}: {why}"));
    let seeds = match text.split_once("..") {
        Some((first, end)) => number(first)?..number(end)?,
        None => number(text).map(|seed| seed..seed.saturating_add(1))?,
    };
    if seeds.is_empty() { Err("the range holds no seed".into()) } else { Ok(seeds) }
}

/// Simulated seconds since the first line of the log.
struct SimulatedTime(std::sync::OnceLock<tokio::time::Instant>);

impl FormatTime for SimulatedTime {
    fn format_time(&self, out: &mut Writer) -> fmt::Result {
        write!(out, "{:7.3}", self.0.get_or_init(tokio::time::Instant::now).elapsed().as_secs_f64())
    }
}

fn main() -> ExitCode {
    let Options { seeds, log } = Options::parse();
    let logger = tracing_subscriber::fmt().with_env_filter(log).with_writer(io::stderr);
    logger.with_ansi(false).with_timer(SimulatedTime(Default::default())).init();
    let (mut passed, mut failed, mut requests) = (0, 0, 0);
    for seed in seeds {
        let scenario = Scenario::of(seed);
        let report = run(&scenario);
        requests += report.history.connections.iter().map(|one| one.sent.len()).sum::<usize>();
        if report.violations.is_empty() {
            passed += 1;
        } else {
            failed += 1;
            println!("seed {seed} failed: {scenario:?}");
            report.violations.iter().for_each(|violation| println!("  {violation}"));
            println!("  replay: {}", replay_command(seed));
        }
    }
    println!("{passed} seeds passed and {failed} failed, with {requests} requests");
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
