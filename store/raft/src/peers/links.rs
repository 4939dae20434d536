//! The current link to each peer.

use std::rc::Rc;
use std::time::Duration;

use openraft::WatchSender;

use super::Link;
use super::transfer::Offers;
use crate::types::NodeId;
use crate::{Config, NodeIndex, Timing, watch};

pub struct Links {
    current: Vec<watch::Sender<Option<Rc<Link>>>>,
    timing: Timing,
    pub(super) offers: Offers,
}

impl Links {
    pub fn new(config: &Config) -> Self {
        let current = config.peers.iter().map(|_| watch::Sender::new(None)).collect();
        Self { current, timing: config.timing.clone(), offers: Offers::default() }
    }

    pub fn get(&self, peer: NodeIndex) -> Option<Rc<Link>> {
        self.current.get(usize::from(peer))?.borrow_watched().clone()
    }

    pub fn all(&self) -> impl Iterator<Item = Rc<Link>> {
        self.current.iter().filter_map(|link| link.borrow_watched().clone())
    }

    /// The link to this very member, if it has been heard from of late.
    pub fn responsive(&self, member: NodeId) -> Option<Rc<Link>> {
        let link = self.get(member.index)?;
        (link.peer == member && link.silence.get() <= self.timing.election_min).then_some(link)
    }

    pub async fn until_linked(&self, peer: NodeIndex, linked: bool) {
        let current = &self.current[usize::from(peer)];
        current.until(|link| (link.is_some() == linked).then_some(())).await;
    }

    /// Waits a while for a link to this very member, so that a caller need not poll for it.
    pub(super) async fn reach(&self, member: NodeId, patience: Duration) -> Option<Rc<Link>> {
        let current = self.current.get(usize::from(member.index))?;
        let is_usable = |link: &Rc<Link>| link.peer == member && !link.left_behind.get();
        let linking = current.until(|link| link.clone().filter(is_usable));
        tokio::time::timeout(patience, linking).await.ok()
    }

    /// A new connection replaces the old one, which may be dead without this node knowing. When
    /// both sides dial at once, both keep the one that the lower index dialed.
    pub(super) fn admits(&self, peer: NodeId, dialed_by: NodeIndex) -> bool {
        self.get(peer.index).is_none_or(|link| {
            link.peer != peer
                || dialed_by <= link.dialed_by
                || link.opened.elapsed() > self.timing.election_min
        })
    }

    pub(super) fn install(&self, link: Rc<Link>) {
        if let Some(old) = self.current[usize::from(link.peer.index)].replace(Some(link)) {
            old.close("a newer connection replaced it");
        }
    }

    /// Returns false if another link had taken its place.
    pub(super) fn remove(&self, link: &Rc<Link>) -> bool {
        link.close("it has ended");
        self.current[usize::from(link.peer.index)].send_if_modified(|current| {
            current.take_if(|current| Rc::ptr_eq(current, link)).is_some()
        })
    }
}
