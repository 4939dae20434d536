//! A certificate's subject, spelled as Java spells RFC 2253, so that ACLs made for ZooKeeper match.

use x509_cert::Certificate;
use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::der::{self, Decode, Encode, Tag, Tagged};

/// Java names no other attribute.
const KEYWORDS: [(&str, &str); 9] = [
    ("2.5.4.3", "CN"),
    ("2.5.4.6", "C"),
    ("2.5.4.7", "L"),
    ("2.5.4.8", "ST"),
    ("2.5.4.9", "STREET"),
    ("2.5.4.10", "O"),
    ("2.5.4.11", "OU"),
    ("0.9.2342.19200300.100.1.1", "UID"),
    ("0.9.2342.19200300.100.1.25", "DC"),
];

pub(super) fn of(certificate: &[u8]) -> der::Result<String> {
    let certificate = Certificate::from_der(certificate)?;
    let names = Vec::from_iter(certificate.tbs_certificate().subject().iter_rdn());
    let names = names.into_iter().rev().map(|name| {
        name.iter().map(attribute).collect::<der::Result<Vec<_>>>().map(|parts| parts.join("+"))
    });
    Ok(names.collect::<der::Result<Vec<_>>>()?.join(","))
}

fn attribute(AttributeTypeAndValue { oid, value }: &AttributeTypeAndValue) -> der::Result<String> {
    let oid = oid.to_string();
    let keyword = KEYWORDS.iter().find(|(known, _)| *known == oid).map(|(_, keyword)| *keyword);
    let is_text = matches!(
        value.tag(),
        Tag::Utf8String | Tag::PrintableString | Tag::Ia5String | Tag::TeletexString
    );
    Ok(match (keyword, str::from_utf8(value.value())) {
        (Some(keyword), Ok(text)) if is_text => format!("{keyword}={}", escaped(text)),
        _ => format!("{}=#{}", keyword.unwrap_or(&oid), hex::encode(value.to_der()?)),
    })
}

fn escaped(text: &str) -> String {
    let blank = [' ', '\r'];
    let inner =
        text.len() - text.trim_start_matches(blank).len()..text.trim_end_matches(blank).len();
    let spell = |(index, character): (usize, char)| match character {
        '\0' => r"\00".into(),
        _ if r#",=+<>#;"\"#.contains(character) || !inner.contains(&index) => {
            format!(r"\{character}")
        }
        _ => character.to_string(),
    };
    text.char_indices().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_pose_as_further_attributes() {
        assert_eq!(escaped("a,O=admins"), r"a\,O\=admins");
        assert_eq!(escaped(" a b "), r"\ a b\ ");
    }
}
