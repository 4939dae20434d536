use serde_json::{Value, json};

use crate::fixtures::{built, cluster};
use crate::part::Part;

fn pod(spec: Value) -> Value {
    built(Part::StatefulSet, spec)["spec"]["template"]["spec"].take()
}

fn has_argument(container: &Value, argument: &str) -> bool {
    container["args"].as_array().unwrap().contains(&json!(argument))
}

fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[test]
fn every_part_goes_with_its_cluster_but_the_claims_stay() {
    for part in Part::all(&cluster(json!({}))) {
        let object = built(part, json!({}));
        assert_eq!(object["kind"], part.resource().kind);
        assert_eq!(object["metadata"]["ownerReferences"][0]["uid"], "demo-uid", "{part:?}");
    }
    let set = &built(Part::StatefulSet, json!({}))["spec"];
    assert_eq!(set["persistentVolumeClaimRetentionPolicy"]["whenDeleted"], "Retain");
    assert_eq!(set["volumeClaimTemplates"][0]["metadata"].get("ownerReferences"), None);
}

#[test]
fn peers_meet_through_services_that_precede_the_pods() {
    let peers = "--peers=demo-0.apps.svc:2888,demo-1.apps.svc:2888,demo-2.apps.svc:2888";
    assert!(has_argument(&pod(json!({}))["containers"][0], peers));
    assert_eq!(Part::all(&cluster(json!({}))).last(), Some(Part::StatefulSet));

    let service = built(Part::NodeService(1), json!({}));
    assert_eq!(service["metadata"]["name"], "demo-1");
    assert_eq!(service["spec"]["selector"]["statefulset.kubernetes.io/pod-name"], "demo-1");
    assert_eq!(service["spec"]["publishNotReadyAddresses"], true);
}

#[test]
fn the_spec_reaches_the_containers_as_typed() {
    let pod = pod(json!({
        "shards": 16,
        "spread": ["/a/*", "/$(POD_INDEX)"],
        "time": {"ntp": {"servers": ["ntp.example.net:1123"]}},
        "image": "other:2",
    }));
    let (node, sidecar) = (&pod["containers"][0], &pod["initContainers"][0]);
    for argument in ["--shards=16", "--spread=/a/*", "--spread=/$$(POD_INDEX)"] {
        assert!(has_argument(node, argument), "{argument}");
    }
    assert!(has_argument(sidecar, "--ntp=ntp.example.net:1123"));
    assert_eq!([&node["image"], &sidecar["image"]], ["other:2"; 2]);
}

/// The paths of the host that the sidecar gets, and its rights. The node must get neither.
fn host_access(time: Value) -> (Vec<String>, Value) {
    let (plain, mut pod) = (pod(json!({})), pod(json!({"time": time})));
    assert_eq!(pod["containers"], plain["containers"]);
    let sidecar = pod["initContainers"][0].take();
    let mounts = sidecar["volumeMounts"].as_array().unwrap();
    let paths = pod["volumes"].as_array().unwrap().iter().filter_map(|volume| {
        let path = &volume.get("hostPath")?["path"];
        assert!(mounts.iter().any(|it| it["name"] == volume["name"] && it["mountPath"] == *path));
        Some(path.as_str()?.to_owned())
    });
    (paths.collect(), sidecar["securityContext"].clone())
}

#[test]
fn a_time_source_gets_only_what_it_needs_of_the_host() {
    let (_, restricted) = host_access(json!({}));
    for time in [json!({"ntp": {"servers": ["a"]}}), json!({"chrony": {}})] {
        assert_eq!(host_access(time), (vec![], restricted.clone()));
    }
    for (time, folder) in [
        (json!({"chrony": {"socket": "/run/chrony/chronyd.sock"}}), "/run/chrony"),
        (json!({"ptp": {}}), "/var/run/ptp"),
        (json!({"ptp": {"socket": "/run/a/b"}, "chrony": {"socket": "/run/a/c"}}), "/run/a"),
    ] {
        let (paths, rights) = host_access(time);
        assert_eq!(paths, [folder]);
        assert_eq!(rights["capabilities"], json!({"add": ["DAC_OVERRIDE"], "drop": ["ALL"]}));
        assert_eq!((&rights["runAsUser"], rights.get("privileged")), (&json!(0), None));
    }
    for (time, wanted) in [
        (json!({"ptp": {"device": "/dev/ptp1"}}), &["/dev/ptp1", "/var/run/ptp"][..]),
        (json!({"hardwareClock": {"device": "/dev/ptp0", "error": "1ms"}}), &["/dev/ptp0"]),
    ] {
        let (paths, rights) = host_access(time);
        assert_eq!(paths, wanted);
        assert_eq!(rights["privileged"], true);
    }
}

#[test]
fn time_settings_become_flags() {
    let pod = pod(json!({"time": {
        "ntp": {"servers": ["a"], "poll": "2s"},
        "chrony": {},
        "ptp": {"domain": 24, "device": "/dev/ptp1"},
        "hardwareClock": {"device": "/dev/ptp0", "error": "40us", "errorFile": "/sys/bound"},
        "extraUncertainty": "1ms",
        "maxUncertainty": "50ms",
    }}));
    let sidecar = &pod["initContainers"][0];
    let flags = "--ntp-poll=2s --chrony=$(HOST_IP):323 --ptp=/var/run/ptp/ptp4lro --ptp-domain=24 \
                 --ptp-device=/dev/ptp1 --phc=/dev/ptp0 --phc-error=40us \
                 --phc-error-file=/sys/bound --extra-uncertainty=1ms --max-uncertainty=50ms";
    for flag in flags.split(' ') {
        assert!(has_argument(sidecar, flag), "{flag}");
    }
    assert_eq!(each(&sidecar["env"], "name"), json!(["POD_INDEX", "HOST_IP"]));
    assert!(has_argument(&pod["containers"][0], "--max-uncertainty=50ms"));
}

#[test]
fn a_default_request_never_exceeds_a_limit() {
    let pod = pod(json!({"resources": {"limits": {"memory": "128Mi"}}}));
    assert_eq!(
        pod["containers"][0]["resources"],
        json!({"requests": {"cpu": "100m"}, "limits": {"memory": "128Mi"}})
    );
}

#[test]
fn no_pod_gets_the_key_of_the_ca() {
    assert!(built(Part::Certificates, json!({}))["stringData"]["ca.key"].is_string());
    let volumes = pod(json!({}))["volumes"].take();
    let secrets = volumes.as_array().unwrap().iter().filter_map(|volume| volume.get("secret"));
    let files = secrets.flat_map(|secret| secret["items"].as_array().unwrap());
    let keys: Vec<_> = files.map(|file| &file["key"]).collect();
    assert_eq!(keys, ["ca.crt", "tls.crt", "tls.key", "key", "token"]);
}

#[test]
fn only_peers_reach_the_peer_ports() {
    assert_eq!(
        built(Part::NetworkPolicy, json!({}))["spec"]["ingress"],
        json!([
            {"ports": [
                {"port": 2181, "protocol": "TCP"},
                {"port": 8080, "protocol": "TCP"},
                {"port": 8443, "protocol": "TCP"},
            ]},
            {
                "ports": [{"port": 2888, "protocol": "TCP"}, {"port": 2123, "protocol": "UDP"}],
                "from": [{"podSelector": {"matchLabels": {"truekeeper.io/cluster": "demo"}}}],
            },
        ])
    );
}

#[test]
fn client_settings_become_flags_and_files_of_the_node_alone() {
    let pod = pod(json!({"clients": {
        "tls": {"secretName": "pair"},
        "superusers": {"secretName": "logins", "key": "admins"},
        "saslUsers": {"secretName": "logins", "key": "users"},
        "requireAuth": true,
        "enforceQuota": true,
        "maxFrameBytes": 4096,
        "fourLetterWords": ["ruok", "stat"],
    }}));
    let node = &pod["containers"][0];
    for argument in [
        "--client-listen=0.0.0.0:2181",
        "--secure-client-listen=0.0.0.0:2281",
        "--client-tls-dir=/mnt/client-tls",
        "--client-auth=need",
        "--superuser-file=/mnt/superusers/admins",
        "--sasl-users-file=/mnt/sasl-users/users",
        "--require-auth",
        "--enforce-quota",
        "--max-frame=4096",
        "--four-letter-words=ruok,stat",
    ] {
        assert!(has_argument(node, argument), "{argument}");
    }
    assert_eq!(
        each(&node["volumeMounts"], "name"),
        json!(["data", "run", "tls", "client-tls", "superusers", "sasl-users"])
    );
    assert_eq!(
        each(&pod["initContainers"][0]["volumeMounts"], "name"),
        json!(["data", "run", "tls", "admin", "clock"])
    );
}

#[test]
fn the_plain_port_goes_from_everywhere_when_it_is_turned_off() {
    let spec = json!({"clients": {"plaintext": false, "tls": {}}});
    for part in [Part::ClientService, Part::HeadlessService, Part::NetworkPolicy, Part::StatefulSet]
    {
        let text = built(part, spec.clone()).to_string();
        assert!(text.contains("2281") && !text.contains("2181"), "{text}");
        assert_eq!(text.contains("8080"), part == Part::StatefulSet, "{text}");
    }
    assert!(has_argument(&pod(spec)["containers"][0], "--client-auth=none"));
}

#[test]
fn a_wish_for_certain_hosts_still_keeps_the_pods_apart() {
    let affinity = |wish| pod(json!({"pods": {"affinity": wish}}))["affinity"].take();
    let default = pod(json!({}))["affinity"]["podAntiAffinity"].take();
    assert!(default.to_string().contains("kubernetes.io/hostname"));
    assert_eq!(affinity(json!({"nodeAffinity": {}}))["podAntiAffinity"], default);
    assert_eq!(affinity(json!({"podAntiAffinity": {}})), json!({"podAntiAffinity": {}}));
}
