//! The commands that read and write znodes.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read};
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use anyhow::Context;
use truekeeper_client::{Data, Depth, Lifetime, Op, Snapshot, Transaction, When, WriteOptions};

use super::options::{MAX_INPUT_BYTES, print_bytes, print_line, read_text};
use super::{Options, Target, show_znodes as show};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a znode's data: exactly into a pipe or file, escaped on a terminal
    Get(Reading),
    /// List a znode's children
    Ls(Reading),
    /// Show a subtree as of one timestamp
    Tree(Reading),
    /// Show a znode's metadata
    Stat(Reading),
    /// Create a znode, and print its path
    Create {
        #[command(flatten)]
        target: Target,
        /// Its data, or - to read standard input
        #[arg(default_value = "")]
        value: OsString,
        /// Append a counter to its name
        #[arg(long)]
        sequential: bool,
        /// Delete it once it has no child and has not been set for this long
        #[arg(long, value_name = "D", value_parser = truetime::parse_duration)]
        ttl: Option<Duration>,
    },
    /// Set a znode's data, or create it
    Set {
        #[command(flatten)]
        target: Target,
        /// The data, or - to read standard input
        value: OsString,
        /// Only if it exists and has this version
        #[arg(long, value_name = "N")]
        version: Option<u32>,
        /// Create the ancestors that are missing
        #[arg(long, short)]
        parents: bool,
    },
    /// Delete a znode
    Rm {
        #[command(flatten)]
        target: Target,
        /// Only if it has this version
        #[arg(long, value_name = "N")]
        version: Option<u32>,
        /// Delete its subtree too
        #[arg(long, short)]
        recursive: bool,
    },
    /// Run the transaction on standard input, given as for POST /v1/txn
    Txn(Options),
    /// Print each change to a znode as it happens
    Watch(Following),
    /// List the recent changes to a znode
    History(Following),
}

#[derive(clap::Args)]
pub struct Reading {
    #[command(flatten)]
    target: Target,
    /// Read the past: a zxid, an RFC 3339 time, or a span back from now such as -5m
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    at: Option<When>,
}

#[derive(clap::Args)]
pub struct Following {
    #[command(flatten)]
    target: Target,
    /// Start after a zxid, an RFC 3339 time, or a span back from now such as -5m
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    after: Option<When>,
    /// Cover its subtree too
    #[arg(long, short)]
    recursive: bool,
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Get(reading) if reading.target.options.json || io::stdout().is_terminal() => {
                reading.print(Depth::Znode, show::data).await
            }
            Self::Get(reading) => {
                print_bytes(&reading.read(Depth::Znode).await?.data.unwrap_or_default().0)
            }
            Self::Ls(reading) => {
                let depth = if reading.at.is_some() { Depth::Children } else { Depth::Names };
                reading.print(depth, show::names).await
            }
            Self::Tree(reading) => reading.print(Depth::Subtree, show::tree).await,
            Self::Stat(reading) => reading.print(Depth::Znode, show::stat).await,
            Self::Create { target: Target { path, options }, value, sequential, ttl } => {
                let millis = ttl.map(|ttl| ttl.as_millis().try_into().unwrap_or(u64::MAX));
                let lifetime = millis.map_or(Lifetime::Persistent, Lifetime::TtlMs);
                let data = Data(bytes_of(value)?);
                let create = Op::Create { path, data, acl: None, lifetime, sequential };
                options.print(&options.client()?.transact([create]).await?, show::paths)
            }
            Self::Set { target: Target { path, options }, value, version, parents } => {
                let (client, how) = (options.client()?, WriteOptions { version, parents });
                options.print(&client.put_with(&path, bytes_of(value)?, how).await?, nothing)
            }
            Self::Rm { target: Target { path, options }, version, recursive } => {
                options.print(&options.client()?.delete(&path, version, recursive).await?, nothing)
            }
            Self::Txn(options) => {
                let text = read_text(io::stdin()).context("cannot read standard input")?;
                let Transaction { ops } =
                    serde_json::from_str(&text).context("standard input is not a transaction")?;
                options.print(&options.client()?.transact(ops).await?, show::results)
            }
            Self::Watch(Following { target: Target { path, options }, after, recursive }) => {
                let mut watch = options.client()?.watch(&path, recursive, after).await?;
                loop {
                    let event = watch.next().await?;
                    print_line(&match options.json {
                        true => serde_json::to_string(&event)?,
                        false => show::changes(&event.changes),
                    })?;
                }
            }
            Self::History(Following { target: Target { path, options }, after, recursive }) => {
                let history = options.client()?.history(&path, recursive, after).await?;
                options.print(&history, |history| show::changes(&history.changes))
            }
        }
    }
}

impl Reading {
    async fn read(&self, depth: Depth) -> anyhow::Result<Snapshot> {
        Ok(self.target.options.client()?.read(&self.target.path, depth, self.at).await?)
    }

    async fn print(&self, depth: Depth, show: fn(&Snapshot) -> String) -> anyhow::Result<()> {
        self.target.options.print(&self.read(depth).await?, show)
    }
}

fn nothing<T>(_: &T) -> String {
    String::new()
}

fn bytes_of(value: OsString) -> anyhow::Result<Vec<u8>> {
    if value != "-" {
        return Ok(value.into_vec());
    }
    let mut bytes = Vec::new();
    let read = io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut bytes);
    read.map(|_| bytes).context("cannot read standard input")
}
