//! openraft's calls to a peer.

use std::collections::{BTreeMap, VecDeque};
use std::iter;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures::{FutureExt, Stream, StreamExt};
use openraft::RaftNetworkFactory;
use openraft::base::{BoxFuture, BoxStream};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::{
    Backoff, NetBackoff, NetSnapshot, NetStreamAppend, NetTransferLeader, NetVote, RPCOption,
};
use openraft::raft::{
    AppendEntriesRequest, AppendResult, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use tokio::sync::{Mutex, oneshot};

use super::frame::{Reply, Request};
use super::{Link, Links};
use crate::GroupId;
use crate::leadership::Leadership;
use crate::snapshot::SnapshotFile;
use crate::state_machine::Snapshot;
use crate::types::{NodeId, Payload, Types, Vote};

/// How long a call waits for a link. It starts the moment that there is one.
const LINK_PATIENCE: Duration = Duration::from_millis(500);
const RETRY_AFTER: Duration = Duration::from_millis(20);
/// What one group may have on the way to one follower.
const WINDOW_REQUESTS: usize = 256;
const WINDOW_BYTES: usize = 4 << 20;

pub struct Clients {
    group: GroupId,
    links: Rc<Links>,
    leadership: Rc<Leadership>,
    voting: BTreeMap<NodeId, Rc<Mutex<()>>>,
}

impl Clients {
    pub fn new(group: GroupId, links: Rc<Links>, leadership: Rc<Leadership>) -> Self {
        Self { group, links, leadership, voting: BTreeMap::new() }
    }
}

pub struct Client {
    group: GroupId,
    links: Rc<Links>,
    leadership: Rc<Leadership>,
    target: NodeId,
    /// Held while the target owes an answer to a request for its vote.
    voting: Rc<Mutex<()>>,
}

type Outcome<T> = Result<T, RPCError<Types>>;

fn unreachable<E: From<Unreachable<Types>>>() -> E {
    Unreachable::from_string("the peer gave no answer").into()
}

impl RaftNetworkFactory<Types> for Clients {
    type Network = Client;

    async fn new_client(&mut self, target: NodeId, _: &()) -> Client {
        Client {
            group: self.group,
            links: self.links.clone(),
            leadership: self.leadership.clone(),
            target,
            voting: self.voting.entry(target).or_default().clone(),
        }
    }
}

impl Client {
    async fn call(&self, request: Request) -> Option<Reply> {
        self.links.reach(self.target, LINK_PATIENCE).await?.call(self.group, request).await.ok()
    }

    async fn canvass(&self, request: Request) -> Outcome<VoteResponse<Types>> {
        match self.call(request).await {
            Some(Reply::Vote(response)) => Ok(response),
            _ => Err(unreachable()),
        }
    }
}

impl NetBackoff<Types> for Client {
    fn backoff(&self) -> Option<Backoff> {
        Some(Backoff::new(iter::repeat(RETRY_AFTER)))
    }
}

impl NetVote<Types> for Client {
    async fn vote(
        &mut self,
        rpc: VoteRequest<Types>,
        _: RPCOption,
    ) -> Outcome<VoteResponse<Types>> {
        let _asked = self.voting.lock().await;
        self.canvass(Request::Vote(rpc)).await
    }

    async fn pre_vote(
        &mut self,
        rpc: VoteRequest<Types>,
        _: RPCOption,
    ) -> Outcome<VoteResponse<Types>> {
        // A new campaign would void the votes that slow disks are still saving.
        if self.voting.try_lock().is_err() || !self.leadership.may_campaign() {
            return Err(unreachable());
        }
        self.canvass(Request::PreVote(rpc)).await
    }
}

impl NetTransferLeader<Types> for Client {
    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Outcome<TransferLeaderResponse<Types>> {
        match self.call(Request::TransferLeader(request)).await {
            Some(Reply::Transferred) => Ok(Ok(())),
            _ => Err(unreachable()),
        }
    }
}

impl NetSnapshot<Types> for Client {
    type SnapshotData = SnapshotFile;

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let offer = self.links.offers.make(snapshot.snapshot);
        tokio::select! {
            biased;
            closed = cancel => Err(closed.into()),
            reply = self.call(Request::Snapshot { vote, offer: offer.number }) => match reply {
                Some(Reply::Installed(vote)) => Ok(SnapshotResponse::new(vote)),
                _ => Err(unreachable()),
            },
        }
    }
}

impl NetStreamAppend<Types> for Client {
    fn stream_append<'s, S>(
        &'s mut self,
        input: S,
        _: RPCOption,
    ) -> BoxFuture<'s, Outcome<BoxStream<'s, Outcome<AppendResult<Types>>>>>
    where
        S: Stream<Item = AppendEntriesRequest<Types>> + Unpin + 'static,
    {
        Box::pin(async move {
            let link = self.links.reach(self.target, LINK_PATIENCE).await;
            let pipeline = Pipeline {
                group: self.group,
                link: link.ok_or_else(unreachable::<RPCError<Types>>)?,
                input: Some(input),
                started: false,
                in_flight: VecDeque::new(),
                bytes_in_flight: 0,
            };
            Ok(Box::pin(pipeline) as BoxStream<'s, _>)
        })
    }
}

/// Sends requests as they come, and yields their replies in order, up to the first failure.
struct Pipeline<S> {
    group: GroupId,
    link: Rc<Link>,
    input: Option<S>,
    started: bool,
    in_flight: VecDeque<(oneshot::Receiver<Reply>, usize)>,
    bytes_in_flight: usize,
}

impl<S: Stream<Item = AppendEntriesRequest<Types>> + Unpin> Pipeline<S> {
    fn fill_window(&mut self, context: &mut Context<'_>) {
        while self.in_flight.len() < WINDOW_REQUESTS
            && self.bytes_in_flight < WINDOW_BYTES
            && let Some(input) = &mut self.input
            && let Poll::Ready(next) = input.poll_next_unpin(context)
        {
            match next {
                Some(append) => self.send(append),
                None => self.input = None,
            }
        }
    }

    fn send(&mut self, append: AppendEntriesRequest<Types>) {
        let sizes = append.entries.iter().map(|entry| match &entry.payload {
            Payload::Normal(proposal) => proposal.0.len(),
            _ => 0,
        });
        let bytes = sizes.sum();
        // Heartbeats and probes come first in their streams. Any other empty request only
        // announces a commit, and its reply is not worth a system call on each side.
        let unhurried = self.started && append.entries.is_empty();
        let reply = self.link.call(self.group, Request::Append { append, unhurried });
        self.in_flight.push_back((reply, bytes));
        self.bytes_in_flight += bytes;
        self.started = true;
    }
}

impl<S: Stream<Item = AppendEntriesRequest<Types>> + Unpin> Stream for Pipeline<S> {
    type Item = Outcome<AppendResult<Types>>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        this.fill_window(context);
        let Some((reply, bytes)) = this.in_flight.front_mut() else {
            return if this.input.is_some() { Poll::Pending } else { Poll::Ready(None) };
        };
        let outcome = match ready!(reply.poll_unpin(context)) {
            Ok(Reply::Appended(last)) => Ok(Ok(last)),
            Ok(Reply::NotAppended(cause)) => Ok(Err(cause)),
            _ => Err(unreachable()),
        };
        this.bytes_in_flight -= *bytes;
        this.in_flight.pop_front();
        if !matches!(outcome, Ok(Ok(_))) {
            this.input = None;
            this.in_flight.clear();
        }
        Poll::Ready(Some(outcome))
    }
}
