//! The flags that all commands share: whom to ask, as whom, and how to print the answer.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use serde::Serialize;
use truekeeper_client::Client;

#[derive(clap::Args)]
pub struct Options {
    /// The HTTP address of any node's sidecar
    #[arg(long, value_name = "URL", env = "TRUEKEEPER_SERVER")]
    #[arg(default_value = "http://127.0.0.1:8080")]
    server: String,
    /// A file that holds USER:PASSWORD, for znodes with an ACL
    #[arg(long, value_name = "FILE", env = "TRUEKEEPER_CREDENTIALS_FILE")]
    credentials_file: Option<PathBuf>,
    /// Print JSON, as the API gives it
    #[arg(long)]
    pub json: bool,
}

/// The reader of standard output, such as `head`, has all that it wants.
#[derive(Debug)]
pub struct ReaderGone;

impl std::fmt::Display for ReaderGone {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("standard output was closed")
    }
}

impl Options {
    pub fn client(&self) -> anyhow::Result<Client> {
        let client = Client::new(&self.server).context("cannot use --server")?;
        let Some(file) = &self.credentials_file else { return Ok(client) };
        let text = fs::read_to_string(file)
            .with_context(|| format!("cannot read --credentials-file {}", file.display()))?;
        let login = text.lines().next().and_then(|line| line.split_once(':'));
        let (user, password) = login.context("--credentials-file must hold USER:PASSWORD")?;
        Ok(client.as_user(user, password))
    }

    pub fn print<T: Serialize>(
        &self,
        answer: &T,
        show: impl FnOnce(&T) -> String,
    ) -> anyhow::Result<()> {
        print_line(&if self.json { serde_json::to_string_pretty(answer)? } else { show(answer) })
    }
}

/// Prints nothing for no text.
pub fn print_line(text: &str) -> anyhow::Result<()> {
    match text.trim_end_matches('\n') {
        "" => Ok(()),
        text => print_bytes(format!("{text}\n").as_bytes()),
    }
}

pub fn print_bytes(bytes: &[u8]) -> anyhow::Result<()> {
    let mut stdout = io::stdout();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(anyhow::anyhow!(ReaderGone)),
        written => written.context("cannot write to standard output"),
    }
}
