//! The CustomResourceDefinition, with the rules that make the API server refuse a bad spec.
//!
//! A change that the operator cannot carry out is refused here, never ignored.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON, JSONSchemaProps, JSONSchemaPropsOrArray, ValidationRule,
};
use kube::CustomResourceExt;
use serde_json::json;

use super::Cluster;

const OWN_FOLDER: (&str, &str) = (
    "!self.matches('^(/var/run|/[^/]+)/[^/]+$')",
    "the socket must be in a folder of its own, such as /run/ptp: the sidecar mounts all of it",
);
const UNDER_DEV: (&str, &str) = ("self.startsWith('/dev/')", "device must be under /dev");

/// Each is a field (`[]` steps into a list), a CEL rule on it, and the message for a breach.
const RULES: &[(&str, &str, &str)] = &[
    // A pod's revision label is the name and 11 more characters, and a label holds 63.
    (
        "",
        "size(self.metadata.name) <= 52",
        "the name must have at most 52 characters, to fit in the labels of its pods",
    ),
    (
        "",
        "self.metadata.name.matches('^[a-z][-a-z0-9]*$')",
        "the name must start with a letter and hold no dot, because it names a Service",
    ),
    (
        "spec",
        "!has(self.replicationFactor) || self.replicationFactor == self.nodes",
        "replicationFactor must equal nodes: every node holds every shard",
    ),
    ("spec.nodes", "self in [1, 3, 5]", "nodes must be 1, 3 or 5"),
    ("spec.nodes", "self == oldSelf", "nodes cannot change after creation"),
    ("spec.shards", "self == oldSelf", "shards cannot change after creation"),
    ("spec.spread", "self == oldSelf", "spread cannot change after creation"),
    (
        "spec.spread.[]",
        "self.matches('^(/|(/[^/]+)+)$') && !self.matches('/[.][.]?(/|$)')",
        "a spread pattern must be an absolute path with no empty, . or .. part, such as /app/*",
    ),
    (
        "spec.spread.[]",
        r"!self.matches(r'[\x00-\x1f\x7f-\x9f\x{e000}-\x{f8ff}\x{fff0}-\x{10ffff}]')",
        "a spread pattern must hold only characters that a znode's path may hold",
    ),
    (
        "spec.storage.size",
        "!quantity(string(self)).isLessThan(quantity('1Gi'))",
        "size must be at least 1Gi",
    ),
    (
        "spec.storage.size",
        "quantity(string(self)).compareTo(quantity(string(oldSelf))) == 0",
        "size cannot change after creation",
    ),
    (
        "spec.storage",
        "has(self.storageClassName) ? has(oldSelf.storageClassName) && \
         self.storageClassName == oldSelf.storageClassName : !has(oldSelf.storageClassName)",
        "storageClassName cannot change after creation",
    ),
    (
        "spec.storage.storageClassName",
        "self.matches('^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')",
        "storageClassName must be the name of a StorageClass",
    ),
    (
        "spec.resources",
        "!has(self.requests.cpu) || !has(self.limits.cpu) || \
         !quantity(string(self.limits.cpu)).isLessThan(quantity(string(self.requests.cpu)))",
        "the cpu request must not exceed its limit",
    ),
    (
        "spec.resources",
        "!has(self.requests.memory) || !has(self.limits.memory) || \
         !quantity(string(self.limits.memory)).isLessThan(quantity(string(self.requests.memory)))",
        "the memory request must not exceed its limit",
    ),
    (
        "spec.resources.limits.memory",
        "!quantity(string(self)).isLessThan(quantity('64Mi'))",
        "the memory limit must be at least 64Mi",
    ),
    // In a rolling change, nodes on two references would order writes against each other.
    (
        "spec.time",
        "(has(self.ntp) || has(self.chrony) || has(self.ptp) || has(self.hardwareClock)) == \
         (has(oldSelf.ntp) || has(oldSelf.chrony) || has(oldSelf.ptp) || \
         has(oldSelf.hardwareClock))",
        "time cannot change between UTC and the cluster's own clock after creation",
    ),
    (
        "spec.time",
        "duration(self.?extraUncertainty.orValue('0s')) < \
         duration(self.?maxUncertainty.orValue('250ms'))",
        "extraUncertainty must be below maxUncertainty, which is 250ms by default",
    ),
    (
        "spec.time.maxUncertainty",
        "duration(self) >= duration('1ms') && duration(self) <= duration('60s')",
        "maxUncertainty must be from 1ms to 60s",
    ),
    (
        "spec.time.ntp.poll",
        "duration(self) >= duration('100ms') && duration(self) <= duration('300s')",
        "poll must be from 100ms to 300s",
    ),
    ("spec.time.chrony", "!has(self.port) || !has(self.socket)", "give port or socket, not both"),
    ("spec.time.chrony.socket", OWN_FOLDER.0, OWN_FOLDER.1),
    ("spec.time.ptp.socket", OWN_FOLDER.0, OWN_FOLDER.1),
    ("spec.time.ptp.device", UNDER_DEV.0, UNDER_DEV.1),
    ("spec.time.hardwareClock.device", UNDER_DEV.0, UNDER_DEV.1),
    (
        "spec.time.hardwareClock",
        "has(self.error) || has(self.errorFile)",
        "a hardware clock gives no bound of its own: state its error, or name an errorFile",
    ),
    (
        "spec.time.hardwareClock.error",
        "duration(self) <= duration('60s')",
        "error must be at most 60s",
    ),
    (
        "spec.time.hardwareClock.errorFile",
        "self.startsWith('/sys/')",
        "errorFile must be under /sys, which the sidecar sees with no mount",
    ),
    (
        "spec.time.ntp.servers.[]",
        "self.matches('^([a-zA-Z0-9][-.a-zA-Z0-9]*|[[][:.a-fA-F0-9]+[]])(:([1-9][0-9]{0,3}|\
         [1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?$')",
        "an NTP server must be HOST or HOST:PORT, with an IPv6 address in square brackets",
    ),
    (
        "spec.image",
        "self.matches('^[a-zA-Z0-9][-_./:@a-zA-Z0-9]*$')",
        "image must be an image reference, such as example.net/truekeeper:0.1.0",
    ),
    (
        "spec.clients",
        "self.plaintext || has(self.tls)",
        "plaintext can be false only with tls, or no client could connect",
    ),
    (
        "spec.clients",
        "!self.requireAuth || has(self.saslUsers) || has(self.superusers) || \
         self.?tls.?secretName.hasValue() && self.tls.?clientAuth.orValue('Need') != 'None'",
        "requireAuth needs saslUsers, superusers or client certificates, or no client could log in",
    ),
    // Any certificate from the cluster's own CA would also open the peer port.
    (
        "spec.clients.tls",
        "has(self.secretName) || self.?clientAuth.orValue('None') == 'None'",
        "clientAuth needs secretName, whose ca.crt verifies the clients",
    ),
];

/// The maps of labels and annotations, which all follow `KEY_RULES`.
const METADATA: &[&str] = &[
    "spec.pods.labels",
    "spec.pods.annotations",
    "spec.service.labels",
    "spec.service.annotations",
];

const KEY_RULES: &[(&str, &str)] = &[
    (
        "self.all(key, key.matches('^([a-z0-9]([-.a-z0-9]*[a-z0-9])?/)?\
         [a-zA-Z0-9]([-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$'))",
        "a key must be a name of up to 63 characters, with an optional prefix such as example.net/",
    ),
    (
        "!self.exists(key, key.matches('^(truekeeper.io/.*|\
         app.kubernetes.io/(name|instance|managed-by))$'))",
        "keys under truekeeper.io/, and app.kubernetes.io/name, instance and managed-by, are reserved",
    ),
];

/// The definition that `crds/` and the chart hold.
pub fn definition() -> CustomResourceDefinition {
    let mut definition = Cluster::crd();
    let schema = definition.spec.versions[0].schema.as_mut();
    let root = schema.and_then(|s| s.open_api_v3_schema.as_mut()).expect("the schema is derived");

    // With a default at every level, no rule on a change is escaped by removing its field.
    root.required = None;
    field(root, "spec").default = Some(JSON(json!({})));
    drop_nullable(root);

    let on_keys = METADATA
        .iter()
        .flat_map(|&path| KEY_RULES.iter().map(move |&(rule, message)| (path, rule, message)));
    for (path, rule, message) in RULES.iter().copied().chain(on_keys) {
        field(root, path).x_kubernetes_validations.get_or_insert_default().push(ValidationRule {
            rule: rule.to_owned(),
            message: Some(message.to_owned()),
            ..Default::default()
        });
    }
    definition
}

fn field<'a>(root: &'a mut JSONSchemaProps, path: &str) -> &'a mut JSONSchemaProps {
    path.split_terminator('.').fold(root, |parent, name| {
        match (&mut parent.items, &mut parent.properties) {
            (Some(JSONSchemaPropsOrArray::Schema(item)), _) if name == "[]" => Some(&mut **item),
            (_, properties) => properties.as_mut().and_then(|fields| fields.get_mut(name)),
        }
        .unwrap_or_else(|| panic!("a rule names {path}, which is not in the schema"))
    })
}

/// Makes the API server drop a null, so that rules see only a value or its absence.
fn drop_nullable(schema: &mut JSONSchemaProps) {
    schema.nullable = None;
    schema.properties.iter_mut().flat_map(|fields| fields.values_mut()).for_each(drop_nullable);
}
