//! One child of `dev`: this same binary as a node or a sidecar, with its log and its pid file.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::ExitStatus;

use anyhow::Context;
use rustix::process::{
    Pid, Signal, getpid, getppid, kill_process, set_parent_process_death_signal,
};
use tokio::process::{Child, Command};

use super::folder::{Folder, write_whole};

/// How much of the end of a log explains a death.
const LAST_LINES: usize = 5;
const LAST_BYTES: u64 = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Node,
    Sidecar,
}

impl Role {
    fn subcommand(self) -> &'static str {
        match self {
            Self::Node => "node",
            Self::Sidecar => "sidecar",
        }
    }
}

pub struct Process {
    pub role: Role,
    pub index: usize,
    command: Command,
    pid_file: PathBuf,
    log_file: PathBuf,
    /// Where in the log the present run began.
    log_start: u64,
    /// `None` while the process is down.
    child: Option<Child>,
}

impl Process {
    pub fn new(role: Role, index: usize, folder: &Folder) -> anyhow::Result<Self> {
        let home = folder.node(index);
        let mut command =
            Command::new(std::env::current_exe().context("cannot find this program")?);
        command
            .arg(role.subcommand())
            .current_dir(&home)
            // The folder then stays locked until its last process is gone.
            .stdin(folder.share_lock()?)
            // Ctrl-C reaches only `dev`, which stops the processes in order.
            .process_group(0);
        die_with_parent(&mut command);
        Ok(Self {
            role,
            index,
            command,
            pid_file: home.join(if role == Role::Node { "pid" } else { "sidecar-pid" }),
            log_file: home.join(role.subcommand()).with_extension("log"),
            log_start: 0,
            child: None,
        })
    }

    /// Adds `--name=value` for each of `values`.
    pub fn flag(&mut self, name: &str, values: impl IntoIterator<Item: AsRef<OsStr>>) -> &mut Self {
        for value in values {
            let mut flag = OsString::from(format!("--{name}="));
            flag.push(value);
            self.command.arg(flag);
        }
        self
    }

    /// Adds `--name` if `on`.
    pub fn switch(&mut self, name: &str, on: bool) -> &mut Self {
        self.command.args(on.then(|| format!("--{name}")));
        self
    }

    pub fn start(&mut self) -> anyhow::Result<()> {
        let pid = self.spawn().with_context(|| format!("cannot start {self}"))?;
        write_whole(&self.pid_file, &pid.to_string())
    }

    fn spawn(&mut self) -> io::Result<u32> {
        fs::create_dir_all(self.log_file.with_file_name(super::folder::RUN_DIR))?;
        let log = File::options().append(true).create(true).open(&self.log_file)?;
        self.log_start = log.metadata()?.len();
        let child = self.command.stdout(log.try_clone()?).stderr(log).spawn()?;
        Ok(self.child.insert(child).id().expect("nothing has waited for the child yet"))
    }

    pub fn is_running(&self) -> bool {
        self.child.is_some()
    }

    /// Resolves when the running process ends. Safe to cancel.
    pub async fn exit(&mut self) -> io::Result<ExitStatus> {
        let Some(child) = &mut self.child else { return std::future::pending().await };
        let status = child.wait().await;
        self.child = None;
        status
    }

    pub fn signal(&self, signal: Signal) {
        // The id is still ours, since the child is not reaped. So the call cannot fail.
        if let Some(pid) = self.child.as_ref().and_then(|child| Pid::from_raw(child.id()? as i32)) {
            let _ = kill_process(pid, signal);
        }
    }

    /// The error that the latest run ended with, or else the end of its log.
    pub fn last_words(&self) -> String {
        let read = || -> io::Result<Vec<u8>> {
            let mut log = File::open(&self.log_file)?;
            let start = log.metadata()?.len().saturating_sub(LAST_BYTES).max(self.log_start);
            log.seek(SeekFrom::Start(start))?;
            let mut tail = Vec::new();
            log.read_to_end(&mut tail).map(|_| tail)
        };
        let tail = read().unwrap_or_default();
        let tail = String::from_utf8_lossy(&tail);
        let lines: Vec<_> = tail.lines().collect();
        let error = lines.iter().rposition(|line| line.starts_with("error: "));
        let first = error.unwrap_or(lines.len().saturating_sub(LAST_LINES));
        lines[first..].join("\n").trim_start_matches("error: ").to_owned()
    }

    pub fn log_file(&self) -> std::path::Display<'_> {
        self.log_file.display()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // A stale id could come to name someone else's process.
        let _ = fs::remove_file(&self.pid_file);
    }
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.role.subcommand(), self.index)
    }
}

/// Has the kernel kill the child when the thread that started it ends: here, the main thread.
#[allow(unsafe_code)]
fn die_with_parent(command: &mut Command) {
    let parent = getpid();
    let arm = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // The parent may have died before that took effect.
        if getppid() == Some(parent) { Ok(()) } else { Err(rustix::io::Errno::SRCH.into()) }
    };
    // SAFETY: the closure makes two system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(arm) };
}
