//! One connection to the node's gateway: frames out, replies and events in.

use std::io;
use std::ops::RangeInclusive;
use std::path::Path;

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use truekeeper_wire::native::{self, Call};
use truekeeper_wire::{ErrorCode, ReplyHeader, Request, encode_request, split_frame, xid};

/// Above the largest reply: a transaction of 128 reads, each of the largest znode.
const MAX_REPLY_BYTES: usize = 1 << 30;
const READ_SIZE: usize = 2 << 10;
/// Replies come in order, so requests need not be told apart.
const XID: i32 = 1;

pub struct Link {
    stream: UnixStream,
    input: BytesMut,
    pub output: BytesMut,
    /// How many replies are still to come.
    pub pending: usize,
    /// The zxids of the first and the last event since this was cleared.
    pub events: Option<RangeInclusive<i64>>,
    /// The node's limit on a request, once it was needed.
    pub max_frame: Option<usize>,
}

pub struct Response {
    pub zxid: i64,
    pub body: Result<Bytes, ErrorCode>,
}

impl Link {
    pub async fn open(run_dir: &Path) -> io::Result<Self> {
        let stream = truekeeper_control::connect(run_dir, native::SOCKET_FILE).await?;
        let (input, output) = Default::default();
        Ok(Self { stream, input, output, pending: 0, events: None, max_frame: None })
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
    pub async fn frame(&mut self) -> io::Result<Bytes> {
        loop {
            let frame = split_frame(&mut self.input, MAX_REPLY_BYTES).map_err(io::Error::other)?;
            if let Some(frame) = frame {
                return Ok(frame.freeze());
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
