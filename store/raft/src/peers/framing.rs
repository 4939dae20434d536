//! Frames on a byte stream, each after its length.

use std::io;

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::MAX_PAYLOAD_BYTES;
use crate::codec::Wire;

const LENGTH_BYTES: usize = 4;
/// The largest payload can follow a request's worth of others.
const MAX_FRAME_BYTES: usize = 2 * MAX_PAYLOAD_BYTES;
const BUFFER_BYTES: usize = 64 << 10;

pub fn put_frame(value: &impl Wire, out: &mut Vec<u8>) {
    let start = out.len();
    0u32.put(out);
    value.put(out);
    let length = (out.len() - start - LENGTH_BYTES) as u32;
    out[start..][..LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
}

pub async fn write_frame(to: &mut (impl AsyncWrite + Unpin), value: &impl Wire) -> io::Result<()> {
    let mut frame = Vec::new();
    put_frame(value, &mut frame);
    to.write_all(&frame).await?;
    to.flush().await
}

/// What has been read from a stream and not yet decoded.
#[derive(Default)]
pub struct Inbox(BytesMut);

impl Inbox {
    pub async fn read<T: Wire>(&mut self, from: &mut (impl AsyncRead + Unpin)) -> io::Result<T> {
        loop {
            match self.next_frame()? {
                Some(mut frame) => return Ok(T::get(&mut frame)?),
                None => self.fill(from).await?,
            }
        }
    }

    pub fn next_frame(&mut self) -> io::Result<Option<Bytes>> {
        let Some(length) = self.0.first_chunk().map(|bytes| u32::from_le_bytes(*bytes) as usize)
        else {
            return Ok(None);
        };
        if length > MAX_FRAME_BYTES {
            return Err(io::Error::other(format!("a frame of {length} bytes is too large")));
        }
        let lacking = (LENGTH_BYTES + length).saturating_sub(self.0.len());
        if lacking > 0 {
            self.make_room(lacking);
            return Ok(None);
        }
        self.0.advance(LENGTH_BYTES);
        Ok(Some(self.0.split_to(length).freeze()))
    }

    pub async fn fill(&mut self, from: &mut (impl AsyncRead + Unpin)) -> io::Result<()> {
        self.make_room(LENGTH_BYTES);
        match from.read_buf(&mut self.0).await? {
            0 => {
                Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the peer closed the connection"))
            }
            _ => Ok(()),
        }
    }

    fn make_room(&mut self, bytes: usize) {
        if self.0.capacity() - self.0.len() < bytes {
            self.0.reserve(bytes.max(BUFFER_BYTES));
        }
    }
}
