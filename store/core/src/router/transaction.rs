//! Takes one write through its shards in rising order: each prepares, and the last one decides.

use truekeeper_wire::Stat;

use super::Owner;
use crate::ids::{Map, TransactionId};
use crate::plan::Plan;
use crate::shard::{
    Action, Command, Coordination, Failure, Outcome, Participation, Value, Verdict,
};
use crate::{ShardId, Timestamp};

/// Doubles with each attempt, so that a slow cluster still gets a transaction through.
const FIRST_PATIENCE_MILLIS: u32 = 500;
const MOST_DOUBLINGS: u32 = 5;

pub(super) struct Transaction {
    pub owner: Owner,
    plan: Plan,
    attempt: u32,
    /// One for each shard that has answered, in the plan's order.
    votes: Vec<Outcome>,
    /// How many znodes each recursive removal has taken on those shards.
    cleared: Map<u32, u32>,
    /// The number, in its shard's stream, of the command that is out.
    pub awaited: u64,
}

impl Transaction {
    pub fn new(owner: Owner, plan: Plan) -> Self {
        Self { owner, plan, attempt: 0, votes: Vec::new(), cleared: Map::default(), awaited: 0 }
    }

    pub fn retried(self) -> Self {
        Self { attempt: self.attempt + 1, ..Self::new(self.owner, self.plan) }
    }

    pub fn coordinator(&self) -> ShardId {
        self.plan.parts[self.plan.parts.len() - 1].0
    }

    /// The shards that have been asked to prepare.
    pub fn participants(&self) -> Vec<ShardId> {
        let asked = (self.votes.len() + 1).min(self.plan.parts.len() - 1);
        self.plan.parts[..asked].iter().map(|(shard, _)| *shard).collect()
    }

    /// The shards that hold its locks, and the one whose answer it waits for.
    pub fn progress(&self) -> (impl Iterator<Item = ShardId>, ShardId) {
        let (prepared, ahead) = self.plan.parts.split_at(self.votes.len());
        (prepared.iter().map(|(shard, _)| *shard), ahead[0].0)
    }

    pub fn is_at_coordinator(&self) -> bool {
        self.votes.len() + 1 == self.plan.parts.len()
    }

    pub fn next_command(&self, transaction: TransactionId) -> (ShardId, Command) {
        let (shard, steps) = &self.plan.parts[self.votes.len()];
        let mut work = self.plan.work(steps.clone());
        work.floor = self.votes.last().map_or(work.floor, |vote| vote.at);
        for step in &mut work.steps {
            if let Action::Clear(clear) = &mut step.action {
                clear.limit =
                    clear.limit.saturating_sub(self.cleared.get(&step.op).copied().unwrap_or(0));
            }
        }
        let command = if self.is_at_coordinator() {
            let (participants, prepared) =
                (self.participants(), self.votes.iter().map(|vote| vote.at).collect());
            let doomed = self.first_failure().is_some();
            Command::Decide(work, Coordination { transaction, participants, prepared, doomed })
        } else {
            let patience_millis = FIRST_PATIENCE_MILLIS << self.attempt.min(MOST_DOUBLINGS);
            Command::Prepare(
                work,
                Participation { transaction, coordinator: self.coordinator(), patience_millis },
            )
        };
        (*shard, command)
    }

    fn first_failure(&self) -> Option<Failure> {
        let failures = self.votes.iter().filter_map(|vote| vote.result.as_ref().err());
        failures.min_by_key(|failure| (failure.op, failure.stage)).copied()
    }

    pub fn vote(&mut self, outcome: Outcome) {
        for &(op, count) in &outcome.cleared {
            *self.cleared.entry(op).or_default() += count;
        }
        self.votes.push(outcome);
    }

    /// Joins the votes and the coordinator's outcome into that of the whole write.
    pub fn conclude(mut self, decision: Outcome) -> (Owner, Verdict, Outcome) {
        let at = decision.at;
        self.votes.push(decision);
        let waited = self.attempt > 0 || self.votes.iter().any(|vote| vote.waited);
        let outcome = |result| Outcome { at, result, cleared: Vec::new(), waited };
        if let Some(failure) = self.first_failure() {
            return (self.owner, Verdict::Fail(at), outcome(Err(failure)));
        }
        let mut values = Vec::new();
        for vote in self.votes {
            for (op, mut value) in vote.result.into_iter().flatten() {
                let (Value::Created(_, stat) | Value::Changed(stat) | Value::Read(_, stat)) =
                    &mut value;
                restamp(stat, vote.at, at);
                values.push((op, value));
            }
        }
        values.sort_by_key(|(op, _)| *op);
        (self.owner, Verdict::Commit(at), outcome(Ok(values)))
    }
}

/// A participant rehearsed from its prepare timestamp on what it commits from the transaction's.
fn restamp(stat: &mut Stat, prepared: Timestamp, committed: Timestamp) {
    let Stat { czxid, ctime, mzxid, mtime, pzxid, .. } = stat;
    for (zxid, time) in [(czxid, ctime), (mzxid, mtime), (pzxid, &mut 0)] {
        if *zxid >= prepared.zxid() {
            *zxid += committed.zxid() - prepared.zxid();
            *time = Timestamp::from_zxid(*zxid).unix_millis();
        }
    }
}
