//! The addresses of a local cluster, all on loopback.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};

use anyhow::Context;
use tokio::net::TcpSocket;

/// The search for peer ports starts this far above the client port, as 2888 is above 2181.
const PEER_OFFSET: u16 = 707;
const LOWEST_PEER_PORT: u16 = 2888;
/// From here up Linux lends ports to outgoing sockets, which could take one during a restart.
const FIRST_EPHEMERAL_PORT: u16 = 32768;

/// One address of each kind for each node.
pub struct Ports {
    pub client: Vec<SocketAddr>,
    /// Empty unless clients are also served under TLS.
    pub secure: Vec<SocketAddr>,
    pub http: Vec<SocketAddr>,
    /// TCP for the node, and UDP for its sidecar's clock.
    pub peer: Vec<SocketAddr>,
    _reservations: Vec<TcpSocket>,
}

impl Ports {
    /// Checks the ports that the user chose, and picks the others.
    ///
    /// Without the check, another cluster's sidecars could answer our readiness probes.
    pub fn claim(
        nodes: u16,
        client_port: u16,
        http_port: u16,
        secure_port: Option<u16>,
    ) -> anyhow::Result<Self> {
        // These stay open until the end, so that no port is given out twice.
        let client = listen(client_port, nodes, "--port")?;
        let http = listen(http_port, nodes, "--http-port")?;
        let secure =
            secure_port.map_or(Ok(Vec::new()), |port| listen(port, nodes, "--secure-port"))?;

        let start = client_port.saturating_add(PEER_OFFSET).max(LOWEST_PEER_PORT);
        let reservations: Vec<_> = (start..FIRST_EPHEMERAL_PORT)
            .chain(LOWEST_PEER_PORT..start.min(FIRST_EPHEMERAL_PORT))
            .filter_map(|port| reserve(loopback(port)).ok())
            .take(nodes.into())
            .collect();
        anyhow::ensure!(
            reservations.len() == client.len(),
            "no port is free for the nodes' traffic"
        );

        Ok(Self {
            client: client.iter().map(TcpListener::local_addr).collect::<Result<_, _>>()?,
            secure: secure.iter().map(TcpListener::local_addr).collect::<Result<_, _>>()?,
            http: http.iter().map(TcpListener::local_addr).collect::<Result<_, _>>()?,
            peer: reservations.iter().map(TcpSocket::local_addr).collect::<Result<_, _>>()?,
            _reservations: reservations,
        })
    }
}

fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

fn listen(first: u16, count: u16, flag: &str) -> anyhow::Result<Vec<TcpListener>> {
    let last = first
        .checked_add(count - 1)
        .with_context(|| format!("{flag} {first} leaves no room for {count} ports"))?;
    let bind = |address| {
        TcpListener::bind(address)
            .with_context(|| format!("cannot listen on {address} (choose another {flag})"))
    };
    (first..=last).map(loopback).map(bind).collect()
}

/// Keeps another `dev` off a port, also while the node that listens on it is down.
///
/// The bind fails if anyone holds the port, since SO_REUSEADDR is set only afterwards. A node's
/// listener has it from the start, and so can share the port with this idle socket.
fn reserve(address: SocketAddr) -> std::io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.bind(address)?;
    socket.set_reuseaddr(true)?;
    UdpSocket::bind(address)?;
    Ok(socket)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reserved_port_admits_a_listener_but_no_second_reservation() {
        let reservation = reserve(loopback(0)).unwrap();
        let address = reservation.local_addr().unwrap();
        drop(TcpListener::bind(address).unwrap());
        assert!(reserve(address).is_err());
    }

    #[test]
    fn ports_past_the_last_are_refused() {
        let refusal = listen(65535, 3, "--port").unwrap_err().to_string();
        assert_eq!(refusal, "--port 65535 leaves no room for 3 ports");
    }
}
