//! Watches as server-sent events.
//!
//! A lasting watch on the node only wakes the stream up. What it sends comes from the history,
//! which is the same on every node, so a client can resume anywhere from the last id that it saw.
//!
//! Invariant: every change up to `sent` has been sent, and none after it.

use std::io::Write;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{StreamExt, stream};
use tokio::time::Instant;
use truekeeper_client::{Change, ChangeKind, Event, Id, When};
use truekeeper_wire::native::{self, Call, Depth};
use truekeeper_wire::{Request, WatchMode};

use super::convert;
use super::reads::{ChangeParams, check_readable};
use crate::http::budget::Budget;
use crate::http::extract::{Params, ZnodePath};
use crate::http::gateway::{Answered, Caller, Conversation};
use crate::http::{AT_HEADER, Refusal, Shared};

/// How often a quiet stream moves its id on, so that a resume starts within the history.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

struct Watcher {
    node: Conversation,
    budget: Budget,
    path: String,
    recursive: bool,
    sent: i64,
    /// A watch has fired on a change above `sent`.
    behind: bool,
    next_progress: Instant,
}

/// Watch a znode or a subtree
///
/// Each message is one write: its id is the zxid and its data is an `Event`. A message with only an
/// id says that nothing changed up to there. An `error` event holds a `Problem` and ends the stream.
#[utoipa::path(get, path = "/v1/watch/{path}", tag = "znodes",
    params(ChangeParams, ("Last-Event-ID" = Option<Id>, Header, nullable = false,
        description = "Resume after this id. It overrides `after`.")),
    responses(
        (status = 200, description = "The stream", body = String, content_type = "text/event-stream"),
        (status = 422),
    ),
)]
pub async fn watch(
    State(api): Shared,
    caller: Caller,
    ZnodePath(path): ZnodePath,
    Params(ChangeParams { after, recursive }): Params<ChangeParams>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let resumed = headers.get("last-event-id").filter(|id| !id.is_empty()).map(|id| {
        let zxid = id.to_str().ok().and_then(|id| id.parse().ok());
        zxid.ok_or_else(|| Refusal::bad_request("Last-Event-ID is not an id from a watch"))
    });
    let after = resumed.transpose()?.map(|zxid| When::Zxid(Id(zxid))).or(after);

    // It is one heartbeat. An open stream does not show that its client still runs.
    if caller.session.is_some() {
        api.gateway.begin(caller.clone()).await?;
    }
    let mut node = api.gateway.begin_waiting(Caller { session: None, ..caller }).await?;
    check_readable(&mut node, &path).await?;
    let mode = if recursive { WatchMode::Recursive } else { WatchMode::Persistent };
    let added = node.ask(&Request::AddWatch { path: path.clone(), mode }).await?;
    added.result.map_err(|code| node.refusal(code, &path))?;
    let sent = match after {
        // With the watch already set, this start needs nothing from the history.
        None => node.sync().await?,
        Some(When::Zxid(zxid)) => zxid.0.max(0),
        // The answer to a read holds the zxid that the time stands for.
        Some(time) => {
            let at = Some(convert::when(time));
            node.look(&Call::Read { path: path.clone(), depth: Depth::Znode, at }).await?.zxid
        }
    };

    let (budget, behind, next_progress) = (api.budget.clone(), after.is_some(), Instant::now());
    let mut watcher = Watcher { node, budget, path, recursive, sent, behind, next_progress };
    let first = if behind { watcher.catch_up().await? } else { watcher.messages(&[], sent)? };
    let rest = stream::unfold(Some(watcher), async |watcher| {
        let mut watcher = watcher?;
        Some(match watcher.next().await {
            Ok(messages) => (messages, Some(watcher)),
            Err(Refusal(problem)) => {
                let problem = serde_json::to_string(&problem).expect("a problem has string keys");
                (format!("event: error\ndata: {problem}\n\n").into(), None)
            }
        })
    });
    let body = Body::from_stream(stream::iter([first]).chain(rest).map(Ok::<_, !>));
    let kind = [(header::CONTENT_TYPE, "text/event-stream")];
    Ok((kind, [(AT_HEADER, sent.to_string())], body).into_response())
}

impl Watcher {
    async fn next(&mut self) -> Result<Bytes, Refusal> {
        if self.behind {
            return self.catch_up().await;
        }
        let quiet = !self.node.event_by(self.next_progress).await?;
        let now = if quiet { self.node.sync().await? } else { self.sent };
        // Nothing happened before the first event, so the history need not reach back past it.
        match self.node.take_events() {
            Some(events) if *events.end() > self.sent => {
                self.sent = self.sent.max(events.start() - 1);
                self.catch_up().await
            }
            _ => self.messages(&[], now),
        }
    }

    async fn catch_up(&mut self) -> Result<Bytes, Refusal> {
        let (path, after) = (self.path.clone(), Some(native::When::Zxid(self.sent)));
        let call = Call::Changes { path, recursive: self.recursive, after };
        let Answered { zxid, result } = self.node.look(&call).await?;
        let versions = result.map_err(|code| self.node.refusal(code, &self.path))?;
        self.behind = self.node.take_events().is_some_and(|events| *events.end() > zxid);
        // Only the kinds that fire the watch, or a resumed stream would differ from a live one.
        let mut changes: Vec<_> = versions.into_iter().map(convert::change).collect();
        changes.retain(|change| match change.kind {
            ChangeKind::Children => !self.recursive,
            kind => kind != ChangeKind::Acl,
        });
        self.messages(&changes, zxid)
    }

    fn messages(&mut self, changes: &[Change], up_to: i64) -> Result<Bytes, Refusal> {
        let mut text = Vec::new();
        for write in changes.chunk_by(|one, other| one.zxid == other.zxid) {
            let event = Event { zxid: write[0].zxid, changes: write.into() };
            let json = serde_json::to_string(&event).expect("an event has string keys");
            write!(text, "id: {}\ndata: {json}\n\n", event.zxid).expect("a vector takes any text");
        }
        self.sent = self.sent.max(up_to);
        if text.is_empty() {
            text = format!("id: {}\n\n", self.sent).into();
        }
        self.next_progress = Instant::now() + PROGRESS_INTERVAL;
        self.budget.hold(text)
    }
}
