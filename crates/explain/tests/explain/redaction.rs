use basalt_api::{CONFIG_MAP, Kind, Object};
use basalt_engine::Settings;
use basalt_explain::redacted;
use basalt_views::Profile;
use serde_json::{Value, json};

use crate::support::*;

fn printed(kind: Kind, body: Value) -> String {
    redacted(&Object::from_value(kind, &object(kind, "x", body)).unwrap()).map(|it| it.to_string()).unwrap_or_default()
}

#[test]
fn no_kind_keeps_an_annotation_that_scheduling_does_not_read() {
    let annotations = json!({"example.com/original": "SECRET", "volcano.sh/preemptable": "false"});
    for kind in basalt_manifests::snapshot_kinds().into_iter().filter(|kind| *kind != CONFIG_MAP) {
        let text = printed(kind, json!({"metadata": {"annotations": annotations}}));
        assert!(!text.contains("SECRET") && text.contains("preemptable"), "{text}");
    }
}

#[test]
fn secrets_deep_in_an_object_go() {
    let metadata = json!({"annotations": {"example.com/key": "SECRET"}});
    let config = json!({"config": [{"opaque": {"driver": "d", "parameters": {"key": "SECRET"}}}]});
    let cases = [
        (Kind::StorageClass, json!({"parameters": {"key": "SECRET"}})),
        (Kind::DeviceClass, json!({"spec": config})),
        (Kind::ResourceClaim, json!({"spec": {"devices": config}, "status": {"allocation": {"devices": config}}})),
        (Kind::ResourceClaimTemplate, json!({"spec": {"metadata": metadata, "spec": {"devices": config}}})),
        (Kind::Pod, json!({"spec": {"volumes": [{"ephemeral": {"volumeClaimTemplate": {"metadata": metadata}}}]}})),
        (CONFIG_MAP, json!({"data": {"key": "SECRET"}})),
    ];
    for (kind, body) in cases {
        let text = printed(kind, body);
        assert!(!text.contains("SECRET"), "{text}");
    }
}

#[test]
fn a_profile_keeps_its_policy_without_the_credentials() {
    let mut manifest = Profile { policy: String::new(), settings: Settings::default(), published: NOW }.manifest("ns");
    manifest["data"]["policy"] = "actions: allocate\nmetrics: {elasticsearch.password: SECRET}".into();
    let text = printed(CONFIG_MAP, manifest);
    assert!(text.contains("actions: allocate") && !text.contains("SECRET"), "{text}");
}
