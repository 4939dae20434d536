//! The node's side of the page.
//!
//! Invariant: between two calls of `now`, `earliest` does not go back unless `faults` rose.

use std::cell::RefCell;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use memmap2::MmapOptions;

use crate::page::{self, Page};
use crate::{Bound, Interval, RawInstant, Unavailable};

/// How often a reader with no interval looks for the file again.
const REOPEN_INTERVAL: Duration = Duration::from_millis(10);

/// Tells the time from the page in a run directory. Each thread needs its own.
pub struct Reader {
    path: PathBuf,
    max_uncertainty: Duration,
    state: RefCell<State>,
}

struct State {
    page: Option<Page>,
    reopen_at: RawInstant,
    boot_id: Option<i64>,
    /// The generation that `bound` and `page_faults` were copied from.
    generation: Option<i64>,
    bound: Result<Bound, Unavailable>,
    page_faults: Option<u64>,
    faults: u64,
    /// The highest `earliest` returned since the last fault.
    floor: i64,
}

impl Reader {
    /// The page need not exist yet. `max_uncertainty` limits half the interval's width.
    pub fn new(run_dir: impl AsRef<Path>, max_uncertainty: Duration) -> Self {
        let state = State {
            page: None,
            reopen_at: RawInstant::from_nanos(i64::MIN),
            boot_id: page::boot_id().ok(),
            generation: None,
            bound: Err(Unavailable::NoPage),
            page_faults: None,
            faults: 0,
            floor: i64::MIN,
        };
        Self { path: run_dir.as_ref().join(page::FILE_NAME), max_uncertainty, state: state.into() }
    }

    /// An interval that held the reference's time at some instant during this call.
    /// It makes no system call while the time is available.
    #[inline]
    pub fn now(&self) -> Result<Interval, Unavailable> {
        let mut state = self.state.borrow_mut();
        state.interval(self.max_uncertainty).or_else(|_| {
            state.reopen(&self.path);
            state.interval(self.max_uncertainty)
        })
    }

    /// How many times `now` has learnt that earlier intervals may have been wrong: the reference
    /// stepped, or this machine was paused. It starts at 0 and changes only within `now`.
    pub fn faults(&self) -> u64 {
        self.state.borrow().faults
    }
}

impl State {
    #[inline]
    fn interval(&mut self, max_uncertainty: Duration) -> Result<Interval, Unavailable> {
        if self.page.as_ref().map(Page::generation) != self.generation {
            self.copy();
        }
        let Interval { earliest, latest } = self.bound?.at(RawInstant::now(), max_uncertainty)?;
        if latest < self.floor {
            // The reference went back while no sidecar was there to see it.
            self.note_fault();
        }
        self.floor = self.floor.max(earliest);
        Ok(Interval { earliest: self.floor, latest })
    }

    fn copy(&mut self) {
        let Some(page) = &self.page else { return };
        match page.read() {
            Ok((generation, contents)) => {
                self.generation = Some(generation);
                if Some(contents.boot_id) != self.boot_id {
                    self.bound = Err(Unavailable::NoBound);
                    return;
                }
                self.bound = contents.bound.ok_or(Unavailable::NoBound);
                if self
                    .page_faults
                    .replace(contents.faults)
                    .is_some_and(|seen| seen < contents.faults)
                {
                    self.note_fault();
                }
            }
            // The last good copy still holds until it expires.
            Err(Unavailable::NoBound) if self.bound.is_ok() => {}
            Err(reason) => self.bound = Err(reason),
        }
    }

    fn note_fault(&mut self) {
        self.faults += 1;
        self.floor = i64::MIN;
    }

    /// Finds a page that is new, or that someone deleted and the sidecar made again.
    #[cold]
    fn reopen(&mut self, path: &Path) {
        let now = RawInstant::now();
        if now < self.reopen_at {
            return;
        }
        self.reopen_at = now + REOPEN_INTERVAL;
        let map = File::open(path).and_then(|file| MmapOptions::new().map_raw_read_only(&file));
        if let Some(page) = map.ok().and_then(Page::new) {
            self.page = Some(page);
            self.generation = None;
        }
    }
}
