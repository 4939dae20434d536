//! A data folder.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use futures::future::LocalBoxFuture;

/// I/O that may not begin until it is polled.
pub type Pending<T> = LocalBoxFuture<'static, io::Result<T>>;

/// A folder that no other process uses.
pub trait Disk: 'static {
    /// The names of its files, in any order.
    fn list(&self) -> Pending<Vec<String>>;

    fn open(&self, name: &str) -> Pending<Rc<dyn File>>;

    /// Creates or empties a file. A crash may undo that until the file is renamed.
    fn create(&self, name: &str) -> Pending<Rc<dyn File>>;

    /// Renames atomically and durably, over any file named `to`. Open files stay usable.
    fn rename(&self, from: &str, to: &str) -> Pending<()>;

    /// Removes durably. Open files stay usable.
    fn remove(&self, name: &str) -> Pending<()>;

    fn free_bytes(&self) -> Pending<u64>;
}

pub trait File {
    fn size(&self) -> Pending<u64>;

    /// Reads exactly `length` bytes.
    fn read(&self, offset: u64, length: usize) -> Pending<Vec<u8>>;

    /// Until the next sync, a crash may keep any of the written sectors and lose the others.
    fn write(&self, offset: u64, data: Vec<u8>) -> Pending<()>;

    fn sync(&self) -> Pending<()>;

    /// Writes and syncs with the least delay. Returns the buffer and the time taken.
    fn commit(&self, offset: u64, data: Vec<u8>) -> Pending<(Vec<u8>, Duration)>;
}
