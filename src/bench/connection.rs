//! A session that pipelines requests. It never reconnects: a lost connection spoils a measurement.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use truekeeper_wire::{
    self as wire, ConnectRequest, ConnectResponse, ErrorCode, OpResult, Reply, ReplyHeader, Request,
};

const SESSION_TIMEOUT: Duration = Duration::from_secs(30);
/// As long as ZooKeeper's own client bears silence.
const PATIENCE: Duration = Duration::from_secs(20);
/// Room for the names of several million children.
const MAX_REPLY: usize = 256 << 20;
const READ_SIZE: usize = 16 << 10;
/// No more requests are encoded while this many bytes wait for the socket.
const MAX_UNSENT: usize = 256 << 10;

/// What became of one request.
pub struct Answer {
    /// For a multi that failed, the error of the operation at fault.
    pub outcome: Result<Reply, ErrorCode>,
    pub sent: Instant,
    pub received: Instant,
}

struct Pending {
    xid: i32,
    opcode: i32,
    sent: Instant,
}

pub struct Connection {
    host: String,
    stream: TcpStream,
    input: BytesMut,
    output: BytesMut,
    last_xid: i32,
    /// In bytes. A server hangs up without a word on a request over its limit.
    largest_request: usize,
    /// Oldest first, which is the order of the replies.
    pending: VecDeque<Pending>,
    /// Watch events that have arrived and not been waited for.
    events: usize,
}

impl Connection {
    pub async fn open(host: &str) -> anyhow::Result<Self> {
        Self::handshake(host).await.with_context(|| format!("cannot open a session on {host}"))
    }

    async fn handshake(host: &str) -> anyhow::Result<Self> {
        let stream = timeout(PATIENCE, TcpStream::connect(host)).await.context("no answer")??;
        stream.set_nodelay(true)?;
        let mut connection = Self {
            host: host.to_owned(),
            stream,
            input: BytesMut::new(),
            output: BytesMut::new(),
            last_xid: 0,
            largest_request: 0,
            pending: VecDeque::new(),
            events: 0,
        };
        let request = ConnectRequest {
            timeout_ms: SESSION_TIMEOUT.as_millis() as i32,
            password: Bytes::from_static(&[0; 16]),
            read_only: Some(false),
            ..ConnectRequest::default()
        };
        request.encode(&mut connection.output);
        loop {
            let hint = "it may not be serving, or may limit the connections from one address";
            connection.transfer().await.context(hint)?;
            let frame = wire::split_frame(&mut connection.input, wire::MAX_FRAME);
            if let Some(frame) = frame.context("it does not speak the ZooKeeper protocol")? {
                ensure!(!ConnectResponse::decode(&frame)?.is_expired(), "the server refused");
                return Ok(connection);
            }
        }
    }

    /// Keeps up to `window` requests in flight, until `next` has no more and all are answered.
    pub async fn pipeline<R: Borrow<Request>>(
        &mut self,
        window: usize,
        mut next: impl FnMut(Instant) -> Option<R>,
        mut answered: impl FnMut(Answer),
    ) -> anyhow::Result<()> {
        let mut now = Instant::now();
        loop {
            while self.pending.len() < window && self.output.len() < MAX_UNSENT {
                let Some(request) = next(now) else { break };
                self.enqueue(request.borrow(), now);
            }
            if self.pending.is_empty() {
                return Ok(());
            }
            let transferred = self.transfer().await;
            now = Instant::now();
            transferred
                .and_then(|()| self.take_replies(now, &mut answered))
                .with_context(|| self.loss())?;
        }
    }

    /// Sends all of `requests`, and returns their outcomes in order.
    pub async fn call(
        &mut self,
        requests: impl IntoIterator<Item = Request>,
    ) -> anyhow::Result<Vec<Result<Reply, ErrorCode>>> {
        const WINDOW: usize = 512;
        let (mut requests, mut outcomes) = (requests.into_iter().fuse(), Vec::new());
        self.pipeline(WINDOW, |_| requests.next(), |answer| outcomes.push(answer.outcome)).await?;
        Ok(outcomes)
    }

    pub async fn ask(&mut self, request: Request) -> anyhow::Result<Result<Reply, ErrorCode>> {
        Ok(self.call([request]).await?.remove(0))
    }

    /// Waits for one watch to fire.
    pub async fn event(&mut self) -> anyhow::Result<()> {
        while self.events == 0 {
            let transferred = self.transfer().await;
            transferred
                .and_then(|()| self.take_replies(Instant::now(), &mut drop))
                .with_context(|| self.loss())?;
        }
        self.events -= 1;
        Ok(())
    }

    /// Ends the session now. Should that fail, it expires by itself.
    pub async fn close(mut self) {
        let _ = self.call([Request::CloseSession]).await;
    }

    fn loss(&self) -> String {
        let (host, size, limit) = (&self.host, self.largest_request, wire::MAX_FRAME);
        if size > limit {
            format!(
                "lost a session on {host} after a request of {size} bytes (the usual limit is {limit})"
            )
        } else {
            format!("lost a session on {host}")
        }
    }

    fn enqueue(&mut self, request: &Request, sent: Instant) {
        // Negative xids have special meanings.
        self.last_xid = self.last_xid.checked_add(1).unwrap_or(1);
        let start = self.output.len();
        wire::encode_request(&mut self.output, self.last_xid, request);
        self.largest_request = self.largest_request.max(self.output.len() - start);
        self.pending.push_back(Pending { xid: self.last_xid, opcode: request.opcode(), sent });
    }

    /// Waits until some bytes have arrived, and writes meanwhile. A server may stop reading until
    /// its replies are taken, so neither direction waits for the other.
    async fn transfer(&mut self) -> anyhow::Result<()> {
        let (mut reader, mut writer) = self.stream.split();
        self.input.reserve(READ_SIZE);
        let transfer = async {
            loop {
                tokio::select! {
                    biased;
                    written = writer.write_buf(&mut self.output), if !self.output.is_empty() => written?,
                    read = reader.read_buf(&mut self.input) => return read,
                };
            }
        };
        match timeout(PATIENCE, transfer).await {
            Err(_) => bail!("no reply for {PATIENCE:?}"),
            Ok(Ok(0)) => bail!("the server closed the connection"),
            Ok(read) => Ok(read.map(drop)?),
        }
    }

    fn take_replies(
        &mut self,
        received: Instant,
        answered: &mut impl FnMut(Answer),
    ) -> anyhow::Result<()> {
        let mut unread = &self.input[..];
        while let Some(frame) = wire::next_frame(&mut unread, MAX_REPLY)? {
            let (header, body) = ReplyHeader::decode(frame)?;
            if header.xid == wire::xid::EVENT {
                self.events += 1;
                continue;
            }
            let request = self.pending.pop_front().filter(|request| request.xid == header.xid);
            let request =
                request.with_context(|| format!("reply {} is out of order", header.xid))?;
            let outcome = match header.error {
                Some(error) => Err(error),
                None => fail_with_multi(wire::decode_reply(body, request.opcode)?),
            };
            answered(Answer { outcome, sent: request.sent, received });
        }
        self.input.advance(self.input.len() - unread.len());
        Ok(())
    }
}

/// A failed multi has no error in its header.
fn fail_with_multi(reply: Reply) -> Result<Reply, ErrorCode> {
    if let Reply::Multi(results) = &reply {
        for result in results {
            if let OpResult::Failed(error) = result {
                return Err(*error);
            }
        }
    }
    Ok(reply)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_multi_counts_as_its_first_error() {
        let results = vec![
            OpResult::RolledBack,
            OpResult::Failed(ErrorCode::BadVersion),
            OpResult::Failed(ErrorCode::RuntimeInconsistency),
        ];
        assert_eq!(fail_with_multi(Reply::Multi(results)), Err(ErrorCode::BadVersion));
    }
}
