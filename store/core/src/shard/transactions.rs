//! A shard's part in a write: alone, as a participant, or as the coordinator.
//!
//! Invariants:
//! - Prepared work holds its locks until its verdict, also after a vote of no.
//! - A verdict never changes. It is in `decided` until every participant has it, and a transaction
//!   that a participant gave up on can no longer be decided (P2, P8).

use std::time::Duration;

use minicbor::{Decode, Encode};

use super::command::{Command, Coordination, Participation, Verdict, Work};
use super::execution::Execution;
use super::outcome::{Answer, Effects, Outcome};
use super::{Key, Shard};
use crate::ids::TransactionId;
use crate::{ShardId, Timestamp};

const ABORT_MEMORY: Duration = Duration::from_mins(10);
/// Work with more keys locks the whole shard, which keeps its record small.
const MAX_KEYS: usize = 16_384;

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Prepared {
    /// The transaction commits above this.
    #[n(0)]
    pub at: Timestamp,
    #[n(1)]
    pub terms: Participation,
    #[n(2)]
    work: Work,
    #[n(3)]
    pub(super) keys: Vec<Key>,
}

#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Decision {
    #[n(0)]
    pub verdict: Verdict,
    #[n(1)]
    pub participants: Vec<ShardId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// Keeps the changes, if the work succeeds and meets no lock.
    Write,
    /// Only finds the result and the keys.
    Rehearse,
    /// Keeps the changes of work that held its locks.
    Commit,
}

/// The keys of work that met a lock.
type Blocked = Vec<Key>;

impl Shard {
    /// The prepared transaction that locks `key`.
    pub fn locked(&self, key: impl FnOnce() -> Key) -> Option<&Prepared> {
        if self.prepared.is_empty() { None } else { self.prepared.get(&self.locks.holder(key())?) }
    }

    pub(super) fn execute(
        &mut self,
        command: &Command,
        effects: &mut Effects,
    ) -> Result<Answer, Blocked> {
        Ok(match command {
            Command::Run(work) => Answer::Ran(self.run_next(work, Mode::Write, effects)?.0),
            Command::Prepare(work, terms) => {
                let (outcome, keys) = self.run_next(work, Mode::Rehearse, effects)?;
                self.hold(Prepared {
                    at: outcome.at,
                    terms: terms.clone(),
                    work: work.clone(),
                    keys,
                });
                Answer::Ran(outcome)
            }
            Command::Decide(work, terms) => self.decide(work, terms, effects)?,
            Command::Finish(transaction, verdict) => {
                self.finish(*transaction, *verdict, effects);
                Answer::Done
            }
            Command::Resolve(transaction, prepared_at) => {
                Answer::Verdict(match self.decided.get(transaction) {
                    Some(decision) => decision.verdict,
                    None => {
                        self.given_up.insert((*prepared_at, *transaction));
                        Verdict::Abort
                    }
                })
            }
            Command::Shift(shift) => {
                let last = self.marks.shifts.last().copied().unwrap_or_default();
                self.marks.shifts.extend(
                    (shift.nanos > last.nanos && shift.after > last.after).then_some(shift),
                );
                Answer::Done
            }
            Command::Forget(transaction) => {
                self.decided.remove(transaction);
                Answer::Done
            }
        })
    }

    /// Keeps `given_up` small, at the price of aborting any other transaction that is as old.
    pub(super) fn fold_given_up(&mut self) {
        while let Some(&(at, _)) =
            self.given_up.first().filter(|(at, _)| at.plus(ABORT_MEMORY) < self.marks.last)
        {
            self.marks.aborted = self.marks.aborted.max(at);
            self.given_up.pop_first();
        }
    }

    pub(super) fn hold(&mut self, prepared: Prepared) {
        self.locks.hold(&prepared.keys, prepared.terms.transaction);
        self.prepared.insert(prepared.terms.transaction, prepared);
    }

    fn decide(
        &mut self,
        work: &Work,
        terms: &Coordination,
        effects: &mut Effects,
    ) -> Result<Answer, Blocked> {
        let is_lost =
            |&at| at <= self.marks.aborted || self.given_up.contains(&(at, terms.transaction));
        if terms.prepared.iter().any(is_lost) {
            return Ok(Answer::Verdict(Verdict::Abort));
        }
        let mode = if terms.doomed { Mode::Rehearse } else { Mode::Write };
        let (outcome, _) = self.run_next(work, mode, effects)?;
        let commits = !terms.doomed && outcome.result.is_ok();
        let verdict = if commits { Verdict::Commit(outcome.at) } else { Verdict::Fail(outcome.at) };
        self.decided.insert(
            terms.transaction,
            Decision { verdict, participants: terms.participants.clone() },
        );
        Ok(Answer::Ran(outcome))
    }

    pub(super) fn finish(
        &mut self,
        transaction: TransactionId,
        verdict: Verdict,
        effects: &mut Effects,
    ) {
        let Some(prepared) = self.prepared.remove(&transaction) else { return };
        self.locks.release(&prepared.keys);
        self.unlocked = true;
        if let Verdict::Commit(at) | Verdict::Fail(at) = verdict {
            if at <= prepared.at {
                return effects.misfits += 1;
            }
            self.marks.last = self.marks.last.max(at.at_turn(prepared.work.last_turn));
        }
        if let Verdict::Commit(at) = verdict {
            let ran = self.run(&prepared.work, at, Mode::Commit, effects);
            effects.misfits += usize::from(!ran.is_ok_and(|(outcome, _)| outcome.result.is_ok()));
        }
    }

    fn run_next(
        &mut self,
        work: &Work,
        mode: Mode,
        effects: &mut Effects,
    ) -> Result<(Outcome, Vec<Key>), Blocked> {
        let at = self.marks.last.max(work.floor).next_on(self.id);
        self.run(work, at, mode, effects).inspect(|_| self.marks.last = at.at_turn(work.last_turn))
    }

    fn run(
        &mut self,
        work: &Work,
        at: Timestamp,
        mode: Mode,
        effects: &mut Effects,
    ) -> Result<(Outcome, Vec<Key>), Blocked> {
        let (position, reported) = (self.tree.position(), effects.changes.len());
        let needs_keys = mode == Mode::Rehearse || (mode == Mode::Write && !self.locks.is_empty());
        let mut execution = Execution {
            tree: &mut self.tree,
            sessions: &self.sessions,
            changes: &mut effects.changes,
            work,
            at,
            op: 0,
            read_bytes: 0,
            cleared: Vec::new(),
            keys: needs_keys.then(|| work.read_before.clone()),
            session_update: None,
        };
        let result = execution.run();
        let Execution { keys, session_update, cleared, .. } = execution;
        let mut keys = keys.unwrap_or_default();
        keys.sort_unstable();
        keys.dedup();
        if keys.len() > MAX_KEYS {
            keys = vec![Key::SHARD];
        }

        let blocked = needs_keys && self.locks.conflict(&keys);
        if blocked || result.is_err() || mode == Mode::Rehearse {
            self.tree.undo(position);
            effects.changes.truncate(reported);
        } else if let Some((id, session)) = session_update {
            let epoch = session.as_ref().map(|session| session.epoch);
            let before = match session {
                Some(session) => self.sessions.insert(id, session),
                None => self.sessions.remove(&id),
            };
            if id.home() == self.id && before.map(|session| session.epoch) != epoch {
                effects.sessions.push((id, epoch));
            }
        }
        if blocked { Err(keys) } else { Ok((Outcome { at, result, cleared, waited: false }, keys)) }
    }
}
