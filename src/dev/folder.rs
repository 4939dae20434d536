//! The folder of a local cluster. One `dev` at a time holds it.
//!
//! ```text
//! admin-token, clock-key, tls/   secrets
//! dev.json, lock                 the node count; held while any process runs
//! node-I/data/, clock/           the node's log and snapshots; the sidecar's clock mark
//! node-I/run/                    the time page and the node's socket
//! node-I/pid, sidecar-pid, node.log, sidecar.log
//! ```

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};

/// Relative to a node's folder, where its processes run: a socket's path has room for 107 bytes.
pub const RUN_DIR: &str = "run";

const SHAPE_FILE: &str = "dev.json";
const FORMAT_VERSION: u32 = 1;
const DEFAULT_NODES: u16 = 3;
/// The children of a killed `dev` take a moment to die.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
struct Shape {
    version: u32,
    nodes: u16,
}

pub struct Folder {
    root: PathBuf,
    lock: File,
}

impl Folder {
    pub fn lock(path: &Path) -> anyhow::Result<Self> {
        let unusable = || format!("cannot use {} as the data folder", path.display());
        fs::create_dir_all(path).with_context(unusable)?;
        let root = path.canonicalize().with_context(unusable)?;
        // Some of these are replaced at each start, which must never destroy a user's own files.
        if !root.join(SHAPE_FILE).exists() {
            for name in ["tls", "node-0"] {
                ensure!(!root.join(name).exists(), "{}: it already has {name}", unusable());
            }
        }
        let lock = File::options().append(true).create(true).open(root.join("lock"));
        let lock = lock.with_context(unusable)?;
        let deadline = Instant::now() + LOCK_PATIENCE;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { root, lock }),
                Err(TryLockError::Error(cause)) => return Err(cause).with_context(unusable),
                Err(TryLockError::WouldBlock) if Instant::now() > deadline => bail!(
                    "another `truekeeper dev` is using {}; stop it, or choose another --data-dir",
                    root.display()
                ),
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PATIENCE / 20),
            }
        }
    }

    /// A handle that keeps the folder locked for as long as it is open, in any process.
    pub fn share_lock(&self) -> io::Result<File> {
        self.lock.try_clone()
    }

    /// How many nodes to run. A folder keeps the count that it began with.
    pub fn node_count(&self, asked: Option<u16>) -> anyhow::Result<u16> {
        let path = self.shape();
        let unreadable = || format!("cannot read {}", path.display());
        if !path.try_exists().with_context(unreadable)? {
            return Ok(asked.unwrap_or(DEFAULT_NODES));
        }
        let text = fs::read(&path).with_context(unreadable)?;
        let Shape { version, nodes } = serde_json::from_slice(&text).with_context(unreadable)?;
        ensure!(version == FORMAT_VERSION, "{}: its version {version} is unknown", unreadable());
        super::node_count(&nodes.to_string()).with_context(unreadable)?;
        ensure!(
            asked.is_none_or(|asked| asked == nodes),
            "the cluster in {} was formed with --nodes {nodes}; \
             leave that flag out, or choose another --data-dir",
            self.root.display()
        );
        Ok(nodes)
    }

    /// Makes whatever the processes expect to find.
    pub fn prepare(&self, nodes: u16) -> anyhow::Result<()> {
        let shape = Shape { version: FORMAT_VERSION, nodes };
        write_whole(&self.shape(), &serde_json::to_string(&shape)?)?;
        for secret in [self.admin_token(), self.clock_key()] {
            if !secret.exists() {
                write_whole(&secret, &truekeeper_tls::random_secret()?)?;
            }
        }

        // Only the nodes use these, and they all start together.
        let issued = truekeeper_tls::issue(&[])?;
        renew_folder(&self.tls())?;
        write_whole(&self.tls().join(truekeeper_tls::CA_FILE), &issued.ca_certificate)?;
        write_whole(&self.tls().join(truekeeper_tls::CERTIFICATE_FILE), &issued.certificate)?;
        write_whole(&self.tls().join(truekeeper_tls::KEY_FILE), &issued.key)?;

        // A time page from before a reboot would refer to a clock that no longer exists.
        (0..nodes).try_for_each(|index| renew_folder(&self.node(index.into()).join(RUN_DIR)))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn node(&self, index: usize) -> PathBuf {
        self.root.join(format!("node-{index}"))
    }

    pub fn tls(&self) -> PathBuf {
        self.root.join("tls")
    }

    pub fn admin_token(&self) -> PathBuf {
        self.root.join("admin-token")
    }

    pub fn clock_key(&self) -> PathBuf {
        self.root.join("clock-key")
    }

    fn shape(&self) -> PathBuf {
        self.root.join(SHAPE_FILE)
    }
}

fn renew_folder(path: &Path) -> anyhow::Result<()> {
    let emptied = if path.exists() { fs::remove_dir_all(path) } else { Ok(()) };
    emptied
        .and_then(|()| fs::create_dir_all(path))
        .with_context(|| format!("cannot make {}", path.display()))
}

/// Replaces a file in one step, so that no reader sees a part of it. Its mode is 0600.
pub fn write_whole(path: &Path, text: &str) -> anyhow::Result<()> {
    let write = || -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        writeln!(file, "{}", text.trim_end())?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_folder_keeps_its_node_count_and_token() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = Folder::lock(temporary.path()).unwrap();
        assert_eq!(folder.node_count(None).unwrap(), 3);
        folder.prepare(5).unwrap();
        let token = fs::read(folder.admin_token()).unwrap();

        folder.prepare(5).unwrap();
        assert_eq!(fs::read(folder.admin_token()).unwrap(), token);
        assert_eq!(folder.node_count(None).unwrap(), 5);
        let refusal = folder.node_count(Some(3)).unwrap_err().to_string();
        assert!(refusal.contains("formed with --nodes 5"), "{refusal}");
    }

    #[test]
    fn only_the_owner_can_read_the_secrets() {
        let temporary = tempfile::tempdir().unwrap();
        let folder = Folder::lock(temporary.path()).unwrap();
        folder.prepare(1).unwrap();
        let key = folder.tls().join(truekeeper_tls::KEY_FILE);
        for secret in [folder.admin_token(), folder.clock_key(), key] {
            assert_eq!(secret.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        }
    }

    #[test]
    fn a_folder_that_holds_other_files_is_refused() {
        let temporary = tempfile::tempdir().unwrap();
        fs::create_dir(temporary.path().join("tls")).unwrap();
        let refusal = Folder::lock(temporary.path()).err().unwrap().to_string();
        assert!(refusal.contains("already has tls"), "{refusal}");
    }
}
