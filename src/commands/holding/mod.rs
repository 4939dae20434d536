//! `lock` and `elect`: come first in a queue, and stay there while a command runs.

mod guard;
mod job;
mod terminal;

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{anyhow, bail};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use truekeeper_client::{Client, Error, Member};

use super::{Target, show_znodes as show};
use crate::interrupt::Interrupt;
pub use guard::run as run_guard;
use job::Job;

/// The most that one request may wait.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
const RETRY: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Lock {
    #[command(flatten)]
    contender: Contender,
    /// What to run. TRUEKEEPER_FENCING_TOKEN holds the lock's token
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct Elect {
    #[command(flatten)]
    contender: Contender,
    /// What others see of this candidate, such as its address. Without it, show who leads
    value: Option<OsString>,
    /// What to run as the leader. Without it, lead until interrupted
    #[arg(last = true, requires = "value")]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
struct Contender {
    #[command(flatten)]
    target: Target,
    /// Give up if the turn has not come within this time
    #[arg(long, value_name = "D", value_parser = truetime::parse_duration)]
    wait: Option<Duration>,
    /// How long others must wait if this process is killed
    #[arg(long, value_name = "D", default_value = "10s", value_parser = truetime::parse_duration)]
    session_timeout: Duration,
}

impl Lock {
    pub async fn run(self) -> anyhow::Result<ExitStatus> {
        let Target { path, .. } = &self.contender.target;
        let holder = format!("pid {}", std::process::id());
        let ask = async |client: &Client, wait| client.lock(path, holder.clone(), wait).await;
        self.contender.run(ask, &self.command).await
    }
}

impl Elect {
    pub async fn run(self) -> anyhow::Result<ExitStatus> {
        let Target { path, options } = &self.contender.target;
        let Some(value) = self.value.map(OsString::into_vec) else {
            options.print(&options.client()?.election(path).await?, show::election)?;
            return Ok(ExitStatus::default());
        };
        let ask = async |client: &Client, wait| client.campaign(path, value.clone(), wait).await;
        self.contender.run(ask, &self.command).await
    }
}

impl Contender {
    async fn run(
        &self,
        ask: impl AsyncFn(&Client, Duration) -> Result<Member, Error>,
        command: &[OsString],
    ) -> anyhow::Result<ExitStatus> {
        let client = self.target.options.client()?;
        let client = client.in_session(&client.open_session(self.session_timeout).await?);
        let mut interrupt = Interrupt::listen()?;
        let ended = tokio::select! {
            first = self.come_first(async |wait| ask(&client, wait).await) => match first {
                Ok(first) => self.hold(&client, &first, command, &mut interrupt).await,
                Err(error) => Err(error.into()),
            },
            () = interrupt.wait() => Err(anyhow!("interrupted while waiting")),
        };
        // If this fails, the session expires.
        tokio::select! {
            _ = client.close_session() => {}
            () = interrupt.wait() => {}
        }
        ended
    }

    /// Asks again through an outage that the session can outlive.
    async fn come_first(
        &self,
        ask: impl AsyncFn(Duration) -> Result<Member, Error>,
    ) -> Result<Member, Error> {
        let (began, mut failing_since) = (Instant::now(), None);
        loop {
            let left = self.wait.map_or(Duration::MAX, |wait| wait.saturating_sub(began.elapsed()));
            let asked = Instant::now();
            match ask(left.min(LONGEST_WAIT)).await {
                Err(error) if error.code() == Some("held") && left > LONGEST_WAIT => {}
                Err(error) if error.may_pass() && !left.is_zero() => {
                    // A request that lasted has kept the session alive.
                    let since =
                        failing_since.filter(|_| asked.elapsed() < self.session_timeout / 2);
                    let since = *failing_since.insert(since.unwrap_or_else(Instant::now));
                    if since.elapsed() > self.session_timeout {
                        return Err(error);
                    }
                    sleep(RETRY).await;
                }
                outcome => return outcome,
            }
        }
    }

    async fn hold(
        &self,
        client: &Client,
        first: &Member,
        command: &[OsString],
        interrupt: &mut Interrupt,
    ) -> anyhow::Result<ExitStatus> {
        let (confirm, mut safe_until) = watch::channel(Instant::now());
        let mut lost = pin!(client.keep_alive_with(|until| confirm.send(until).unwrap_or(())));
        // The answer may have waited in the socket for longer than the session lived.
        tokio::select! {
            why = &mut lost => bail!("the turn came, but may have passed: {why}"),
            _ = safe_until.changed() => {}
        }
        if command.is_empty() {
            self.target.options.print(first, |leader| leader.token.to_string())?;
            return tokio::select! {
                why = lost => Err(anyhow!("the leadership may be lost: {why}")),
                () = interrupt.wait() => Ok(ExitStatus::default()),
            };
        }
        let mut job = Job::start(command, first.token, safe_until.clone()).await?;
        let ended = tokio::select! {
            status = job.wait(interrupt) => Ok(status),
            why = lost => Err(why),
        };
        job.kill().await?;
        let too_late = Instant::now() >= *safe_until.borrow();
        let why = match ended {
            // Its guard killed it while this process was stopped.
            Ok(Ok(status)) if status.signal().is_some() && too_late => Error::SessionInDoubt,
            Ok(status) => return status,
            Err(why) => why,
        };
        bail!("killed the command, since the lock may be lost: {why}")
    }
}
