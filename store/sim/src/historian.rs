//! A client with no session that reads the past, through the calls on which the HTTP API is built.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use bytes::BytesMut;
use rand::RngExt;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use tokio::io::AsyncWriteExt;
use tokio::time::{sleep, timeout};
use truekeeper_raft::memory::MemoryPort;
use truekeeper_raft::{Network, Stream};
use truekeeper_wire::ReplyHeader;
use truekeeper_wire::native::{Answer, Call, Client, Depth, When};

use crate::connection::read_frame;
use crate::history::Lookup;
use crate::host::CLIENT_SOCKET;
use crate::scenario::{pick, up_to};
use crate::world::{Phase, World, sidecar_address};
use crate::{Promise, workload};

const PATIENCE: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_millis(200);
/// About 4 ms, in the units of a zxid.
const A_LITTLE: i64 = 1 << 24;

pub struct Historian {
    pub world: Rc<World>,
    pub port: Rc<MemoryPort>,
    pub random: SmallRng,
}

impl Historian {
    pub async fn run(mut self) {
        loop {
            sleep(up_to(&mut self.random, LONGEST_REST)).await;
            let phase = self.world.phase.get();
            if matches!(phase, Phase::Hush | Phase::Over) {
                continue;
            }
            let visited = timeout(PATIENCE, self.visit()).await.unwrap_or_else(|e| Err(e.into()));
            if let (Err(error), Phase::Calm { .. }) = (visited, phase)
                && phase == self.world.phase.get()
            {
                let how = format!("a read of the past failed in a calm: {error}");
                self.world.report(Promise::Progress.broken(how));
            }
        }
    }

    async fn visit(&mut self) -> io::Result<()> {
        let node = self.random.random_range(0..self.world.scenario.nodes);
        let mut stream = self.port.dial(&sidecar_address(node)).await?;
        let begin = Client { address: CLIENT_SOCKET, credentials: None, session: None };
        exchange(&mut stream, &Call::Begin(begin)).await?;
        for _ in 0..2 {
            let (call, sent) = (self.draw(), self.world.now());
            let frame = exchange(&mut stream, &call).await?;
            let (header, body) = ReplyHeader::decode(&frame).expect("a header decodes");
            let answer = match header.error {
                Some(error) => Err(error),
                None => Ok(Answer::decode(body).expect("an answer decodes")),
            };
            let lookup = Lookup { call, sent, heard: self.world.now(), zxid: header.zxid, answer };
            tracing::debug!(node, ?lookup);
            self.world.history.borrow_mut().lookups.push(lookup);
        }
        Ok(())
    }

    fn draw(&mut self) -> Call {
        let depth = pick(&mut self.random, &[1, 1, 2]);
        let path = workload::path_at(&mut self.random, depth);
        let when = Some(When::Zxid(self.draw_zxid()));
        if self.random.random_ratio(1, 4) {
            return Call::Changes { path, recursive: self.random.random(), after: when };
        }
        let depth = pick(&mut self.random, &[Depth::Znode, Depth::Children, Depth::Subtree]);
        Call::Read { path, depth, at: when.filter(|_| self.random.random_ratio(2, 3)) }
    }

    /// At, just below or a little above one that was heard, mostly of late.
    fn draw_zxid(&mut self) -> i64 {
        let connections = &self.world.history.borrow().connections;
        let newest = connections.iter().rev().take(pick(&mut self.random, &[4, 4, usize::MAX]));
        let last_heard = newest.filter_map(|connection| Some(connection.stamped().last()?.zxid));
        let heard = *Vec::from_iter(last_heard).choose(&mut self.random).unwrap_or(&1);
        heard + pick(&mut self.random, &[0, 0, -1, A_LITTLE])
    }
}

async fn exchange(stream: &mut Stream, call: &Call) -> io::Result<BytesMut> {
    let mut out = BytesMut::new();
    call.encode(&mut out, 1);
    stream.write_all(&out).await?;
    read_frame(stream, &mut BytesMut::new()).await
}
