//! A group's snapshot file: a stamp, then frames that hold the meta data and each chunk.
//!
//! A frame is a length, a checksum and the bytes. Each checksum continues from the one before,
//! and an end mark follows the last frame, so a lost or moved frame shows.

use std::rc::Rc;

use bytes::{Buf, Bytes};
use crc32c::crc32c_append;

use crate::codec::Wire;
use crate::format::{SNAPSHOT, STAMP_BYTES, UNFINISHED};
use crate::types::SnapshotMeta;
use crate::{Disk, Error, File, GroupId, MAX_PAYLOAD_BYTES, Machine};

pub const PREFIX: &str = "snapshot-";
const FRAME_HEADER_BYTES: usize = 8;
/// Stands in place of a frame's length.
const END: u32 = u32::MAX;
/// Syncing as it goes keeps a large flush from holding up the log's commits.
const SYNC_EVERY_BYTES: u64 = 2 << 20;

pub fn name(group: GroupId) -> String {
    format!("{PREFIX}{group:03}")
}

/// A complete snapshot. It stays readable after a newer one has taken its name.
#[derive(Clone)]
pub struct SnapshotFile {
    pub name: String,
    pub meta: SnapshotMeta,
    pub size: u64,
    file: Rc<dyn File>,
}

impl SnapshotFile {
    pub async fn open(disk: &dyn Disk, name: String) -> Result<Self, Error> {
        let file = disk.open(&name).await.map_err(|cause| Error::reading(&name, cause))?;
        let mut snapshot = Self { size: file.size().await?, name, meta: Default::default(), file };
        snapshot.meta = Reader::begin(snapshot.clone()).await?.1;
        Ok(snapshot)
    }

    pub async fn chunks(&self) -> Result<Reader, Error> {
        Ok(Reader::begin(self.clone()).await?.0)
    }

    /// After an error the machine's state is as it was.
    pub async fn restore(&self, group: GroupId, machine: &dyn Machine) -> Result<(), Error> {
        let refused = |cause| Error::Restore { group, cause };
        let mut chunks = self.chunks().await?;
        let mut restore = machine.restore(group);
        while let Some(chunk) = chunks.next().await? {
            restore.chunk(&chunk).map_err(refused)?;
        }
        restore.finish().map_err(refused)
    }
}

pub struct Reader {
    snapshot: SnapshotFile,
    offset: u64,
    checksum: u32,
}

impl Reader {
    async fn begin(snapshot: SnapshotFile) -> Result<(Self, SnapshotMeta), Error> {
        let mut reader = Self { snapshot, offset: 0, checksum: 0 };
        let stamp = reader.take(STAMP_BYTES).await?;
        SNAPSHOT.check(&reader.snapshot.name, &stamp)?;
        let meta = SnapshotMeta::get(&mut reader.next().await?.unwrap_or_default());
        let meta = meta.map_err(|cause| Error::damaged(&reader.snapshot.name, cause))?;
        Ok((reader, meta))
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        let start = self.offset;
        let mut header = self.take(FRAME_HEADER_BYTES).await?;
        let (length, checksum) = (header.get_u32_le(), header.get_u32_le());
        let chunk = if length == END { None } else { Some(self.take(length as usize).await?) };
        self.checksum = frame_checksum(self.checksum, length, chunk.as_deref().unwrap_or_default());
        if checksum != self.checksum {
            let flaw = format!("the data at byte {start} fails its checksum");
            return Err(Error::damaged(&self.snapshot.name, flaw));
        }
        Ok(chunk)
    }

    async fn take(&mut self, length: usize) -> Result<Bytes, Error> {
        let start = self.offset;
        self.offset += length as u64;
        if length > MAX_PAYLOAD_BYTES || self.offset > self.snapshot.size {
            let flaw = format!("the data at byte {start} is cut short or has a wrong length");
            return Err(Error::damaged(&self.snapshot.name, flaw));
        }
        let data = self.snapshot.file.read(start, length).await;
        Ok(data.map_err(|cause| Error::reading(&self.snapshot.name, cause))?.into())
    }
}

pub struct Writer {
    snapshot: SnapshotFile,
    synced: u64,
    checksum: u32,
}

impl Writer {
    /// `origin` keeps a snapshot that is being built apart from one that is being received.
    pub fn unfinished_name(group: GroupId, origin: &str) -> String {
        format!("{}.{origin}{UNFINISHED}", name(group))
    }

    pub async fn create(
        disk: &dyn Disk,
        group: GroupId,
        origin: &str,
        meta: SnapshotMeta,
    ) -> Result<Self, Error> {
        let name = Self::unfinished_name(group, origin);
        let (file, encoded) = (disk.create(&name).await?, meta.encoded());
        file.write(0, SNAPSHOT.stamp()).await?;
        let snapshot = SnapshotFile { name, meta, size: STAMP_BYTES as u64, file };
        let mut writer = Self { snapshot, synced: 0, checksum: 0 };
        writer.push(&encoded).await?;
        Ok(writer)
    }

    pub async fn push(&mut self, chunk: &[u8]) -> Result<(), Error> {
        assert!(chunk.len() <= MAX_PAYLOAD_BYTES, "a snapshot's chunk is too large");
        self.frame(chunk.len() as u32, chunk).await?;
        if self.snapshot.size - self.synced >= SYNC_EVERY_BYTES {
            self.snapshot.file.sync().await?;
            self.synced = self.snapshot.size;
        }
        Ok(())
    }

    /// Makes the content durable. The file still has its temporary name.
    pub async fn finish(mut self) -> Result<SnapshotFile, Error> {
        self.frame(END, &[]).await?;
        self.snapshot.file.sync().await?;
        Ok(self.snapshot)
    }

    async fn frame(&mut self, length: u32, chunk: &[u8]) -> Result<(), Error> {
        self.checksum = frame_checksum(self.checksum, length, chunk);
        let frame = [&length.to_le_bytes(), &self.checksum.to_le_bytes(), chunk].concat();
        let offset = self.snapshot.size;
        self.snapshot.size += frame.len() as u64;
        Ok(self.snapshot.file.write(offset, frame).await?)
    }
}

fn frame_checksum(previous: u32, length: u32, chunk: &[u8]) -> u32 {
    crc32c_append(crc32c_append(previous, &length.to_le_bytes()), chunk)
}
