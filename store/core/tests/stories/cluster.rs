//! Three cores on a perfect network and disk, with a clock that moves only when told.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use truekeeper_core::{
    ConnectionId, Core, Duty, Flow, NodeId, Now, Peer, Placement, Settings, ShardId, TICK,
};
use truekeeper_wire::*;
use truetime::Interval;

pub const NODES: usize = 3;
const STEP: Duration = Duration::from_millis(1);

/// One node leads every shard: node 0 at first.
pub struct Cluster {
    pub cores: Vec<Core>,
    pub placement: Placement,
    pub uncertainty: Duration,
    /// How wrong each node's clock is, in seconds.
    pub errors: [i64; NODES],
    /// A dead node hears and says nothing.
    pub dead: [bool; NODES],
    /// How long an entry takes to commit.
    pub commit_time: Duration,
    /// What clients ask for.
    pub session_timeout: Duration,
    term: u64,
    started: Instant,
    pub elapsed: Duration,
    committing: VecDeque<(Duration, ShardId, Bytes)>,
    clients: Vec<Socket>,
}

struct Socket {
    node: usize,
    connection: ConnectionId,
    received: BytesMut,
    opcodes: VecDeque<i32>,
    greeted: Option<ConnectResponse>,
    closed: bool,
}

#[derive(Clone, Copy)]
pub struct Client(usize);

impl Cluster {
    pub fn new() -> Self {
        let (placement, started) = (Placement::new(4, &[]).unwrap(), Instant::now());
        let core = |node| {
            let settings = Settings {
                node: NodeId(node as u16),
                nodes: NODES as u16,
                placement: placement.clone(),
                max_uncertainty: Duration::from_millis(250),
                seed: [node as u8; 32],
                history_age: Duration::from_secs(900),
                history_bytes: 4 << 20,
                enforce_quota: false,
            };
            Core::new(settings, started)
        };
        let mut cluster = Self {
            cores: (0..NODES).map(core).collect(),
            placement,
            uncertainty: Duration::ZERO,
            errors: [0; NODES],
            dead: [false; NODES],
            commit_time: Duration::ZERO,
            session_timeout: Duration::from_secs(120),
            term: 0,
            started,
            elapsed: Duration::ZERO,
            committing: VecDeque::new(),
            clients: Vec::new(),
        };
        cluster.elect(0);
        cluster.run(3 * TICK);
        cluster
    }

    pub fn elect(&mut self, leader: u16) {
        self.term += 1;
        self.committing.clear();
        for node in self.living() {
            let now = self.now(node);
            for shard in self.placement.shards() {
                self.cores[node].leader_changed(shard, Some(NodeId(leader)), self.term, &now);
            }
        }
    }

    pub fn sessions(&self) -> usize {
        self.cores[0].shards().map(|shard| shard.sessions).sum()
    }

    pub fn unix_millis(&self) -> i64 {
        1_800_000_000_000 + self.elapsed.as_millis() as i64
    }

    pub fn now(&mut self, node: usize) -> Now {
        let time = (self.unix_millis() + self.errors[node] * 1000) * 1_000_000;
        let interval = Interval { earliest: time, latest: time }.widened(self.uncertainty);
        self.cores[node].now(self.started + self.elapsed, Some(interval))
    }

    /// A top-level path on the shard.
    pub fn path_on(&self, shard: u16) -> String {
        (0..)
            .map(|n| format!("/p{n}"))
            .find(|path| self.placement.shard_of(path) == ShardId(shard))
            .unwrap()
    }

    fn living(&self) -> Vec<usize> {
        (0..NODES).filter(|&node| !self.dead[node]).collect()
    }

    pub fn run(&mut self, span: Duration) {
        let end = self.elapsed + span;
        while self.elapsed < end {
            self.elapsed += STEP;
            if self.elapsed.as_millis().is_multiple_of(TICK.as_millis()) {
                for node in self.living() {
                    let now = self.now(node);
                    self.cores[node].tick(&now);
                }
            }
            while self.living().into_iter().filter(|&node| self.serve(node)).count() + self.commit()
                > 0
            {}
        }
    }

    fn commit(&mut self) -> usize {
        let Some((_, shard, entry)) = self.committing.pop_front_if(|(at, ..)| *at <= self.elapsed)
        else {
            return 0;
        };
        for node in self.living() {
            let now = self.now(node);
            self.cores[node].apply(shard, self.term, &entry, &now).unwrap();
        }
        1
    }

    /// Returns whether anything happened.
    fn serve(&mut self, node: usize) -> bool {
        let now = self.now(node);
        self.cores[node].advance(&now);
        let woken: Vec<_> = self.cores[node].take_woken().collect();
        woken.iter().for_each(|&connection| self.poll(node, connection));
        let duties = self.cores[node].take_duties();
        let busy = !duties.is_empty() || !woken.is_empty();
        for duty in duties {
            match duty {
                Duty::Propose(shard, entry) => {
                    self.committing.push_back((self.elapsed + self.commit_time, shard, entry))
                }
                Duty::Send(peer, _) if self.dead[usize::from(peer.0)] => {}
                Duty::Send(peer, message) => {
                    let now = self.now(peer.0.into());
                    self.cores[usize::from(peer.0)]
                        .message(NodeId(node as u16), &message, &now)
                        .unwrap();
                }
                Duty::CheckLeadership { shard, ticket } => {
                    self.cores[node].leadership_checked(shard, ticket, Some(self.term), &now)
                }
            }
        }
        busy
    }

    fn poll(&mut self, node: usize, connection: ConnectionId) {
        let now = self.now(node);
        let socket = self
            .clients
            .iter_mut()
            .find(|socket| (socket.node, socket.connection) == (node, connection))
            .unwrap();
        let mut flow = Flow::Again;
        while flow == Flow::Again {
            let mut out = BytesMut::new();
            flow = self.cores[node].poll(connection, &now, &mut out);
            socket.received.extend_from_slice(&out);
        }
        socket.closed |= flow == Flow::Close;
    }

    fn write(&mut self, client: Client, frame: &[u8]) {
        let Socket { node, connection, .. } = self.clients[client.0];
        let now = self.now(node);
        self.cores[node].receive(connection, &frame[4..], &now);
        self.poll(node, connection);
    }

    /// Sends the handshake, and does not wait for its reply.
    pub fn connect(&mut self, node: usize, resumed: Option<Client>) -> Client {
        let now = self.now(node);
        let connection = self.cores[node]
            .open(Peer { address: ([127, 0, 0, 1], 1).into(), subject: None }, &now);
        let timeout_ms = self.session_timeout.as_millis() as i32;
        let mut request = ConnectRequest { timeout_ms, ..Default::default() };
        if let Some(earlier) = resumed.and_then(|client| self.clients[client.0].greeted.as_ref()) {
            (request.session_id, request.password) =
                (earlier.session_id, Bytes::copy_from_slice(&earlier.password));
        }
        let (client, mut frame) = (self.add_client(node, connection), BytesMut::new());
        request.encode(&mut frame);
        self.write(client, &frame);
        client
    }

    fn add_client(&mut self, node: usize, connection: ConnectionId) -> Client {
        let (received, opcodes, greeted, closed) = Default::default();
        self.clients.push(Socket { node, connection, received, opcodes, greeted, closed });
        Client(self.clients.len() - 1)
    }

    /// Makes a call as the node's sidecar, and does not wait for its answer.
    pub fn look(&mut self, node: usize, call: native::Call) -> Client {
        let now = self.now(node);
        let connection = self.cores[node].open_for_sidecar(&now);
        let (client, address) = (self.add_client(node, connection), ([127, 0, 0, 1], 1).into());
        let begin = native::Client { address, credentials: None, session: None };
        for call in [native::Call::Begin(begin), call] {
            self.clients[client.0].received.clear();
            let mut frame = BytesMut::new();
            call.encode(&mut frame, 1);
            self.write(client, &frame);
        }
        client
    }

    pub fn answer(&mut self, client: Client) -> Option<native::Answer> {
        let frame = split_frame(&mut self.clients[client.0].received, usize::MAX).unwrap()?;
        Some(native::Answer::decode(ReplyHeader::decode(&frame).unwrap().1).unwrap())
    }

    pub fn send(&mut self, client: Client, request: &Request) {
        let mut frame = BytesMut::new();
        encode_request(&mut frame, 1, request);
        self.clients[client.0].opcodes.push_back(request.opcode());
        self.write(client, &frame);
    }

    /// The next reply, if it has come.
    pub fn reply(&mut self, client: Client) -> Option<Result<Reply, ErrorCode>> {
        self.stamped_reply(client).map(|(_, reply)| reply)
    }

    /// The same with its zxid.
    pub fn stamped_reply(&mut self, client: Client) -> Option<(i64, Result<Reply, ErrorCode>)> {
        let socket = &mut self.clients[client.0];
        if socket.greeted.is_none() {
            let frame = split_frame(&mut socket.received, usize::MAX).unwrap()?;
            socket.greeted = Some(ConnectResponse::decode(&frame).unwrap());
        }
        let frame = split_frame(&mut socket.received, usize::MAX).unwrap()?;
        let ((header, body), opcode) =
            (ReplyHeader::decode(&frame).unwrap(), socket.opcodes.pop_front().unwrap());
        let reply = header.error.map_or_else(|| Ok(decode_reply(body, opcode).unwrap()), Err);
        Some((header.zxid, reply))
    }

    pub fn wait(&mut self, client: Client) -> Result<Reply, ErrorCode> {
        for _ in 0..30_000 {
            if let Some(reply) = self.reply(client) {
                return reply;
            }
            assert!(!self.clients[client.0].closed, "the connection was closed");
            self.run(STEP);
        }
        panic!("no reply came");
    }

    pub fn call(&mut self, client: Client, request: &Request) -> Result<Reply, ErrorCode> {
        self.send(client, request);
        self.wait(client)
    }

    pub fn is_closed(&self, client: Client) -> bool {
        self.clients[client.0].closed
    }

    pub fn prepared(&self) -> usize {
        self.cores[0].shards().map(|shard| shard.prepared).sum()
    }
}
