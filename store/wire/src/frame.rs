//! Framing: each message follows its length, a big-endian i32.

use bytes::{Buf, BytesMut};

/// The default of ZooKeeper's `jute.maxbuffer`: the largest payload that a server accepts.
pub const MAX_FRAME: usize = 1_048_575;

const PREFIX: usize = size_of::<i32>();

/// A length that is negative or over the limit. The stream cannot be read past it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a frame claims {length} bytes, and the limit is {limit}")]
pub struct FrameError {
    pub length: i32,
    pub limit: usize,
}

/// Takes the first frame off `input` and returns its payload, or `None` until all of it is there.
#[inline]
pub fn next_frame<'a>(input: &mut &'a [u8], limit: usize) -> Result<Option<&'a [u8]>, FrameError> {
    let Some((prefix, rest)) = input.split_first_chunk() else { return Ok(None) };
    let length = i32::from_be_bytes(*prefix);
    let size = usize::try_from(length).ok().filter(|&size| size <= limit);
    let size = size.ok_or(FrameError { length, limit })?;
    Ok(rest.split_at_checked(size).map(|(payload, rest)| {
        *input = rest;
        payload
    }))
}

/// As [`next_frame`], for a payload that must outlive the next read into `input`.
pub fn split_frame(input: &mut BytesMut, limit: usize) -> Result<Option<BytesMut>, FrameError> {
    let size = next_frame(&mut &input[..], limit)?.map(<[u8]>::len);
    Ok(size.map(|size| {
        input.advance(PREFIX);
        input.split_to(size)
    }))
}

/// Appends one frame whose payload is what `write` appends.
#[inline]
pub(crate) fn framed(out: &mut BytesMut, write: impl FnOnce(&mut BytesMut)) {
    let start = out.len();
    out.extend_from_slice(&[0; PREFIX]);
    write(out);
    let length = (out.len() - start - PREFIX) as i32;
    out[start..start + PREFIX].copy_from_slice(&length.to_be_bytes());
}
