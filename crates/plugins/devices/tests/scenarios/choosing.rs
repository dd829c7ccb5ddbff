//! Which devices a claim gets.

use basalt_api::Kind;
use basalt_testkit::{HOST, group};
use serde_json::{Value, json};

use crate::fixtures::*;

#[test]
fn selectors_choose_the_device_and_its_node() {
    let mut lab = lab();
    device_node(&mut lab, "n1", &["small", "small"]);
    device_node(&mut lab, "n2", &["small", "large"]);
    submit(&mut lab, "first", of_model(1, "large"));
    assert_eq!((lab.node_of("first"), devices(&lab, "first")), (Some("n2"), vec!["n2/gpu-1".into()]));

    submit(&mut lab, "second", of_model(1, "large"));
    lab.delete(Kind::Pod, "first");
    assert_waits(&mut lab, "second", "cannot allocate all claims");
    deallocate(&mut lab, "first");
    assert_eq!(devices(&lab, "second"), ["n2/gpu-1"]);
}

#[test]
fn all_needs_every_matching_device_and_at_least_one() {
    let mut lab = lab();
    device_node(&mut lab, "bare", &[]);
    device_node(&mut lab, "n1", &["a", "a", "a"]);
    submit(&mut lab, "one", any(1));
    submit(&mut lab, "every", all());
    assert_eq!(lab.node_of("every"), None);
    lab.delete(Kind::Pod, "one");
    deallocate(&mut lab, "one");
    assert_eq!(devices(&lab, "every"), ["n1/gpu-0", "n1/gpu-1", "n1/gpu-2"]);
}

#[test]
fn alternatives_are_tried_in_order() {
    let mut lab = lab();
    device_node(&mut lab, "n1", &["small", "small", "large"]);
    for name in ["first", "second"] {
        submit(&mut lab, name, json!([of_model(1, "large"), of_model(2, "small")]));
    }
    assert_eq!(devices(&lab, "first"), ["n1/gpu-2"]);
    assert_eq!(devices(&lab, "second"), ["n1/gpu-0", "n1/gpu-1"]);
    assert_eq!(status(&lab, "second")["allocation"]["devices"]["results"][0]["request"], "r0/a1");
}

fn constrained(models: &[&str], requests: &[Value], constraint: Value) -> Vec<String> {
    let mut lab = lab();
    device_node(&mut lab, "n1", models);
    lab.add(claim("c", requests).spec(json!({"devices": {"constraints": [constraint]}})));
    lab.add(using("p", &["c"]));
    lab.settle();
    devices(&lab, "c").iter().map(|device| device.replace("n1/gpu-", "")).collect()
}

#[test]
fn constraints_tie_the_requests_that_they_name() {
    let model = format!("{DRIVER}/model");
    assert_eq!(constrained(&["a", "b", "b"], &[any(2)], json!({"matchAttribute": model})), ["1", "2"]);
    assert_eq!(constrained(&["a", "a", "b"], &[any(2)], json!({"distinctAttribute": model})), ["0", "2"]);
    let some = json!({"matchAttribute": model, "requests": ["r0", "r2"]});
    assert_eq!(constrained(&["a", "b", "a"], &[any(1), any(1), json!([any(1)])], some), ["0", "1", "2"]);
    assert!(constrained(&["a"], &[any(1)], json!({"matchAttribute": "other.example.com/model"})).is_empty());
}

#[test]
fn a_broad_request_leaves_the_device_that_a_narrow_one_needs() {
    let mut lab = lab();
    let mut models = vec!["common"; 64];
    models[0] = "rare";
    device_node(&mut lab, "n1", &models);
    lab.add(claim("broad", &[any(30)]));
    lab.add(claim("narrow", &[of_model(1, "rare")]));
    lab.add(using("p", &["broad", "narrow"]));
    lab.settle();
    assert_eq!((devices(&lab, "broad").len(), devices(&lab, "narrow")), (30, vec!["n1/gpu-0".into()]));
}

#[test]
fn a_search_that_would_take_too_long_ends_and_says_so() {
    let mut lab = lab();
    let models: Vec<String> = (0..60).map(|index| format!("m{}", index / 2)).collect();
    device_node(&mut lab, "n1", &models.iter().map(String::as_str).collect::<Vec<_>>());
    let constraints = json!([{"distinctAttribute": format!("{DRIVER}/model")}]);
    lab.add(claim("c", &[any(31)]).spec(json!({"devices": {"constraints": constraints}})));
    lab.add(using("p", &["c"]));
    assert_waits(&mut lab, "p", "limits of the search");
}

#[test]
fn a_gang_allocates_nothing_until_all_of_it_fits() {
    let mut lab = lab();
    device_node(&mut lab, "n1", &["a"]);
    lab.add(group("gang", 2));
    for name in ["gang-0", "gang-1"] {
        let member = claiming(&mut lab, name, any(1)).group("gang");
        lab.add(member);
    }
    lab.settle();
    assert_eq!(lab.decisions.iter().filter_map(claim_write).count(), 0);
    device_node(&mut lab, "n2", &["a"]);
    lab.settle();
    assert_eq!(lab.nodes_of("gang").len(), 2);
}

#[test]
fn pods_that_share_a_claim_share_its_device_and_node() {
    let mut lab = lab();
    device_node(&mut lab, "n1", &["a", "a"]);
    device_node(&mut lab, "n2", &["a", "a"]);
    lab.add(claim("shared", &[any(1)]));
    lab.job(group("gang", 3), 3, using("member", &["shared"]));
    lab.settle();
    lab.add(using("gang-late", &["shared"]));
    lab.settle();
    assert_eq!((lab.bound("gang"), lab.nodes_of("gang").len(), devices(&lab, "shared").len()), (4, 1, 1));
    assert_eq!(consumers(&lab, "shared").len(), 4);

    let other = if lab.node_of("gang-0") == Some("n1") { "n2" } else { "n1" };
    lab.add(using("astray", &["shared"]).spec(json!({"nodeSelector": {HOST: other}})));
    assert_waits(&mut lab, "astray", "resourceclaim not available on the node");
}

#[test]
fn a_claim_takes_at_most_256_pods() {
    let mut lab = lab();
    device_node(&mut lab, "n1", &["a"]);
    lab.add(claim("shared", &[any(1)]));
    let consumer =
        |index| json!({"apiGroup": "example.com", "resource": "users", "name": "u", "uid": format!("u{index}")});
    lab.patch(Kind::ResourceClaim, "shared", allocated(&lab, "n1", "gpu-0", &[]));
    lab.patch(
        Kind::ResourceClaim,
        "shared",
        json!({"status": {"reservedFor": (0..255).map(consumer).collect::<Value>()}}),
    );
    lab.add(using("p0", &["shared"]));
    lab.add(using("p1", &["shared"]));
    assert_waits(&mut lab, "p1", "256 pods");
    assert_eq!(lab.bound("p0"), 1);
}

#[test]
fn configuration_of_the_class_and_of_the_served_requests_is_passed_on() {
    let mut lab = lab();
    let opaque = |text: &str| json!({"driver": DRIVER, "parameters": {"from": text}});
    lab.patch(Kind::DeviceClass, "gpu", json!({"spec": {"config": [{"opaque": opaque("class")}]}}));
    device_node(&mut lab, "n1", &["small"]);
    let config = json!([
        {"requests": ["r0/a0"], "opaque": opaque("unserved")},
        {"requests": ["r0"], "opaque": opaque("request")},
        {"opaque": opaque("claim")},
    ]);
    lab.add(claim("c", &[json!([of_model(1, "large"), any(1)])]).spec(json!({"devices": {"config": config}})));
    lab.add(using("p", &["c"]));
    lab.settle();
    let expected = json!([
        {"source": "FromClass", "requests": ["r0/a1"], "opaque": opaque("class")},
        {"source": "FromClaim", "requests": ["r0"], "opaque": opaque("request")},
        {"source": "FromClaim", "opaque": opaque("claim")},
    ]);
    assert_eq!(status(&lab, "c")["allocation"]["devices"]["config"], expected);
}

#[test]
fn admin_access_neither_waits_for_a_device_nor_takes_it() {
    let mut lab = lab();
    device_node(&mut lab, "n1", &["a", "a"]);
    submit(&mut lab, "p-before", any(1));
    submit(&mut lab, "p-monitor", with(all(), "adminAccess", true));
    submit(&mut lab, "p-after", any(1));
    assert_eq!((lab.bound("p-"), devices(&lab, "p-monitor").len()), (3, 2));
}

#[test]
fn a_tainted_device_needs_a_toleration() {
    let mut lab = lab();
    device_node(&mut lab, "n1", &[]);
    lab.add(with_device(slice("n1", &["a"]), 0, json!({"taints": [{"key": "hot", "effect": "NoExecute"}]})));
    submit(&mut lab, "plain", any(1));
    assert_waits(&mut lab, "plain", "untolerated taint hot");
    submit(&mut lab, "hardy", with(any(1), "tolerations", json!([{"key": "hot", "operator": "Exists"}])));
    assert_eq!(lab.bound("hardy"), 1);

    lab.add(with_device(slice("n1", &["a"]), 0, json!({"taints": [{"key": "broken", "effect": "NoExecute"}]})));
    lab.add(using("joiner", &["hardy"]));
    assert_waits(&mut lab, "joiner", "NoExecute");
    lab.add(slice("n1", &["a"]));
    lab.settle();
    assert_eq!(lab.bound("joiner"), 1);
}
