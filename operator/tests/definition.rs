//! Keeps the committed CustomResourceDefinition in step with the Rust types.

use std::path::Path;
use std::{env, fs};

use serde_json::{Value, json};
use truekeeper_operator::definition;

const UPDATE: &str = "UPDATE_CRDS=1 cargo test -p truekeeper-operator --test definition";

#[test]
fn the_committed_files_match_the_types() {
    let yaml = serde_saphyr::to_string(&definition()).unwrap();
    let wanted = format!("# Generated from operator/src/api by: {UPDATE}\n{yaml}");
    // A chart can read only its own files.
    for folder in ["../crds", "../charts/truekeeper/files"] {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
        let path = folder.join("clusters.truekeeper.io.yaml");
        if env::var_os("UPDATE_CRDS").is_some() {
            fs::write(&path, &wanted).unwrap();
        }
        let found = fs::read_to_string(&path).unwrap();
        assert!(found == wanted, "{} is out of date; run: {UPDATE}", path.display());
    }
}

#[test]
fn every_field_is_documented() {
    fn check(path: &str, schema: &Value) {
        assert!(schema["description"].is_string(), "{path} has no description");
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            check(&format!("{path}.{name}"), field);
        }
    }
    let root = &json!(definition())["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    assert!(root["properties"]["spec"]["properties"]["nodes"].is_object());
    check("cluster", root);
}
