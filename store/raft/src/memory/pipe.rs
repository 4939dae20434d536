//! A connection in memory. Like TCP, it delays bytes but never drops or reorders them.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures::task::AtomicWaker;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep, sleep_until};

const BUFFER_BYTES: usize = 1 << 20;

/// One direction of a connection.
#[derive(Default)]
pub struct Pipe {
    latency: Duration,
    /// Each write, with the time that it arrives.
    writes: RefCell<VecDeque<(Instant, Bytes)>>,
    buffered: Cell<usize>,
    blocked: Cell<bool>,
    closed: Cell<bool>,
    reader: AtomicWaker,
    writer: AtomicWaker,
}

impl Pipe {
    pub fn new(latency: Duration) -> Rc<Self> {
        Rc::new(Self { latency, ..Self::default() })
    }

    /// Nothing crosses a blocked pipe, not even word that it is closed.
    pub fn set_blocked(&self, blocked: bool) {
        self.blocked.set(blocked);
        self.wake();
    }

    pub fn reset(&self) {
        self.writes.take();
        self.buffered.set(0);
        self.close();
    }

    fn close(&self) {
        self.closed.set(true);
        self.wake();
    }

    fn wake(&self) {
        self.reader.wake();
        self.writer.wake();
    }
}

pub struct End {
    incoming: Rc<Pipe>,
    outgoing: Rc<Pipe>,
    arrival: Pin<Box<Sleep>>,
}

impl End {
    pub fn new(incoming: Rc<Pipe>, outgoing: Rc<Pipe>) -> Self {
        Self { incoming, outgoing, arrival: Box::pin(sleep_until(Instant::now())) }
    }
}

impl Drop for End {
    fn drop(&mut self) {
        self.incoming.reset();
        self.outgoing.close();
    }
}

impl AsyncRead for End {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        out: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { incoming: pipe, arrival, .. } = self.get_mut();
        pipe.reader.register(context.waker());
        if pipe.blocked.get() {
            return Poll::Pending;
        }
        let mut writes = pipe.writes.borrow_mut();
        let Some((arrives, data)) = writes.front_mut() else {
            return if pipe.closed.get() { Poll::Ready(Ok(())) } else { Poll::Pending };
        };
        if *arrives > Instant::now() {
            arrival.as_mut().reset(*arrives);
            ready!(arrival.as_mut().poll(context));
        }
        let length = data.len().min(out.remaining());
        out.put_slice(&data[..length]);
        data.advance(length);
        writes.pop_front_if(|(_, data)| data.is_empty());
        pipe.buffered.update(|bytes| bytes - length);
        pipe.writer.wake();
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for End {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        let pipe = &self.outgoing;
        if pipe.closed.get() && !pipe.blocked.get() {
            return Poll::Ready(Err(io::ErrorKind::ConnectionReset.into()));
        }
        let length = data.len().min(BUFFER_BYTES - pipe.buffered.get());
        if length == 0 && !data.is_empty() {
            pipe.writer.register(context.waker());
            return Poll::Pending;
        }
        if length > 0 && !pipe.closed.get() {
            let write = (Instant::now() + pipe.latency, Bytes::copy_from_slice(&data[..length]));
            pipe.writes.borrow_mut().push_back(write);
            pipe.buffered.update(|bytes| bytes + length);
            pipe.reader.wake();
        }
        Poll::Ready(Ok(length))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.outgoing.close();
        Poll::Ready(Ok(()))
    }
}
