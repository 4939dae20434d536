//! Stops the tree's growth before memory or disk runs out, while reads, deletes and sessions go on.

use std::fs;
use std::path::Path;
use std::time::Duration;

use crate::{Node, Options};

const MEMORY_PERIOD: Duration = Duration::from_millis(50);
/// The disk is looked at once in this many periods.
const PERIODS_PER_DISK_CHECK: u32 = 20;
/// Besides room for new snapshots, the log needs its next segments.
const SPARE_DISK_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Room {
    pub tree_limit: u64,
    pub folder_bytes: u64,
    pub disk_available: Option<u64>,
    pub full: bool,
}

pub(crate) async fn watch(node: &Node, options: &Options) -> ! {
    // The other half is for old versions, the log's cache, connections, and a replica being replaced.
    let tree_limit =
        options.max_tree_mib.map_or_else(|| memory_limit() / 2, |mib| u64::from(mib) << 20);
    let mut room = Room { tree_limit, ..Room::default() };
    let mut disk_check = None;
    for period in (0..PERIODS_PER_DISK_CHECK).cycle() {
        if period == 0 && disk_check.is_none() {
            let folder = options.data_dir.clone();
            disk_check = Some(tokio::task::spawn_blocking(move || measure(&folder)));
        }
        if let Some(done) = disk_check.take_if(|check| check.is_finished()) {
            (room.folder_bytes, room.disk_available) = done.await.unwrap_or_default();
        }
        let tree = node.core().tree_bytes();
        let shortage = if tree > tree_limit {
            Some("the tree is over --max-tree-mib; delete znodes or give the nodes more memory")
        } else if room.disk_available.is_some_and(|available| available < tree + SPARE_DISK_BYTES) {
            Some("the disk has no room for further snapshots; delete znodes or make it larger")
        } else {
            None
        };
        match (shortage, room.full) {
            (Some(why), false) => tracing::error!("refusing writes that make the tree grow: {why}"),
            (None, true) => tracing::info!("the tree has room to grow again"),
            _ => {}
        }
        room.full = shortage.is_some();
        node.set_full(room.full);
        node.room.set(room);
        tokio::time::sleep(MEMORY_PERIOD).await;
    }
    unreachable!("a cycle has no end")
}

/// The size of the folder's files, and the free space on its disk.
fn measure(folder: &Path) -> (u64, Option<u64>) {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let used = files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
    (used, rustix::fs::statvfs(folder).ok().map(|disk| disk.f_bavail * disk.f_frsize))
}

/// The machine's memory, or the container's limit under either version of cgroups.
fn memory_limit() -> u64 {
    let machine = rustix::system::sysinfo();
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let limits =
        limits.into_iter().filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok());
    limits.fold(machine.totalram * u64::from(machine.mem_unit), u64::min)
}

pub(crate) fn resident_bytes() -> Option<u64> {
    let pages: u64 =
        fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(1)?.parse().ok()?;
    Some(pages * rustix::param::page_size() as u64)
}
