//! The server's side of SASL DIGEST-MD5 (RFC 2831), for authentication only.

use std::collections::BTreeMap;

use md5::{Digest, Md5};
use rand::RngExt;

const REALM: &str = "zk-sasl-md5";
const URI: &str = "zookeeper/zk-sasl-md5";
/// The limit of RFC 2831.
const MAX_RESPONSE_BYTES: usize = 4096;

pub(super) struct Challenge {
    nonce: String,
}

impl Challenge {
    pub fn new(rng: &mut impl RngExt) -> Self {
        Self { nonce: hex::encode(rng.random::<[u8; 20]>()) }
    }

    pub fn token(&self) -> String {
        format!(r#"realm="{REALM}",nonce="{}",charset=utf-8,algorithm=md5-sess"#, self.nonce)
    }

    /// Returns the user, and the token that proves that we know the password too.
    pub fn verify(
        self,
        token: &[u8],
        users: &BTreeMap<String, String>,
    ) -> Option<(String, String)> {
        let text = str::from_utf8(token).ok().filter(|text| text.len() < MAX_RESPONSE_BYTES)?;
        let response = Response(directives(text)?);
        let user = response.get("username")?;
        let password = users.get(user)?;
        let fits = response.get("nonce")? == self.nonce
            && response.get("digest-uri")?.eq_ignore_ascii_case(URI)
            && response.get("qop").is_none_or(|qop| qop == "auth")
            && response.get("authzid").is_none_or(|other| other == user);
        // A nonce serves one attempt, so the time that this comparison takes tells nothing.
        let right = response.get("response")? == response.digest(password, "AUTHENTICATE")?;
        let proof = response.digest(password, "")?;
        (fits && right).then(|| (user.to_owned(), format!("rspauth={proof}")))
    }
}

struct Response(BTreeMap<String, String>);

impl Response {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    fn digest(&self, password: &str, method: &str) -> Option<String> {
        let (nonce, client_nonce) = (self.get("nonce")?, self.get("cnonce")?);
        let secret = [self.get("username")?, self.get("realm").unwrap_or(""), password];
        let secret = Md5::digest(secret.map(latin1_if_possible).join(&b':'));
        let mut key = Md5::new_with_prefix(secret).chain_update(format!(":{nonce}:{client_nonce}"));
        if let Some(authorized) = self.get("authzid") {
            key.update(format!(":{authorized}"));
        }
        let key = hex::encode(key.finalize());
        let target = hex::encode(Md5::digest(format!("{method}:{}", self.get("digest-uri")?)));
        let count = self.get("nc")?;
        Some(hex::encode(Md5::digest(format!(
            "{key}:{nonce}:{count}:{client_nonce}:auth:{target}"
        ))))
    }
}

/// The RFC hashes text as ISO 8859-1 whenever that can express it.
fn latin1_if_possible(text: &str) -> Vec<u8> {
    text.chars().map(u8::try_from).collect::<Result<_, _>>().unwrap_or_else(|_| text.into())
}

/// Parses `name=value,name="quoted \" value"`.
fn directives(mut text: &str) -> Option<BTreeMap<String, String>> {
    let mut found = BTreeMap::new();
    loop {
        text = text.trim_start_matches([',', ' ', '\t', '\r', '\n']);
        if text.is_empty() {
            return Some(found);
        }
        let (name, rest) = text.split_once('=')?;
        let mut value = String::new();
        if let Some(quoted) = rest.trim_start().strip_prefix('"') {
            let mut characters = quoted.chars();
            loop {
                match characters.next()? {
                    '"' => break,
                    '\\' => value.push(characters.next()?),
                    other => value.push(other),
                }
            }
            text = characters.as_str();
        } else {
            let (bare, rest) = rest.split_once(',').unwrap_or((rest, ""));
            (value, text) = (bare.trim().into(), rest);
        }
        found.insert(name.trim().to_ascii_lowercase(), value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(nonce: &str, password: &str) -> Vec<u8> {
        let text = format!(
            r#"username="a\"b", realm="{REALM}",nonce="{nonce}",nc=00000001,cnonce="x,y",digest-uri="{URI}""#
        );
        let digest = Response(directives(&text).unwrap()).digest(password, "AUTHENTICATE").unwrap();
        format!("{text},response={digest}").into()
    }

    #[test]
    fn only_the_right_password_for_this_nonce_passes() {
        let users = BTreeMap::from([("a\"b".into(), "secret".into())]);
        let verify = |token: &[u8]| Challenge { nonce: "n1".into() }.verify(token, &users);
        assert_eq!(verify(&answer("n1", "secret")).unwrap().0, "a\"b");
        assert_eq!(verify(&answer("n1", "guess")), None);
        assert_eq!(verify(&answer("n0", "secret")), None);
        assert_eq!(verify(br#"username="open"#), None);
    }
}
