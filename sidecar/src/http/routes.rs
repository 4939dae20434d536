//! Which handler takes which call. The OpenAPI document is made from the same list.

use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use bytes::Bytes;
use utoipa_axum::routes;

use super::data::{reads, recipes, sessions, transactions, watch, writes};
use super::{Api, Refusal, cluster, openapi};

pub fn router() -> Router<Arc<Api>> {
    let calls = [
        routes!(reads::read, writes::put, writes::delete),
        routes!(reads::acl),
        routes!(reads::history),
        routes!(transactions::transact),
        routes!(watch::watch),
        routes!(sessions::open_session),
        routes!(sessions::list_ephemerals, sessions::heartbeat, sessions::close_session),
        routes!(recipes::show_lock, recipes::lock, recipes::unlock),
        routes!(recipes::show_election, recipes::campaign, recipes::resign),
        routes!(recipes::show_group, recipes::join, recipes::leave),
        routes!(cluster::time),
        routes!(cluster::status),
        routes!(cluster::placement),
        routes!(cluster::health),
        routes!(cluster::readiness),
        routes!(cluster::scrape),
    ];
    let (mut router, mut document) = (Router::new(), openapi::Document::new());
    for (schemas, paths, handlers) in calls {
        for path in paths.paths.keys() {
            // OpenAPI has no parameter that spans slashes, or that may be empty.
            let matched = match path.strip_suffix("/{path}") {
                Some(call) => vec![call.into(), format!("{call}/"), format!("{call}/{{*path}}")],
                None => vec![path.clone()],
            };
            router = matched.iter().fold(router, |router, at| router.route(at, handlers.clone()));
        }
        document.add(paths, schemas);
    }
    let document = ([(header::CONTENT_TYPE, "application/json")], Bytes::from(document.json()));
    router
        .route("/openapi.json", get(document))
        .fallback(async || {
            let detail = "no such call; /openapi.json lists them, and znodes are under /v1/nodes/";
            Refusal::new(StatusCode::NOT_FOUND, "no_such_call", detail)
        })
        .method_not_allowed_fallback(async || {
            let detail = "this call takes only the methods in the Allow header";
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "bad_method", detail)
        })
}
