//! Keeps web pages out. The API has no pages of its own, and a browser reaches what its user can.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};

use super::listener::Peer;
use super::problem::Refusal;

pub fn admit(headers: &HeaderMap, peer: &Peer, allowed_hosts: &[String]) -> Result<(), Refusal> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text(header::HOST.as_str());
    let foreign = match (text("sec-fetch-site"), text(header::ORIGIN.as_str())) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").is_none_or(|(_, at)| Some(at) != host),
        (None, None) => false,
    };
    if foreign {
        return Err(Refusal::forbidden("a web page from another origin cannot use this API"));
    }
    // A page is of the same origin if its own name was made to resolve here. Under TLS the
    // certificate rules that out.
    let is_ours = |host: &str| {
        host.parse::<Authority>().is_ok_and(|host| cannot_be_rebound(host.host(), allowed_hosts))
    };
    if peer.to_loopback && !peer.secure && !host.is_none_or(is_ours) {
        return Err(Refusal::forbidden(
            "on loopback, the Host header must be localhost, an IP address, \
             or a name given to the sidecar with --http-allow-host",
        ));
    }
    Ok(())
}

fn cannot_be_rebound(host: &str, allowed: &[String]) -> bool {
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || host.eq_ignore_ascii_case("localhost")
        || allowed.iter().any(|name| name.eq_ignore_ascii_case(host))
}
