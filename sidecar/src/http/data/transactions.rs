//! Checks, reads and writes on any shards, all or nothing.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use truekeeper_client::{Committed, Id, Lifetime, Op, OpResult, Transaction};
use truekeeper_wire::native::MAX_TRANSACTION_READ_BYTES;
use truekeeper_wire::{ErrorCode, Reply, Request};

use super::{MAX_DATA_BYTES, convert};
use crate::http::extract::{NoParams, Params};
use crate::http::gateway::{Caller, Conversation};
use crate::http::{Refusal, Shared};

/// The node's limits, which it reports only as bad arguments.
const MAX_GETS: usize = 128;
const MAX_TTL_MS: u64 = (1 << 40) - 1;
/// Small operations take up to so many times their JSON, once parsed and encoded for the node.
const PARSED_GROWTH: usize = 12;

/// Run a transaction
///
/// If an operation fails, nothing changes, and `op` in the problem says which one it was.
#[utoipa::path(post, path = "/v1/txn", tag = "znodes", request_body = Transaction, responses(
    (status = 200, description = "It committed", body = Committed), (status = 409),
    (status = 422), (status = 504),
))]
pub async fn transact(
    State(api): Shared,
    caller: Caller,
    _: Params<NoParams>,
    body: Body,
) -> Result<Response, Refusal> {
    // Base64 and JSON make a request grow.
    let body = api.budget.read(body, 2 * MAX_DATA_BYTES).await?;
    let _parsed = api.budget.reserve(body.len(), PARSED_GROWTH)?;
    let Json(Transaction { ops }) =
        Json::from_bytes(&body).map_err(|why| Refusal::bad_request(why.body_text()))?;
    if ops.is_empty() || ops.iter().filter(|op| matches!(op, Op::Get { .. })).count() > MAX_GETS {
        let limits =
            format!("a transaction has at least one operation and at most {MAX_GETS} gets");
        return Err(Refusal::bad_request(limits));
    }
    let requests = ops
        .iter()
        .enumerate()
        .map(|(index, op)| request(op, &caller).map_err(|refusal| of_operation(refusal, index)));
    let requests: Vec<_> = requests.collect::<Result<_, _>>()?;
    let mut node = api.gateway.begin(caller).await?;
    let (zxid, replies) = node.transact(&requests).await?;
    let replies = replies.map_err(|(index, code)| failure(&node, &ops, index, code))?;
    let results = ops.iter().zip(replies).map(result).collect();
    api.budget.json(&Committed { zxid: Id(zxid), results }).map_err(|_| {
        // A 503 would say that nothing changed.
        Refusal::outcome_unknown("its answer does not fit in memory now")
    })
}

fn request(op: &Op, caller: &Caller) -> Result<Request, Refusal> {
    let path = op.path().to_owned();
    Ok(match op {
        Op::Create { data, acl, lifetime, sequential, .. } => {
            match lifetime {
                Lifetime::Ephemeral => drop(caller.require_session()?),
                Lifetime::Container if *sequential => {
                    return Err(Refusal::bad_request("a container cannot be sequential"));
                }
                Lifetime::TtlMs(millis) if !(1..=MAX_TTL_MS).contains(millis) => {
                    return Err(Refusal::bad_request(format!("ttl_ms is from 1 to {MAX_TTL_MS}")));
                }
                _ => {}
            }
            let acl = acl.as_deref().map_or_else(convert::open_acl, convert::acl);
            convert::create(&path, data.0.clone().into(), acl, *lifetime, *sequential)
        }
        Op::Set { data, version, .. } => {
            let data = Some(data.0.clone().into());
            Request::SetData { path, data, version: convert::version(*version)? }
        }
        Op::Delete { version, .. } => {
            Request::Delete { path, version: convert::version(*version)? }
        }
        Op::SetAcl { acl, version, .. } => {
            Request::SetAcl { path, acl: convert::acl(acl), version: convert::version(*version)? }
        }
        Op::Check { version, .. } => Request::Check { path, version: convert::version(*version)? },
        Op::CheckAbsent { .. } => Request::CheckNotExists { path, version: -1 },
        Op::Get { .. } => Request::GetData { path, watch: false },
    })
}

fn result((op, reply): (&Op, Reply)) -> OpResult {
    let (path, data, stat) = match reply {
        Reply::PathStat(path, stat) => (path, None, Some(stat)),
        Reply::Data(data, stat) => (op.path().into(), data, Some(stat)),
        Reply::Stat(stat) => (op.path().into(), None, Some(stat)),
        _ => (op.path().into(), None, None),
    };
    OpResult { path, data: convert::data(data), stat: stat.map(convert::stat) }
}

fn failure(node: &Conversation, ops: &[Op], index: usize, code: ErrorCode) -> Refusal {
    let Some(op) = ops.get(index) else { return Refusal::mismatch() };
    let mut refusal = node.refusal(code, op.path());
    if code == ErrorCode::Marshalling {
        refusal = Refusal::answer_too_large(MAX_TRANSACTION_READ_BYTES as u64);
    }
    if matches!(op, Op::Create { .. }) {
        refusal = refusal.of_create(op.path());
    }
    // A 404 would be about the URL.
    if code == ErrorCode::NoNode {
        refusal = Refusal::conflict(&refusal.0.code, refusal.0.detail);
    }
    of_operation(refusal, index)
}

fn of_operation(mut refusal: Refusal, index: usize) -> Refusal {
    refusal.0.op = Some(index);
    refusal.0.detail = format!("operation {index}: {}", refusal.0.detail);
    refusal
}
