//! The calls.

use std::time::Duration;

use reqwest::Url;
use serde::de::DeserializeOwned;

use crate::{Placement, Problem, Status, Time};

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0:?} is not a sidecar's URL; it must start with http://, as in http://127.0.0.1:8080"
    )]
    BadServer(String),
    #[error(
        "{0:?} is not a znode path, which starts with /, holds no control character, \
         and has no part that is empty, `.` or `..`"
    )]
    BadPath(String),
    #[error("cannot reach {server}")]
    Unreachable { server: Url, source: reqwest::Error },
    /// The sidecar answered with an error.
    #[error("{}", .0.detail)]
    Refused(Problem),
    #[error("{server} answered {status}, but not as a TrueKeeper sidecar of this release does")]
    Unexpected { server: Url, status: reqwest::StatusCode, source: serde_json::Error },
}

/// Calls one sidecar. Clones share their connections.
#[derive(Clone, Debug)]
pub struct Client {
    http: reqwest::Client,
    server: Url,
}

impl Client {
    /// For an `http://` URL. It uses no proxy, follows no redirect, and gives a call 10 s.
    pub fn new(server: &str) -> Result<Self, Error> {
        let server = parse(server, &["http"])?;
        let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        match builder.no_proxy().timeout(TIMEOUT).build() {
            Ok(http) => Ok(Self { http, server }),
            Err(source) => Err(Error::Unreachable { server, source }),
        }
    }

    /// With your own HTTP client: for `https://`, a proxy or other timeouts.
    pub fn with_http(server: &str, http: reqwest::Client) -> Result<Self, Error> {
        Ok(Self { http, server: parse(server, &["http", "https"])? })
    }

    /// The time interval. It is [`Error::Refused`] while the sidecar has no bound.
    pub async fn time(&self) -> Result<Time, Error> {
        self.get(["time"]).await
    }

    /// Nodes, shards and leaders, as the sidecar's node sees them.
    pub async fn status(&self) -> Result<Status, Error> {
        self.get(["status"]).await
    }

    /// The shard that holds `path`, whether or not the znode exists.
    pub async fn placement(&self, path: &str) -> Result<Placement, Error> {
        // A URL would lose these parts, and so name another znode.
        let survives =
            |part: &str| !matches!(part, "" | "." | "..") && !part.contains(char::is_control);
        match path.strip_prefix('/') {
            Some(rest) if rest.is_empty() || rest.split('/').all(survives) => {
                self.get(["where"].into_iter().chain(rest.split('/'))).await
            }
            _ => Err(Error::BadPath(path.to_owned())),
        }
    }

    async fn get<T: DeserializeOwned>(
        &self,
        parts: impl IntoIterator<Item = &str>,
    ) -> Result<T, Error> {
        let mut url = self.server.clone();
        url.path_segments_mut()
            .expect("HTTP URLs have paths")
            .pop_if_empty()
            .push("v1")
            .extend(parts);
        let unreachable = |source: reqwest::Error| Error::Unreachable {
            server: self.server.clone(),
            source: source.without_url(),
        };
        let response = self.http.get(url).send().await.map_err(unreachable)?;
        let status = response.status();
        let body = response.bytes().await.map_err(unreachable)?;
        let unexpected = |source| Error::Unexpected { server: self.server.clone(), status, source };
        if status.is_success() {
            serde_json::from_slice(&body).map_err(unexpected)
        } else {
            Err(serde_json::from_slice(&body).map_or_else(unexpected, Error::Refused))
        }
    }
}

fn parse(server: &str, schemes: &[&str]) -> Result<Url, Error> {
    let url = Url::parse(server).ok().filter(|url| schemes.contains(&url.scheme()));
    url.ok_or_else(|| Error::BadServer(server.to_owned()))
}
