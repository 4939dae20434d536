//! Writes one object, unless it is already as wanted.
//!
//! An object is as wanted when it holds every wanted field. One of those is a checksum of all the
//! others, which reveals a field that is no longer wanted.

use kube::api::{DynamicObject, Patch, PatchParams, PostParams};
use kube::{Api, Client};
use serde_json::{Value, json};

use crate::MANAGER;
use crate::api::Quantity;
use crate::part::Part;

const CHECKSUM_ANNOTATION: &str = "truekeeper.io/checksum";

/// Returns the object as written, or `None` if there was nothing to write.
pub async fn apply(
    client: &Client,
    namespace: &str,
    part: Part,
    wanted: Value,
    live: Option<&DynamicObject>,
) -> kube::Result<Option<DynamicObject>> {
    let resource = part.resource();
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &resource);
    let wanted = if part.is_secret() { wanted } else { with_checksum(wanted) };
    if live.is_some_and(|live| holds(&json!(live), &wanted)) {
        return Ok(None);
    }

    let mut wanted: DynamicObject =
        serde_json::from_value(wanted).map_err(kube::Error::SerdeError)?;
    let name = wanted.metadata.name.clone().unwrap_or_default();
    let written = if part.is_secret() {
        // Unlike an apply, a create can never replace a key that is in use.
        let parameters = PostParams { field_manager: Some(MANAGER.into()), dry_run: false };
        api.create(&parameters, &wanted).await?
    } else {
        // Force only the very object that was found to be ours.
        wanted.metadata.uid = live.and_then(|live| live.metadata.uid.clone());
        let parameters = PatchParams { force: live.is_some(), ..PatchParams::apply(MANAGER) };
        api.patch(&name, &parameters, &Patch::Apply(&wanted)).await?
    };
    tracing::info!(kind = resource.kind, name, "wrote");
    Ok(Some(written))
}

fn with_checksum(mut object: Value) -> Value {
    let checksum = crc32c::crc32c(object.to_string().as_bytes());
    object["metadata"]["annotations"][CHECKSUM_ANNOTATION] = json!(format!("{checksum:08x}"));
    object
}

/// Whether `live` has all of `wanted`. The API server and other controllers add fields.
fn holds(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (Value::Object(live), Value::Object(wanted)) => {
            wanted.iter().all(|(key, wanted)| match live.get(key) {
                Some(live) => holds(live, wanted),
                None => is_zero(wanted),
            })
        }
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(a, b)| holds(a, b))
        }
        (Value::String(live), Value::String(wanted)) => {
            live == wanted || Quantity::same(live, wanted)
        }
        _ => live == wanted,
    }
}

/// The API server drops most fields that hold their type's zero value.
fn is_zero(value: &Value) -> bool {
    [json!(""), json!(0), json!(false), json!([]), json!({})].contains(value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::built;

    fn stateful_set(spec: Value) -> Value {
        with_checksum(built(Part::StatefulSet, spec))
    }

    #[test]
    fn defaults_and_respelled_amounts_need_no_write() {
        let wanted = stateful_set(json!({"resources": {"limits": {"cpu": "0.5"}}}));
        let mut live = wanted.clone();
        live["spec"]["revisionHistoryLimit"] = json!(10);
        live["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["cpu"] =
            json!("500m");
        assert!(holds(&live, &wanted));
    }

    #[test]
    fn an_empty_field_that_the_server_dropped_needs_no_write() {
        let wanted = stateful_set(json!({"pods": {"tolerations": []}}));
        let mut live = wanted.clone();
        live["spec"]["template"]["spec"].as_object_mut().unwrap().remove("tolerations").unwrap();
        assert!(holds(&live, &wanted));
    }

    #[test]
    fn an_edit_by_someone_else_needs_a_write() {
        let wanted = stateful_set(json!({}));
        let mut live = wanted.clone();
        live["spec"]["replicas"] = json!(2);
        assert!(!holds(&live, &wanted));
    }

    #[test]
    fn a_field_that_left_the_spec_needs_a_write() {
        let resources = json!({"requests": {"cpu": "100m"}, "limits": {"cpu": "2"}});
        assert!(!holds(&stateful_set(json!({"resources": resources})), &stateful_set(json!({}))));
    }
}
