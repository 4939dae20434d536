//! Carries this node's writes to their shards, by two-phase commit where there are several.
//!
//! The router holds nothing that another node could not rebuild from the logs, so a transaction
//! ends whether or not this node lives (P8).

mod stream;
mod transaction;

use std::collections::BTreeMap;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::clock::Shift;
use crate::ids::{Map, Set, StreamId, TransactionId};
use crate::message::{Message, Outbox};
use crate::plan::Plan;
use crate::replica::Replica;
use crate::shard::{Answer, Command, Outcome, Verdict};
use crate::{ConnectionId, Now, Placement, SessionId, ShardId, Timestamp};
use stream::Stream;
use transaction::Transaction;

/// Work for no client. The same chore never runs twice at once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Chore {
    Close(SessionId),
    Delete(Box<str>),
    Shift,
}

enum Owner {
    Connection(ConnectionId),
    Chore(Box<Chore>),
}

enum Waiter {
    Write(Owner),
    Transaction(TransactionId),
    /// For the coordinator's verdict, on behalf of this participant.
    Resolution(TransactionId, ShardId),
    Delivery(TransactionId),
}

struct Delivery {
    coordinator: ShardId,
    unfinished: usize,
}

/// How the transactions that this node carried have ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct Verdicts {
    pub committed: u64,
    pub failed: u64,
    pub aborted: u64,
}

pub(crate) struct Router {
    pub stream_id: StreamId,
    /// Writes that have ended, with `None` if nobody can tell how.
    pub finished: Vec<(ConnectionId, Option<Outcome>)>,
    pub verdicts: Verdicts,
    streams: Vec<Stream<Waiter>>,
    transactions: Map<TransactionId, Transaction>,
    deliveries: Map<TransactionId, Delivery>,
    resolving: Set<(TransactionId, ShardId)>,
    chores: Set<Chore>,
    rng: SmallRng,
}

impl Router {
    pub fn new(placement: &Placement, rng: &mut impl RngExt) -> Self {
        let stream_id = StreamId(rng.random_range(1..=u64::MAX));
        Self {
            stream_id,
            finished: Vec::new(),
            verdicts: Verdicts::default(),
            streams: placement.shards().map(|_| Stream::new(stream_id)).collect(),
            transactions: Map::default(),
            deliveries: Map::default(),
            resolving: Set::default(),
            chores: Set::default(),
            rng: SmallRng::from_rng(rng),
        }
    }

    pub fn write(&mut self, connection: ConnectionId, plan: Plan) {
        self.start(Owner::Connection(connection), plan);
    }

    pub fn start_chore(&mut self, chore: Chore, plan: impl FnOnce() -> Plan) {
        if self.chores.insert(chore.clone()) {
            self.start(Owner::Chore(chore.into()), plan());
        }
    }

    fn start(&mut self, owner: Owner, mut plan: Plan) {
        if plan.parts.len() > 1 {
            self.attempt(Transaction::new(owner, plan));
        } else {
            let (shard, steps) = plan.parts.pop().expect("a plan names a shard");
            self.streams[shard].push(&Command::Run(plan.work(steps)), Some(Waiter::Write(owner)));
        }
    }

    fn attempt(&mut self, transaction: Transaction) {
        let id = TransactionId(self.rng.random());
        self.proceed(id, transaction);
    }

    fn proceed(&mut self, id: TransactionId, mut transaction: Transaction) {
        let (shard, command) = transaction.next_command(id);
        transaction.awaited = self.streams[shard].next_number();
        self.streams[shard].push(&command, Some(Waiter::Transaction(id)));
        self.transactions.insert(id, transaction);
    }

    /// Gets a participant its verdict, which is an abort if there is none yet.
    pub fn resolve(
        &mut self,
        id: TransactionId,
        participant: ShardId,
        coordinator: ShardId,
        prepared_at: Timestamp,
    ) {
        if self.resolving.insert((id, participant)) {
            self.streams[coordinator].push(
                &Command::Resolve(id, prepared_at),
                Some(Waiter::Resolution(id, participant)),
            );
        }
    }

    /// Passes a recorded verdict to the participants, then lets the coordinator forget it.
    pub fn deliver(
        &mut self,
        id: TransactionId,
        verdict: Verdict,
        coordinator: ShardId,
        participants: &[ShardId],
    ) {
        self.deliveries.entry(id).or_insert_with(|| {
            for &shard in participants {
                self.streams[shard].push(&Command::Finish(id, verdict), Some(Waiter::Delivery(id)));
            }
            Delivery { coordinator, unfinished: participants.len() }
        });
    }

    pub fn shift(&mut self, shift: Shift) {
        if self.chores.insert(Chore::Shift) {
            tracing::warn!(
                "the shards are far ahead of the time, which must have been set back; adding an offset"
            );
            self.streams[ShardId(0)].push(
                &Command::Shift(shift),
                Some(Waiter::Write(Owner::Chore(Chore::Shift.into()))),
            );
        }
    }

    /// Asks the shard's leader to close `timestamp`.
    pub fn demand(&mut self, shard: ShardId, timestamp: Timestamp) {
        self.streams[shard].demand(timestamp);
    }

    pub fn answer(&mut self, shard: ShardId, number: u64, answer: Answer) {
        match (self.streams[shard].take_waiter(number), answer) {
            (None, _) => {}
            (Some(Waiter::Write(owner)), Answer::Ran(outcome)) => self.finish(owner, Some(outcome)),
            (Some(Waiter::Write(owner)), _) => self.finish(owner, None),
            (Some(Waiter::Transaction(id)), answer) => self.step(id, answer),
            (Some(Waiter::Resolution(id, participant)), answer) => {
                self.resolving.remove(&(id, participant));
                if let Answer::Verdict(verdict) = answer {
                    self.streams[participant].push(&Command::Finish(id, verdict), None);
                }
            }
            // A Finish never parks, so it has taken effect even if its answer was lost.
            (Some(Waiter::Delivery(id)), _) => {
                let delivery =
                    self.deliveries.get_mut(&id).expect("a delivery outlives its waiters");
                delivery.unfinished -= 1;
                if delivery.unfinished == 0 {
                    self.streams[delivery.coordinator].push(&Command::Forget(id), None);
                    self.deliveries.remove(&id);
                }
            }
        }
    }

    fn step(&mut self, id: TransactionId, answer: Answer) {
        let mut transaction =
            self.transactions.remove(&id).expect("a transaction outlives its waiter");
        let (coordinator, participants) = (transaction.coordinator(), transaction.participants());
        match (answer, transaction.is_at_coordinator()) {
            (Answer::Ran(outcome), false) => {
                transaction.vote(outcome);
                self.proceed(id, transaction);
            }
            (Answer::Ran(decision), true) => {
                let (owner, verdict, outcome) = transaction.conclude(decision);
                *if outcome.result.is_ok() {
                    &mut self.verdicts.committed
                } else {
                    &mut self.verdicts.failed
                } += 1;
                // The owner's next writes follow the verdict in each stream.
                self.deliver(id, verdict, coordinator, &participants);
                self.finish(owner, Some(outcome));
            }
            (Answer::Lost, true) => self.finish(transaction.owner, None),
            _ => {
                self.verdicts.aborted += 1;
                for shard in participants {
                    self.streams[shard].push(&Command::Finish(id, Verdict::Abort), None);
                }
                self.attempt(transaction.retried());
            }
        }
    }

    fn finish(&mut self, owner: Owner, outcome: Option<Outcome>) {
        match owner {
            Owner::Connection(connection) => self.finished.push((connection, outcome)),
            Owner::Chore(chore) => drop(self.chores.remove(&chore)),
        }
    }

    /// The replica took over a snapshot, and will not apply the commands that are in it.
    pub fn restored(&mut self, replica: &Replica, outbox: &Outbox) {
        let shard = replica.shard.id;
        for number in self.streams[shard].unanswered(replica, outbox) {
            self.answer(shard, number, Answer::Lost);
        }
    }

    pub fn resend(&mut self, shard: ShardId) {
        self.streams[shard].resend();
    }

    pub fn tick(&mut self, replicas: &[Replica], now: &Now, outbox: &mut Outbox) {
        self.streams
            .iter_mut()
            .zip(replicas)
            .for_each(|(stream, replica)| stream.tick(replica, now));
        // Without this, a long queue for one lock would time out from its tail, for ever.
        let mut queued = BTreeMap::<ShardId, Vec<TransactionId>>::new();
        for (&id, transaction) in &self.transactions {
            let (prepared, next) = transaction.progress();
            let stream = &self.streams[next];
            if stream.is_moving(now)
                && stream.unanswered(&replicas[next], outbox).contains(&transaction.awaited)
            {
                prepared.for_each(|shard| queued.entry(shard).or_default().push(id));
            }
        }
        for (shard, transactions) in queued {
            if let Some(leader) = replicas[shard].leader {
                outbox.send(leader, shard, Message::Queued(transactions));
            }
        }
    }

    pub fn flush(&mut self, replicas: &[Replica], outbox: &mut Outbox) {
        self.streams
            .iter_mut()
            .zip(replicas)
            .for_each(|(stream, replica)| stream.flush(replica, outbox));
    }
}
