//! Reads all files again and again, slowly. Damage that lay hidden until the next start could
//! gather on a majority.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::sleep;

use crate::group::Group;
use crate::host::Host;
use crate::identity::{self, Identity};
use crate::snapshot::{self, SnapshotFile};
use crate::{Error, aside, status};

const BETWEEN_PASSES: Duration = Duration::from_secs(5);
const BYTES_PER_SECOND: f64 = (1 << 20) as f64;
/// Timers are too coarse for a shorter rest.
const SHORTEST_REST: Duration = Duration::from_millis(50);

/// Holds the reading to its rate.
#[derive(Default)]
pub struct Pace {
    owed: Duration,
}

impl Pace {
    pub async fn after(&mut self, bytes: usize) {
        self.owed += Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND);
        if self.owed >= SHORTEST_REST {
            sleep(std::mem::take(&mut self.owed)).await;
        }
    }
}

/// Ends only with damage. A lack of file handles, say, is no reason to stop a node.
pub async fn run(host: Rc<Host>) -> Result<(), Error> {
    loop {
        sleep(BETWEEN_PASSES).await;
        match pass(&host).await {
            Err(damage @ Error::Damaged { .. }) => return Err(damage),
            Err(cause) => tracing::warn!(%cause, "cannot check the data folder"),
            Ok(()) => {}
        }
    }
}

async fn pass(host: &Host) -> Result<(), Error> {
    let mut pace = Pace::default();
    Identity::load(&*host.disk, identity::FILE).await?;
    host.log.scrub(&mut pace).await?;
    for group in &host.groups {
        check_snapshot(host, group, &mut pace).await?;
    }
    if status::has_majority(host) && status::dispensable(host).contains(&host.me.index) {
        aside::make_room(&*host.disk).await?;
    }
    Ok(())
}

async fn check_snapshot(host: &Host, group: &Group, pace: &mut Pace) -> Result<(), Error> {
    let extent @ (Some(_), _) = group.state.snapshot_extent() else { return Ok(()) };
    let file = SnapshotFile::open(&*host.disk, snapshot::name(group.id)).await?;
    let mut chunks = file.chunks().await?;
    // A replaced file would keep its room on the disk for as long as it is open.
    while group.state.snapshot_extent() == extent
        && let Some(chunk) = chunks.next().await?
    {
        pace.after(chunk.len()).await;
    }
    Ok(())
}
