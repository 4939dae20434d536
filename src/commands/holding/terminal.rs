//! Lends the controlling terminal to another process group, as a shell does.

use std::fs::File;
use std::io::{self, IsTerminal};

use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};

/// Takes the terminal back when it is dropped.
pub struct Terminal {
    device: File,
    borrower: Pid,
}

impl Terminal {
    /// It lends at once, except in a pipeline, where another program may need the terminal.
    pub fn open(borrower: rustix::process::Pid) -> Option<Self> {
        let borrower = Pid::from_raw(borrower.as_raw_pid());
        let terminal = Self { device: File::open("/dev/tty").ok()?, borrower };
        if io::stdin().is_terminal() && io::stdout().is_terminal() {
            terminal.lend();
        }
        Some(terminal)
    }

    /// Returns whether the borrower has it now. A background job has none to lend.
    pub fn lend(&self) -> bool {
        self.pass(getpgrp(), self.borrower).ok();
        tcgetpgrp(&self.device) == Ok(self.borrower)
    }

    fn pass(&self, from: Pid, to: Pid) -> nix::Result<()> {
        if tcgetpgrp(&self.device)? != from {
            return Ok(());
        }
        // From the background, the call would stop this process.
        let mask = SigSet::from(Signal::SIGTTOU).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        tcsetpgrp(&self.device, to).and(mask.thread_set_mask())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.pass(self.borrower, getpgrp()).ok();
    }
}
