//! One connection to a peer: the frames waiting to leave, and the requests waiting for replies.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

use super::frame::{Frame, Reply, Request};
use super::framing::put_frame;
use crate::types::NodeId;
use crate::{GroupId, MAX_PAYLOAD_BYTES, NodeIndex};

/// A peer that lets this much pile up loses its link.
const MAX_OUTBOX_BYTES: usize = 8 * MAX_PAYLOAD_BYTES;
const KEPT_BUFFER_BYTES: usize = 2 << 20;

pub struct Link {
    pub peer: NodeId,
    pub(super) dialed_by: NodeIndex,
    pub(super) opened: Instant,
    /// Counted in this node's heartbeats, so that its own pause is not held against the peer.
    pub silence: Cell<Duration>,
    /// Since when the peer has wanted to lead.
    pub fit_since: Cell<Option<Instant>>,
    pub(super) left_behind: Cell<bool>,
    outbox: RefCell<Vec<u8>>,
    wake_writer: Notify,
    calls: RefCell<BTreeMap<u64, oneshot::Sender<Reply>>>,
    last_call: Cell<u64>,
    closed_for: Cell<Option<&'static str>>,
    closing: Notify,
}

impl Link {
    pub(super) fn new(peer: NodeId, dialed_by: NodeIndex) -> Self {
        Self {
            peer,
            dialed_by,
            opened: Instant::now(),
            silence: Cell::default(),
            fit_since: Cell::default(),
            left_behind: Cell::default(),
            outbox: RefCell::default(),
            wake_writer: Notify::new(),
            calls: RefCell::default(),
            last_call: Cell::default(),
            closed_for: Cell::default(),
            closing: Notify::new(),
        }
    }

    /// All that is sent before the writer's next turn leaves in one write.
    pub fn send(&self, frame: &Frame) {
        self.send_with_next(frame);
        self.wake_writer.notify_one();
    }

    /// Leaves with the next frame, a beat at the latest.
    pub(super) fn send_with_next(&self, frame: &Frame) {
        let mut outbox = self.outbox.borrow_mut();
        if outbox.len() > MAX_OUTBOX_BYTES {
            self.close("the peer does not keep up");
        }
        if self.closed_for.get().is_none() {
            put_frame(frame, &mut outbox);
        }
    }

    /// The reply is an error once the link is closed.
    pub(super) fn call(&self, group: GroupId, request: Request) -> oneshot::Receiver<Reply> {
        let (id, (sender, reply)) = (self.last_call.get() + 1, oneshot::channel());
        self.last_call.set(id);
        self.send(&Frame::Request { id, group, request });
        if self.closed_for.get().is_none() {
            self.calls.borrow_mut().insert(id, sender);
        }
        reply
    }

    pub(super) fn complete(&self, id: u64, reply: Reply) {
        if let Some(caller) = self.calls.borrow_mut().remove(&id) {
            _ = caller.send(reply);
        }
    }

    /// Calls to a peer whose disk is stuck fail. While one waited, its leader would purge no entry.
    pub fn set_left_behind(&self, left_behind: bool) {
        self.left_behind.set(left_behind);
        if left_behind {
            self.calls.take();
        }
    }

    pub fn close(&self, reason: &'static str) {
        self.closed_for.set(self.closed_for.get().or(Some(reason)));
        self.calls.take();
        self.closing.notify_waiters();
    }

    pub(super) async fn closed(&self) -> io::Error {
        loop {
            match self.closed_for.get() {
                Some(reason) => return io::Error::other(reason),
                None => self.closing.notified().await,
            }
        }
    }

    pub(super) async fn write_to(&self, mut stream: impl AsyncWrite + Unpin) -> io::Result<()> {
        let mut buffer = Vec::new();
        loop {
            self.wake_writer.notified().await;
            std::mem::swap(&mut buffer, &mut *self.outbox.borrow_mut());
            stream.write_all(&buffer).await?;
            stream.flush().await?;
            buffer.clear();
            buffer.shrink_to(KEPT_BUFFER_BYTES);
        }
    }
}
