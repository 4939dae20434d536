//! `truekeeper recover`: says what a recovery from one node would lose, and asks before it does.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use truekeeper_node::Recovery;

const CONSENT: &str = "recover";
const ORPHANS_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Options {
    /// The data folder of the node whose data the new cluster starts with
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
    /// Only say what would be kept and lost
    #[arg(long, conflicts_with = "accept_data_loss")]
    dry_run: bool,
    /// Go ahead without asking
    #[arg(long)]
    accept_data_loss: bool,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(options: Options) -> anyhow::Result<()> {
    let folder = options.data_dir.display();
    let recovery = Recovery::prepare(&options.data_dir).await;
    let recovery = recovery.with_context(|| format!("cannot recover from {folder}"))?;
    let out = &mut io::stdout();
    describe(&recovery, out)?;
    if options.dry_run {
        return Ok(());
    }
    if !options.accept_data_loss {
        write!(out, "\nType `{CONSENT}` to accept these losses: ")?;
        out.flush()?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        ensure!(answer.trim() == CONSENT, "not confirmed, so the data is as it was");
    }
    recovery.carry_out().await?;
    writeln!(
        out,
        "\nRecovered. The cluster serves once this node and a majority run. The others set their \
         files aside and copy this node's data. Do not run this command on them."
    )?;
    Ok(())
}

fn describe(Recovery { findings, damage, .. }: &Recovery, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "A new cluster would start with this node's data alone:\n")?;
    writeln!(out, "SHARD  ZNODES     HAS EVERY WRITE UP TO")?;
    for (shard, (znodes, &until)) in
        findings.znodes.iter().zip(&findings.complete_until).enumerate()
    {
        let until = Timestamp::from_millisecond(until).ok().filter(|_| until > 0);
        let until = until.map_or("(it has no write at all)".into(), |time| format!("{time:.3}"));
        writeln!(out, "{shard:<6} {znodes:<10} {until}")?;
    }
    writeln!(out, "\nWhat is or may be lost:")?;
    writeln!(
        out,
        "- Later writes, acknowledged or not. Versions and sequence numbers may repeat."
    )?;
    writeln!(
        out,
        "- Part of any multi across shards after the earliest of those times. Known to be \
         partial: {}. Shares with no verdict, which are aborted: {}.",
        findings.partial, findings.undecided
    )?;
    writeln!(
        out,
        "- All sessions ({}) and ephemeral znodes ({}), and so all locks. Reads of the past.",
        findings.sessions, findings.ephemerals
    )?;
    for path in findings.orphans.iter().take(ORPHANS_SHOWN) {
        writeln!(out, "- {path:?} and all below it, since its parent is lost.")?;
    }
    if let Some(more @ 1..) = findings.orphans.len().checked_sub(ORPHANS_SHOWN) {
        writeln!(out, "- {more} more subtrees whose parents are lost.")?;
    }
    damage.iter().try_for_each(|flaw| writeln!(out, "- What cannot be read: {flaw}."))
}
