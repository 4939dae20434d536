//! Limits connections, so that clients never take the file descriptors that the log and peers need.

use std::cell::{Cell, RefCell};
use std::io;
use std::net::IpAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const MAX_CONNECTIONS: u64 = 100_000;
const COMPLAINT_PERIOD: Duration = Duration::from_secs(10);

pub(super) struct Admission {
    by_address: RefCell<HashMap<IpAddr, u32>>,
    per_address: u32,
    room: Cell<u64>,
    complained: Cell<Option<Instant>>,
}

pub(super) struct Permit(Rc<Admission>, IpAddr);

impl Admission {
    /// Also raises the process's limit on open files as far as it may.
    pub fn new(per_address: u32) -> io::Result<Self> {
        let files = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: files, maximum: files })?;
        let room = files
            .map_or(MAX_CONNECTIONS, |files| MAX_CONNECTIONS.min(files - (files / 2).min(2048)));
        Ok(Self {
            by_address: RefCell::default(),
            per_address,
            room: room.into(),
            complained: None.into(),
        })
    }

    pub fn admit(self: &Rc<Self>, address: IpAddr) -> Option<Permit> {
        let mut by_address = self.by_address.borrow_mut();
        let why = if self.room.get() == 0 {
            "the node has all the connections that it can take"
        } else if by_address.get(&address) == Some(&self.per_address) {
            "its address is at --max-connections-per-address"
        } else {
            *by_address.entry(address).or_default() += 1;
            self.room.update(|room| room - 1);
            return Some(Permit(self.clone(), address));
        };
        if self.complained.get().is_none_or(|at| at.elapsed() > COMPLAINT_PERIOD) {
            self.complained.set(Some(Instant::now()));
            tracing::warn!(client = %address, "refusing a client: {why}");
        }
        None
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let Self(admission, address) = self;
        admission.room.update(|room| room + 1);
        let mut by_address = admission.by_address.borrow_mut();
        if let Some(others @ 1..) = by_address.remove(address).map(|count| count - 1) {
            by_address.insert(*address, others);
        }
    }
}
