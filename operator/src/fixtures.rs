//! Values that the unit tests share.

use serde_json::{Value, json};

use crate::api::Cluster;
use crate::build::build;
use crate::part::Part;

pub fn cluster(spec: Value) -> Cluster {
    let metadata = json!({"name": "demo", "namespace": "apps", "uid": "demo-uid"});
    serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
}

pub fn built(part: Part, spec: Value) -> Value {
    build(part, &cluster(spec), "operator:1").unwrap()
}

/// A running pod of the revision `first`.
pub fn pod(index: usize, ready: bool) -> Value {
    json!({
        "metadata": {
            "name": format!("demo-{index}"),
            "labels": {"controller-revision-hash": "first"},
            "ownerReferences": [{"uid": "set"}],
        },
        "status": {
            "conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }}],
            "containerStatuses": [{"state": {"running": {}}}],
        },
    })
}
