//! A record: all that one write and one `fdatasync` put into the log.
//!
//! A record starts on a sector boundary and is padded to one, in space that held zeros. A crash
//! can only leave some of its sectors zero. The header says how many were zero as written, so a
//! record that fails its checksum with no more than those was damaged, not torn.

use bytes::{Buf, BufMut};
use crc32c::{crc32c, crc32c_append};

pub const SECTOR: usize = 512;
pub const HEADER_BYTES: usize = 32;
/// Not zero, or a last sector with little in it could pass for one that was never written.
const PADDING: u8 = 0xa5;

/// Fills in the header, for which `record` begins with room, and pads it.
///
/// `salt` is private to the data folder, so a user's data cannot pose as a record.
pub fn seal(record: &mut Vec<u8>, sequence: u64, salt: u64) {
    let length = record.len();
    record.resize(length.next_multiple_of(SECTOR), PADDING);
    let (checksum, blanks) = (crc32c(&record[HEADER_BYTES..]), blank_sectors(&record[SECTOR..]));
    let mut fields = &mut record[4..HEADER_BYTES];
    fields.put_u32_le(checksum);
    fields.put_u64_le(sequence);
    fields.put_u64_le(length as u64);
    fields.put_u64_le(blanks);
    let checksum = header_checksum(record, salt);
    record[..4].copy_from_slice(&checksum.to_le_bytes());
}

pub enum Found {
    /// `length` counts the header but not the padding.
    Whole {
        sequence: u64,
        length: usize,
    },
    /// Nothing, or a record that lacks some sectors.
    Unfinished,
    Damaged,
}

/// Examines the record at the start of `data`, which runs to the end of its segment.
pub fn examine(data: &[u8], salt: u64) -> Found {
    if is_blank(&data[..data.len().min(SECTOR)]) {
        return Found::Unfinished;
    }
    if !has_header(data, salt) {
        return Found::Damaged;
    }
    let mut fields = &data[4..];
    let (checksum, sequence) = (fields.get_u32_le(), fields.get_u64_le());
    let (length, blanks) = (fields.get_u64_le() as usize, fields.get_u64_le());
    // A segment's last record makes the file longer, which a crash can undo.
    let Some(record) = data.get(..length.next_multiple_of(SECTOR)) else {
        return Found::Unfinished;
    };
    if crc32c(&record[HEADER_BYTES..]) == checksum {
        Found::Whole { sequence, length }
    } else if blank_sectors(&record[SECTOR..]) > blanks {
        Found::Unfinished
    } else {
        Found::Damaged
    }
}

pub fn has_header(data: &[u8], salt: u64) -> bool {
    data.len() >= HEADER_BYTES && data[..4] == header_checksum(data, salt).to_le_bytes()
}

pub fn is_blank(sector: &[u8]) -> bool {
    *sector == [0; SECTOR][..sector.len()]
}

fn blank_sectors(data: &[u8]) -> u64 {
    data.chunks(SECTOR).filter(|sector| is_blank(sector)).count() as u64
}

fn header_checksum(record: &[u8], salt: u64) -> u32 {
    crc32c_append(crc32c(&salt.to_le_bytes()), &record[4..HEADER_BYTES])
}
