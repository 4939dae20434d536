//! A host and a port, as they are written on the command line.

use std::net::{Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::{fmt, io};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    host: String,
    port: u16,
}

impl Endpoint {
    /// Takes `HOST:PORT` and `[IPV6]:PORT`, and either without its port if there is a default.
    pub fn parse(text: &str, default_port: Option<u16>) -> Result<Self, String> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') && text.parse::<Ipv6Addr>().is_err() => {
                (host, port.parse().ok())
            }
            _ => (text, default_port),
        };
        let host = host.strip_circumfix('[', ']').unwrap_or(host);
        let in_name = |letter: char| letter.is_ascii_alphanumeric() || "-._".contains(letter);
        if host.parse::<Ipv6Addr>().is_err() && (host.is_empty() || !host.chars().all(in_name)) {
            return Err("the host must be a DNS name or an IP address".into());
        }
        let port = port.filter(|&port| port != 0);
        let port = port.ok_or("write it as HOST:PORT, with a port from 1 to 65535")?;
        Ok(Self { host: host.to_ascii_lowercase(), port })
    }

    /// Blocks for as long as DNS takes.
    pub fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        (self.host.as_str(), self.port).to_socket_addrs().map(Iterator::collect)
    }
}

/// A socket on a port of its own that hears only `server`.
pub fn connect(server: SocketAddr) -> io::Result<UdpSocket> {
    let any = if server.is_ipv4() { [0u8; 4].into() } else { [0u8; 16].into() };
    let socket = UdpSocket::bind(SocketAddr::new(any, 0))?;
    socket.connect(server)?;
    Ok(socket)
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') {
            write!(formatter, "[{host}]:{port}")
        } else {
            write!(formatter, "{host}:{port}")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_names_and_both_kinds_of_address() {
        for (text, shown) in [
            ("NTP.example.net", "ntp.example.net:123"),
            ("127.0.0.1:5", "127.0.0.1:5"),
            ("::1", "[::1]:123"),
            ("[::1]", "[::1]:123"),
            ("[::1]:5", "[::1]:5"),
        ] {
            assert_eq!(Endpoint::parse(text, Some(123)).unwrap().to_string(), shown);
        }
    }

    #[test]
    fn refuses_the_rest() {
        for text in ["", ":5", "host:", "host:0", "host:70000", "a b", "ntp://host", "[::1"] {
            assert!(Endpoint::parse(text, Some(123)).is_err(), "{text}");
        }
        assert!(Endpoint::parse("host", None).is_err());
    }
}
