//! The sessions that run before and after the clients. The history records them like any other.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use truekeeper_raft::NodeIndex;
use truekeeper_raft::memory::MemoryPort;
use truekeeper_wire::{Reply, Request};

use crate::connection::{Connection, Session};
use crate::history::Message;
use crate::tree::{SYSTEM, child};
use crate::world::World;
use crate::{Promise, Violation, receipts};

const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Auditor<'a> {
    pub world: &'a Rc<World>,
    pub port: &'a MemoryPort,
}

impl Auditor<'_> {
    pub async fn create(&self, folders: &[Vec<String>]) -> Result<(), Violation> {
        let creates = folders.concat().into_iter().map(|folder| receipts::create(folder, 0));
        self.visit(0, async |connection| connection.send(Request::Multi(creates.collect())).await)
            .await
    }

    /// Shows that the node can write to every shard.
    pub async fn write_to(&self, node: NodeIndex, folders: &[String]) -> Result<(), Violation> {
        let set = |path: &String| Request::SetData { path: path.clone(), data: None, version: -1 };
        let write = Request::Multi(folders.iter().map(set).collect());
        self.visit(node, async |connection| connection.send(write).await).await
    }

    /// Reads every znode from the node's replicas, level by level.
    pub async fn read_tree(&self, node: NodeIndex) -> Result<(), Violation> {
        self.visit(node, async |connection| {
            let (mut level, mut heard) = (vec!["/".to_owned()], 0);
            while !level.is_empty() {
                for path in level.drain(..).filter(|path| path != SYSTEM) {
                    if !receipts::holds(&path) {
                        connection
                            .send(Request::GetData { path: path.clone(), watch: false })
                            .await?;
                    }
                    connection
                        .send(Request::GetChildren { path, watch: false, with_stat: true })
                        .await?;
                }
                connection.drain().await?;
                let record = &self.world.history.borrow().connections[connection.number()];
                for heard in &record.heard[heard..] {
                    if let Message::Reply(to, Ok(Reply::ChildrenStat(names, _))) = &heard.message
                        && let Request::GetChildren { path, .. } = &record.sent[*to].1
                    {
                        level.extend(names.iter().map(|name| child(path, name)));
                    }
                }
                heard = record.heard.len();
            }
            Ok(())
        })
        .await
    }

    async fn visit(
        &self,
        node: NodeIndex,
        work: impl AsyncFnOnce(&mut Connection) -> io::Result<()>,
    ) -> Result<(), Violation> {
        let visit = async {
            let opened =
                Connection::open(self.world, self.port, node, &Session::new(TIMEOUT)).await?;
            let mut connection = opened.ok_or(io::ErrorKind::ConnectionRefused)?;
            work(&mut connection).await?;
            connection.send(Request::CloseSession).await?;
            connection.drain().await
        };
        visit.await.map_err(|error| {
            Promise::Progress.broken(format!("node {node} does not serve in a calm: {error}"))
        })
    }
}
