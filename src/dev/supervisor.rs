//! Keeps the processes running, and stops them in order.

use std::collections::VecDeque;
use std::pin::pin;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::bail;
use futures::future::select_all;
use rustix::process::Signal;
use tokio::time::{Instant, sleep, sleep_until};

use super::process::{Process, Role};
use crate::interrupt::Interrupt;

const RESTART_DELAY: Duration = Duration::from_secs(1);
/// How long a process has between SIGTERM and SIGKILL.
const STOP_GRACE: Duration = Duration::from_secs(5);

pub struct Supervisor {
    processes: Vec<Process>,
    interrupt: Interrupt,
}

impl Supervisor {
    pub fn new(processes: Vec<Process>) -> anyhow::Result<Self> {
        Ok(Self { processes, interrupt: Interrupt::listen()? })
    }

    /// Runs until an interrupt. Start-up lasts until `serving` resolves.
    pub async fn run(
        mut self,
        serving: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        let outcome = self.supervise(serving).await;
        // A node needs its sidecar's time until the end.
        self.stop(Role::Node).await;
        self.stop(Role::Sidecar).await;
        outcome
    }

    async fn supervise(
        &mut self,
        serving: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        self.processes.iter_mut().try_for_each(Process::start)?;
        let mut serving = pin!(serving);
        let mut starting = true;
        let mut restarts = VecDeque::<(Instant, usize)>::new();
        loop {
            let next_restart = restarts.front().copied();
            let restart_due = async {
                let (due, position) = next_restart?;
                sleep_until(due).await;
                Some(position)
            };
            tokio::select! {
                biased;
                () = self.interrupt.wait() => return Ok(()),
                (status, position) = first_exit(&mut self.processes) => {
                    let (process, status) = (&self.processes[position], status?);
                    let log = process.log_file();
                    if starting {
                        let reason = process.last_words();
                        bail!("{process} ended at start-up ({status}): {reason}\nIts log is {log}");
                    }
                    tracing::warn!("{process} ended ({status}) and will restart; its log is {log}");
                    restarts.push_back((Instant::now() + RESTART_DELAY, position));
                }
                Some(position) = restart_due => {
                    restarts.pop_front();
                    self.processes[position].start()?;
                }
                outcome = &mut serving, if starting => {
                    outcome?;
                    starting = false;
                }
            }
        }
    }

    /// Ends every process of one role. A further interrupt cuts the grace short.
    async fn stop(&mut self, role: Role) {
        let mut stopping: Vec<_> =
            self.processes.iter_mut().filter(|p| p.role == role && p.is_running()).collect();
        for process in &stopping {
            process.signal(Signal::TERM);
            // Someone may have frozen it to see what the cluster does.
            process.signal(Signal::CONT);
        }
        tokio::select! {
            () = all_exit(&mut stopping) => return,
            () = sleep(STOP_GRACE) => {}
            () = self.interrupt.wait() => {}
        }
        for process in stopping.iter().filter(|process| process.is_running()) {
            tracing::warn!("{process} has not stopped; killing it");
            process.signal(Signal::KILL);
        }
        all_exit(&mut stopping).await;
    }
}

async fn first_exit(processes: &mut [Process]) -> (std::io::Result<ExitStatus>, usize) {
    let (status, position, _) = select_all(processes.iter_mut().map(|p| Box::pin(p.exit()))).await;
    (status, position)
}

async fn all_exit(processes: &mut [&mut Process]) {
    let running = processes.iter_mut().filter(|process| process.is_running());
    futures::future::join_all(running.map(|process| process.exit())).await;
}
