//! `clock.mark` in the state directory. It is replaced whole, so a crash leaves the old or the new.
//!
//! Big-endian: `TKCM`, a `u32` format, then as `i64` the limit, the boot id, a raw instant and the
//! clock's value at it, then a byte for the size of its set, then the CRC-32C of all that.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bytes::{Buf, BufMut};
use truetime::RawInstant;

use super::dial::Mark;
use crate::{Error, Options};

const FILE_NAME: &str = "clock.mark";
const MAGIC: &[u8] = b"TKCM";
const FORMAT: u32 = 1;

pub struct MarkFile {
    path: PathBuf,
    /// Open and locked.
    folder: File,
    boot_id: i64,
}

impl MarkFile {
    /// The file, and the mark that it holds.
    pub fn of_sidecar(options: &Options) -> Result<(Self, Option<Mark>), Error> {
        let loaded =
            Self::open(&options.state_dir).and_then(|file| file.load().map(|it| (file, it)));
        loaded.map_err(Error::at("--state-dir", options.state_dir.display()))
    }

    fn open(state_dir: &Path) -> io::Result<Self> {
        if !state_dir.exists() {
            fs::create_dir_all(state_dir)?;
            // A pod's sidecar changes its user with its time source, but keeps its group.
            fs::set_permissions(state_dir, Permissions::from_mode(0o775))?;
        }
        let folder = File::open(state_dir)?;
        folder.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("another sidecar uses it"),
            TryLockError::Error(cause) => cause,
        })?;
        rustix::fs::access(state_dir, rustix::fs::Access::WRITE_OK)?;
        Ok(Self { path: state_dir.join(FILE_NAME), folder, boot_id: truetime::boot_id()? })
    }

    /// A damaged mark counts as none, which is safe: the clock then starts as a wiped one does.
    fn load(&self) -> io::Result<Option<Mark>> {
        let bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read?,
        };
        let intact = bytes
            .split_last_chunk()
            .filter(|(body, sum)| crc32c::crc32c(body) == u32::from_be_bytes(**sum));
        let Some(mut body) = intact.and_then(|(body, _)| body.strip_prefix(MAGIC)) else {
            tracing::warn!(path = ?self.path, "ignoring a damaged clock mark");
            return Ok(None);
        };
        let format = body.try_get_u32()?;
        if format != FORMAT {
            let text = format!("{FILE_NAME} has format {format}; run the release that wrote it");
            return Err(io::Error::other(text));
        }
        let (limit, boot_id) = (body.try_get_i64()?, body.try_get_i64()?);
        let reading = (RawInstant::from_nanos(body.try_get_i64()?), body.try_get_i64()?);
        let set = body.try_get_u8()?.into();
        // A machine that was restored from a snapshot keeps its boot id, but not its raw clock.
        let same_boot = boot_id == self.boot_id && reading.0 <= RawInstant::now();
        Ok(Some(Mark { limit, reading: same_boot.then_some(reading), set }))
    }

    pub fn save(&self, mark: Mark) -> io::Result<()> {
        let (boot_id, at, value) =
            mark.reading.map_or((0, 0, 0), |(at, value)| (self.boot_id, at.as_nanos(), value));
        let mut bytes = MAGIC.to_vec();
        bytes.put_u32(FORMAT);
        for word in [mark.limit, boot_id, at, value] {
            bytes.put_i64(word);
        }
        bytes.put_u8(mark.set as u8);
        bytes.put_u32(crc32c::crc32c(&bytes));

        let staged = self.path.with_extension("new");
        let mut file = File::create(&staged)?;
        file.write_all(&bytes)?;
        file.sync_data()?;
        fs::rename(&staged, &self.path)?;
        self.folder.sync_all()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MARK: Mark = Mark { limit: 99, reading: Some((RawInstant::from_nanos(1), 2)), set: 3 };

    fn saved() -> (tempfile::TempDir, MarkFile) {
        let folder = tempfile::tempdir().unwrap();
        let file = MarkFile::open(folder.path()).unwrap();
        assert_eq!(file.load().unwrap(), None);
        file.save(MARK).unwrap();
        (folder, file)
    }

    #[test]
    fn a_reboot_keeps_the_limit_and_voids_the_reading() {
        let (_folder, mut file) = saved();
        assert_eq!(file.load().unwrap(), Some(MARK));
        file.boot_id ^= 1;
        assert_eq!(file.load().unwrap(), Some(Mark { reading: None, ..MARK }));
    }

    #[test]
    fn a_damaged_mark_counts_as_none() {
        let (_folder, file) = saved();
        let bytes = fs::read(&file.path).unwrap();
        for index in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[index] ^= 4;
            for damaged in [&flipped, &bytes[..index]] {
                fs::write(&file.path, damaged).unwrap();
                assert_eq!(file.load().unwrap(), None);
            }
        }
    }

    #[test]
    fn a_later_format_and_a_second_sidecar_are_refused() {
        let (folder, file) = saved();
        let mut bytes = b"TKCM\0\0\0\x02".to_vec();
        bytes.put_u32(crc32c::crc32c(&bytes));
        fs::write(&file.path, bytes).unwrap();
        assert!(file.load().unwrap_err().to_string().contains("format 2"));
        assert!(MarkFile::open(folder.path()).is_err());
    }
}
