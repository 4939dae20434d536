//! Nodes that reach each other by name, with partitions and resets.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::future::{pending, ready};
use std::io;
use std::rc::{Rc, Weak};
use std::time::Duration;

use futures::future::LocalBoxFuture;
use tokio::sync::{Mutex, mpsc};

use super::pipe::{End, Pipe};
use crate::{Network, Pending, Stream};

/// Clones are the same network.
#[derive(Clone, Default)]
pub struct MemoryNetwork(Rc<RefCell<Routes>>);

/// From one address to another.
type Route = (String, String);

#[derive(Default)]
struct Routes {
    listeners: BTreeMap<String, mpsc::UnboundedSender<End>>,
    pipes: BTreeMap<Route, Vec<Weak<Pipe>>>,
    blocked: BTreeSet<Route>,
    unresolvable: BTreeSet<String>,
    latency: Duration,
}

/// One node's place on the network. Once it is dropped, calls to its address are refused.
pub struct MemoryPort {
    network: MemoryNetwork,
    address: String,
    callers: Mutex<mpsc::UnboundedReceiver<End>>,
}

impl MemoryNetwork {
    pub fn bind(&self, address: &str) -> MemoryPort {
        let (listener, callers) = mpsc::unbounded_channel();
        self.0.borrow_mut().listeners.insert(address.to_owned(), listener);
        MemoryPort { network: self.clone(), address: address.to_owned(), callers: callers.into() }
    }

    /// Sets the one-way delay of connections made from now on. It starts out at zero.
    pub fn set_latency(&self, latency: Duration) {
        self.0.borrow_mut().latency = latency;
    }

    /// Holds back all that goes one way, or lets it through. A dial across a block hangs.
    pub fn set_blocked(&self, from: &str, to: &str, blocked: bool) {
        let (mut routes, route) = (self.0.borrow_mut(), route(from, to));
        routes.pipes_of(&route).for_each(|pipe| pipe.set_blocked(blocked));
        if blocked {
            routes.blocked.insert(route)
        } else {
            routes.blocked.remove(&route)
        };
    }

    pub fn is_blocked(&self, from: &str, to: &str) -> bool {
        self.0.borrow().blocked.iter().any(|route| route.0 == from && route.1 == to)
    }

    /// Blocks both ways.
    pub fn partition(&self, one: &str, other: &str) {
        self.set_blocked(one, other, true);
        self.set_blocked(other, one, true);
    }

    /// Lifts every block.
    pub fn heal(&self) {
        let blocked = self.0.borrow().blocked.clone();
        blocked.iter().for_each(|(from, to)| self.set_blocked(from, to, false));
    }

    /// Breaks the connections between two nodes, and loses what is on its way.
    pub fn reset(&self, one: &str, other: &str) {
        for route in [route(one, other), route(other, one)] {
            self.0.borrow().pipes_of(&route).for_each(|pipe| pipe.reset());
        }
    }

    /// While it is not, dials to `address` hang, as they do to a stale DNS record. The node can
    /// still dial out.
    pub fn set_resolvable(&self, address: &str, resolvable: bool) {
        let names = &mut self.0.borrow_mut().unresolvable;
        if resolvable {
            names.remove(address)
        } else {
            names.insert(address.to_owned())
        };
    }
}

impl Routes {
    fn pipes_of(&self, route: &Route) -> impl Iterator<Item = Rc<Pipe>> {
        self.pipes.get(route).into_iter().flatten().filter_map(Weak::upgrade)
    }

    fn lay_pipe(&mut self, route: Route) -> Rc<Pipe> {
        let pipe = Pipe::new(self.latency);
        let pipes = self.pipes.entry(route).or_default();
        pipes.retain(|pipe| pipe.strong_count() > 0);
        pipes.push(Rc::downgrade(&pipe));
        pipe
    }
}

impl Network for MemoryPort {
    fn accept(&self) -> LocalBoxFuture<'_, io::Result<Pending<Stream>>> {
        Box::pin(async {
            let caller = self.callers.lock().await.recv().await.ok_or(io::ErrorKind::AddrInUse)?;
            Ok(Box::pin(ready(Ok(Box::new(caller) as Stream))) as Pending<Stream>)
        })
    }

    fn dial(&self, address: &str) -> Pending<Stream> {
        let mut routes = self.network.0.borrow_mut();
        let (there, back) = (route(&self.address, address), route(address, &self.address));
        let blocked = routes.blocked.contains(&there) || routes.blocked.contains(&back);
        if blocked || routes.unresolvable.contains(address) {
            return Box::pin(pending());
        }
        let (there, back) = (routes.lay_pipe(there), routes.lay_pipe(back));
        let (near, far) = (End::new(back.clone(), there.clone()), End::new(there, back));
        let accepted = routes.listeners.get(address).and_then(|listener| listener.send(far).ok());
        let stream = accepted.map(|()| Box::new(near) as Stream);
        Box::pin(ready(stream.ok_or(io::ErrorKind::ConnectionRefused.into())))
    }
}

fn route(from: &str, to: &str) -> Route {
    (from.to_owned(), to.to_owned())
}
