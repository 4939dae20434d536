//! The commands that ask a sidecar's HTTP API.

mod show;
mod table;

use std::io::{self, Write};

use anyhow::{Context, bail};
use serde::Serialize;
use truekeeper_client::{Client, Error};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the nodes, the shards and their leaders
    Status(Options),
    /// Show the time interval and its sources
    Time(Options),
    /// Show which shard holds a path, whether or not it exists
    Where {
        /// A znode's path, such as /app/config
        path: String,
        #[command(flatten)]
        options: Options,
    },
}

#[derive(clap::Args)]
pub struct Options {
    /// The HTTP address of any node's sidecar
    #[arg(long, value_name = "URL", env = "TRUEKEEPER_SERVER")]
    #[arg(default_value = "http://127.0.0.1:8080")]
    server: String,
    /// Print JSON, as the API gives it
    #[arg(long)]
    json: bool,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Status(options) => options.print(Client::status, show::status).await,
        Command::Time(options) => options.print(Client::time, show::time).await,
        Command::Where { path, options } => {
            options.print(async |client| client.placement(&path).await, show::placement).await
        }
    }
}

impl Options {
    async fn print<T: Serialize>(
        &self,
        ask: impl AsyncFnOnce(&Client) -> Result<T, Error>,
        show: fn(&T) -> String,
    ) -> anyhow::Result<()> {
        let answer = match ask(&Client::new(&self.server).context("cannot use --server")?).await {
            Ok(answer) => answer,
            Err(Error::Unreachable { server, source }) => bail!(
                "cannot reach {server}: {}; start a cluster with `truekeeper dev`, \
                 or name a sidecar's HTTP port with --server",
                anyhow::Error::new(source).root_cause()
            ),
            Err(Error::Refused(problem)) => bail!(table::printable(&problem.detail)),
            Err(error) => return Err(error.into()),
        };
        let text = if self.json { serde_json::to_string_pretty(&answer)? } else { show(&answer) };
        match writeln!(io::stdout(), "{}", text.trim_end()) {
            // The reader, such as `head`, has all that it wants.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to standard output"),
        }
    }
}
