//! Issued certificates, loaded from a folder, admit a cluster's own nodes and nobody else.

use std::fs;
use std::sync::Arc;

use rustls::{ClientConnection, Connection, ServerConnection};
use tempfile::TempDir;
use truekeeper_tls::{CA_FILE, CERTIFICATE_FILE, Credentials, Issued, KEY_FILE, PEER_NAME, issue};

fn folder(trusted: &Issued, own: &Issued) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in [
        (CA_FILE, &trusted.ca_certificate),
        (CERTIFICATE_FILE, &own.certificate),
        (KEY_FILE, &own.key),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

fn handshake(client: &TempDir, server: &TempDir) -> Result<(), rustls::Error> {
    let load = |folder: &TempDir| Credentials::load(folder.path()).unwrap();
    let client = Arc::new(load(client).mutual_client().unwrap());
    let server = Arc::new(load(server).mutual_server().unwrap());
    let mut sender: Connection =
        ClientConnection::new(client, PEER_NAME.try_into().unwrap())?.into();
    let mut receiver: Connection = ServerConnection::new(server)?.into();
    while sender.is_handshaking() || receiver.is_handshaking() {
        let mut flight = Vec::new();
        sender.write_tls(&mut flight).unwrap();
        receiver.read_tls(&mut flight.as_slice()).unwrap();
        receiver.process_new_packets()?;
        (sender, receiver) = (receiver, sender);
    }
    Ok(())
}

#[test]
fn both_ends_must_hold_a_certificate_from_the_ca() {
    let (ours, theirs) = (issue(&[]).unwrap(), issue(&[]).unwrap());
    let (node, stranger) = (folder(&ours, &ours), folder(&ours, &theirs));
    assert_eq!(handshake(&node, &node), Ok(()));
    for outcome in [handshake(&stranger, &node), handshake(&node, &stranger)] {
        assert!(matches!(outcome, Err(rustls::Error::InvalidCertificate(_))), "{outcome:?}");
    }
}

#[test]
fn an_empty_file_is_named_in_the_error() {
    let issued = issue(&[]).unwrap();
    for name in [CA_FILE, CERTIFICATE_FILE, KEY_FILE] {
        let folder = folder(&issued, &issued);
        fs::write(folder.path().join(name), "").unwrap();
        let error = Credentials::load(folder.path()).err().unwrap().to_string();
        assert!(error.contains(name), "{error}");
    }
}
