//! The textbook case that blocks two-phase commit: every participant has voted yes, and then the
//! coordinator dies (P8).
//!
//! Shards 0 and 1 take part, and shard 2 decides. Shard N is led by node N. Freezing node 2 holds
//! the transaction at that point until its shard has elected another leader.

use std::time::Duration;

use rustix::process::Signal;
use tokio::task::JoinHandle;
use zookeeper_client::{Client, Error};

use crate::lab::{self, Lab, Role, until};
use crate::workload::{PERSISTENT, connect};

const SESSION_TIMEOUT: Duration = Duration::from_secs(60);
const GATEWAY: usize = 0;
const WITNESS: usize = 1;
const COORDINATOR: usize = 2;
/// On a busy machine the moment can pass unseen.
const ATTEMPTS: usize = 10;

#[test]
#[ignore = "needs root; tests/faults/run runs it"]
fn a_transaction_ends_though_its_coordinator_dies_after_the_votes() {
    lab::run(async |lab: &mut Lab| {
        let witness = connect(&lab::hosts(WITNESS..=WITNESS), SESSION_TIMEOUT).await;
        let mut paths = Vec::new();
        for shard in 0..3 {
            paths.push(lab.path_on(shard, "share").await);
            witness.create(&paths[shard], b"", &PERSISTENT).await.unwrap();
        }

        let (answer, value) = kill_after_the_votes(lab, &paths, &[COORDINATOR]).await;
        until("it ends", async || answer.is_finished()).await;
        answer.await.unwrap().expect("its client sees no error");
        assert_eq!(read(&witness, &paths).await, [value.as_str(); 3]);

        // Now the node that carries the transaction dies too, and stays dead.
        let (_, value) = kill_after_the_votes(lab, &paths, &[GATEWAY, COORDINATOR]).await;
        lab.start(COORDINATOR, Role::Node);
        until("it ends", async || lab.prepared(WITNESS).await == Some(0)).await;
        let client = connect(&lab::hosts(WITNESS..=WITNESS), SESSION_TIMEOUT).await;
        let found = read(&client, &paths).await;
        assert!(found.iter().all(|it| *it == found[0]), "{value} left {found:?}");
        set_all(&client, &paths, "unlocked").await.unwrap();
    });
}

/// Returns the client's answer to come, and the value that it writes.
async fn kill_after_the_votes(
    lab: &mut Lab,
    paths: &[String],
    victims: &[usize],
) -> (JoinHandle<Result<(), Error>>, String) {
    for attempt in 0..ATTEMPTS {
        lab.heal().await;
        let client = connect(&lab::hosts(GATEWAY..=GATEWAY), SESSION_TIMEOUT).await;
        // The session joins the shards by a transaction of its own.
        set_all(&client, paths, "before").await.unwrap();
        lab.until_nothing_is_prepared().await;
        let leaders_are_home = async || {
            let status = lab.json(WITNESS, "/v1/status").await;
            (0..3).all(|shard| status["shards"][shard]["leader"] == shard)
        };
        until("each shard has its preferred leader", leaders_are_home).await;

        lab.signal(COORDINATOR, Role::Node, Signal::STOP);
        let value = format!("attempt {attempt} with {} deaths", victims.len());
        let (owned, sent) = (paths.to_vec(), value.clone());
        let answer = tokio::spawn(async move { set_all(&client, &owned, &sent).await });
        let both_voted = async || lab.prepared(WITNESS).await == Some(2);
        until("both vote", async || answer.is_finished() || both_voted().await).await;
        victims.iter().for_each(|&node| lab.end(node, Role::Node, Signal::KILL));
        // Without a majority the witness cannot move on. With one, it soon does.
        let was_in_time = match victims {
            [_] => !answer.is_finished(),
            _ => lab.prepared(WITNESS).await == Some(2),
        };
        if was_in_time {
            return (answer, value);
        }
    }
    panic!("no transaction was caught after its votes");
}

async fn set_all(client: &Client, paths: &[String], value: &str) -> Result<(), Error> {
    let mut writer = client.new_multi_writer();
    paths.iter().try_for_each(|path| writer.add_set_data(path, value.as_bytes(), None))?;
    Ok(writer.commit().await.map(drop)?)
}

async fn read(client: &Client, paths: &[String]) -> Vec<String> {
    client.sync("/").await.unwrap();
    let mut values = Vec::new();
    for path in paths {
        values.push(String::from_utf8(client.get_data(path).await.unwrap().0).unwrap());
    }
    values
}
