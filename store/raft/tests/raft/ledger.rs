//! A machine that remembers everything, so that tests can compare nodes.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use bytes::Bytes;
use truekeeper_raft::{GroupId, Machine, NodeIndex, Restore};

/// An entry's term and payload.
pub type Line = (u64, Bytes);

#[derive(Default)]
pub struct Book {
    pub lines: Rc<RefCell<Vec<Line>>>,
    pub leaders: RefCell<Vec<(Option<NodeIndex>, u64)>>,
    /// Each live snapshot iterator holds a clone.
    iterators: Rc<()>,
}

#[derive(Default)]
pub struct Ledger {
    books: Vec<Book>,
    pub messages: RefCell<Vec<(NodeIndex, Bytes)>>,
    pub connections: RefCell<Vec<NodeIndex>>,
    pub restores: Cell<usize>,
    pub refuses_snapshots: Cell<bool>,
}

impl Ledger {
    pub fn new(groups: GroupId) -> Rc<Self> {
        Rc::new(Self { books: (0..groups).map(|_| Book::default()).collect(), ..Self::default() })
    }

    pub fn book(&self, group: GroupId) -> &Book {
        &self.books[usize::from(group)]
    }

    pub fn payloads(&self, group: GroupId) -> Vec<Bytes> {
        self.book(group).lines.borrow().iter().map(|(_, payload)| payload.clone()).collect()
    }

    pub fn has(&self, group: GroupId, payload: &Bytes) -> bool {
        self.book(group).lines.borrow().iter().rev().any(|line| line.1 == payload)
    }

    pub fn leader(&self, group: GroupId) -> (Option<NodeIndex>, u64) {
        self.book(group).leaders.borrow().last().copied().unwrap_or_default()
    }
}

impl Machine for Ledger {
    fn apply(&self, group: GroupId, term: u64, payload: Bytes) {
        self.book(group).lines.borrow_mut().push((term, payload));
    }

    fn snapshot(&self, group: GroupId) -> Box<dyn Iterator<Item = Vec<u8>>> {
        let live = self.book(group).iterators.clone();
        assert_eq!(Rc::strong_count(&live), 2, "two snapshots of one group are being taken");
        let lines = self.book(group).lines.borrow().clone();
        Box::new(lines.into_iter().map(move |(term, payload)| {
            let _held = &live;
            [&term.to_le_bytes(), &payload[..]].concat()
        }))
    }

    fn restore(&self, group: GroupId) -> Box<dyn Restore> {
        assert_eq!(Rc::strong_count(&self.book(group).iterators), 1, "a snapshot is being taken");
        self.restores.update(|count| count + 1);
        let target = (!self.refuses_snapshots.get()).then(|| self.book(group).lines.clone());
        Box::new(Restoring { target, lines: Vec::new() })
    }

    fn leader_changed(&self, group: GroupId, leader: Option<NodeIndex>, term: u64) {
        let before = self.leader(group);
        assert!(before != (leader, term) && before.1 <= term, "{before:?} then {leader:?}, {term}");
        self.book(group).leaders.borrow_mut().push((leader, term));
    }

    fn message(&self, from: NodeIndex, payload: Bytes) {
        self.messages.borrow_mut().push((from, payload));
    }

    fn peer_connected(&self, peer: NodeIndex) {
        self.connections.borrow_mut().push(peer);
    }
}

struct Restoring {
    target: Option<Rc<RefCell<Vec<Line>>>>,
    lines: Vec<Line>,
}

impl Restore for Restoring {
    fn chunk(&mut self, chunk: &[u8]) -> Result<(), String> {
        let (term, payload) = chunk.split_first_chunk().ok_or("a chunk lacks its term")?;
        self.lines.push((u64::from_le_bytes(*term), Bytes::copy_from_slice(payload)));
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<(), String> {
        self.target.ok_or("refused")?.replace(self.lines);
        Ok(())
    }
}
