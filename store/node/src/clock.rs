//! The node's seam to the time interval, and the real one.

use std::cell::Cell;
use std::io;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};
use tokio::net::unix::pipe::Receiver;
use truetime::{Interval, Reader, Unavailable};

pub trait Clock {
    fn interval(&self) -> Result<Interval, Unavailable>;

    /// Rises when earlier intervals may have been wrong.
    fn faults(&self) -> u64;

    /// Makes the alarm ring after `wait` at the latest, to within microseconds.
    fn set_alarm(&self, wait: Duration);

    fn poll_alarm(&self, cx: &mut Context) -> Poll<()>;
}

/// The sidecar's page, and a timerfd: tokio's timers overshoot by several times a commit wait.
pub(crate) struct PageClock {
    page: Reader,
    /// Only its readiness is used.
    timer: Receiver,
    rings_at: Cell<Option<Instant>>,
}

/// A ring that is this much later is not worth a system call.
const ALARM_SLACK: Duration = Duration::from_micros(5);

impl PageClock {
    pub fn new(page: Reader) -> io::Result<Self> {
        let timer = time::timerfd_create(
            TimerfdClockId::Monotonic,
            TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC,
        )?;
        Ok(Self {
            page,
            timer: Receiver::from_owned_fd_unchecked(timer)?,
            rings_at: Cell::new(None),
        })
    }
}

impl Clock for PageClock {
    fn interval(&self) -> Result<Interval, Unavailable> {
        self.page.now()
    }

    fn faults(&self) -> u64 {
        self.page.faults()
    }

    fn set_alarm(&self, wait: Duration) {
        // Zero would turn the timer off.
        let wait = wait.max(Duration::from_nanos(1));
        let deadline = Instant::now() + wait;
        if self.rings_at.get().is_none_or(|rings_at| rings_at > deadline + ALARM_SLACK) {
            self.rings_at.set(Some(deadline));
            let it_value = Timespec::try_from(wait).expect("a wait is under 73 years");
            let once = Itimerspec { it_interval: Timespec::default(), it_value };
            time::timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once)
                .expect("the timer is valid");
        }
    }

    fn poll_alarm(&self, cx: &mut Context) -> Poll<()> {
        // Each ring is an edge, and setting the timer resets it, so it is never read.
        ready!(self.timer.poll_read_ready(cx)).expect("the runtime outlives the node");
        let _cleared = self.timer.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
        self.rings_at.set(None);
        Poll::Ready(())
    }
}
