//! `truekeeper bench`: loads any server that speaks the ZooKeeper protocol.
//!
//! The load is a closed loop: each session keeps a fixed number of requests in flight. It often
//! shares its cores with the servers, so it runs on one thread, builds its requests beforehand,
//! and makes one read, one write and one clock reading for each batch of replies.
//!
//! It touches only znodes under names of its own, and removes them however the run went.

mod connection;
mod load;
mod recipes;
mod report;
mod tree;
mod workload;

use std::time::Duration;

use anyhow::{Context, ensure};
use clap::value_parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::interrupt::Interrupt;
use tree::Tree;
use workload::Workload;

#[derive(clap::Args)]
pub struct Options {
    /// The servers to load; sessions are spread over them evenly
    #[arg(long, required = true, value_delimiter = ',', value_name = "HOST:PORT,...")]
    #[arg(value_parser = host_and_port)]
    hosts: Vec<String>,
    /// What each session does
    #[arg(long, value_enum, default_value_t = Workload::Set)]
    workload: Workload,
    /// How many sessions to open, each on its own connection
    #[arg(long, default_value_t = 48, value_parser = value_parser!(u16).range(1..))]
    sessions: u16,
    /// How many requests each session keeps in flight
    #[arg(long, default_value_t = 32, value_parser = value_parser!(u16).range(1..))]
    in_flight: u16,
    /// The size of each value
    #[arg(long, value_name = "BYTES", default_value_t = 100)]
    #[arg(value_parser = value_parser!(u32).range(..=1_000_000))]
    value_size: u32,
    /// How many children the list workload lists
    #[arg(long, default_value_t = 100_000, value_parser = value_parser!(u32).range(..=5_000_000))]
    children: u32,
    /// How long to measure
    #[arg(long, default_value = "10s", value_parser = phase_length)]
    duration: Duration,
    /// How long to run before measuring
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = phase_length)]
    warm_up: Duration,
    /// Send and measure exactly this many requests, in place of a warm-up and a duration
    #[arg(long, conflicts_with_all = ["duration", "warm_up"])]
    #[arg(value_parser = value_parser!(u64).range(1..))]
    requests: Option<u64>,
    /// The existing znode to work under
    #[arg(long, value_name = "PATH", default_value = "/")]
    under: String,
    /// Leave the znodes in place afterwards
    #[arg(long)]
    keep: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

/// Reads one part of a ZooKeeper connection string, in which the port is optional.
fn host_and_port(text: &str) -> anyhow::Result<String> {
    let text = text.trim();
    ensure!(!text.is_empty(), "a host is missing");
    ensure!(!text.contains('/'), "write HOST:PORT alone, and give a chroot as --under");
    let has_port = text.contains(':') && !text.ends_with(']');
    Ok(if has_port { text.to_owned() } else { format!("{text}:2181") })
}

fn phase_length(text: &str) -> anyhow::Result<Duration> {
    let length = truetime::parse_duration(text)?;
    ensure!(length <= Duration::from_hours(24 * 365), "the limit is one year");
    Ok(length)
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(options: Options) -> anyhow::Result<()> {
    ensure!(!options.duration.is_zero(), "--duration must be more than zero");
    ensure!(options.under.starts_with('/'), "--under must be an absolute path");
    let files = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: files, maximum: files })?;
    let mut interrupt = Interrupt::listen()?;
    let mut tree = Tree::new(&options);

    let work = async {
        tree.plant().await.context("cannot create the znodes to work on")?;
        let report = tokio::task::LocalSet::new().run_until(load::run(&options, &tree)).await?;
        report.print(options.json)?;
        report.verdict()
    };
    let outcome = unless_interrupted(&mut interrupt, work).await;
    if options.keep {
        return outcome;
    }

    let removed = unless_interrupted(&mut interrupt, tree.remove()).await;
    let removed = removed.with_context(|| format!("cannot remove {}", tree.pattern()));
    if let (Err(_), Err(also)) = (&outcome, &removed) {
        tracing::warn!("{also:#}");
    }
    outcome.and(removed)
}

async fn unless_interrupted(
    interrupt: &mut Interrupt,
    work: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<()> {
    tokio::select! {
        outcome = work => outcome,
        () = interrupt.wait() => anyhow::bail!("interrupted"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_are_written_as_in_a_connection_string() {
        for (text, host) in [(" a:1", "a:1"), ("a", "a:2181"), ("[::1]", "[::1]:2181")] {
            assert_eq!(host_and_port(text).unwrap(), host);
        }
        assert!(host_and_port("a:1/app").unwrap_err().to_string().contains("--under"));
    }
}
