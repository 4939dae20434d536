//! The flags that all commands share: whom to ask, as whom, and how to print the answer.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::{fs, process};

use anyhow::Context;
use serde::Serialize;
use truekeeper_client::Client;

/// More than any node takes, so the refusal comes from the node and names its limit.
pub const MAX_INPUT_BYTES: u64 = 17 << 20;

#[derive(clap::Args)]
pub struct Options {
    /// The HTTP address of any node's sidecar
    #[arg(long, value_name = "URL", env = "TRUEKEEPER_SERVER")]
    #[arg(default_value = "http://127.0.0.1:8080")]
    server: String,
    /// A file that holds USER:PASSWORD, for znodes with an ACL
    #[arg(long, value_name = "FILE", env = "TRUEKEEPER_CREDENTIALS_FILE")]
    credentials_file: Option<PathBuf>,
    /// A file that holds the admin token. It passes no ACL, so --credentials-file overrides it
    #[arg(long, value_name = "FILE", env = "TRUEKEEPER_TOKEN_FILE")]
    token_file: Option<PathBuf>,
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
        match (&self.credentials_file, &self.token_file) {
            (Some(file), _) => {
                let line = only_line(file, "--credentials-file")?;
                let login = line.split_once(':');
                let (user, password) =
                    login.context("--credentials-file must hold USER:PASSWORD")?;
                Ok(client.as_user(user, password))
            }
            (None, Some(file)) => Ok(client.as_admin(&only_line(file, "--token-file")?)),
            (None, None) => Ok(client),
        }
    }

    /// Makes these the defaults of another client command.
    pub fn pass_to(&self, command: &mut process::Command) {
        command.env("TRUEKEEPER_SERVER", &self.server).args(self.json.then_some("--json"));
        command.envs(self.token_file.iter().map(|file| ("TRUEKEEPER_TOKEN_FILE", file)));
        let credentials = self.credentials_file.iter();
        command.envs(credentials.map(|file| ("TRUEKEEPER_CREDENTIALS_FILE", file)));
    }

    pub fn print<T: Serialize>(
        &self,
        answer: &T,
        show: impl FnOnce(&T) -> String,
    ) -> anyhow::Result<()> {
        print_line(&if self.json { serde_json::to_string_pretty(answer)? } else { show(answer) })
    }
}

/// As in a node's file of users, comments and the space around a line do not count.
fn only_line(file: &Path, flag: &str) -> anyhow::Result<String> {
    let text = fs::File::open(file).and_then(read_text);
    let text = text.with_context(|| format!("cannot read {flag} {}", file.display()))?;
    let lines = text.lines().map(str::trim);
    match lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect::<Vec<_>>()[..] {
        [line] => Ok(line.into()),
        ref lines => anyhow::bail!("{flag} must hold one line, and holds {}", lines.len()),
    }
}

/// Reads UTF-8, without the mark that some editors put before it.
pub fn read_text(source: impl Read) -> io::Result<String> {
    Ok(io::read_to_string(source.take(MAX_INPUT_BYTES))?.trim_start_matches('\u{feff}').into())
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
