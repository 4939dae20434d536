//! The commands that ask a sidecar's HTTP API.

mod holding;
mod options;
mod shell;
mod show;
mod show_znodes;
mod table;
mod znodes;

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use anyhow::anyhow;
use truekeeper_client::Error;

use options::Options;

#[derive(clap::Subcommand)]
pub enum Command {
    #[command(flatten)]
    Znodes(znodes::Command),
    /// Run a command while holding a lock
    Lock(holding::Lock),
    /// Run for leader, or show who leads
    Elect(holding::Elect),
    /// Show the nodes, the shards and their leaders
    Status(Options),
    /// Show the time interval and its sources
    Time(Options),
    /// Show which shard holds a path, whether or not it exists
    Where(Target),
    /// Type these commands at a prompt, with a history and completion of paths
    Shell(Options),
    #[command(hide = true)]
    Guard,
}

#[derive(clap::Args)]
pub struct Target {
    /// A znode's path, such as /app/config
    path: String,
    #[command(flatten)]
    options: Options,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(command: Command) -> anyhow::Result<()> {
    match dispatch(command).await {
        Err(error) if error.is::<options::ReaderGone>() => Ok(()),
        Err(error) => Err(error.downcast().map_or_else(|other| other, explain)),
        done => done,
    }
}

async fn dispatch(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Znodes(command) => command.run().await,
        Command::Lock(lock) => exit_as(lock.run().await?),
        Command::Elect(elect) => exit_as(elect.run().await?),
        Command::Shell(options) => exit_as(shell::run(options).await?),
        Command::Guard => holding::run_guard().await,
        Command::Status(options) => options.print(&options.client()?.status().await?, show::status),
        Command::Time(options) => options.print(&options.client()?.time().await?, show::time),
        Command::Where(Target { path, options }) => {
            options.print(&options.client()?.placement(&path).await?, show::placement)
        }
    }
}

/// Ends with a child's status, in a shell's notation.
fn exit_as(status: ExitStatus) -> ! {
    std::process::exit(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1))
}

fn explain(error: Error) -> anyhow::Error {
    let unknown = error.is_outcome_unknown();
    match error {
        Error::Unreachable { server, source } => {
            let cause = anyhow::Error::new(source).root_cause().to_string();
            if unknown {
                return anyhow!("no answer from {server}: {cause}; a write may yet take effect");
            }
            anyhow!(
                "cannot reach {server}: {cause}; start a cluster with `truekeeper dev`, \
                 or name a sidecar's HTTP port with --server"
            )
        }
        Error::Refused(problem) => anyhow!(table::printable(&problem.detail)),
        other => other.into(),
    }
}
