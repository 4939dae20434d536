//! The signatures of the public API. No value of these types can be made yet.

use std::convert::Infallible;
use std::rc::Rc;

use bytes::Bytes;

use crate::{Config, Disk, Error, GroupId, GroupStatus, Machine, Network, NodeIndex};

pub struct Formed(Infallible);

impl Formed {
    pub async fn open(_: Config, _: impl Network, _: impl Disk) -> Result<Self, Error> {
        Err(Error::Settings("replication is not built yet".into()))
    }
    pub fn charter(&self) -> &Bytes {
        match self.0 {}
    }
    pub fn cluster_id(&self) -> u64 {
        match self.0 {}
    }
    pub async fn start(self, _groups: u16, _: Rc<dyn Machine>) -> Result<Replication, Error> {
        match self.0 {}
    }
}

#[derive(Clone)]
pub struct Replication(Infallible);

impl Replication {
    /// Of the payloads proposed in one term, those that commit are a prefix.
    pub fn propose(&self, _: GroupId, _: Bytes) {
        match self.0 {}
    }
    /// A message is lost only with its connection.
    pub fn send(&self, _to: NodeIndex, _: Bytes) {
        match self.0 {}
    }
    pub async fn confirm_leadership(&self, _: GroupId) -> Option<u64> {
        match self.0 {}
    }
    pub fn transfer_leadership(&self, _: GroupId, _to: NodeIndex) {
        match self.0 {}
    }
    /// A node starts out eligible.
    pub fn set_eligible(&self, _: bool) {
        match self.0 {}
    }
    pub async fn shut_down(&self) {
        match self.0 {}
    }
    pub fn status(&self) -> Vec<GroupStatus> {
        match self.0 {}
    }
    pub async fn failed(&self) -> Error {
        match self.0 {}
    }
}
