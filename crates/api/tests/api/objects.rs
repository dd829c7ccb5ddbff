use basalt_api::{Kind, Object, Policy, crds, from_yaml, to_yaml};
use serde_json::{Value, json};

#[test]
fn a_written_pod_keeps_what_scheduling_reads_and_no_secrets() {
    let pod = json!({
        "metadata": {"name": "p", "creationTimestamp": null, "labels": null, "annotations": {
            "kubectl.kubernetes.io/last-applied-configuration": "secret", "team": "a"}},
        "spec": {
            "priority": 0,
            "containers": [{"name": "c", "command": ["secret"], "env": [{"name": "KEY", "value": "secret"}],
                "ports": [{"hostIP": "10.0.0.1", "hostPort": 80}], "resources": {"requests": {"cpu": 0.5, "gpu": 0}}}],
            "topologySpreadConstraints": [{"labelSelector": {}}],
        },
        "status": null,
    });
    let written = Object::decode(Kind::Pod, &pod.to_string()).unwrap().to_value();
    let expected = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "p", "annotations": {"team": "a"}},
        "spec": {
            "priority": 0,
            "containers": [{"name": "c", "ports": [{"hostIP": "10.0.0.1", "hostPort": 80}],
                "resources": {"requests": {"cpu": "500m", "gpu": "0"}}}],
            "topologySpreadConstraints": [{"labelSelector": {}}],
        },
    });
    assert_eq!(written, expected);
}

#[test]
fn every_kind_is_found_again_from_its_manifest() {
    for kind in Kind::BUILT_IN {
        let manifest = Object::decode(kind, "{}").unwrap().to_value();
        let [api_version, name] = ["apiVersion", "kind"].map(|field| manifest[field].as_str().unwrap());
        assert_eq!(Kind::from_wire(api_version, name), Some(kind));
    }
}

#[test]
fn text_that_looks_like_something_else_is_quoted() {
    let lookalikes = [
        "y",
        "N",
        "yes",
        "Off",
        "true",
        "null",
        "~",
        "",
        "1",
        "1e3",
        "1E3",
        "0x1f",
        "0o7",
        "010",
        "089",
        "1_000",
        "0b1",
        ".5",
        ".inf",
        "1:30",
        "2025-01-01",
        "2025-01-01T00:00:00Z",
        "<<",
        "=",
        "a: b",
        "#",
        "- a",
        " a",
        "a\nb\n",
        "\u{1b}[0m",
        "---",
    ];
    for text in lookalikes {
        let document = json!({text: text});
        let yaml = to_yaml([document.clone(), document.clone()]).unwrap();
        assert_eq!(from_yaml::<Value>("out", &yaml, &Policy::LIMITS).unwrap(), [document.clone(), document], "{yaml}");
        assert!(yaml.ends_with("\"\n") || yaml.ends_with("'\n"), "{yaml}");
    }
}

#[test]
fn definitions_are_structural_and_carry_their_defaults() {
    let crds = crds();
    let text = json!(crds).to_string();
    assert!(!text.contains("$ref") && !text.contains("null") && !text.contains("allOf"), "{text}");
    let spec = |index: usize| &crds[index]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    assert_eq!(spec(0)["properties"]["queue"]["default"], "default");
    assert_eq!(spec(0)["properties"]["networkTopology"]["properties"]["mode"]["enum"], json!(["hard", "soft"]));
    assert_eq!(spec(1)["properties"]["weight"]["default"], 1);
    assert_eq!(spec(2)["required"], json!(["tier"]));
    let with_status: Vec<_> = crds.iter().map(|crd| crd["spec"]["versions"][0].get("subresources").is_some()).collect();
    assert_eq!(with_status, [false, true, true, false]);
}
