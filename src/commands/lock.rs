//! Runs a command under a lock, and ends it before the lock can pass to another.

use std::ffi::OsString;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};
use truekeeper_client::{Client, Member};

use super::Target;
use crate::interrupt::Interrupt;

#[derive(clap::Args)]
pub struct Lock {
    #[command(flatten)]
    target: Target,
    /// Give up if the lock is not free within this time, an hour at most
    #[arg(long, value_name = "D", default_value = "1h", value_parser = truetime::parse_duration)]
    wait: Duration,
    /// How long the lock outlives this process if it is killed
    #[arg(long, value_name = "D", default_value = "10s", value_parser = truetime::parse_duration)]
    session_timeout: Duration,
    /// What to run. TRUEKEEPER_FENCING_TOKEN holds the lock's token
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Lock {
    pub async fn run(self) -> anyhow::Result<()> {
        let (client, mut interrupt) = (self.target.options.client()?, Interrupt::listen()?);
        let client = client.in_session(&client.open_session(self.session_timeout).await?);
        let ended = self.hold(&client, &mut interrupt).await;
        // If this fails, the session expires.
        tokio::select! {
            _ = client.close_session() => {}
            () = interrupt.wait() => {}
        }
        let status = ended?;
        ensure!(status.success(), "the command ended with {status}");
        Ok(())
    }

    async fn hold(&self, client: &Client, interrupt: &mut Interrupt) -> anyhow::Result<ExitStatus> {
        let holder = format!("pid {}", std::process::id());
        let held = tokio::select! {
            held = client.lock(&self.target.path, holder, self.wait) => held?,
            () = interrupt.wait() => bail!("interrupted while waiting for the lock"),
        };
        let (mut child, mut lost) = (self.spawn(&held)?, std::pin::pin!(client.keep_alive()));
        loop {
            tokio::select! {
                status = child.wait() => return Ok(status?),
                () = interrupt.wait() => {
                    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id as i32)) {
                        kill_process(pid, Signal::TERM)?;
                    }
                }
                why = &mut lost => {
                    child.kill().await?;
                    bail!("killed the command, since the lock may be lost: {why}");
                }
            }
        }
    }

    fn spawn(&self, held: &Member) -> anyhow::Result<Child> {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).env("TRUEKEEPER_FENCING_TOKEN", held.token.to_string());
        command
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot run {:?}", self.command[0]))
    }
}
