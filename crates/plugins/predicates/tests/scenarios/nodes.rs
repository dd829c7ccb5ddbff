//! Cordons, taints, selectors and host ports.

use basalt_api::Kind;
use basalt_testkit::{EVICT, HOST, Manifest, PLACE, ZONE, pod, policy};
use serde_json::{Value, json};

use crate::{REQUIRED, assert_runs, assert_waits, only_on, term, zoned};

fn listening(pod: Manifest, port: Value) -> Manifest {
    let container = json!({"name": "main", "ports": [port], "resources": {"requests": {"cpu": "100m"}}});
    pod.spec(json!({"containers": [container]}))
}

#[test]
fn a_cordon_bars_all_but_those_who_tolerate_it() {
    let mut lab = zoned(PLACE, &["a1"]);
    lab.patch(Kind::Node, "a1", json!({"spec": {"unschedulable": true}}));
    lab.add(pod("p"));
    lab.add(
        pod("daemon").spec(json!({"tolerations": [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]})),
    );
    assert_waits(&mut lab, "p", "1 node(s) were unschedulable");
    assert_runs(&mut lab, "daemon", "a1");
    lab.patch(Kind::Node, "a1", json!({"spec": {"unschedulable": false}}));
    assert_runs(&mut lab, "p", "a1");
}

#[test]
fn a_taint_is_named_and_a_new_toleration_wakes_the_pod() {
    let mut lab = zoned(PLACE, &["a1"]);
    lab.patch(Kind::Node, "a1", json!({"spec": {"taints": [{"key": "gpu", "value": "x", "effect": "NoExecute"}]}}));
    lab.add(pod("p").spec(json!({"tolerations": [{"key": "gpu", "value": "y"}]})));
    assert_waits(&mut lab, "p", "untolerated taint gpu");
    lab.patch(Kind::Pod, "p", json!({"spec": {"tolerations": [{"key": "gpu", "value": "x"}]}}));
    assert_runs(&mut lab, "p", "a1");
}

#[test]
fn a_selector_and_a_node_affinity_must_both_hold() {
    let mut lab = zoned(PLACE, &["a1", "a2", "b1"]);
    let terms = json!([{"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["a1"]}]}]);
    let picky = pod("p").cpu(4).spec(json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}));
    lab.add(only_on(picky.clone(), ZONE, "a"));
    lab.add(only_on(picky.named("q"), ZONE, "a"));
    assert_runs(&mut lab, "p", "a2");
    assert_waits(&mut lab, "q", "2 node(s) didn't match Pod's node affinity/selector");
}

#[test]
fn host_ports_clash_by_protocol_and_address() {
    for (taken, wanted, fits) in [
        (json!({"hostPort": 80}), json!({"hostPort": 80, "hostIP": "10.0.0.1"}), false),
        (json!({"hostPort": 80, "hostIP": "10.0.0.1"}), json!({"hostPort": 80, "protocol": "TCP"}), false),
        (json!({"hostPort": 80, "hostIP": "10.0.0.1"}), json!({"hostPort": 80, "hostIP": "10.0.0.2"}), true),
        (json!({"hostPort": 80, "hostIP": "::"}), json!({"hostPort": 80, "hostIP": "10.0.0.2"}), true),
        (json!({"hostPort": 80}), json!({"hostPort": 80, "protocol": "UDP"}), true),
        (json!({"containerPort": 80}), json!({"containerPort": 80}), true),
    ] {
        let mut lab = zoned(PLACE, &["a1"]);
        lab.add(listening(pod("old"), taken.clone()).on("a1"));
        lab.add(listening(pod("new"), wanted.clone()));
        lab.settle();
        assert_eq!(lab.bound("new") == 1, fits, "{taken} and {wanted}");
    }
}

#[test]
fn only_the_ports_holder_is_evicted() {
    let mut lab = zoned(EVICT, &["a1"]);
    lab.add(pod("bystander").priority(0).on("a1"));
    lab.add(listening(pod("holder"), json!({"hostPort": 80})).priority(1).on("a1"));
    lab.add(listening(pod("urgent"), json!({"hostPort": 80})).priority(9));
    assert_runs(&mut lab, "urgent", "a1");
    assert_eq!(lab.evicted, ["holder"]);
}

#[test]
fn each_filter_has_its_switch() {
    let skewed = json!([{"maxSkew": 1, "topologyKey": "rack", "whenUnsatisfiable": "DoNotSchedule"}]);
    let tolerant = pod("p").spec(json!({"tolerations": [{"operator": "Exists"}]}));
    for (switch, pod) in [
        ("TaintToleration", pod("p")),
        ("NodeAffinity", only_on(tolerant.clone(), ZONE, "b")),
        ("NodePorts", listening(tolerant.clone(), json!({"hostPort": 80}))),
        ("PodAffinity", tolerant.clone().spec(json!({"affinity": {"podAffinity": {REQUIRED: [term("db", HOST)]}}}))),
        ("PodTopologySpread", tolerant.spec(json!({"topologySpreadConstraints": skewed}))),
    ] {
        let mut lab = zoned(PLACE, &["a1"]);
        lab.patch(Kind::Node, "a1", json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}));
        lab.add(listening(basalt_testkit::pod("old"), json!({"hostPort": 80})).on("a1"));
        lab.add(pod);
        assert_waits(&mut lab, "p", "node(s)");
        let entry = format!(
            "{{name: predicates, arguments: {{predicate.{switch}Enable: false, predicate.CacheEnable: true}}}}"
        );
        lab.reload(&policy(PLACE, &[]).replace("{name: predicates}", &entry));
        assert_runs(&mut lab, "p", "a1");
    }
}
