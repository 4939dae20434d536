//! How long a connection may act as if its session lives.
//!
//! The session lives for its timeout from the last confirmed heartbeat. The client is sent nothing
//! after a third of that and is cut off after two thirds, so it notices before its locks can pass
//! to another.

use std::time::{Duration, Instant};

const REPORT_RETRY: Duration = Duration::from_millis(100);

pub(super) struct Lease {
    pub timeout: Duration,
    /// When the last confirmed heartbeat left this node.
    confirmed: Instant,
    heard: Instant,
    next_report: Instant,
}

impl Lease {
    /// `asked` is when the session's opening or resumption left this node.
    pub fn new(timeout: Duration, asked: Instant, now: Instant) -> Self {
        Self { timeout, confirmed: asked, heard: now, next_report: asked + timeout / 6 }
    }

    /// For a connection that joins a session. It sends nothing before its first confirmed heartbeat.
    pub fn unconfirmed(timeout: Duration, now: Instant) -> Self {
        Self::new(timeout, now - timeout / 3, now)
    }

    pub fn hear(&mut self, now: Instant) {
        self.heard = now;
    }

    /// Whether to report a heartbeat now.
    pub fn take_report(&mut self, now: Instant) -> bool {
        let due = self.heard > self.confirmed && now >= self.next_report;
        if due {
            self.next_report = now + REPORT_RETRY;
        }
        due
    }

    pub fn confirm(&mut self, sent: Instant) {
        self.confirmed = self.confirmed.max(sent);
        self.next_report = self.confirmed + self.timeout / 6;
    }

    pub fn allows_output(&self, now: Instant) -> bool {
        now < self.confirmed + self.timeout / 3
    }

    pub fn has_run_out(&self, now: Instant) -> bool {
        now >= self.confirmed + self.timeout * 2 / 3
    }
}
