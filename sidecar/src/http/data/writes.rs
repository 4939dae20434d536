//! Writes to one znode.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use bytes::Bytes;
use serde::Deserialize;
use truekeeper_client::{Deleted, Id, Lifetime, Written};
use truekeeper_wire::{ErrorCode, Reply, Request};
use utoipa::IntoParams;

use super::{MAX_ATTEMPTS, MAX_DATA_BYTES, contended, convert};
use crate::http::extract::{Params, ZnodePath, flag};
use crate::http::gateway::{Caller, Conversation};
use crate::http::openapi::RawBytes;
use crate::http::{Refusal, Shared};

/// The most znodes that one recursive delete removes. Its shards do nothing else meanwhile.
const MAX_REMOVED: u32 = 100_000;

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PutParams {
    /// Write only if the znode exists and has this version.
    #[param(value_type = u32)]
    version: Option<u32>,
    /// Create the ancestors that are missing.
    #[serde(deserialize_with = "flag")]
    parents: bool,
}

/// Set a znode's data, or create it
#[utoipa::path(put, path = "/v1/nodes/{path}", tag = "znodes", params(PutParams),
    request_body(content = Option<RawBytes>, content_type = "application/octet-stream"),
    responses(
        (status = 200, description = "It was set", body = Written),
        (status = 201, description = "It was created, and anyone may change it", body = Written),
        (status = 404), (status = 409), (status = 504),
    ),
)]
pub async fn put(
    State(api): Shared,
    caller: Caller,
    ZnodePath(path): ZnodePath,
    Params(PutParams { version, parents }): Params<PutParams>,
    body: Body,
) -> Result<(StatusCode, Json<Written>), Refusal> {
    let data = api.budget.read(body, MAX_DATA_BYTES).await?;
    let (conditional, version) = (version.is_some(), convert::version(version)?);
    let set = Request::SetData { path: path.clone(), data: Some(data.clone()), version };
    let written = |status, path, stat| (status, Json(Written { path, stat: convert::stat(stat) }));
    let mut node = api.gateway.begin(caller).await?;
    // Each further write follows one that is known to have failed.
    for _ in 0..MAX_ATTEMPTS {
        match node.write(&set).await?.result {
            Ok(Reply::Stat(stat)) => return Ok(written(StatusCode::OK, path, stat)),
            Ok(_) => return Err(Refusal::mismatch()),
            Err(ErrorCode::NoNode) if !conditional => {}
            Err(code) => return Err(node.refusal(code, &path)),
        }
        let acl = convert::open_acl();
        let create = convert::create(&path, data.clone(), acl, Lifetime::Persistent, false);
        match node.write(&create).await?.result {
            Ok(Reply::PathStat(_, stat)) => return Ok(written(StatusCode::CREATED, path, stat)),
            Ok(_) => return Err(Refusal::mismatch()),
            Err(ErrorCode::NodeExists) => {}
            Err(ErrorCode::NoNode) if parents => {
                ensure(&mut node, parent(&path), Lifetime::Persistent).await?;
            }
            Err(code) => return Err(node.refusal(code, &path).of_create(&path)),
        }
    }
    Err(contended(&path))
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// Creates the znode and its ancestors as far as they are missing. It tries the deepest first,
/// since the client may have no right to create those that exist.
pub(super) async fn ensure(
    node: &mut Conversation,
    path: &str,
    lifetime: Lifetime,
) -> Result<(), Refusal> {
    let (mut missing, mut descending) = (vec![(path, lifetime)], false);
    while let Some((path, lifetime)) = missing.pop() {
        let create = convert::create(path, Bytes::new(), convert::open_acl(), lifetime, false);
        match node.write(&create).await?.result {
            Ok(_) | Err(ErrorCode::NodeExists) => descending = true,
            // Someone deleted it again. The caller finds that out.
            Err(ErrorCode::NoNode) if descending => break,
            Err(ErrorCode::NoNode) => {
                missing.extend([(path, lifetime), (parent(path), Lifetime::Persistent)]);
            }
            Err(code) => return Err(node.refusal(code, path)),
        }
    }
    Ok(())
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DeleteParams {
    /// Delete only if the znode has this version.
    #[param(value_type = u32)]
    version: Option<u32>,
    /// Delete its subtree too, all at one timestamp.
    #[serde(deserialize_with = "flag")]
    recursive: bool,
}

/// Delete a znode
#[utoipa::path(delete, path = "/v1/nodes/{path}", tag = "znodes", params(DeleteParams), responses(
    (status = 200, description = "It was deleted", body = Deleted),
    (status = 404), (status = 409), (status = 504),
))]
pub async fn delete(
    State(api): Shared,
    caller: Caller,
    ZnodePath(path): ZnodePath,
    Params(DeleteParams { version, recursive }): Params<DeleteParams>,
) -> Result<Json<Deleted>, Refusal> {
    let version = convert::version(version)?;
    let requests = match recursive {
        false => vec![Request::Delete { path: path.clone(), version }],
        true => vec![
            Request::Check { path: path.clone(), version },
            Request::RemoveRecursive { path: path.clone(), limit: MAX_REMOVED },
        ],
    };
    let mut node = api.gateway.begin(caller).await?;
    match node.transact(&requests).await? {
        (zxid, Ok(_)) => Ok(Json(Deleted { path, zxid: Id(zxid) })),
        (_, Err((_, ErrorCode::NotEmpty))) if recursive => Err(Refusal::conflict(
            "not_empty",
            format!("{path}: the subtree is too large for one delete; delete parts of it first"),
        )),
        (_, Err((_, code))) => Err(node.refusal(code, &path)),
    }
}
