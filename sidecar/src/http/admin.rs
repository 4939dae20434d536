//! The admin credential, sent as a bearer token. It is no identity: ACLs see `world:anyone`.

use std::path::Path;

use axum::http::{HeaderMap, header};
use ring::digest::{SHA256, digest};

use super::listener::Peer;
use super::problem::Refusal;

/// Refuses a request with a bearer token that is wrong or was sent in the clear, and takes the
/// token out of any other. The file is read each time, so the token can be replaced.
pub fn check_token(
    headers: &mut HeaderMap,
    peer: &Peer,
    file: Option<&Path>,
) -> Result<(), Refusal> {
    let value = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let bearer = value.and_then(|value| value.split_once(' '));
    let Some((_, sent)) = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
        return Ok(());
    };
    if !peer.secure && !peer.address.ip().to_canonical().is_loopback() {
        return Err(Refusal::forbidden(
            "the admin token is taken only over HTTPS or from loopback",
        ));
    }
    let token = file.and_then(|file| crate::read_secret("--admin-token-file", file, 1).ok());
    // Comparing hashes tells nothing of where the tokens differ.
    let hash = |bytes: &[u8]| digest(&SHA256, bytes.trim_ascii());
    if token.is_none_or(|token| hash(&token).as_ref() != hash(sent.as_bytes()).as_ref()) {
        return Err(Refusal::bad_credentials("the bearer token is not this cluster's admin token"));
    }
    headers.remove(header::AUTHORIZATION);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_is_taken_only_under_tls_or_from_loopback() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "right\n").unwrap();
        let status = |token: &str, from: &str, secure| {
            let peer = Peer { address: from.parse().unwrap(), to_loopback: false, secure };
            let value = format!("Bearer {token}").parse().unwrap();
            let mut headers = HeaderMap::from_iter([(header::AUTHORIZATION, value)]);
            check_token(&mut headers, &peer, Some(file.path())).map_err(|refusal| refusal.0.status)
        };
        assert_eq!(status("right", "127.0.0.1:1", false), Ok(()));
        assert_eq!(status("right", "192.0.2.1:1", true), Ok(()));
        assert_eq!(status("right", "192.0.2.1:1", false), Err(403));
        assert_eq!(status("wrong", "127.0.0.1:1", false), Err(401));
    }
}
