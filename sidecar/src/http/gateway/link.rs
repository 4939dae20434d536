//! One connection to the node's gateway: frames out, replies and events in.

use std::io;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::sync::OwnedSemaphorePermit;
use truekeeper_wire::native::Call;
use truekeeper_wire::{ErrorCode, ReplyHeader, Request, encode_request, split_frame, xid};

use crate::http::budget::Budget;

/// A reply is decoded and encoded as JSON with no pause, and only then is counted as a body.
const COPIES_OF_A_REPLY: usize = 3;
const NO_ROOM: &str = "it is larger than what the sidecar has memory for now";
const READ_SIZE: usize = 2 << 10;
/// Replies come in order, so requests need not be told apart.
const XID: i32 = 1;

pub struct Link {
    stream: UnixStream,
    input: BytesMut,
    budget: Budget,
    /// For the large frame that is arriving.
    room: Option<OwnedSemaphorePermit>,
    pub output: BytesMut,
    /// How many replies are still to come.
    pub pending: usize,
    /// The zxids of the first and the last event since this was cleared.
    pub events: Option<RangeInclusive<i64>>,
    /// The address that it speaks for, if that client gave no credentials.
    pub anonymous: Option<IpAddr>,
    /// The node's limit on a request, once it was needed.
    pub max_frame: Option<usize>,
}

pub struct Response {
    pub zxid: i64,
    pub body: Result<Bytes, ErrorCode>,
}

impl Link {
    pub fn new(stream: UnixStream, budget: Budget) -> Self {
        let (input, output, room, events, anonymous, max_frame) = Default::default();
        Self { stream, input, budget, room, output, pending: 0, events, anonymous, max_frame }
    }

    /// Whether an idle connection is still open.
    pub fn is_open(&self) -> bool {
        self.stream.try_read(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    /// Gives back the memory of a large request or reply.
    pub fn shrink(&mut self) {
        for buffer in [&mut self.input, &mut self.output] {
            if buffer.is_empty() && buffer.try_reclaim(8 * READ_SIZE) {
                *buffer = BytesMut::new();
            }
        }
    }

    pub fn queue_call(&mut self, call: &Call) {
        call.encode(&mut self.output, XID);
        self.pending += 1;
    }

    pub fn queue_request(&mut self, request: &Request) {
        encode_request(&mut self.output, XID, request);
        self.pending += usize::from(*request != Request::Ping);
    }

    pub async fn flush(&mut self) -> io::Result<()> {
        self.stream.write_all_buf(&mut self.output).await
    }

    /// The next frame's payload. It may be cancelled without loss.
    /// One that the budget has no room for is `OutOfMemory`, and is not read.
    pub async fn frame(&mut self) -> io::Result<Bytes> {
        loop {
            let frame = split_frame(&mut self.input, usize::MAX).map_err(io::Error::other)?;
            if let Some(frame) = frame {
                if self.room.take().is_some() {
                    // Or the rest would keep the frame's memory.
                    self.input = self.input[..].into();
                }
                return Ok(frame.freeze());
            }
            if let (None, Some(&prefix)) = (&self.room, self.input.first_chunk()) {
                let length = u32::from_be_bytes(prefix) as usize;
                let room = self.budget.reserve(length, COPIES_OF_A_REPLY);
                self.room =
                    room.map_err(|_| io::Error::new(io::ErrorKind::OutOfMemory, NO_ROOM))?;
                self.input.reserve((length + 2 * READ_SIZE).saturating_sub(self.input.len()));
            }
            self.input.reserve(READ_SIZE);
            if self.stream.read_buf(&mut self.input).await? == 0 {
                return Err(io::Error::other("it closed the connection"));
            }
        }
    }

    /// Takes the next frame, and returns it if it is a reply. It may be cancelled without loss.
    pub async fn receive(&mut self) -> io::Result<Option<Response>> {
        let mut frame = self.frame().await?;
        let (header, body) = ReplyHeader::decode(&frame).map_err(io::Error::other)?;
        let ReplyHeader { xid, zxid, error } = header;
        match xid {
            xid::PING => return Ok(None),
            xid::EVENT => {
                self.events = Some(self.events.as_ref().map_or(zxid, |seen| *seen.start())..=zxid);
                return Ok(None);
            }
            _ => self.pending = self.pending.saturating_sub(1),
        }
        frame.advance(frame.len() - body.len());
        Ok(Some(Response { zxid, body: error.map_or(Ok(frame), Err) }))
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    const LARGE: u32 = 60_000;

    /// A link on which only the length of a frame has arrived.
    async fn announced(budget: &Budget, length: u32) -> (Link, UnixStream) {
        let (ours, mut node) = UnixStream::pair().unwrap();
        node.write_u32(length).await.unwrap();
        ours.readable().await.unwrap();
        (Link::new(ours, budget.clone()), node)
    }

    #[tokio::test]
    async fn a_large_reply_needs_room_from_when_its_length_is_known_until_it_is_whole() {
        let budget = Budget::new(COPIES_OF_A_REPLY * LARGE as usize);
        let (mut first, mut node) = announced(&budget, LARGE).await;
        assert!(first.frame().now_or_never().is_none());

        let (mut second, _node) = announced(&budget, LARGE).await;
        assert_eq!(second.frame().await.unwrap_err().kind(), io::ErrorKind::OutOfMemory);
        let (mut small, _node) = announced(&budget, 100).await;
        assert!(small.frame().now_or_never().is_none());

        node.write_all(&[0; LARGE as usize]).await.unwrap();
        assert_eq!(first.frame().await.unwrap().len(), LARGE as usize);
        assert!(!first.input.try_reclaim(LARGE as usize));
        assert!(budget.reserve(LARGE as usize, COPIES_OF_A_REPLY).is_ok());
    }
}
