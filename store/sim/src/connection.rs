//! A client's end of one connection. It speaks the wire protocol and records the history.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, timeout, timeout_at};
use truekeeper_raft::memory::MemoryPort;
use truekeeper_raft::{Network, NodeIndex, Stream};
use truekeeper_wire::{
    ConnectRequest, ConnectResponse, MAX_FRAME, ReplyHeader, Request, decode_event, decode_reply,
    encode_request, split_frame, xid,
};

use crate::history::{self, Heard, Message, Moment};
use crate::violation::ensure;
use crate::watches::Watches;
use crate::world::{World, address};
use crate::{Promise, Violation};

/// What a client library keeps from one connection to the next.
#[derive(Clone, Default)]
pub struct Session {
    /// Zero until it has been opened.
    id: i64,
    password: Bytes,
    timeout: Duration,
    last_zxid: i64,
    watches: Watches,
}

impl Session {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, ..Self::default() }
    }
}

pub struct Connection {
    pub session: Session,
    pub dialed: Moment,
    world: Rc<World>,
    /// Its place in the history.
    number: usize,
    stream: Stream,
    input: BytesMut,
    sent: usize,
    answered: usize,
    last_sent: Instant,
    last_heard: Instant,
}

impl Connection {
    /// Opens or resumes the session. `None` if it has expired.
    pub async fn open(
        world: &Rc<World>,
        port: &MemoryPort,
        node: NodeIndex,
        session: &Session,
    ) -> io::Result<Option<Self>> {
        let (dialed, mut input) = (world.now(), BytesMut::new());
        let handshake = async {
            let (mut stream, mut out) = (port.dial(&address(node)).await?, BytesMut::new());
            let request = ConnectRequest {
                last_zxid_seen: session.last_zxid,
                timeout_ms: session.timeout.as_millis() as i32,
                session_id: session.id,
                password: session.password.clone(),
                ..ConnectRequest::default()
            };
            request.encode(&mut out);
            stream.write_all(&out).await?;
            let frame = read_frame(&mut stream, &mut input).await?;
            io::Result::Ok((stream, ConnectResponse::decode(&frame).expect("a handshake decodes")))
        };
        let (stream, response) = timeout(session.timeout / 3, handshake).await??;
        let (id, number) = (response.session_id, world.history.borrow().connections.len());
        tracing::debug!(connection = number, node, asked = session.id, session = id, "handshake");
        if response.is_expired() {
            return Ok(None);
        }
        world.history.borrow_mut().connections.push(history::Connection {
            session: id,
            timeout: session.timeout,
            dialed,
            accepted: world.now(),
            sent: Vec::new(),
            heard: Vec::new(),
        });
        let password = Bytes::copy_from_slice(&response.password);
        let mut connection = Self {
            session: Session { id, password, ..session.clone() },
            dialed,
            world: world.clone(),
            number,
            stream,
            input,
            sent: 0,
            answered: 0,
            last_sent: Instant::now(),
            last_heard: Instant::now(),
        };
        if let Some(request) = session.watches.set_again(session.last_zxid) {
            connection.send(request).await?;
        }
        Ok(Some(connection))
    }

    pub fn number(&self) -> usize {
        self.number
    }

    pub async fn send(&mut self, request: Request) -> io::Result<()> {
        tracing::debug!(connection = self.number, position = self.sent, "sends {request:?}");
        let sent = (self.world.now(), request.clone());
        self.world.history.borrow_mut().connections[self.number].sent.push(sent);
        self.sent += 1;
        self.write(self.sent as i32, &request).await
    }

    pub async fn ping(&mut self) -> io::Result<()> {
        self.write(xid::PING, &Request::Ping).await
    }

    async fn write(&mut self, xid: i32, request: &Request) -> io::Result<()> {
        let mut out = BytesMut::new();
        encode_request(&mut out, xid, request);
        self.last_sent = Instant::now();
        self.stream.write_all(&out).await
    }

    /// Listens until every request has its reply.
    pub async fn drain(&mut self) -> io::Result<()> {
        while self.answered < self.sent {
            self.step(self.last_heard + self.session.timeout).await?;
        }
        Ok(())
    }

    pub async fn listen(&mut self, time: Duration) -> io::Result<()> {
        let deadline = Instant::now() + time;
        while Instant::now() < deadline {
            self.step(deadline).await?;
        }
        Ok(())
    }

    /// Takes one message at most. It pings and gives up when ZooKeeper's Java client would.
    async fn step(&mut self, deadline: Instant) -> io::Result<()> {
        let ping_at = self.last_sent + self.session.timeout / 3;
        let give_up_at = self.last_heard + self.session.timeout * 2 / 3;
        let frame = read_frame(&mut self.stream, &mut self.input);
        match timeout_at(deadline.min(ping_at).min(give_up_at), frame).await {
            Ok(frame) => self.hear(&frame?).map_err(|violation| {
                self.world.report(violation);
                io::ErrorKind::InvalidData.into()
            }),
            Err(silence) if Instant::now() >= give_up_at => Err(silence.into()),
            Err(_) if Instant::now() >= ping_at => self.ping().await,
            Err(_) => Ok(()),
        }
    }

    fn hear(&mut self, frame: &[u8]) -> Result<(), Violation> {
        let garbled = |error| Promise::SessionOrder.broken(format!("a garbled reply: {error}"));
        let (ReplyHeader { xid, zxid, error }, body) =
            ReplyHeader::decode(frame).map_err(garbled)?;
        let record = &mut self.world.history.borrow_mut().connections[self.number];
        let message = match xid {
            xid::PING => Message::Pong,
            xid::EVENT => {
                let event = decode_event(body).map_err(garbled)?;
                self.session.watches.fire(&event);
                Message::Event(event)
            }
            _ => {
                let (position, number) = (self.answered, self.number);
                self.answered += 1;
                let is_next = xid == self.answered as i32 && position < self.sent;
                ensure!(is_next, SessionOrder, "connection {number} got reply {xid} out of turn");
                let request = &record.sent[position].1;
                let outcome = match error {
                    Some(error) => Err(error),
                    None => Ok(decode_reply(body, request.opcode()).map_err(garbled)?),
                };
                self.session.watches.note(request, &outcome);
                Message::Reply(position, outcome)
            }
        };
        if xid != xid::EVENT && zxid > 0 {
            self.session.last_zxid = zxid;
        }
        tracing::debug!(connection = self.number, zxid, "hears {message:?}");
        record.heard.push(Heard { at: self.world.now(), zxid, message });
        self.last_heard = Instant::now();
        Ok(())
    }
}

pub async fn read_frame(stream: &mut Stream, input: &mut BytesMut) -> io::Result<BytesMut> {
    loop {
        if let Some(frame) = split_frame(input, MAX_FRAME).map_err(io::Error::other)? {
            return Ok(frame);
        }
        input.reserve(4 << 10);
        if stream.read_buf(input).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
}
