//! The start of every connection: each side says who it is, and the caller says what it wants.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::rc::{Rc, Weak};

use bytes::Bytes;
use openraft::WatchSender;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::framing::{Inbox, write_frame};
use super::{session, transfer};
use crate::codec::{wire_enum, wire_struct};
use crate::host::Host;
use crate::identity::{Cluster, Identity};
use crate::tasks::Tasks;
use crate::types::NodeId;
use crate::{Config, Error, Network, NodeIndex, Pending, Stream, status, watch};

const PROTOCOL_VERSION: u16 = 1;
/// Anyone who can reach the port can begin a handshake, and the log needs file handles too.
const MAX_HANDSHAKES: usize = 256;

#[derive(Clone)]
pub struct Hello {
    pub from: NodeId,
    nodes: u16,
    /// The charter that the sender would found a cluster with.
    pub charter: Bytes,
    pub cluster: Option<Cluster>,
    /// False if the sender has held data before, or has not looked yet.
    pub may_found: bool,
    has_majority: bool,
    /// The nodes that the sender's cluster can do without.
    pub dispensable: Vec<NodeIndex>,
    /// An answer repeats the caller's purpose to accept it.
    purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Only to exchange hellos.
    Inquire,
    Link,
    /// To receive the snapshot with this offer number.
    Fetch(u64),
}

wire_struct!(Hello {
    from,
    nodes,
    charter,
    cluster,
    may_found,
    has_majority,
    dispensable,
    purpose
});
wire_enum!(Purpose { 0 => Inquire, 1 => Link, 2 => Fetch(offer) });

pub struct Connection {
    pub peer: NodeId,
    pub stream: Stream,
    pub inbox: Inbox,
}

/// Makes and takes calls. It works before the cluster is formed.
pub struct Switchboard {
    pub config: Config,
    network: Box<dyn Network>,
    own: RefCell<Hello>,
    /// The last hello from each peer.
    pub heard: watch::Sender<BTreeMap<NodeIndex, Hello>>,
    /// Until there is one, callers get a hello and nothing more.
    pub host: RefCell<Weak<Host>>,
    /// Why the last call to each peer failed, so that a lasting cause is logged once.
    complaints: RefCell<BTreeMap<NodeIndex, String>>,
}

impl Switchboard {
    pub fn new(config: Config, network: Box<dyn Network>) -> Self {
        let own = Hello {
            from: NodeId { index: config.index, incarnation: 0 },
            nodes: config.nodes(),
            charter: config.charter.clone(),
            cluster: None,
            may_found: false,
            has_majority: false,
            dispensable: Vec::new(),
            purpose: Purpose::Inquire,
        };
        let (heard, host, complaints) = Default::default();
        Self { config, network, own: RefCell::new(own), heard, host, complaints }
    }

    /// The identity must be stored. Until the first call, this node is nobody to its peers.
    pub fn announce(&self, identity: &Identity, may_found: bool) {
        let own = &mut *self.own.borrow_mut();
        (own.from, own.cluster) = (identity.node, identity.cluster.clone());
        own.may_found = may_found;
    }

    pub async fn listen(self: Rc<Self>, tasks: Weak<Tasks>) {
        let mut handshakes = VecDeque::<oneshot::Sender<()>>::new();
        loop {
            match (self.network.accept().await, tasks.upgrade()) {
                (Ok(caller), Some(tasks)) => {
                    handshakes.retain(|handshake| !handshake.is_closed());
                    if handshakes.len() == MAX_HANDSHAKES {
                        handshakes.pop_front();
                    }
                    let (place, ousted) = oneshot::channel();
                    handshakes.push_back(place);
                    tasks.spawn(self.clone().answer(caller, ousted));
                }
                (Ok(_), None) => return,
                (Err(cause), _) => {
                    tracing::warn!(%cause, "cannot accept a connection from a peer");
                    sleep(self.config.timing.heartbeat).await;
                }
            }
        }
    }

    /// Returns `None` if the peer is out of reach, or declines.
    pub async fn call(&self, peer: NodeIndex, purpose: Purpose) -> Option<Connection> {
        let address = &self.config.peers[usize::from(peer)];
        let calling = async {
            let mut stream = self.network.dial(address).await?;
            self.say_hello(&mut stream, purpose).await?;
            let (connection, hello) = read_hello(stream).await?;
            // A stale address may lead to another node.
            if hello.from.index != peer {
                return Err(io::Error::other(format!("node {} answered", hello.from.index)));
            }
            self.take_note(&hello)?;
            Ok((hello.purpose == purpose).then_some(connection))
        };
        match self.in_time(calling).await {
            Ok(connection) => {
                self.complaints.borrow_mut().remove(&peer);
                connection
            }
            Err(cause) => {
                let cause = cause.to_string();
                if self.complaints.borrow_mut().insert(peer, cause.clone()).as_ref() != Some(&cause)
                {
                    tracing::warn!(peer, address, cause, "cannot reach a peer");
                }
                None
            }
        }
    }

    async fn answer(self: Rc<Self>, caller: Pending<Stream>, ousted: oneshot::Receiver<()>) {
        let greeting = async {
            let (mut connection, hello) = read_hello(caller.await?).await?;
            let known = self.take_note(&hello).is_ok() && hello.cluster.is_some();
            let host = self.host.borrow().upgrade().filter(|_| known);
            let host = host.filter(|host| {
                hello.purpose != Purpose::Link || host.links.admits(hello.from, hello.from.index)
            });
            let purpose = if host.is_some() { hello.purpose } else { Purpose::Inquire };
            self.say_hello(&mut connection.stream, purpose).await?;
            Ok((connection, host, purpose))
        };
        let greeted = tokio::select! {
            biased;
            greeted = self.in_time(greeting) => greeted,
            _ = ousted => Err(io::Error::other("too many callers have not said who they are")),
        };
        let outcome = match greeted {
            Ok((connection, Some(host), Purpose::Link)) => {
                session::run(&host, connection.peer.index, connection).await;
                Ok(())
            }
            Ok((connection, Some(host), Purpose::Fetch(offer))) => {
                transfer::send(&host, connection, offer).await
            }
            other => other.map(drop),
        };
        if let Err(cause) = outcome {
            tracing::debug!(%cause, "a call from a peer failed");
        }
    }

    /// Refuses a node that cannot be in this cluster.
    fn take_note(&self, hello: &Hello) -> io::Result<()> {
        let own = self.own.borrow();
        if hello.nodes != own.nodes {
            let cause = format!("it counts {} nodes, and this node {}", hello.nodes, own.nodes);
            return Err(io::Error::other(cause));
        }
        if hello.from.index == own.from.index || hello.from.index >= own.nodes {
            return Err(io::Error::other(format!("it claims to be node {}", hello.from.index)));
        }
        if let (Some(theirs), Some(ours)) = (&hello.cluster, &own.cluster)
            && theirs.id != ours.id
        {
            self.give_way(ours, theirs, hello);
            let cause = format!("its data is of cluster {:016x}, not {:016x}", theirs.id, ours.id);
            return Err(io::Error::other(cause));
        }
        self.heard.send_if_modified(|heard| {
            heard.insert(hello.from.index, hello.clone());
            true
        });
        Ok(())
    }

    /// A recovered cluster replaces the old one, unless that turns out to have its majority.
    fn give_way(&self, ours: &Cluster, theirs: &Cluster, hello: &Hello) {
        let host = self.host.borrow().upgrade();
        let Some(host) = host.filter(|host| !status::has_majority(host)) else { return };
        // Setting the data aside is for good, so a mere election or restart must have time to end.
        let is_lost = host.in_minority.get() > 4 * self.config.timing.election_max;
        if theirs.replaces.contains(&ours.id) && is_lost {
            host.tasks.failure.raise(Error::Replaced(hello.from.index));
        } else if ours.replaces.contains(&theirs.id) && hello.has_majority {
            host.tasks.failure.raise(Error::NotLost(hello.from.index));
        }
    }

    async fn say_hello(&self, stream: &mut Stream, purpose: Purpose) -> io::Result<()> {
        let mut hello = Hello { purpose, ..self.own.borrow().clone() };
        if let Some(host) = self.host.borrow().upgrade() {
            hello.has_majority = status::has_majority(&host);
            hello.dispensable = status::dispensable(&host);
        }
        write_frame(stream, &PROTOCOL_VERSION).await?;
        write_frame(stream, &hello).await
    }

    pub(super) async fn in_time<T>(
        &self,
        step: impl Future<Output = io::Result<T>>,
    ) -> io::Result<T> {
        timeout(self.config.timing.liveness, step).await?
    }
}

async fn read_hello(mut stream: Stream) -> io::Result<(Connection, Hello)> {
    let mut inbox = Inbox::default();
    let version: u16 = inbox.read(&mut stream).await?;
    if version != PROTOCOL_VERSION {
        let cause = format!("it speaks peer protocol {version}, and this node {PROTOCOL_VERSION}");
        return Err(io::Error::other(cause));
    }
    let hello: Hello = inbox.read(&mut stream).await?;
    Ok((Connection { peer: hello.from, stream, inbox }, hello))
}
