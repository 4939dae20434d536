//! Checks the log's files while it is being written.

use super::Log;
use super::record::{self, Found, SECTOR};
use super::recovery::bad_record;
use super::segments::{self, Position};
use crate::Error;
use crate::scrub::Pace;

const READ_BYTES: u64 = 256 << 10;

impl Log {
    pub async fn scrub(&self, pace: &mut Pace) -> Result<(), Error> {
        let numbers = Vec::from_iter(self.state.borrow().files.keys().copied());
        for number in numbers {
            let outcome = self.scrub_segment(number, pace).await;
            // Compaction may have removed it meanwhile.
            if self.state.borrow().files.contains_key(&number) {
                outcome?;
            }
        }
        Ok(())
    }

    async fn scrub_segment(&self, number: u64, pace: &mut Pace) -> Result<(), Error> {
        let full = Position { segment: number, offset: self.segments.size };
        let end = self.state.borrow().durable.min(full);
        let (file, size) = self.segments.open(number).await?;
        let (mut at, mut wanted) = (Position::start_of(number), READ_BYTES);
        while at < end && self.state.borrow().files.contains_key(&number) {
            let (start, left) = (at, size - at.offset);
            let data = file.read(at.offset, wanted.min(left) as usize).await;
            let data = data.map_err(|cause| Error::reading(&segments::name(number), cause))?;
            let mut rest = &data[..];
            while at < end
                && let Found::Whole { length, .. } = record::examine(rest, self.segments.salt)
            {
                let padded = length.next_multiple_of(SECTOR);
                (at, rest) = (at.plus(padded), &rest[padded..]);
            }
            if at > start {
                wanted = READ_BYTES;
                pace.after((at.offset - start.offset) as usize).await;
            } else if wanted < left {
                // The record may be longer than what was read.
                wanted *= 4;
            } else {
                return Err(bad_record(at, "fails its checksum"));
            }
        }
        Ok(())
    }
}
