//! Amounts such as `10Gi` or `500m`.

use std::borrow::Cow;

use k8s_openapi::apimachinery::pkg::api::resource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// A Kubernetes quantity whose schema refuses malformed and negative amounts.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Quantity(pub resource::Quantity);

impl Quantity {
    /// Whether two texts name one amount. The API server stores `0.5` as `500m`.
    pub fn same(left: &str, right: &str) -> bool {
        matches!((value(left), value(right)), (Some(a), Some(b)) if (a - b).abs() <= a * 1e-12)
    }
}

fn value(text: &str) -> Option<f64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let suffix = &text[number.len()..];
    let (prefix, base) = suffix.strip_suffix('i').map_or((suffix, 1000_f64), |p| (p, 1024.0));
    let power = ["m", "", "k", "M", "G", "T", "P", "E"]
        .iter()
        .zip(-1..)
        .find_map(|(&known, power)| (known == prefix.replace('K', "k")).then_some(power))?;
    Some(number.parse::<f64>().ok()? * base.powi(power))
}

impl From<&str> for Quantity {
    fn from(text: &str) -> Self {
        Self(resource::Quantity(text.to_owned()))
    }
}

impl JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "minimum": 0,
            "maxLength": 32,
            "pattern": r"^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_amount_are_the_same() {
        for (left, right) in [("0.5", "500m"), ("1024Mi", "1Gi"), ("1.5Ki", "1536"), ("1000", "1k")]
        {
            assert!(Quantity::same(left, right), "{left} and {right}");
        }
        for (left, right) in [("1G", "1Gi"), ("1m", "1M"), ("one", "two"), ("", "0")] {
            assert!(!Quantity::same(left, right), "{left} and {right}");
        }
    }

    #[test]
    fn a_whole_number_is_a_quantity() {
        assert_eq!(serde_json::from_str::<Quantity>("2").unwrap().0.0, "2");
    }
}
