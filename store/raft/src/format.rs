//! The stamp that opens every file: what kind it is, and in which version of its format.

use crate::Error;

pub const STAMP_BYTES: usize = 14;

pub struct Format {
    magic: &'static [u8; 8],
    version: u16,
}

pub const IDENTITY: Format = Format { magic: b"TKIDENTY", version: 1 };
pub const SEGMENT: Format = Format { magic: b"TKLOGSEG", version: 1 };
pub const SNAPSHOT: Format = Format { magic: b"TKSNAPSH", version: 1 };

/// Ends the name of a file that is not complete. Such a file is removed at the next start.
pub const UNFINISHED: &str = ".tmp";

impl Format {
    /// It has a checksum of its own, so that a flipped bit is not taken for a newer version.
    pub fn stamp(&self) -> Vec<u8> {
        let mut stamp = [&self.magic[..], &self.version.to_le_bytes()].concat();
        stamp.extend(crc32c::crc32c(&stamp).to_le_bytes());
        stamp
    }

    pub fn check(&self, file: &str, content: &[u8]) -> Result<(), Error> {
        let unknown = || Error::damaged(file, "its first bytes do not name its format");
        let stamp = content.first_chunk::<STAMP_BYTES>().ok_or_else(unknown)?;
        let found = u16::from_le_bytes([stamp[8], stamp[9]]);
        if stamp[..] != (Self { version: found, ..*self }).stamp() {
            return Err(unknown());
        }
        if found != self.version {
            return Err(Error::Version { file: file.to_owned(), found });
        }
        Ok(())
    }
}
