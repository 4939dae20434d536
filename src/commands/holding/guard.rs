//! A process that leads a locked command's process group, and kills the group when its parent
//! dies or falls silent. The parent cannot do that itself after SIGKILL or SIGSTOP.
//!
//! The parent writes deadlines to the guard's standard input, as readings of the raw clock.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, ensure};
use nix::sys::signal::SigSet;
use rustix::process::{Pid, Signal, getpgrp, getpid, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, Command};
use tokio::time::{Instant, timeout};
use truetime::RawInstant;

use crate::commands::options::print_bytes;

pub struct Guard {
    process: Child,
    deadlines: ChildStdin,
    /// It names this group for as long as `process` has not been waited for.
    pub group: Pid,
}

impl Guard {
    /// Returns once no signal to the group can end the guard, other than SIGKILL.
    pub async fn start() -> anyhow::Result<Self> {
        let mut command = Command::new("/proc/self/exe");
        command.arg0("truekeeper").arg("guard").process_group(0);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let group = process.id().and_then(|id| Pid::from_raw(id as i32)).context("it has no id")?;
        process.stdout.take().context("it has no output")?.read_u8().await?;
        Ok(Self { deadlines: process.stdin.take().context("it has no input")?, process, group })
    }

    pub async fn allow_until(&mut self, deadline: Instant) -> std::io::Result<()> {
        // In this order, a pause between the two readings only makes the deadline earlier.
        let now = RawInstant::now();
        let deadline = now + deadline.saturating_duration_since(Instant::now());
        self.deadlines.write_i64(deadline.as_nanos()).await
    }

    pub async fn kill_group(mut self) -> std::io::Result<()> {
        kill_process_group(self.group, Signal::KILL)?;
        self.process.wait().await.map(drop)
    }
}

pub async fn run() -> anyhow::Result<()> {
    ensure!(getpgrp() == getpid(), "only `lock` and `elect` start a guard");
    // The thread that reads the input inherits this.
    SigSet::all().thread_block()?;
    print_bytes(b"\n")?;
    let (mut deadlines, mut left) = (tokio::io::stdin(), Duration::MAX);
    while let Ok(Ok(deadline)) = timeout(left, deadlines.read_i64()).await {
        left = RawInstant::from_nanos(deadline).since(RawInstant::now());
    }
    Ok(kill_process_group(getpid(), Signal::KILL)?)
}
