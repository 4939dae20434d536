//! Nodes on real folders, joined by TLS on loopback.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::rc::Rc;

use bytes::Bytes;
use futures::future::join_all;
use tempfile::{TempDir, tempdir};
use truekeeper_raft::{Config, Error, Formed, LocalDisk, Network, Replication, TlsNetwork};
use truekeeper_tls::{CA_FILE, CERTIFICATE_FILE, Credentials, KEY_FILE};

use crate::cluster::{RETENTION, run, until};
use crate::ledger::Ledger;

fn new_credentials() -> Credentials {
    let (issued, folder) = (truekeeper_tls::issue(&[]).unwrap(), tempdir().unwrap());
    let files = [
        (CA_FILE, issued.ca_certificate),
        (CERTIFICATE_FILE, issued.certificate),
        (KEY_FILE, issued.key),
    ];
    files.iter().for_each(|(name, pem)| fs::write(folder.path().join(name), pem).unwrap());
    Credentials::load(folder.path()).unwrap()
}

/// The ports lie below the ephemeral range, so none is taken while its node is down.
async fn bind_free(first_port: u16, credentials: &Credentials) -> TlsNetwork {
    for port in first_port..first_port + 100 {
        if let Ok(network) = TlsNetwork::bind(([127, 0, 0, 1], port).into(), credentials).await {
            return network;
        }
    }
    panic!("no port is free from {first_port} on");
}

async fn start(
    index: u16,
    addresses: &[SocketAddr],
    network: TlsNetwork,
    folder: &Path,
) -> (Replication, Rc<Ledger>) {
    let peers = addresses.iter().map(SocketAddr::to_string).collect();
    let config = Config { retention: RETENTION, ..Config::new(index, peers, "charter".into()) };
    let mut disk = None;
    until("the folder is unlocked", || {
        disk = LocalDisk::open(folder).ok();
        disk.is_some()
    })
    .await;
    let (formed, ledger) = (Formed::open(config, network, disk.unwrap()).await, Ledger::new(1));
    (formed.unwrap().start(1, ledger.clone()).await.unwrap(), ledger)
}

#[test]
fn three_nodes_replicate_and_refill_one_that_was_away() {
    run(false, async {
        let credentials = new_credentials();
        let folders: [TempDir; 3] = std::array::from_fn(|_| tempdir().unwrap());
        let networks =
            join_all([21000, 21100, 21200].map(|port| bind_free(port, &credentials))).await;
        let addresses =
            Vec::from_iter(networks.iter().map(|network| network.local_address().unwrap()));
        let starts = (0..).zip(networks).zip(&folders);
        let starts = starts
            .map(|((index, network), folder)| start(index, &addresses, network, folder.path()));
        let nodes = join_all(starts).await;
        nodes[2].0.shut_down().await;

        // Each write is confirmed before the next, so that the log rolls over many segments.
        let (mut number, mut proposed_in) = (0, None);
        let oldest = folders.each_ref().map(|folder| folder.path().join("log-0000000003"));
        until("the log is compacted", || {
            for (index, (node, ledger)) in (0..).zip(&nodes[..2]) {
                let (leader, term) = ledger.leader(0);
                number = number.max(ledger.payloads(0).len());
                if leader == Some(index)
                    && proposed_in.replace((term, number)) != Some((term, number))
                {
                    node.propose(0, Bytes::from(vec![number as u8; 4000]));
                }
            }
            number > 50 && !oldest[0].exists() && !oldest[1].exists()
        })
        .await;

        let network = TlsNetwork::bind(addresses[2], &credentials).await.unwrap();
        let (returned, ledger) = start(2, &addresses, network, folders[2].path()).await;
        until("it has caught up", || ledger.payloads(0) == nodes[0].1.payloads(0)).await;
        assert!(ledger.restores.get() > 0);
        returned.send(0, "hello".into());
        until("the message arrives", || *nodes[0].1.messages.borrow() == [(2, "hello".into())])
            .await;
        for node in [&nodes[0].0, &nodes[1].0, &returned] {
            node.shut_down().await;
        }
    });
}

#[test]
fn a_caller_from_another_authority_is_refused() {
    run(false, async {
        let node = bind_free(21300, &new_credentials()).await;
        let stranger = bind_free(21400, &new_credentials()).await;
        let dialing = stranger.dial(&node.local_address().unwrap().to_string());
        let (dialed, admitted) = tokio::join!(dialing, async { node.accept().await?.await });
        assert!(dialed.is_err() && admitted.is_err());
    });
}

#[test]
fn a_folder_serves_one_node_at_a_time() {
    let folder = tempdir().unwrap();
    let _first = LocalDisk::open(folder.path()).unwrap();
    assert!(matches!(LocalDisk::open(folder.path()), Err(Error::Locked(_))));
}
