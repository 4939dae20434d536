//! Moves bytes between one client's socket and the gateway.
//!
//! The gateway is polled only while the socket takes what it gave, and the socket is read only while
//! the gateway has room. So a client that floods or never reads holds a bounded amount of memory.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{io, mem};

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;
use tokio_util::io::{poll_read_buf, poll_write_buf};
use truekeeper_core::{ConnectionId, Core, Flow, Now, Peer};
use truekeeper_wire::next_frame;

use crate::Node;

/// A connection reads in small pieces until it fills one.
const SMALL_READ: usize = 2 << 10;
const LARGE_READ: usize = 64 << 10;
/// An empty buffer larger than this is given back.
const IDLE_BUFFER: usize = 4 * LARGE_READ;
const MAX_HANDSHAKE_BYTES: usize = 1024;
const LINGER: Duration = Duration::from_secs(1);

/// Serves a session until either side ends it. `input` is what was already read.
pub async fn serve_client(
    node: &Node,
    stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: Peer,
    input: BytesMut,
    max_frame: usize,
) -> io::Result<()> {
    serve(node, stream, Some(peer), input, max_frame).await
}

/// Serves the sidecar, which speaks for others and may make calls of its own.
pub async fn serve_sidecar(
    node: &Node,
    stream: impl AsyncRead + AsyncWrite + Unpin,
    max_frame: usize,
) -> io::Result<()> {
    serve(node, stream, None, BytesMut::new(), max_frame).await
}

async fn serve(
    node: &Node,
    stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: Option<Peer>,
    input: BytesMut,
    max_frame: usize,
) -> io::Result<()> {
    if !node.takes_clients() {
        return Ok(());
    }
    let frame_limit = if peer.is_some() { MAX_HANDSHAKE_BYTES } else { max_frame };
    let id = node.with_core(|core, now| match peer {
        Some(peer) => core.open(peer, now),
        None => core.open_for_sidecar(now),
    });
    let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
    node.connections.borrow_mut().insert(id, waker);
    let mut client = Client {
        open: Open { node, id },
        stream,
        input,
        output: BytesMut::new(),
        read_size: SMALL_READ,
        frame_limit,
        max_frame,
        starved: true,
        backlogged: false,
        flow: Flow::Wait,
    };
    let said_all = poll_fn(|cx| client.poll(cx)).await?;
    drop(client.open);
    if said_all { hang_up(client.stream).await } else { Ok(()) }
}

/// Closing a socket with unread input resets it, which could destroy the last reply.
pub(super) async fn hang_up(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
    let drained = async {
        stream.shutdown().await?;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.map(drop)
    };
    timeout(LINGER, drained).await?
}

struct Open<'a> {
    node: &'a Node,
    id: ConnectionId,
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.node.connections.borrow_mut().remove(&self.id);
        self.node.core.borrow_mut().close(self.id);
    }
}

struct Client<'a, S> {
    open: Open<'a>,
    stream: S,
    input: BytesMut,
    output: BytesMut,
    read_size: usize,
    frame_limit: usize,
    max_frame: usize,
    /// `input` holds no whole frame, and the gateway has room for one.
    starved: bool,
    /// The socket did not take all of the last write.
    backlogged: bool,
    flow: Flow,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Client<'_, S> {
    /// One round, so that a busy client shares the thread. Ready with whether the gateway had the last word.
    fn poll(&mut self, cx: &mut Context) -> Poll<io::Result<bool>> {
        let Open { node, id } = self.open;
        if !node.connections.borrow().contains_key(&id) {
            return Poll::Ready(Ok(false));
        }
        // A second read registers for the next bytes, and makes no system call if there are none.
        let (mut awaits_input, mut hung_up) = (false, false);
        for _ in 0..2 {
            if self.starved && !awaits_input && !hung_up {
                let read = self.read(cx)?;
                (awaits_input, hung_up) = (read.is_pending(), read == Poll::Ready(0));
            }
        }
        let writable = self.write(cx)?.is_ready();
        let had_room = node.with_core(|core, now| self.exchange(core, now, writable))?;
        if hung_up {
            // What it sent last, such as a request to close its session, has been started.
            return Poll::Ready(Ok(false));
        }
        if (self.starved && !awaits_input) || had_room {
            cx.waker().wake_by_ref();
        }
        ready!(self.write(cx))?;
        match self.flow {
            Flow::Close => return Poll::Ready(Ok(true)),
            Flow::Again => cx.waker().wake_by_ref(),
            Flow::Wait if !writable => cx.waker().wake_by_ref(),
            Flow::Wait => {}
        }
        Poll::Pending
    }

    fn read(&mut self, cx: &mut Context) -> Poll<io::Result<usize>> {
        if self.input.is_empty() && self.input.try_reclaim(IDLE_BUFFER) {
            self.input = BytesMut::new();
        }
        if self.input.capacity() - self.input.len() < self.read_size / 2 {
            self.input.reserve(self.read_size);
        }
        let read = ready!(poll_read_buf(Pin::new(&mut self.stream), cx, &mut self.input))?;
        self.read_size = if read >= SMALL_READ / 2 { LARGE_READ } else { SMALL_READ };
        Poll::Ready(Ok(read))
    }

    /// Returns whether the gateway made room for frames that it could not take.
    fn exchange(&mut self, core: &mut Core, now: &Now, writable: bool) -> io::Result<bool> {
        let (id, mut unread) = (self.open.id, &self.input[..]);
        self.starved = false;
        while !self.starved && core.has_room(id) {
            match next_frame(&mut unread, self.frame_limit).map_err(io::Error::other)? {
                Some(frame) => {
                    core.receive(id, frame, now);
                    self.frame_limit = self.max_frame;
                }
                None => self.starved = true,
            }
        }
        self.input.advance(self.input.len() - unread.len());
        if writable {
            self.flow = core.poll(id, now, &mut self.output);
        }
        Ok(!self.starved && core.has_room(id))
    }

    fn write(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        let written = self.drain(cx);
        if mem::replace(&mut self.backlogged, written.is_pending()) || written.is_pending() {
            self.open
                .node
                .with_core(|core, now| core.backlogged(self.open.id, self.output.len(), now));
        }
        written
    }

    fn drain(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        while !self.output.is_empty() {
            if ready!(poll_write_buf(Pin::new(&mut self.stream), cx, &mut self.output))? == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
        }
        if self.flow == Flow::Wait && self.output.try_reclaim(IDLE_BUFFER) {
            self.output = BytesMut::new();
        }
        Pin::new(&mut self.stream).poll_flush(cx)
    }
}
