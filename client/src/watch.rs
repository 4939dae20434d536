//! Follows a watch's server-sent events, and resumes when its stream breaks.

use std::time::Duration;

use reqwest::{Method, Response, StatusCode};
use tokio::time::{Instant, sleep, timeout};

use crate::client::TIMEOUT;
use crate::{Client, Error, Event, Id, When};

/// How long one call of [`Watch::next`] tries to resume.
const PATIENCE: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_millis(200);
const STREAM_LIFE: Duration = Duration::from_secs(24 * 3600);

/// Gives every change once, in timestamp order.
#[derive(Debug)]
pub struct Watch {
    client: Client,
    path: String,
    recursive: bool,
    after: Option<When>,
    stream: Option<Response>,
    /// Bytes of messages that have not been given, and how many of them hold no message's end.
    unread: Vec<u8>,
    searched: usize,
}

impl Client {
    /// Watches a znode, which need not exist, or its subtree: from `after`, or else from now.
    pub async fn watch(
        &self,
        path: &str,
        recursive: bool,
        after: Option<When>,
    ) -> Result<Watch, Error> {
        let (client, path, unread) = (self.clone(), path.to_owned(), Vec::new());
        let mut watch = Watch { client, path, recursive, after, stream: None, unread, searched: 0 };
        watch.stream = Some(watch.connect().await?);
        Ok(watch)
    }
}

impl Watch {
    /// The next write. It resumes by itself through an outage of up to a minute, and may be
    /// cancelled without loss. The code `too_old` means that changes were missed: read afresh.
    pub async fn next(&mut self) -> Result<Event, Error> {
        let mut heard = Instant::now();
        loop {
            while let Some(message) = self.take_message() {
                if let Some(event) = self.accept(&String::from_utf8_lossy(&message))? {
                    return Ok(event);
                }
            }
            let Some(stream) = &mut self.stream else {
                sleep(RETRY).await;
                match self.connect().await {
                    Ok(stream) => self.stream = Some(stream),
                    Err(error) if error.may_pass() && heard.elapsed() < PATIENCE => {}
                    Err(error) => return Err(error),
                }
                continue;
            };
            if let Ok(Ok(Some(chunk))) = timeout(TIMEOUT, stream.chunk()).await {
                self.unread.extend_from_slice(&chunk);
                heard = Instant::now();
            } else {
                (self.stream, self.unread, self.searched) = (None, Vec::new(), 0);
            }
        }
    }

    /// Every change up to here has been given. A watch on any node can go on from it.
    pub fn position(&self) -> Option<When> {
        self.after
    }

    async fn connect(&mut self) -> Result<Response, Error> {
        let request = self.client.about(Method::GET, "watch", &self.path)?;
        let request = request.query(&[("recursive", self.recursive)]);
        let sent = self.client.send(request.query(&[("after", self.after)]).timeout(STREAM_LIFE));
        let response = timeout(TIMEOUT, sent).await.map_err(|_| Error::Silent)??;
        // The stream may break before its first message.
        let start = response.headers().get("truekeeper-at").and_then(|at| at.to_str().ok());
        self.after = start.and_then(|zxid| zxid.parse().ok()).or(self.after);
        Ok(response)
    }

    fn take_message(&mut self) -> Option<Vec<u8>> {
        let found = self.unread[self.searched..].windows(2).position(|pair| pair == b"\n\n");
        let end = found.map(|offset| self.searched + offset + 2);
        self.searched = if end.is_some() { 0 } else { self.unread.len().saturating_sub(1) };
        Some(self.unread.drain(..end?).collect())
    }

    /// An `error` message is left to the reconnection that follows it, which is refused alike.
    fn accept(&mut self, message: &str) -> Result<Option<Event>, Error> {
        let field = |name| message.lines().find_map(|line| line.strip_prefix(name));
        let Some(id) = field("id: ").and_then(|id| id.parse().ok()) else { return Ok(None) };
        let event = field("data: ").map(|json| self.client.decode(StatusCode::OK, json.as_bytes()));
        let event = event.transpose()?;
        self.after = Some(When::Zxid(Id(id)));
        Ok(event)
    }
}
