//! The sidecar's end of the socket.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use futures::StreamExt;

use crate::{Placement, Request, Response, Status, socket};

const TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("the node is not running, or does not answer on its socket: {0}")]
    Unreachable(io::Error),
    #[error("the node did not answer within {TIMEOUT:?}")]
    TimedOut,
    #[error("{0}")]
    BadPath(String),
    #[error("{0}")]
    NotReady(String),
    #[error("node and sidecar do not understand each other; run the same release as both: {0}")]
    Mismatch(String),
}

/// Asks the node. Each call has its own connection, so a restart of the node leaves nothing stale.
#[derive(Clone, Debug)]
pub struct Client {
    run_dir: PathBuf,
}

impl Client {
    pub fn new(run_dir: impl Into<PathBuf>) -> Self {
        Self { run_dir: run_dir.into() }
    }

    pub async fn status(&self) -> Result<Status, ClientError> {
        match self.call(Request::Status).await? {
            Response::Status(status) => Ok(status),
            other => Err(refusal(other)),
        }
    }

    /// The node's metrics in Prometheus's text format.
    pub async fn metrics(&self) -> Result<String, ClientError> {
        match self.call(Request::Metrics).await? {
            Response::Metrics(text) => Ok(text),
            other => Err(refusal(other)),
        }
    }

    pub async fn placement(&self, path: String) -> Result<Placement, ClientError> {
        match self.call(Request::Where { path }).await? {
            Response::Where(placement) => Ok(placement),
            other => Err(refusal(other)),
        }
    }

    async fn call(&self, request: Request) -> Result<Response, ClientError> {
        let exchange = async {
            let stream = socket::connect(&self.run_dir, socket::FILE_NAME).await?;
            let mut connection = socket::framed(stream);
            socket::send(&mut connection, &request).await?;
            connection.next().await.ok_or(io::ErrorKind::UnexpectedEof)?
        };
        let frame = tokio::time::timeout(TIMEOUT, exchange)
            .await
            .map_err(|_| ClientError::TimedOut)?
            .map_err(ClientError::Unreachable)?;
        serde_json::from_slice(&frame).map_err(|error| ClientError::Mismatch(error.to_string()))
    }
}

fn refusal(response: Response) -> ClientError {
    match response {
        Response::BadPath(reason) => ClientError::BadPath(reason),
        Response::NotReady(reason) => ClientError::NotReady(reason),
        Response::Unsupported(reason) => ClientError::Mismatch(reason),
        _ => ClientError::Mismatch("the answer belongs to another request".into()),
    }
}
