//! Where a peer is. Pods change address and DNS lags, so a peer's own packets count as well.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use truetime::RawInstant;

use crate::endpoint::Endpoint;

/// After this long without a reply, every candidate is tried and the name is looked up again.
const PATIENCE: Duration = Duration::from_millis(350);
const LOOKUP_INTERVAL: Duration = Duration::from_secs(1);
const MAX_RESOLVED: usize = 4;

#[derive(Default)]
struct Lookup {
    found: Vec<SocketAddr>,
    error: Option<String>,
}

/// By default it has no name, as a clock that is off the list but still in the set.
#[derive(Default)]
pub struct Addresses {
    pub name: Option<Endpoint>,
    resolved: Arc<Mutex<Lookup>>,
    resolver: Option<thread::Thread>,
    /// Anyone can send a recorded request again, so its sender is only a candidate.
    asked_from: Option<SocketAddr>,
    replied: Option<(SocketAddr, RawInstant)>,
}

impl Addresses {
    /// Each name has a thread, so that a slow look-up delays neither the clock nor another name.
    pub fn new(name: Endpoint) -> Self {
        let resolved = Arc::<Mutex<Lookup>>::default();
        let (endpoint, shared) = (name.clone(), resolved.clone());
        let resolver = crate::spawn("resolver", move || {
            loop {
                let found = endpoint.resolve();
                let error = found.as_ref().err().map(ToString::to_string);
                *shared.lock().unwrap() = Lookup { found: found.unwrap_or_default(), error };
                thread::sleep(LOOKUP_INTERVAL);
                thread::park();
            }
        });
        Self { name: Some(name), resolved, resolver: Some(resolver), ..Self::default() }
    }

    pub fn note_request(&mut self, sender: SocketAddr) {
        self.asked_from = Some(sender);
    }

    pub fn note_reply(&mut self, sender: SocketAddr, now: RawInstant) {
        self.replied = Some((sender, now));
    }

    pub fn targets(&self, now: RawInstant) -> Vec<SocketAddr> {
        if let Some((address, _)) = self.replied.filter(|&(_, at)| now < at + PATIENCE) {
            return vec![address];
        }
        self.resolver.iter().for_each(thread::Thread::unpark);
        let mut targets = self.resolved.lock().unwrap().found.clone();
        targets.truncate(MAX_RESOLVED);
        targets.extend(self.asked_from.into_iter().chain(self.replied.map(|(address, _)| address)));
        targets.sort_unstable();
        targets.dedup();
        targets
    }

    pub fn lookup_error(&self) -> Option<String> {
        self.resolved.lock().unwrap().error.clone()
    }
}
