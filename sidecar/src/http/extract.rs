//! The parts of a request. Whatever is wrong with one is a problem document.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, OptionalFromRequestParts, Path, Query};
use axum::http::request::Parts;
use axum::http::{HeaderValue, header};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use truekeeper_client::SESSION_HEADER;
use truekeeper_wire::native::Client;

use super::gateway::{Caller, SessionSecret};
use super::listener::Peer;
use super::problem::Refusal;
use super::{Api, DataApi};

/// With this, `Begin` fits in the smallest `--max-frame`.
const MAX_CREDENTIAL_BYTES: usize = 512;

/// The rest of the URL's path. The node judges it.
pub struct ZnodePath(pub String);

impl<S: Send + Sync> FromRequestParts<S> for ZnodePath {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let rest = <Path<String> as OptionalFromRequestParts<S>>::from_request_parts(parts, state);
        let rest = rest.await.map_err(|error| Refusal::bad_request(error.body_text()))?;
        Ok(Self(format!("/{}", rest.as_deref().map_or("", String::as_str))))
    }
}

/// The query. Each `T` refuses names that it does not know, so a typo never drops a condition.
pub struct Params<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Params<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let query = Query::try_from_uri(&parts.uri);
        query.map(|Query(params)| Self(params)).map_err(|why| Refusal::bad_request(why.body_text()))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoParams {}

/// `?name` alone means true.
pub fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    match String::deserialize(deserializer)?.as_str() {
        "" | "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        _ => Err(D::Error::custom("a flag is true, false or has no value")),
    }
}

pub fn span<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let text = String::deserialize(deserializer)?;
    truetime::parse_duration(&text).map(Some).map_err(D::Error::custom)
}

impl FromRequestParts<Arc<Api>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Refusal> {
        let peer: &Peer = parts.extensions.get().expect("the listener adds it");
        match api.data_api {
            DataApi::Off => return Err(Refusal::forbidden("this sidecar serves no znodes")),
            DataApi::Https if !peer.secure => {
                return Err(Refusal::forbidden("this sidecar serves znodes only over HTTPS"));
            }
            _ => {}
        }
        let credentials = parts.headers.get(header::AUTHORIZATION).map(basic).transpose()?;
        let session = parts.headers.get(SESSION_HEADER).map(|value| {
            let wrong = "the TrueKeeper-Session header is not a secret from POST /v1/sessions";
            value.to_str().ok().and_then(SessionSecret::parse).ok_or(Refusal::bad_request(wrong))
        });
        let client = Client {
            address: peer.address,
            credentials: credentials.map(Into::into),
            session: None,
        };
        Ok(Self { client, session: session.transpose()? })
    }
}

impl Caller {
    pub fn require_session(&self) -> Result<SessionSecret, Refusal> {
        let how = "this needs a session: open one with POST /v1/sessions, \
                   and send its secret in the TrueKeeper-Session header";
        self.session.ok_or_else(|| Refusal::bad_request(how))
    }
}

fn basic(value: &HeaderValue) -> Result<Vec<u8>, Refusal> {
    let parts = value.to_str().ok().and_then(|value| value.split_once(' '));
    let encoded = parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"));
    let decoded = encoded.and_then(|(_, encoded)| BASE64_STANDARD.decode(encoded.trim()).ok());
    let fits = |secret: &Vec<u8>| secret.contains(&b':') && secret.len() <= MAX_CREDENTIAL_BYTES;
    decoded.filter(fits).ok_or_else(|| {
        Refusal::bad_credentials(&format!(
            "Authorization must be Basic, with a user:password of up to {MAX_CREDENTIAL_BYTES} bytes"
        ))
    })
}
