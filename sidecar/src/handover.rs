//! Keeps the order of writes across a change between UTC and the cluster's own clock.
//!
//! Both leave a mark above all the time that they gave. The cluster's clock starts above any mark.
//! UTC cannot be moved, so it is withheld until it has passed a mark of the cluster's clock.

use std::thread;
use std::time::Duration;

use truetime::{Bound, RawInstant, Reader};

use crate::cluster::{Mark, MarkFile, POLL, SILENCE};
use crate::{Error, Options};

/// The value that UTC has yet to pass.
pub struct Handover(Option<i64>);

impl Handover {
    /// Also keeps UTC's own mark from now on.
    pub fn begin(options: &Options) -> Result<Self, Error> {
        let (file, mark) = MarkFile::of_sidecar(options)?;
        let run_dir = options.run_dir.clone();
        let old_time = mark.filter(|mark| mark.set != Mark::NO_SET);
        let floor = old_time.map(|mark| mark.ceiling(RawInstant::now() + SILENCE));
        crate::spawn("mark", move || keep_mark(&file, &Reader::new(run_dir, Duration::MAX), floor));
        Ok(Self(floor))
    }

    pub fn admit(&mut self, bound: Bound) -> Result<Bound, String> {
        let earliest = bound.anchor.interval.earliest;
        self.0.take_if(|floor| earliest > *floor);
        let Some(floor) = self.0 else { return Ok(bound) };
        let wait = Duration::from_nanos(floor.abs_diff(earliest));
        Err(format!("UTC is {wait:.1?} short of the time that the cluster's own clock reached"))
    }
}

fn keep_mark(file: &MarkFile, page: &Reader, mut floor: Option<i64>) -> ! {
    loop {
        let (at, time) = (RawInstant::now(), page.now());
        // At first the page may still be that of the cluster's clock.
        let Some(time) = time.ok().filter(|time| floor.is_none_or(|floor| time.latest > floor))
        else {
            thread::sleep(POLL);
            continue;
        };
        floor = None;
        if let Err(error) = file.save(Mark::new(at, time.latest, Mark::NO_SET)) {
            tracing::error!(%error, "cannot save the clock's mark in --state-dir");
        }
        thread::sleep(Mark::RENEWAL);
    }
}
