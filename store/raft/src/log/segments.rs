//! The log's files. Each is filled with zeros ahead of its use, so that an `fdatasync` has no
//! metadata to write, and so that recovery can tell what was never written.

use std::rc::Rc;

use super::record::SECTOR;
use crate::codec::Wire;
use crate::format::{SEGMENT, UNFINISHED};
use crate::{Disk, Error, File};

const PREFIX: &str = "log-";
/// Zeros are synced in pieces of this size, so that a commit never queues behind many.
const FILL_BYTES: u64 = 1 << 20;
pub const FIRST: u64 = 1;

pub struct Segments {
    pub disk: Rc<dyn Disk>,
    /// No record starts at or past this offset. The last one may end past it.
    pub size: u64,
    pub salt: u64,
}

/// A place in the log. Later places compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub segment: u64,
    pub offset: u64,
}

impl Position {
    pub fn start_of(segment: u64) -> Self {
        Self { segment, offset: SECTOR as u64 }
    }

    pub fn plus(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes as u64, ..self }
    }
}

pub fn name(number: u64) -> String {
    format!("{PREFIX}{number:010}")
}

pub fn number(name: &str) -> Option<u64> {
    name.strip_prefix(PREFIX)?.parse().ok()
}

impl Segments {
    /// Makes an empty log.
    pub async fn create_first(&self) -> Result<(), Error> {
        self.create(FIRST).await?;
        self.create(FIRST + 1).await.map(drop)
    }

    pub(super) async fn create(&self, number: u64) -> Result<Rc<dyn File>, Error> {
        let unfinished = name(number) + UNFINISHED;
        let file = self.disk.create(&unfinished).await?;
        file.write(0, self.first_sector(number)).await?;
        for offset in (SECTOR as u64..self.size).step_by(FILL_BYTES as usize) {
            file.write(offset, vec![0; FILL_BYTES.min(self.size - offset) as usize]).await?;
            file.sync().await?;
        }
        self.disk.rename(&unfinished, &name(number)).await?;
        Ok(file)
    }

    /// Checks all but the records. Returns the file and its size.
    pub(super) async fn open(&self, number: u64) -> Result<(Rc<dyn File>, u64), Error> {
        let name = name(number);
        let unreadable = |cause| Error::reading(&name, cause);
        let file = self.disk.open(&name).await.map_err(unreadable)?;
        let header = file.read(0, SECTOR).await.map_err(unreadable)?;
        SEGMENT.check(&name, &header)?;
        let size = file.size().await?;
        if size < self.size {
            return Err(Error::damaged(&name, "it has been cut short"));
        }
        if header != self.first_sector(number) {
            return Err(Error::damaged(&name, "its header is not that of this node's segment"));
        }
        Ok((file, size))
    }

    /// Where the next record goes, when the last one ended at `end`.
    pub(super) fn next_start(&self, end: Position) -> Position {
        if end.offset < self.size { end } else { Position::start_of(end.segment + 1) }
    }

    fn first_sector(&self, number: u64) -> Vec<u8> {
        let mut sector = SEGMENT.stamp();
        number.put(&mut sector);
        self.salt.put(&mut sector);
        sector.resize(SECTOR, 0);
        sector
    }
}
