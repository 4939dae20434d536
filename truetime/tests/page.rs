//! A writer and its readers, over a real file.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use tempfile::{TempDir, tempdir};
use truetime::{Anchor, Bound, Interval, RawInstant, Reader, Unavailable, Writer, WriterError};

const HOUR: Duration = Duration::from_secs(3600);
const DAY: i64 = 86_400_000_000_000;

/// A reference that is `ahead` of the raw clock.
fn bound(ahead: i64, width: i64) -> Bound {
    let at = RawInstant::now();
    let interval =
        Interval { earliest: at.as_nanos() + ahead, latest: at.as_nanos() + ahead + width };
    Bound { anchor: Anchor { at, interval, drift_ppm: 0 }, expires: at + HOUR }
}

fn published() -> (TempDir, Writer, Reader) {
    let folder = tempdir().unwrap();
    let mut writer = Writer::open(folder.path()).unwrap();
    writer.publish(bound(DAY, 10));
    let reader = Reader::new(&folder, HOUR);
    reader.now().unwrap();
    (folder, writer, reader)
}

fn overwrite_word(folder: &TempDir, word: u64, value: i64) {
    use std::os::unix::fs::FileExt;
    let file = fs::File::options().write(true).open(folder.path().join("time.page")).unwrap();
    file.write_all_at(&value.to_ne_bytes(), word * 8).unwrap();
}

#[test]
fn a_reader_may_start_first_and_says_why_it_has_no_time() {
    let folder = tempdir().unwrap();
    let reader = Reader::new(&folder, HOUR);
    assert_eq!(reader.now(), Err(Unavailable::NoPage));
    let mut writer = Writer::open(folder.path()).unwrap();
    thread::sleep(Duration::from_millis(20));
    assert_eq!(reader.now(), Err(Unavailable::NoBound));
    writer.publish(bound(0, DAY));
    assert!(matches!(reader.now(), Err(Unavailable::TooWide { .. })));
    writer.publish(Bound { expires: RawInstant::now(), ..bound(0, 10) });
    assert_eq!(reader.now(), Err(Unavailable::Expired));
    writer.publish(bound(0, 10));
    assert_eq!(reader.now().unwrap().width(), Duration::from_nanos(10));
}

#[test]
fn there_is_one_writer_and_the_next_takes_over_its_page() {
    let (folder, writer, reader) = published();
    assert!(matches!(Writer::open(folder.path()), Err(WriterError::Locked(_))));
    drop(writer);
    let mut writer = Writer::open(folder.path()).unwrap();
    assert_eq!(reader.now().unwrap().width(), Duration::from_nanos(10));
    writer.publish(bound(DAY, 20));
    assert_eq!(reader.now().unwrap().width(), Duration::from_nanos(20));
}

#[test]
fn earliest_goes_back_only_with_a_fault() {
    let (_folder, mut writer, reader) = published();
    let before = reader.now().unwrap();
    writer.publish(bound(DAY - DAY / 100, DAY / 50));
    assert!(reader.now().unwrap().earliest >= before.earliest);
    assert_eq!(reader.faults(), 0);

    writer.publish(bound(0, 10));
    assert!(reader.now().unwrap().earliest < before.earliest);
    assert_eq!(reader.faults(), 1);

    writer.report_fault();
    assert_eq!(reader.now(), Err(Unavailable::NoBound));
    assert_eq!(reader.faults(), 2);
}

#[test]
fn the_last_copy_outlives_a_writer_that_dies_in_a_write() {
    let (folder, _writer, reader) = published();
    overwrite_word(&folder, 1, 101);
    assert!(reader.now().is_ok());
    assert_eq!(Reader::new(&folder, HOUR).now(), Err(Unavailable::NoBound));
}

#[test]
fn a_page_from_another_boot_or_in_another_format_is_not_used() {
    let (folder, _writer, _) = published();
    overwrite_word(&folder, 2, truetime::boot_id().unwrap() ^ 1);
    assert_eq!(Reader::new(&folder, HOUR).now(), Err(Unavailable::NoBound));
    overwrite_word(&folder, 0, 0x544B_5450_0000_0002);
    assert_eq!(Reader::new(&folder, HOUR).now(), Err(Unavailable::UnknownFormat(2)));
}

#[test]
fn a_reader_never_sees_half_a_write() {
    let (_folder, mut writer, reader) = published();
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            (0..100_000).for_each(|step| writer.publish(bound(DAY + step * 1000, 10)));
            done.store(true, Ordering::Relaxed);
        });
        while !done.load(Ordering::Relaxed) {
            assert_eq!(reader.now().unwrap().width(), Duration::from_nanos(10));
        }
    });
    assert_eq!(reader.faults(), 0);
}
