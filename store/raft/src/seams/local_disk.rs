//! The real data folder: one thread for the log's commits, and tokio's pool for the rest.

use std::fs::{self, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};

use super::{Disk, File, Pending};
use crate::Error;

type Job = Box<dyn FnOnce() + Send>;

pub struct LocalDisk {
    folder: Arc<Folder>,
    writer: mpsc::UnboundedSender<Job>,
}

/// Holds the lock. All I/O in flight shares it, so the lock outlasts the last write.
struct Folder {
    path: PathBuf,
    handle: fs::File,
}

struct LocalFile {
    open: Arc<OpenFile>,
    writer: mpsc::UnboundedSender<Job>,
}

struct OpenFile {
    handle: fs::File,
    folder: Arc<Folder>,
}

impl LocalDisk {
    /// Creates the folder if need be, and locks it.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let handle =
            create_folder(path).map_err(|cause| Error::Disk(at(path, cause).to_string()))?;
        handle.try_lock().map_err(|refusal| match refusal {
            TryLockError::WouldBlock => Error::Locked(path.to_owned()),
            TryLockError::Error(cause) => at(path, cause).into(),
        })?;
        // The log has one commit in flight, which bounds this queue.
        let (writer, mut jobs) = mpsc::unbounded_channel::<Job>();
        std::thread::Builder::new().name("log-writer".into()).spawn(move || {
            while let Some(job) = jobs.blocking_recv() {
                job();
            }
        })?;
        Ok(Self { folder: Arc::new(Folder { path: path.to_owned(), handle }), writer })
    }

    fn run<T: Send + 'static>(
        &self,
        name: &str,
        job: impl FnOnce(&Path, &Folder) -> io::Result<T> + Send + 'static,
    ) -> Pending<T> {
        let (folder, path) = (self.folder.clone(), self.folder.path.join(name));
        in_pool(move || job(&path, &folder).map_err(|cause| at(&path, cause)))
    }

    fn file(&self, name: &str, create: bool) -> Pending<Rc<dyn File>> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(create).truncate(create).mode(0o600);
        let opening = self.run(name, move |path, folder| {
            // A folder that was removed under its node must not pass for a new one at the next start.
            if create && !folder.path.exists() {
                create_folder(&folder.path)?;
            }
            options.open(path)
        });
        let (folder, writer) = (self.folder.clone(), self.writer.clone());
        Box::pin(async move {
            let open = Arc::new(OpenFile { handle: opening.await?, folder });
            Ok(Rc::new(LocalFile { open, writer }) as Rc<dyn File>)
        })
    }
}

impl Disk for LocalDisk {
    fn list(&self) -> Pending<Vec<String>> {
        self.run("", |path, _| {
            let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
            fs::read_dir(path)?.map(|entry| entry.map(name)).collect()
        })
    }

    fn open(&self, name: &str) -> Pending<Rc<dyn File>> {
        self.file(name, false)
    }

    fn create(&self, name: &str) -> Pending<Rc<dyn File>> {
        self.file(name, true)
    }

    fn rename(&self, from: &str, to: &str) -> Pending<()> {
        let to = self.folder.path.join(to);
        self.run(from, |from, folder| fs::rename(from, to).and_then(|()| folder.handle.sync_all()))
    }

    fn remove(&self, name: &str) -> Pending<()> {
        self.run(name, |path, folder| fs::remove_file(path).and_then(|()| folder.handle.sync_all()))
    }

    fn free_bytes(&self) -> Pending<u64> {
        self.run("", |_, folder| {
            let disk = rustix::fs::fstatvfs(&folder.handle)?;
            Ok(disk.f_bavail * disk.f_frsize)
        })
    }
}

impl LocalFile {
    fn job<T>(
        &self,
        job: impl FnOnce(&fs::File) -> io::Result<T> + 'static + Send,
    ) -> impl FnOnce() -> io::Result<T> + Send + 'static {
        let open = self.open.clone();
        move || job(&open.handle).map_err(|cause| at(&open.folder.path, cause))
    }
}

impl File for LocalFile {
    fn size(&self) -> Pending<u64> {
        in_pool(self.job(|file| Ok(file.metadata()?.len())))
    }

    fn read(&self, offset: u64, length: usize) -> Pending<Vec<u8>> {
        in_pool(self.job(move |file| {
            let mut data = vec![0; length];
            file.read_exact_at(&mut data, offset)?;
            Ok(data)
        }))
    }

    fn write(&self, offset: u64, data: Vec<u8>) -> Pending<()> {
        in_pool(self.job(move |file| file.write_all_at(&data, offset)))
    }

    fn sync(&self) -> Pending<()> {
        in_pool(self.job(fs::File::sync_data))
    }

    fn commit(&self, offset: u64, data: Vec<u8>) -> Pending<(Vec<u8>, Duration)> {
        let job = self.job(move |file| {
            let began = Instant::now();
            file.write_all_at(&data, offset)?;
            file.sync_data()?;
            Ok((data, began.elapsed()))
        });
        let (done, outcome) = oneshot::channel();
        // If the thread is gone, `done` is dropped and the caller gets an error.
        let _ = self.writer.send(Box::new(move || drop(done.send(job()))));
        Box::pin(async { outcome.await.map_err(io::Error::other)? })
    }
}

/// Also syncs the parent, or a crash could take a new folder away with all that is in it.
fn create_folder(path: &Path) -> io::Result<fs::File> {
    if !path.exists() {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        fs::File::open(path.join(".."))?.sync_all()?;
    }
    let handle = fs::File::open(path)?;
    // An earlier process may have ended between a rename and its sync.
    handle.sync_all()?;
    Ok(handle)
}

fn in_pool<T: Send + 'static>(job: impl FnOnce() -> io::Result<T> + Send + 'static) -> Pending<T> {
    Box::pin(async { tokio::task::spawn_blocking(job).await? })
}

fn at(path: &Path, cause: io::Error) -> io::Error {
    io::Error::new(cause.kind(), format!("{}: {cause}", path.display()))
}
