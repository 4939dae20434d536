//! Reads the files of superusers and SASL users. An error names a line, and never quotes one.

use std::fs;
use std::path::Path;

use truekeeper_core::Security;

use crate::{ClientOptions, Error};

pub(crate) fn load(options: &ClientOptions) -> Result<Security, Error> {
    let superusers = lines(
        options.superuser_file.as_deref(),
        "digest:USER:HASH, sasl:USER or x509:SUBJECT",
        superuser,
    )?;
    let sasl_users = lines(options.sasl_users_file.as_deref(), "USER:PASSWORD", sasl_user)?;
    Ok(Security { superusers, sasl_users, require_auth: options.require_auth })
}

fn superuser(line: &str) -> Option<String> {
    let fits = match line.split_once(':')? {
        // The hash is a SHA-1 in base64. Anything else is probably the password itself.
        ("digest", id) => {
            id.split_once(':').is_some_and(|(_, hash)| hash.len() == 28 && hash.ends_with('='))
        }
        ("sasl", user) => !user.is_empty(),
        ("x509", subject) => subject.contains('='),
        _ => false,
    };
    fits.then(|| line.into())
}

fn sasl_user(line: &str) -> Option<(String, String)> {
    let (user, password) = line.split_once(':')?;
    let (user, password) = (user.trim(), password.trim());
    (!user.is_empty() && !password.is_empty()).then(|| (user.into(), password.into()))
}

fn lines<T, C: FromIterator<T> + Default>(
    path: Option<&Path>,
    form: &str,
    parse: fn(&str) -> Option<T>,
) -> Result<C, Error> {
    let Some(path) = path else { return Ok(C::default()) };
    let error = |cause: String| Error::File { path: path.into(), cause };
    let text = fs::read_to_string(path).map_err(|cause| error(cause.to_string()))?;
    let lines = (1..).zip(text.trim_start_matches('\u{FEFF}').lines().map(str::trim));
    lines
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
        .map(|(number, line)| match line.contains(char::is_control) {
            true => Err(error(format!(
                "line {number} holds a control character; save it as UTF-8 text"
            ))),
            false => parse(line).ok_or_else(|| error(format!("line {number} is not {form}"))),
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn users(text: &[u8]) -> Result<Vec<(String, String)>, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        lines(Some(file.path()), "USER:PASSWORD", sasl_user).map_err(|error| error.to_string())
    }

    #[test]
    fn a_file_saved_on_windows_reads_as_a_clean_one() {
        let saved = users("\u{FEFF}# team\r\napp: p:w \r\n\r\n".as_bytes());
        assert_eq!(saved, Ok(vec![("app".into(), "p:w".into())]));
    }

    #[test]
    fn an_error_names_the_line_and_keeps_its_secret() {
        let error = users(b"a:b\nhunter2\n").unwrap_err();
        assert!(
            error.contains("line 2 is not USER:PASSWORD") && !error.contains("hunter2"),
            "{error}"
        );
        assert!(users(b"a\0:\0b\0").unwrap_err().contains("save it as UTF-8"));
    }

    #[test]
    fn a_digest_superuser_needs_a_hash() {
        assert!(superuser("digest:admin:password").is_none());
        assert!(superuser("digest:admin:0uek/hZ/V9fgiM35b0Z2226acMQ=").is_some());
    }
}
