//! A PTP hardware clock that something else keeps in UTC, such as a hypervisor or a network card.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::time::{DynamicClockId, clock_gettime_dynamic};

use super::{Failure, Probe, Sample, daemon};
use crate::{Error, host};

/// An open `/dev/ptpN`.
pub struct Device(File);

impl Device {
    pub fn open(flag: &'static str, path: &Path) -> Result<Self, Error> {
        let checked = File::open(path).map(Self).and_then(|device| device.read().map(|_| device));
        checked.map_err(Error::at(flag, path.display()))
    }

    pub fn read(&self) -> io::Result<i64> {
        let reading = clock_gettime_dynamic(DynamicClockId::Dynamic(self.0.as_fd()));
        let unreadable =
            |cause| io::Error::other(format!("cannot read it as a PTP clock: {cause}"));
        reading.map(host::as_nanos).map_err(unreadable)
    }
}

/// The device gives no bound with its time, so the user states one, or names the driver's.
pub struct HardwareClock<R> {
    pub path: PathBuf,
    pub read: R,
    pub error: Duration,
    /// Holds the error of the last reading in nanoseconds, which adds to `error`.
    pub error_file: Option<PathBuf>,
}

impl<R: Fn() -> io::Result<i64> + Send> Probe for HardwareClock<R> {
    fn name(&self) -> String {
        format!("phc {}", self.path.display())
    }

    fn measure(&mut self) -> Result<Sample, Failure> {
        let reported = || self.error_file.as_deref().map_or(Ok(Duration::ZERO), read_error);
        let (clock, reported) = daemon::around(&self.read, reported)?;
        Ok(Sample::of_steered(clock, 0, self.error + reported, 0, false))
    }

    fn poll(&self) -> Duration {
        daemon::POLL
    }
}

fn read_error(file: &Path) -> Result<Duration, Failure> {
    let blame = |cause: String| Failure::Passing(format!("{}: {cause}", file.display()));
    let text = fs::read_to_string(file).map_err(|error| blame(error.to_string()))?;
    let nanos = text.trim().parse().map_err(|_| blame("holds no number of nanoseconds".into()))?;
    Ok(Duration::from_nanos(nanos))
}

#[cfg(test)]
mod tests {
    use truetime::{RawInstant, nanos};

    use super::*;

    const ERROR: Duration = Duration::from_secs(30);

    /// UTC is the raw clock here, and the device is `ahead` of it.
    fn mock(ahead: i64, error_file: Option<PathBuf>) -> impl Probe {
        let read = move || Ok(RawInstant::now().as_nanos() + ahead);
        HardwareClock { path: "/dev/ptp0".into(), read, error: ERROR, error_file }
    }

    fn holds_utc(mut clock: impl Probe) -> bool {
        let anchor = clock.measure().unwrap().anchor;
        (anchor.interval.earliest..=anchor.interval.latest).contains(&anchor.at.as_nanos())
    }

    #[test]
    fn the_interval_covers_the_stated_error_and_that_of_the_driver() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, format!("{}\n", ERROR.as_nanos())).unwrap();
        for ahead in [nanos(ERROR), -nanos(ERROR)] {
            assert!(holds_utc(mock(ahead, None)));
            assert!(!holds_utc(mock(2 * ahead, None)));
            assert!(holds_utc(mock(2 * ahead, Some(file.path().into()))));
        }
    }

    #[test]
    fn a_driver_that_gives_no_error_gives_no_time() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut clock = mock(0, Some(file.path().into()));
        assert!(clock.measure().unwrap_err().to_string().contains("no number"));
        drop(file);
        assert!(clock.measure().unwrap_err().to_string().contains("No such file"));
    }
}
