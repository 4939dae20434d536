//! Lets a write leave while the reads before it still wait for an earlier write.
//!
//! Otherwise a pipeline of reads and writes would take a round of replication for each write. The
//! reads are answered when the write lands, as of the instant before it, so they see all earlier
//! writes and not this one (P4). They never have to wait then: they are on the write's shard, and the
//! write has waited for any lock on them.

use truekeeper_wire::Request;

use super::connection::{Connection, MAX_QUEUED_BYTES, Purpose, Task, Ticket};
use super::reads::or_root;
use super::view::Pick;
use super::{Context, Shared, quotas};
use crate::shard::Key;
use crate::{ShardId, Timestamp};

/// They are answered whether or not the client reads, so they must be few and small.
const MAX_READS: usize = 64;
const MAX_EXPECTED_BYTES: usize = 64 << 10;
/// Reached only if another client makes the znodes grow meanwhile.
const MAX_HELD_BYTES: usize = 32 << 20;

fn plain_read<'r>(request: &'r Request, shard: ShardId, cx: &Context) -> Option<&'r str> {
    let (Request::GetData { path, watch: false } | Request::Exists { path, watch: false }) =
        request
    else {
        return None;
    };
    let path = or_root(path);
    (cx.placement.shard_of(path) == shard && quotas::counted_by(path).is_none()).then_some(path)
}

impl Connection {
    /// Gives the request back if it is no read that a waiting write can overtake.
    pub(super) fn overtake(
        &mut self,
        ticket: Ticket,
        request: Request,
        shared: &Shared,
        cx: &mut Context,
    ) -> Option<Request> {
        let Some((keys, expected)) = self.reads_before_a_write(&request, shared, cx) else {
            return Some(request);
        };
        let mut overtaken = vec![(ticket, request)];
        overtaken.extend(self.waiting.drain(..keys.len() - 1).map(|(ticket, task)| {
            let Task::New(read) = task else { unreachable!("a plain read needs no plan") };
            (ticket, read)
        }));
        let Some((ticket, Task::Write(mut plan, shape))) = self.waiting.pop_front() else {
            unreachable!("a write follows");
        };
        (plan.read_before, plan.growth) = (keys, plan.growth + expected);
        self.send(plan, ticket, Purpose::Write(shape), cx);
        self.in_flight.back_mut().expect("it was just sent").overtaken = overtaken;
        None
    }

    /// The keys of the reads from `first` on, and the size of their znodes.
    fn reads_before_a_write(
        &mut self,
        first: &Request,
        shared: &Shared,
        cx: &Context,
    ) -> Option<(Vec<Key>, usize)> {
        let lane = self.in_flight.back()?.lane?;
        let later = self.waiting.iter().map_while(|(_, task)| match task {
            Task::New(request) => Some(request),
            _ => None,
        });
        let reads = [first].into_iter().chain(later).take(MAX_READS);
        let paths: Vec<_> = reads.map_while(|read| plain_read(read, lane, cx)).collect();
        let place = paths.len().checked_sub(1).filter(|&place| place < self.waiting.len())?;
        let size = |path: &&str| quotas::stored_bytes(path, cx.placement, cx.replicas) as usize;
        let expected = paths.iter().map(|path| size(path).max(self.largest_write)).sum();
        let keys = paths.into_iter().map(Key::path).collect();

        self.plan_ahead(place, shared, cx);
        let Task::Write(plan, _) = &self.waiting[place].1 else { return None };
        let has_room = expected <= MAX_EXPECTED_BYTES && self.growth <= MAX_QUEUED_BYTES;
        (plan.lane() == Some(lane) && has_room && !shared.limits_growth())
            .then_some((keys, expected))
    }

    pub(super) fn answer_overtaken(
        &mut self,
        reads: Vec<(Ticket, Request)>,
        write: Timestamp,
        shared: &mut Shared,
        cx: &mut Context,
    ) {
        let before = Timestamp::from_zxid(write.zxid() - 1);
        for (ticket, read) in reads {
            let waits = self.read_as(ticket, read, (before, Pick::Floor), Vec::new(), shared, cx);
            debug_assert!(waits.is_none(), "the write has waited for all that its reads need");
            if waits.is_some() || self.output.reply_bytes() > MAX_HELD_BYTES {
                return shared.abort(self, "the reads between its writes cannot be answered");
            }
        }
    }
}
