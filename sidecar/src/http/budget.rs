//! Bounds the memory that large bodies hold, on their way in or out, over all connections.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::StreamExt;
use serde::Serialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::problem::Refusal;

/// So much of each body is not counted, and small requests go on whatever large ones hold.
const FREE_BYTES: usize = 16 << 10;
const BODY_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Budget(Arc<Semaphore>);

/// Bytes that count against the budget until they are dropped.
struct Counted {
    bytes: Vec<u8>,
    permit: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self(Semaphore::new(bytes).into())
    }

    fn take(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Refusal> {
        let permit = self.0.clone().try_acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX));
        permit.map_err(|_| Refusal::out_of_budget())
    }

    /// Room for so many copies of a body, until the permit is dropped. A small one needs none.
    pub fn reserve(
        &self,
        bytes: usize,
        copies: usize,
    ) -> Result<Option<OwnedSemaphorePermit>, Refusal> {
        bytes.checked_sub(FREE_BYTES).map(|over| self.take(over * copies)).transpose()
    }

    pub fn hold(&self, bytes: Vec<u8>) -> Result<Bytes, Refusal> {
        match bytes.len().saturating_sub(FREE_BYTES) {
            0 => Ok(bytes.into()),
            over => Ok(Bytes::from_owner(Counted { permit: self.take(over)?, bytes })),
        }
    }

    pub fn json(&self, value: &impl Serialize) -> Result<Response, Refusal> {
        let body = self.hold(serde_json::to_vec(value).expect("the bodies have string keys"))?;
        Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response())
    }

    /// Counts a request's body as it arrives.
    pub async fn read(&self, body: Body, limit: usize) -> Result<Bytes, Refusal> {
        let read = async {
            let mut whole = Counted { bytes: Vec::new(), permit: self.take(0)? };
            let mut chunks = body.into_data_stream();
            while let Some(chunk) = chunks.next().await {
                let broken = |why| Refusal::bad_request(format!("cannot read the body: {why}"));
                whole.bytes.extend_from_slice(&chunk.map_err(broken)?);
                if whole.bytes.len() > limit {
                    return Err(Refusal::request_too_large(limit));
                }
                let over = whole.bytes.len().saturating_sub(FREE_BYTES);
                whole.permit.merge(self.take(over - whole.permit.num_permits())?);
            }
            Ok(Bytes::from_owner(whole))
        };
        let late = |_| Refusal::bad_request(format!("the body took over {BODY_PATIENCE:?}"));
        tokio::time::timeout(BODY_PATIENCE, read).await.map_err(late)?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_large_body_counts_until_it_is_dropped_and_a_small_one_never_does() {
        let budget = Budget::new(100);
        let large = || vec![0; FREE_BYTES + 60];
        let held = budget.read(large().into(), usize::MAX).await.unwrap();
        assert_eq!(budget.hold(large()).unwrap_err().0.code, "busy");
        assert_eq!(budget.read(large().into(), usize::MAX).await.unwrap_err().0.code, "busy");
        assert!(budget.hold(vec![0; FREE_BYTES]).is_ok());
        drop(held);
        assert!(budget.hold(large()).is_ok());
    }
}
