//! Feeds a leader's proposals to openraft, in order and without gaps.
//!
//! openraft refuses writes while a leader has not heard from a majority, and takes them again
//! later in the same term. If the refused ones were dropped, what commits would not be a prefix of
//! what was proposed. So one batch is offered at a time, until it is taken or the term is over.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use openraft::errors::Fatal;
use openraft::impls::OneshotResponder;
use tokio::sync::Notify;
use tokio::task::coop;

use crate::MAX_PAYLOAD_BYTES;
use crate::leadership::Leadership;
use crate::types::{Proposal, Raft, Term, Types};

const RETRY_AFTER: Duration = Duration::from_millis(10);
/// With more than this behind a refused batch, a leader drops the rest of its term's proposals
/// and hands the group over when it can.
const MAX_WAITING_BYTES: usize = 8 * MAX_PAYLOAD_BYTES;

#[derive(Default)]
pub struct Proposer {
    queue: RefCell<Queue>,
    filled: Notify,
    refused: Cell<bool>,
}

#[derive(Default)]
struct Queue {
    term: u64,
    payloads: Vec<Bytes>,
    bytes: usize,
    overflowed: bool,
}

impl Proposer {
    pub fn push(&self, term: u64, payload: Bytes) {
        let mut queue = self.queue.borrow_mut();
        if queue.term != term {
            *queue = Queue { term, ..Queue::default() };
        }
        queue.bytes += payload.len();
        queue.overflowed |= self.refused.get() && queue.bytes > MAX_WAITING_BYTES;
        if queue.overflowed {
            queue.payloads.clear();
        } else {
            queue.payloads.push(payload);
            self.filled.notify_one();
        }
    }

    pub fn overflowed_in(&self, term: u64) -> bool {
        let queue = self.queue.borrow();
        queue.overflowed && queue.term == term
    }

    /// Ends when the group stops.
    pub async fn run(&self, raft: &Raft, leadership: &Leadership) -> Result<(), Fatal<Types>> {
        let mut batch = Vec::new();
        loop {
            self.filled.notified().await;
            let term = self.take(&mut batch);
            while !batch.is_empty()
                && leadership.own_term() == Some(term)
                && !offer(raft, term, &batch).await?
            {
                self.refused.set(true);
                tokio::time::sleep(RETRY_AFTER).await;
            }
            self.refused.set(false);
            batch.clear();
        }
    }

    fn take(&self, batch: &mut Vec<Bytes>) -> u64 {
        let mut queue = self.queue.borrow_mut();
        std::mem::swap(&mut queue.payloads, batch);
        queue.bytes = 0;
        queue.term
    }
}

/// Returns whether the batch entered the log, which it does whole or not at all.
async fn offer(raft: &Raft, term: u64, batch: &[Bytes]) -> Result<bool, Fatal<Types>> {
    let (responder, outcome) = OneshotResponder::new_pair();
    let mut responder = Some(responder);
    let writes = batch.iter().map(|payload| (Proposal(payload.clone()), responder.take()));
    raft.write_many(writes).with_leader(Term::new(term)).await?;
    // Requests are handled in order, so a refusal has arrived once this one returns.
    raft.with_raft_state(|_| ()).await?;
    Ok(!matches!(coop::unconstrained(outcome).now_or_never(), Some(Ok(Err(_)))))
}
