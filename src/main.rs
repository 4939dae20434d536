//! The one binary: parses the command line, sets up logging and hands over to a subcommand.
//!
//! Each subcommand builds the runtime that it needs. Logs and errors go to stderr, so stdout
//! holds only a command's result.

mod allocator;
mod bench;
mod commands;
mod dev;
mod interrupt;
mod recover;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand};
use tracing_subscriber::EnvFilter;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    /// What to log: a level, or levels by module such as `debug,openraft=info`
    #[arg(long, global = true, display_order = 900, value_name = "FILTER")]
    #[arg(env = "TRUEKEEPER_LOG", default_value = "info,openraft=off")]
    log: String,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a cluster on this machine, on loopback
    Dev(Box<dev::Options>),
    /// Load any server that speaks the ZooKeeper protocol, and report throughput and latency
    Bench(bench::Options),
    /// Run one node of a cluster, which serves ZooKeeper clients
    Node(Box<truekeeper_node::Options>),
    /// Start a cluster again from one node's data, after a majority has lost theirs for good
    ///
    /// Acknowledged writes may be lost, and all sessions end. It says what it found and asks first.
    /// Run it on one node only, as the user that the node runs as. The node may be running.
    Recover(recover::Options),
    /// Run the process beside a node that bounds the time and serves HTTP
    Sidecar(Box<truekeeper_sidecar::Options>),
    /// Run the Kubernetes operator
    Operator(truekeeper_operator::Options),
    #[command(flatten)]
    Ask(commands::Command),
    /// Print the script with which a shell completes these commands
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", with_causes(&error));
            ExitCode::FAILURE
        }
    }
}

fn run(cli: Cli) -> anyhow::Result<()> {
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_new(&cli.log).context("--log is not a valid filter")?)
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .init();

    if matches!(cli.command, Command::Node(_) | Command::Sidecar(_) | Command::Operator(_)) {
        allocator::keep_purging()?;
    }
    match cli.command {
        Command::Dev(options) => dev::run(*options, &cli.log),
        Command::Bench(options) => bench::run(options),
        Command::Node(options) => Ok(truekeeper_node::run(*options)?),
        Command::Recover(options) => recover::run(options),
        Command::Sidecar(options) => Ok(truekeeper_sidecar::run(*options)?),
        Command::Operator(options) => Ok(truekeeper_operator::run(options)?),
        Command::Ask(command) => commands::run(command),
        Command::Completions { shell } => {
            // The generator panics if a write fails.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "truekeeper", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    }
}

/// Joins an error and its causes, leaving out a cause that an outer message already quotes.
fn with_causes(error: &anyhow::Error) -> String {
    let mut text = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_of_all_subcommands_are_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn each_cause_is_printed_once() {
        let error =
            anyhow::anyhow!("disk full").context("cannot write: disk full").context("stopped");
        assert_eq!(with_causes(&error), "stopped: cannot write: disk full");
    }
}
