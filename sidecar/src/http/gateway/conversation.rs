//! What one HTTP request says to the node, one question at a time.
//!
//! Invariants:
//! - A connection returns to the pool only if no reply is owed on it, so a request that is
//!   cancelled never leaves its answer to another client.
//! - A write is sent once. If its reply does not come, its outcome is unknown.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;
use std::{io, mem};

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout_at};
use truekeeper_wire::native::{Answer, Call, Client, Operations, Version};
use truekeeper_wire::{ErrorCode, OpResult, Reply, Request, decode_reply, opcode};

use super::link::{Link, Response};
use super::{Caller, Gateway, PATIENCE};
use crate::http::problem::Refusal;

/// Every node takes a request of this size.
const SURELY_FITS: usize = 1024;

pub struct Conversation {
    gateway: Arc<Gateway>,
    /// It is taken only on drop.
    link: Option<Link>,
    pub signed_in: bool,
    /// When a session's next ping is due, and how often one is.
    pings: Option<(Instant, Duration)>,
    reusable: bool,
    _permit: OwnedSemaphorePermit,
}

/// What the node said, and the timestamp that it holds at.
pub struct Answered<T> {
    pub zxid: i64,
    pub result: Result<T, ErrorCode>,
}

impl Conversation {
    /// The `Begin` leaves with the first question. Its reply costs both ends a system call, so it
    /// is left out where it would change nothing. Credentials are judged afresh each time.
    pub(super) fn new(
        gateway: Arc<Gateway>,
        mut link: Link,
        Caller { client, session }: Caller,
        permit: OwnedSemaphorePermit,
    ) -> Self {
        let signed_in = client.credentials.is_some();
        let joined = session.map(|session| (session.id, session.password));
        let anonymous = (!signed_in && joined.is_none()).then(|| client.address.ip());
        if mem::replace(&mut link.anonymous, anonymous) != anonymous || anonymous.is_none() {
            link.queue_call(&Call::Begin(Client { session: joined, ..client }));
        }
        let interval = session.map(|session| session.ping_interval());
        let pings = interval.map(|interval| (Instant::now() + interval, interval));
        let reusable = session.is_none();
        Self { gateway, link: Some(link), signed_in, pings, reusable, _permit: permit }
    }

    pub(super) fn never_pooled(mut self) -> Self {
        self.reusable = false;
        self
    }

    /// Waits for the answer to `Begin` alone.
    pub(super) async fn confirm(&mut self) -> Result<(), Refusal> {
        self.last_reply(Refusal::node_lost).await.map(drop)
    }

    /// One of ZooKeeper's requests that changes no znode.
    pub async fn ask(&mut self, request: &Request) -> Result<Answered<Reply>, Refusal> {
        self.queue(|link| link.queue_request(request)).await?;
        decode(self.last_reply(Refusal::node_lost).await?, request.opcode())
    }

    pub async fn write(&mut self, request: &Request) -> Result<Answered<Reply>, Refusal> {
        self.queue(|link| link.queue_request(request)).await?;
        decode(self.last_reply(Refusal::unanswered_write).await?, request.opcode())
    }

    /// The zxid and each operation's reply, or which one failed and why.
    pub async fn transact(
        &mut self,
        requests: &[Request],
    ) -> Result<(i64, Result<Vec<Reply>, (usize, ErrorCode)>), Refusal> {
        let mut operations = Operations::default();
        requests.iter().for_each(|request| operations.push(request));
        self.queue(|link| link.queue_call(&Call::Transaction(operations))).await?;
        let answered = decode(self.last_reply(Refusal::unanswered_write).await?, opcode::MULTI)?;
        let replies = each_reply(answered.result.map_err(|code| self.refusal(code, "/"))?)?;
        Ok((answered.zxid, replies))
    }

    /// Reads at one timestamp, each of which sees every write that was acknowledged before.
    pub async fn read_together(
        &mut self,
        path: &str,
        reads: Vec<Request>,
    ) -> Result<(i64, Vec<Reply>), Refusal> {
        self.sync().await?;
        let Answered { zxid, result } = self.ask(&Request::MultiRead(reads)).await?;
        let replies = each_reply(result.map_err(|code| self.refusal(code, path))?)?;
        Ok((zxid, replies.map_err(|(_, code)| self.refusal(code, path))?))
    }

    /// Brings the connection up to now. All events up to the zxid that it returns have arrived.
    pub async fn sync(&mut self) -> Result<i64, Refusal> {
        Ok(self.ask(&Request::Sync { path: "/".into() }).await?.zxid)
    }

    /// A read at a timestamp, or a listing of changes.
    pub async fn look(&mut self, call: &Call) -> Result<Answered<Vec<Version>>, Refusal> {
        self.queue(|link| link.queue_call(call)).await?;
        let Response { zxid, body } = self.last_reply(Refusal::node_lost).await?;
        let result = match body.map(|body| Answer::decode(&body)) {
            Err(code) => Err(code),
            Ok(answer) => match answer? {
                Answer::Versions(versions) => Ok(versions),
                Answer::TooOld(oldest) => return Err(Refusal::too_old(oldest)),
                Answer::InTheFuture => return Err(Refusal::in_the_future()),
                Answer::TooLarge(limit) => return Err(Refusal::answer_too_large(limit)),
            },
        };
        Ok(Answered { zxid, result })
    }

    /// Returns whether a watch has fired by `deadline`. The session lives meanwhile.
    /// It may be cancelled without loss.
    pub async fn event_by(&mut self, deadline: Instant) -> Result<bool, Refusal> {
        self.link().shrink();
        while self.link().events.is_none() && Instant::now() < deadline {
            self.receive(deadline).await.map_err(Refusal::node_lost)?;
        }
        Ok(self.link().events.is_some())
    }

    /// The zxids of the first and the last event since the last call.
    pub fn take_events(&mut self) -> Option<RangeInclusive<i64>> {
        self.link().events.take()
    }

    pub fn refusal(&self, code: ErrorCode, path: &str) -> Refusal {
        Refusal::from_node(code, path, self.signed_in)
    }

    fn link(&mut self) -> &mut Link {
        self.link.as_mut().expect("it is there until the drop")
    }

    /// Refuses what the node would close the connection for.
    async fn queue(&mut self, encode: impl FnOnce(&mut Link)) -> Result<(), Refusal> {
        let start = self.link().output.len();
        encode(self.link());
        let size = self.link().output.len() - start - size_of::<i32>();
        if size <= SURELY_FITS {
            return Ok(());
        }
        let limit = match self.link().max_frame {
            Some(limit) => limit,
            None => self.gateway.max_frame().await?,
        };
        self.link().max_frame = Some(limit);
        if size > limit { Err(Refusal::request_too_large(limit)) } else { Ok(()) }
    }

    async fn last_reply(&mut self, lost: fn(io::Error) -> Refusal) -> Result<Response, Refusal> {
        let deadline = Instant::now() + PATIENCE;
        // The node starts nothing before the whole of it has arrived.
        let flushed = timeout_at(deadline, self.link().flush()).await;
        flushed.unwrap_or_else(|late| Err(late.into())).map_err(Refusal::node_lost)?;
        loop {
            match self.receive(deadline).await.map_err(lost)? {
                // After these the node closes the connection.
                Some(Response {
                    body:
                        Err(
                            code @ (ErrorCode::AuthFailed
                            | ErrorCode::SessionExpired
                            | ErrorCode::SessionClosedRequireAuth),
                        ),
                    ..
                }) => {
                    self.reusable = false;
                    return Err(self.refusal(code, "/"));
                }
                Some(response) if self.link().pending == 0 => return Ok(response),
                None if Instant::now() >= deadline => {
                    return Err(lost(io::Error::other(format!("it was silent for {PATIENCE:?}"))));
                }
                _ => {}
            }
        }
    }

    /// Returns after one frame, after one ping or at the deadline.
    async fn receive(&mut self, deadline: Instant) -> io::Result<Option<Response>> {
        if let Some((due, interval)) = self.pings.filter(|&(due, _)| due <= Instant::now()) {
            self.pings = Some((due.max(Instant::now()) + interval, interval));
            self.link().queue_request(&Request::Ping);
            // If the node has hung up, its last reply says why.
            timeout_at(deadline, self.link().flush()).await.ok();
        }
        let wake = self.pings.map_or(deadline, |(due, _)| due.min(deadline));
        timeout_at(wake, self.link().receive()).await.unwrap_or(Ok(None))
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        if let Some(mut link) = self.link.take().filter(|link| self.reusable && link.pending == 0) {
            link.shrink();
            self.gateway.idle.lock().unwrap().push(link);
        }
    }
}

fn decode(Response { zxid, body }: Response, opcode: i32) -> Result<Answered<Reply>, Refusal> {
    let result = match body {
        Ok(body) => Ok(decode_reply(&body, opcode)?),
        Err(code) => Err(code),
    };
    Ok(Answered { zxid, result })
}

fn each_reply(reply: Reply) -> Result<Result<Vec<Reply>, (usize, ErrorCode)>, Refusal> {
    let Reply::Multi(results) = reply else { return Err(Refusal::mismatch()) };
    let replies = results.into_iter().enumerate().filter_map(|(op, result)| match result {
        OpResult::Done { reply, .. } => Some(Ok(reply)),
        OpResult::Failed(error) | OpResult::KeeperFailed { error, .. } => Some(Err((op, error))),
        OpResult::RolledBack => None,
    });
    Ok(replies.collect())
}
