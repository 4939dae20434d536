//! A command and all that it starts, as one process group that ends before its lock can pass on.

use std::ffi::OsString;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::Context;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use truekeeper_client::Id;

use super::guard::Guard;
use super::terminal::Terminal;
use crate::interrupt::Interrupt;

const STOP_POLL: Duration = Duration::from_millis(100);

pub struct Job {
    child: Child,
    guard: Guard,
    safe_until: watch::Receiver<Instant>,
    terminal: Option<Terminal>,
}

impl Job {
    pub async fn start(
        words: &[OsString],
        token: Id,
        mut safe_until: watch::Receiver<Instant>,
    ) -> anyhow::Result<Self> {
        let mut guard = Guard::start().await.context("cannot start the command's guard")?;
        let deadline = *safe_until.borrow_and_update();
        guard.allow_until(deadline).await?;
        let terminal = Terminal::open(guard.group);
        // Ctrl-Z would stop the heartbeats, and so cost the lock.
        drop(signal(SignalKind::from_raw(Signal::TSTP.as_raw()))?);
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).env("TRUEKEEPER_FENCING_TOKEN", token.to_string());
        let child = command.process_group(guard.group.as_raw_pid()).spawn();
        let child = child.with_context(|| format!("cannot run {:?}", words[0]))?;
        Ok(Self { child, guard, safe_until, terminal })
    }

    /// Until the command ends, passes new deadlines to the guard and interruptions to the group.
    pub async fn wait(&mut self, interrupt: &mut Interrupt) -> anyhow::Result<ExitStatus> {
        loop {
            tokio::select! {
                biased;
                status = self.child.wait() => return Ok(status?),
                Ok(()) = self.safe_until.changed() => {
                    let deadline = *self.safe_until.borrow();
                    let told = self.guard.allow_until(deadline).await;
                    told.context("killed the command, since its guard has ended")?;
                }
                () = interrupt.wait() => {
                    kill_process_group(self.guard.group, Signal::TERM)?;
                    kill_process_group(self.guard.group, Signal::CONT)?;
                }
                () = sleep(STOP_POLL), if self.terminal.is_some() => self.resume_on_terminal()?,
            }
        }
    }

    /// A command is stopped when it uses a terminal that it does not have, and by Ctrl-Z.
    fn resume_on_terminal(&self) -> std::io::Result<()> {
        let pid = self.child.id().and_then(|id| Pid::from_raw(id as i32));
        let asked = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let stopped = pid.is_some_and(|pid| matches!(waitid(WaitId::Pid(pid), asked), Ok(Some(_))));
        if stopped && self.terminal.as_ref().is_some_and(Terminal::lend) {
            kill_process_group(self.guard.group, Signal::CONT)?;
        }
        Ok(())
    }

    /// Kills what is left of the group, and the command even if it has moved to another.
    pub async fn kill(mut self) -> std::io::Result<()> {
        self.guard.kill_group().await?;
        self.child.kill().await
    }
}
