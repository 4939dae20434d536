//! A client's life: bursts of pipelined requests, moves between nodes, and one session after another.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tokio::time::sleep;
use truekeeper_raft::memory::MemoryPort;
use truekeeper_wire::Request;

use crate::connection::{Connection, Session};
use crate::history::{Message, is_write, operations};
use crate::scenario::{pick, up_to};
use crate::workload::Workload;
use crate::world::{Phase, World};
use crate::{Promise, receipts};

/// All clients dial from here, so a fault on the route to a node hits all its clients.
pub const CLIENT_ADDRESS: &str = "clients";
const REDIAL: Duration = Duration::from_millis(100);
/// One burst in this many is a connection's last.
const BURSTS_PER_CONNECTION: u32 = 16;

pub struct Client {
    world: Rc<World>,
    port: Rc<MemoryPort>,
    random: SmallRng,
    workload: Workload,
    /// For its receipts, by shard.
    folders: Vec<String>,
    /// A connection that it moved away from without closing it.
    left_open: Option<Connection>,
}

enum Parting {
    Moves,
    EndsSession,
}

impl Client {
    pub fn new(
        world: Rc<World>,
        port: Rc<MemoryPort>,
        folders: Vec<String>,
        random: &mut SmallRng,
    ) -> Self {
        let workload = Workload::new(SmallRng::from_rng(random));
        Self { world, port, random: SmallRng::from_rng(random), workload, folders, left_open: None }
    }

    pub async fn run(mut self) {
        let mut kept = None;
        while self.world.phase.get() != Phase::Over {
            let timeout = Duration::from_secs(pick(&mut self.random, &[2, 2, 3]));
            let session = kept.take().unwrap_or_else(|| Session::new(timeout));
            let node = self.random.random_range(0..self.world.scenario.nodes);
            match Connection::open(&self.world, &self.port, node, &session).await {
                Ok(Some(connection)) => kept = self.use_connection(connection).await,
                Ok(None) => {}
                Err(_) => {
                    kept = Some(session);
                    sleep(REDIAL).await;
                }
            }
        }
    }

    /// Returns the session if it is to be resumed.
    async fn use_connection(&mut self, mut connection: Connection) -> Option<Session> {
        if let Some(mut old) = self.left_open.take() {
            // It must take no effect (P6).
            _ = old.send(self.with_receipt(&Request::Multi(Vec::new()))).await;
        }
        let parting = self.converse(&mut connection).await;
        let session = connection.session.clone();
        match parting {
            Ok(Parting::EndsSession) => return None,
            Ok(Parting::Moves) => self.left_open = Some(connection),
            Err(error) if self.is_calm_for(&connection) => {
                let how = format!("connection {} broke in a calm: {error}", connection.number());
                self.world.report(Promise::Progress.broken(how));
            }
            Err(error) => tracing::debug!(connection = connection.number(), %error, "lost"),
        }
        Some(session)
    }

    async fn converse(&mut self, connection: &mut Connection) -> io::Result<Parting> {
        loop {
            match self.world.phase.get() {
                Phase::Over => return Ok(Parting::EndsSession),
                Phase::Hush => connection.listen(REDIAL).await?,
                _ if self.random.random_ratio(1, BURSTS_PER_CONNECTION) => {
                    return self.part(connection).await;
                }
                _ => {
                    self.world.busy_clients.update(|busy| busy + 1);
                    let answered = self.burst(connection).await;
                    self.world.busy_clients.update(|busy| busy - 1);
                    answered?;
                    let longest = Duration::from_millis(pick(&mut self.random, &[0, 10, 100, 400]));
                    connection.listen(up_to(&mut self.random, longest)).await?;
                }
            }
        }
    }

    async fn burst(&mut self, connection: &mut Connection) -> io::Result<()> {
        let heard = self.world.history.borrow().connections[connection.number()].heard.len();
        self.send_some(connection, self.is_calm_for(connection)).await?;
        connection.drain().await?;
        let record = &self.world.history.borrow().connections[connection.number()];
        for heard in &record.heard[heard..] {
            if let Message::Reply(to, outcome) = &heard.message {
                self.workload.learn(&record.sent[*to].1, outcome);
            }
        }
        Ok(())
    }

    /// Leaves with requests in flight: for another node, with a close, or to let the session expire.
    async fn part(&mut self, connection: &mut Connection) -> io::Result<Parting> {
        self.send_some(connection, false).await?;
        connection.listen(up_to(&mut self.random, Duration::from_millis(20))).await?;
        match self.random.random_range(0..6) {
            0 => {
                connection.send(Request::CloseSession).await?;
                connection.drain().await?;
            }
            1 => {}
            _ => return Ok(Parting::Moves),
        }
        Ok(Parting::EndsSession)
    }

    /// Writes may go without a receipt only if their replies are sure to come.
    async fn send_some(&mut self, connection: &mut Connection, sure: bool) -> io::Result<()> {
        for _ in 0..self.random.random_range(1..=self.world.scenario.pipeline) {
            let mut request = self.workload.request();
            let needs_receipt =
                !sure || receipts::creates_ephemeral(&request) || operations(&request).is_empty();
            if is_write(&request) && needs_receipt {
                request = self.with_receipt(&request);
            } else if sure && self.random.random_ratio(1, 20) {
                request = self.workload.set_acl();
            }
            if self.random.random_ratio(1, 10) {
                connection.ping().await?;
            }
            connection.send(request).await?;
        }
        Ok(())
    }

    fn with_receipt(&mut self, write: &Request) -> Request {
        let shard = match operations(write).first() {
            Some(
                Request::Create { path, .. }
                | Request::SetData { path, .. }
                | Request::Delete { path, .. },
            ) => self.world.scenario.placement.shard_of(path).0.into(),
            _ => self.random.random_range(0..self.folders.len()),
        };
        receipts::attach(write, &self.folders[shard], self.world.serial())
    }

    fn is_calm_for(&self, connection: &Connection) -> bool {
        matches!(self.world.phase.get(), Phase::Calm { since } if since < connection.dialed)
    }
}
