//! The way to the node's gateway, which applies the same ACLs and limits as on the ZooKeeper port.
//!
//! A request borrows a pooled connection. One that names a session, or that waits for events, gets
//! a connection of its own.

mod conversation;
mod link;
mod secret;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use truekeeper_wire::native::{self, Client};
use truekeeper_wire::{ConnectRequest, ConnectResponse};

use super::budget::Budget;
use super::problem::Refusal;
pub use conversation::{Answered, Conversation};
use link::Link;
pub use secret::SessionSecret;

/// Requests at the node at once. Further ones wait their turn.
const MAX_ACTIVE: usize = 256;
const QUEUE_PATIENCE: Duration = Duration::from_secs(2);
/// For each answer from the node.
const PATIENCE: Duration = Duration::from_secs(8);

pub struct Gateway {
    run_dir: PathBuf,
    budget: Budget,
    idle: Mutex<Vec<Link>>,
    active: Arc<Semaphore>,
    /// Apart from `active`, so that watches and lock waiters never hold up a heartbeat.
    waiting: Arc<Semaphore>,
}

/// Whom a request is from.
#[derive(Clone)]
pub struct Caller {
    pub client: Client,
    pub session: Option<SessionSecret>,
}

impl Gateway {
    pub fn new(run_dir: PathBuf, budget: Budget, max_waiting: usize) -> Arc<Self> {
        let [active, waiting] = [MAX_ACTIVE, max_waiting].map(|count| Semaphore::new(count).into());
        Arc::new(Self { run_dir, budget, idle: Mutex::default(), active, waiting })
    }

    /// For requests that the node answers without waiting for another client.
    pub async fn begin(self: &Arc<Self>, caller: Caller) -> Result<Conversation, Refusal> {
        let permit = self.turn().await?;
        let pooled = caller.session.is_none().then(|| self.pooled()).flatten();
        match pooled {
            Some(link) => Ok(Conversation::new(self.clone(), link, caller, permit)),
            None => self.begin_afresh(caller, permit).await,
        }
    }

    /// For a conversation that sets watches.
    pub async fn begin_waiting(self: &Arc<Self>, caller: Caller) -> Result<Conversation, Refusal> {
        let full = |_| Refusal::busy("watches and lock waiters");
        let permit = self.waiting.clone().try_acquire_owned().map_err(full)?;
        Ok(self.begin_afresh(caller, permit).await?.never_pooled())
    }

    /// Opens a session by ZooKeeper's handshake. It outlives the connection.
    pub async fn open_session(&self, timeout_ms: i32) -> Result<SessionSecret, Refusal> {
        let _permit = self.turn().await?;
        let mut link = self.connect().await?;
        ConnectRequest { timeout_ms, ..Default::default() }.encode(&mut link.output);
        let greeted = async {
            link.flush().await?;
            link.frame().await
        };
        // If it was opened all the same, nobody can use it and it expires.
        let frame = timeout(PATIENCE, greeted).await.unwrap_or_else(|late| Err(late.into()));
        match ConnectResponse::decode(&frame.map_err(Refusal::node_lost)?)? {
            refused if refused.is_expired() => Err(Refusal::unavailable("no session was opened")),
            ConnectResponse { session_id: id, password, timeout_ms, .. } => {
                Ok(SessionSecret { id, password, timeout_ms: timeout_ms.unsigned_abs() })
            }
        }
    }

    async fn turn(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        let permit = timeout(QUEUE_PATIENCE, self.active.clone().acquire_owned()).await;
        permit.ok().and_then(Result::ok).ok_or_else(|| Refusal::busy("requests"))
    }

    fn pooled(&self) -> Option<Link> {
        let mut idle = self.idle.lock().unwrap();
        std::iter::from_fn(|| idle.pop()).find(Link::is_open)
    }

    async fn connect(&self) -> Result<Link, Refusal> {
        let stream = truekeeper_control::connect(&self.run_dir, native::SOCKET_FILE).await;
        Ok(Link::new(stream.map_err(Refusal::node_lost)?, self.budget.clone()))
    }

    /// Waits for the node to take the connection, so that a write to a node that does not serve
    /// is known to have failed.
    async fn begin_afresh(
        self: &Arc<Self>,
        caller: Caller,
        permit: OwnedSemaphorePermit,
    ) -> Result<Conversation, Refusal> {
        let mut conversation =
            Conversation::new(self.clone(), self.connect().await?, caller, permit);
        conversation.confirm().await?;
        Ok(conversation)
    }

    async fn max_frame(&self) -> Result<usize, Refusal> {
        Ok(truekeeper_control::Client::new(&self.run_dir).status().await?.max_frame as usize)
    }
}
