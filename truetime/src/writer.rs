//! The sidecar's side of the page.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use memmap2::MmapRaw;

use crate::Bound;
use crate::page::{self, Contents, Page};

#[derive(Debug, thiserror::Error)]
pub enum WriterError {
    #[error("another sidecar writes {0}; give each one its own --run-dir")]
    Locked(PathBuf),
    #[error("cannot use {path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
}

/// The page's one writer. It holds a lock on the file until it is dropped.
pub struct Writer {
    page: Page,
    contents: Contents,
    _lock: File,
}

impl Writer {
    /// Creates the page, or takes it over. A bound that an earlier writer left in this boot
    /// stands until the first `publish` or its own expiry, and the count of faults carries on.
    pub fn open(run_dir: &Path) -> Result<Self, WriterError> {
        let path = run_dir.join(page::FILE_NAME);
        let failed = |cause| WriterError::Io { path: path.clone(), cause };
        let boot_id = page::boot_id()
            .map_err(|cause| WriterError::Io { path: page::BOOT_ID_FILE.into(), cause })?;
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(&path)
            .map_err(failed)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => WriterError::Locked(path.clone()),
            TryLockError::Error(cause) => failed(cause),
        })?;
        if file.metadata().map_err(failed)?.len() < page::FILE_SIZE {
            file.set_len(page::FILE_SIZE).map_err(failed)?;
        }
        let page = Page::new(MmapRaw::map_raw(&file).map_err(failed)?)
            .ok_or_else(|| failed(io::ErrorKind::UnexpectedEof.into()))?;
        let contents = match page.read() {
            Ok((_, left)) if left.boot_id == boot_id => left,
            _ => Contents { boot_id, ..Contents::default() },
        };
        let mut writer = Self { page, contents, _lock: file };
        writer.page.write(contents);
        Ok(writer)
    }

    /// What the page holds. It may have expired.
    pub fn bound(&self) -> Option<Bound> {
        self.contents.bound
    }

    pub fn faults(&self) -> u64 {
        self.contents.faults
    }

    pub fn publish(&mut self, bound: Bound) {
        self.contents.bound = Some(bound);
        self.page.write(self.contents);
    }

    /// Withdraws the bound, and tells readers that earlier ones may have been wrong.
    pub fn report_fault(&mut self) {
        self.contents.bound = None;
        self.contents.faults += 1;
        self.page.write(self.contents);
    }
}
