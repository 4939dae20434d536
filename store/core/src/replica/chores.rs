//! What a leader does for no client: it closes expired sessions, deletes znodes whose time has
//! come, and ends the transactions that their gateway left behind (P8).

use std::time::{Duration, Instant};

use super::Leader;
use crate::ids::{Map, TransactionId};
use crate::plan::Plan;
use crate::router::{Chore, Router};
use crate::shard::Shard;
use crate::{Now, Placement};

/// How long a gateway has to pass a verdict on before the coordinator does.
const DELIVERY_PATIENCE: Duration = Duration::from_secs(2);
const DELETIONS_PER_TICK: usize = 4096;

#[derive(Default)]
pub(crate) struct Chores {
    /// When this leader first saw each open transaction. A wrong clock must not keep one open.
    first_seen: Map<TransactionId, Instant>,
}

impl Chores {
    /// Their gateway lives and they are getting on, so the wait for them starts again.
    pub fn excuse(&mut self, transactions: &[TransactionId]) {
        for transaction in transactions {
            self.first_seen.remove(transaction);
        }
    }
}

impl Leader {
    pub fn tick(&mut self, shard: &Shard, placement: &Placement, router: &mut Router, now: &Now) {
        if !self.is_ready(shard) {
            return;
        }
        for session in self.expiry.tick(shard, now) {
            let (fence, home) = shard.homed(session).expect("an expired session is homed here");
            router.start_chore(Chore::Close(session), || Plan::close_session(fence, &home.shards));
        }
        for path in now.past().iter().flat_map(|&now| shard.tree.due(now)).take(DELETIONS_PER_TICK)
        {
            router.start_chore(Chore::Delete(path.as_str().into()), || {
                Plan::delete_due(&path, placement)
            });
        }

        let first_seen = &mut self.chores.first_seen;
        first_seen
            .retain(|id, _| shard.prepared.contains_key(id) || shard.decided.contains_key(id));
        let mut age = |id| now.instant - *first_seen.entry(id).or_insert(now.instant);
        for (&id, prepared) in &shard.prepared {
            if age(id) > Duration::from_millis(prepared.terms.patience_millis.into()) {
                router.resolve(id, shard.id, prepared.terms.coordinator, prepared.at);
            }
        }
        for (&id, decision) in &shard.decided {
            if age(id) > DELIVERY_PATIENCE {
                router.deliver(id, decision.verdict, shard.id, &decision.participants);
            }
        }
    }
}
