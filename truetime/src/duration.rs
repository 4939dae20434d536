//! Durations as people write them on a command line.

use std::time::Duration;

use jiff::SignedDuration;

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a duration of zero or more; write it like 500us, 2ms, 1.5s or 15m")]
pub struct DurationError(String);

/// Parses a duration such as `2ms`, `15m` or `1h 30m`. The largest unit is the hour.
pub fn parse_duration(text: &str) -> Result<Duration, DurationError> {
    text.parse::<SignedDuration>()
        .and_then(Duration::try_from)
        .map_err(|_| DurationError(text.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_what_the_error_suggests() {
        for (text, micros) in
            [("500us", 500), ("2ms", 2_000), ("1.5s", 1_500_000), ("15m", 900_000_000), ("0s", 0)]
        {
            assert_eq!(parse_duration(text).unwrap(), Duration::from_micros(micros));
        }
    }

    #[test]
    fn refuses_negative_and_unitless_text() {
        for text in ["-1s", "250", "", "soon"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
