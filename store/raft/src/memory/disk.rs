//! A data folder that loses what a real one may lose in a crash.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::time::{Instant, sleep};

use crate::log::SECTOR;
use crate::{Disk, File, Pending};

/// Clones are the same folder.
#[derive(Clone, Default)]
pub struct MemoryDisk(Rc<RefCell<Folder>>);

#[derive(Default)]
struct Folder {
    files: BTreeMap<String, Rc<RefCell<Content>>>,
    sync_time: Duration,
    failing: bool,
    syncs: u64,
}

#[derive(Default)]
struct Content {
    bytes: Vec<u8>,
    synced_length: usize,
    /// What each sector held before it was written, until the next sync.
    overwritten: BTreeMap<usize, Vec<u8>>,
    /// The same for sectors whose sync failed. As on Linux, no later sync writes them.
    abandoned: BTreeMap<usize, Vec<u8>>,
    /// False until a rename makes the file's name durable.
    linked: bool,
}

struct MemoryFile {
    disk: MemoryDisk,
    content: Rc<RefCell<Content>>,
}

impl MemoryDisk {
    /// Sets how long a sync takes. It starts out at zero.
    pub fn set_sync_time(&self, time: Duration) {
        self.0.borrow_mut().sync_time = time;
    }

    /// Makes every sync fail, or work again.
    pub fn set_failing(&self, failing: bool) {
        self.0.borrow_mut().failing = failing;
    }

    /// How many syncs have succeeded.
    pub fn syncs(&self) -> u64 {
        self.0.borrow().syncs
    }

    /// A power cut: each sector, length and new file that was not synced is kept or lost at random.
    pub fn crash(&self, seed: u64) {
        let mut random = StdRng::seed_from_u64(seed);
        self.0.borrow_mut().files.retain(|_, content| {
            let mut content = content.borrow_mut();
            content.tear(&mut random);
            content.linked || random.random()
        });
    }

    /// A copy of every file as it reads now.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let files = &self.0.borrow().files;
        files.iter().map(|(name, content)| (name.clone(), content.borrow().bytes.clone())).collect()
    }

    /// Changes a file behind the back of the node that has it open.
    pub fn damage(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let folder = self.0.borrow();
        let mut content = folder.files[name].borrow_mut();
        change(&mut content.bytes);
        content.settle();
    }

    /// A folder that durably holds `files`. With [`files`](Self::files), it makes damaged copies.
    pub fn holding(files: BTreeMap<String, Vec<u8>>) -> Self {
        let stored = |(name, bytes): (String, Vec<u8>)| {
            let synced_length = bytes.len();
            let content = Content { bytes, synced_length, linked: true, ..Content::default() };
            (name, Rc::new(RefCell::new(content)))
        };
        let files = files.into_iter().map(stored).collect();
        Self(Rc::new(RefCell::new(Folder { files, ..Folder::default() })))
    }

    /// Takes as long as a sync, then makes `change`.
    fn durably(&self, change: impl FnOnce(&mut Folder) -> io::Result<()> + 'static) -> Pending<()> {
        let folder = self.0.clone();
        Box::pin(async move {
            let time = folder.borrow().sync_time;
            if time.is_zero() {
                tokio::task::yield_now().await
            } else {
                sleep(time).await
            }
            let mut folder = folder.borrow_mut();
            if folder.failing {
                return Err(io::Error::other("the sync failed"));
            }
            folder.syncs += 1;
            change(&mut folder)
        })
    }

    fn handle(&self, content: Rc<RefCell<Content>>) -> Rc<dyn File> {
        Rc::new(MemoryFile { disk: self.clone(), content })
    }
}

impl Disk for MemoryDisk {
    fn list(&self) -> Pending<Vec<String>> {
        done(Ok(self.0.borrow().files.keys().cloned().collect()))
    }

    fn open(&self, name: &str) -> Pending<Rc<dyn File>> {
        let content = self.0.borrow().files.get(name).cloned();
        done(content.map(|content| self.handle(content)).ok_or(io::ErrorKind::NotFound.into()))
    }

    fn create(&self, name: &str) -> Pending<Rc<dyn File>> {
        let content = Rc::<RefCell<Content>>::default();
        self.0.borrow_mut().files.insert(name.to_owned(), content.clone());
        done(Ok(self.handle(content)))
    }

    fn rename(&self, from: &str, to: &str) -> Pending<()> {
        let (from, to) = (from.to_owned(), to.to_owned());
        self.durably(move |folder| {
            let content = folder.files.remove(&from).ok_or(io::ErrorKind::NotFound)?;
            content.borrow_mut().linked = true;
            folder.files.insert(to, content);
            Ok(())
        })
    }

    fn remove(&self, name: &str) -> Pending<()> {
        let name = name.to_owned();
        self.durably(move |folder| {
            folder.files.remove(&name).map(drop).ok_or(io::ErrorKind::NotFound.into())
        })
    }

    fn free_bytes(&self) -> Pending<u64> {
        done(Ok(u64::MAX))
    }
}

impl File for MemoryFile {
    fn size(&self) -> Pending<u64> {
        done(Ok(self.content.borrow().bytes.len() as u64))
    }

    fn read(&self, offset: u64, length: usize) -> Pending<Vec<u8>> {
        let content = self.content.borrow();
        let data = content.bytes.get(offset as usize..offset as usize + length);
        done(data.map(<[u8]>::to_vec).ok_or(io::ErrorKind::UnexpectedEof.into()))
    }

    fn write(&self, offset: u64, data: Vec<u8>) -> Pending<()> {
        self.content.borrow_mut().write(offset as usize, &data);
        done(Ok(()))
    }

    fn sync(&self) -> Pending<()> {
        let (content, settled) = (self.content.clone(), self.content.clone());
        let syncing = self.disk.durably(move |_| {
            settled.borrow_mut().settle();
            Ok(())
        });
        Box::pin(async move {
            syncing.await.inspect_err(|_| {
                let content = &mut *content.borrow_mut();
                content.abandoned.append(&mut content.overwritten);
            })
        })
    }

    fn commit(&self, offset: u64, data: Vec<u8>) -> Pending<(Vec<u8>, Duration)> {
        self.content.borrow_mut().write(offset as usize, &data);
        let (began, syncing) = (Instant::now(), self.sync());
        Box::pin(async move { syncing.await.map(|()| (data, began.elapsed())) })
    }
}

impl Content {
    fn write(&mut self, offset: usize, data: &[u8]) {
        let end = offset + data.len();
        if end > self.bytes.len() {
            self.bytes.extend_from_slice(&vec![0; end - self.bytes.len()]);
        }
        for start in (offset / SECTOR * SECTOR..end).step_by(SECTOR) {
            let sector = &self.bytes[start..self.bytes.len().min(start + SECTOR)];
            let durable = || self.abandoned.remove(&start).unwrap_or_else(|| sector.to_vec());
            self.overwritten.entry(start).or_insert_with(durable);
        }
        self.bytes[offset..end].copy_from_slice(data);
    }

    fn settle(&mut self) {
        self.synced_length = self.bytes.len();
        self.overwritten.clear();
    }

    fn tear(&mut self, random: &mut StdRng) {
        self.overwritten.append(&mut self.abandoned);
        let loss = [0.0, 0.1, 0.5, 1.0][random.random_range(0..4)];
        for (&start, old) in self.overwritten.iter().filter(|_| random.random_bool(loss)) {
            let end = self.bytes.len().min(start + SECTOR);
            self.bytes[start..end].fill(0);
            self.bytes[start..start + old.len()].copy_from_slice(old);
        }
        if random.random_bool(loss) {
            self.bytes.truncate(self.synced_length);
        }
        self.settle();
    }
}

/// Yields once, as real I/O would.
fn done<T: 'static>(outcome: io::Result<T>) -> Pending<T> {
    Box::pin(async {
        tokio::task::yield_now().await;
        outcome
    })
}
