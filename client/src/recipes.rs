//! The calls about sessions, locks, elections and groups.
//!
//! All but [`Client::open_session`] and the reads are for a client from [`Client::in_session`].

use std::time::Duration;

use reqwest::Method;
use tokio::time::{Instant, sleep, timeout_at};

use crate::client::TIMEOUT;
use crate::{Client, Election, Ephemerals, Error, Group, Lock, Member, Session};

const CURRENT: [&str; 2] = ["sessions", "current"];

fn millis(span: Duration) -> String {
    format!("{}ms", span.as_millis())
}

impl Client {
    /// Opens a session. The cluster keeps `timeout` between 1 s and 120 s.
    pub async fn open_session(&self, timeout: Duration) -> Result<Session, Error> {
        let request = self.request(Method::POST, ["sessions"]);
        self.json(request.query(&[("timeout", millis(timeout))])).await
    }

    /// Makes the session live for its timeout from when this call began.
    pub async fn heartbeat(&self) -> Result<(), Error> {
        self.send(self.request(Method::PUT, CURRENT)).await.map(drop)
    }

    /// Sends heartbeats, and returns once the session has ended or may soon: when none was
    /// confirmed for two thirds of its timeout. Then stop all that relies on its locks.
    ///
    /// Start it right after a call in the session. That call's answer may have been long on its
    /// way, so before you act on a lock, await one [`Self::heartbeat`] or use the next method.
    pub async fn keep_alive(&self) -> Error {
        self.keep_alive_with(drop).await
    }

    /// As [`Self::keep_alive`]. After each heartbeat, `safe_until` learns how long to rely on the
    /// session: until a third of its timeout before it can expire.
    pub async fn keep_alive_with(&self, mut safe_until: impl FnMut(Instant)) -> Error {
        let Some(session) = &self.session else { return Error::NoSession };
        let timeout = Duration::from_millis(session.timeout_ms.into());
        // The call before this one may have been confirmed up to a third of the timeout ago.
        let mut deadline = Instant::now() + timeout / 3;
        loop {
            let sent = Instant::now();
            match timeout_at(deadline, self.heartbeat()).await {
                Ok(Ok(())) => {
                    deadline = sent + timeout * 2 / 3;
                    safe_until(deadline);
                    tokio::time::sleep_until(sent + timeout / 5).await;
                }
                Ok(Err(error)) if !error.may_pass() => return error,
                Ok(Err(_)) if Instant::now() + timeout / 20 < deadline => sleep(timeout / 20).await,
                _ => return Error::SessionInDoubt,
            }
        }
    }

    /// The session's ephemeral znodes.
    pub async fn ephemerals(&self) -> Result<Ephemerals, Error> {
        self.json(self.request(Method::GET, CURRENT)).await
    }

    /// Ends the session, and with it its ephemeral znodes, locks and memberships.
    pub async fn close_session(&self) -> Result<(), Error> {
        self.send(self.request(Method::DELETE, CURRENT)).await.map(drop)
    }

    /// Takes the lock. The session lives while this waits. After `wait`, an hour at most, it is
    /// refused with the code `held`, and leaves the queue. It also leaves if it is dropped.
    ///
    /// It is safe to repeat. After [`Error::is_outcome_unknown`], or a drop just as the answer
    /// comes, the session may hold the lock: repeat the call, or close the session.
    pub async fn lock(
        &self,
        path: &str,
        data: impl Into<Vec<u8>>,
        wait: Duration,
    ) -> Result<Member, Error> {
        self.queue("locks", path, data.into(), wait).await
    }

    /// Releases the lock. It is safe to repeat, and never undoes a later [`Self::lock`]: then it is
    /// refused with the code `claimed_again`.
    pub async fn unlock(&self, held: &Member) -> Result<(), Error> {
        self.withdraw("locks", held).await
    }

    /// Who holds the lock, and who waits.
    pub async fn lock_state(&self, path: &str) -> Result<Lock, Error> {
        self.json(self.about(Method::GET, "locks", path)?).await
    }

    /// Returns once the session leads, as [`Self::lock`] does. Repeat it to change `data`.
    pub async fn campaign(
        &self,
        path: &str,
        data: impl Into<Vec<u8>>,
        wait: Duration,
    ) -> Result<Member, Error> {
        self.queue("elections", path, data.into(), wait).await
    }

    /// Stops leading, as [`Self::unlock`] does. Pass the last answer of [`Self::campaign`].
    pub async fn resign(&self, leader: &Member) -> Result<(), Error> {
        self.withdraw("elections", leader).await
    }

    /// Who leads, and who is next.
    pub async fn election(&self, path: &str) -> Result<Election, Error> {
        self.json(self.about(Method::GET, "elections", path)?).await
    }

    /// Makes the session a member of the group. Repeat it to change `data`.
    pub async fn join(&self, path: &str, data: impl Into<Vec<u8>>) -> Result<Member, Error> {
        self.json(self.about(Method::PUT, "groups", path)?.body(data.into())).await
    }

    /// Ends the membership, as [`Self::unlock`] does. Pass the last answer of [`Self::join`].
    pub async fn leave(&self, member: &Member) -> Result<(), Error> {
        self.withdraw("groups", member).await
    }

    /// The group's members.
    pub async fn group(&self, path: &str) -> Result<Group, Error> {
        self.json(self.about(Method::GET, "groups", path)?).await
    }

    async fn queue(
        &self,
        call: &str,
        path: &str,
        data: Vec<u8>,
        wait: Duration,
    ) -> Result<Member, Error> {
        let request = self.about(Method::POST, call, path)?.query(&[("wait", millis(wait))]);
        self.json(request.timeout(TIMEOUT.saturating_add(wait)).body(data)).await
    }

    async fn withdraw(&self, call: &str, member: &Member) -> Result<(), Error> {
        let queue = member.path.rfind('/').map_or("", |slash| &member.path[..slash.max(1)]);
        let request = self.about(Method::DELETE, call, queue)?;
        self.send(request.query(&[("claim", member.claim)])).await.map(drop)
    }
}
