//! The process's allocator.

use std::time::Duration;
use std::{hint, io, thread};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PURGE_PERIOD: Duration = Duration::from_secs(1);

/// mimalloc gives freed memory back only as it takes more, so an idle server would keep its peak.
pub fn keep_purging() -> io::Result<()> {
    let purge = || {
        // A thread that has never allocated collects nothing.
        hint::black_box(Box::new(0));
        loop {
            thread::sleep(PURGE_PERIOD);
            mimalloc::collect(false);
        }
    };
    thread::Builder::new().name("purge".into()).spawn(purge).map(drop)
}
