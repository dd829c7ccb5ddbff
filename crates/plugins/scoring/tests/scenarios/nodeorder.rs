use basalt_api::Kind;
use basalt_testkit::{Manifest, ZONE, node, pod};
use serde_json::{Value, json};

use crate::{place, scored_by};

const NODEORDER: &str = "{name: nodeorder}";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

fn zones() -> [Manifest; 3] {
    ["a", "b", "c"].map(|zone| node(zone).cpu(100).label(ZONE, zone))
}

fn near(app: &str) -> Value {
    json!({"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": app}}})
}

fn preferring(pod: Manifest, kind: &str, app: &str) -> Manifest {
    pod.spec(json!({"affinity": {kind: {PREFERRED: [{"weight": 10, "podAffinityTerm": near(app)}]}}}))
}

#[test]
fn the_weights_choose_between_spreading_and_packing() {
    let cluster = || [node("a"), node("b"), node("c"), pod("x").on("a"), pod("y").cpu(2).on("b")];
    let packing = "{name: nodeorder, arguments: {leastrequested.weight: 0, mostrequested.weight: 2}}";
    assert_eq!(place(&mut scored_by(NODEORDER, cluster()), pod("p")), "c");
    assert_eq!(place(&mut scored_by(packing, cluster()), pod("p")), "b");
}

#[test]
fn balance_sends_a_cpu_pod_to_the_node_whose_memory_is_taken() {
    let hog = pod("hog").cpu(0).resource("memory", "128Gi").on("b");
    let mut lab = scored_by("{name: nodeorder, arguments: {leastrequested.weight: 0}}", [node("a"), node("b"), hog]);
    assert_eq!(place(&mut lab, pod("p").cpu(2)), "b");
}

#[test]
fn the_heaviest_preferred_node_affinity_wins_and_follows_labels() {
    let term = |weight, zone| json!({"weight": weight, "preference": {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}});
    let picky = |name| pod(name).spec(json!({"affinity": {"nodeAffinity": {PREFERRED: [term(1, "b"), term(5, "d")]}}}));
    let mut lab = scored_by(NODEORDER, zones());
    assert_eq!(place(&mut lab, picky("p")), "b");
    lab.patch(Kind::Node, "c", json!({"metadata": {"labels": {ZONE: "d"}}}));
    assert_eq!([place(&mut lab, picky("q")), place(&mut lab, picky("r"))], ["c", "c"]);
}

#[test]
fn a_soft_taint_is_a_last_resort_unless_it_is_tolerated() {
    let tainted = node("tainted").cpu(100).spec(json!({"taints": [{"key": "spot", "effect": "PreferNoSchedule"}]}));
    let mut lab = scored_by(NODEORDER, [tainted, node("plain")]);
    let tolerant = pod("tolerant").spec(json!({"tolerations": [{"key": "spot", "operator": "Exists"}]}));
    assert_eq!(place(&mut lab, tolerant), "tainted");
    assert_eq!([place(&mut lab, pod("p").cpu(4)), place(&mut lab, pod("q"))], ["plain", "tainted"]);
}

#[test]
fn a_pod_follows_its_image() {
    let mut lab = scored_by(NODEORDER, zones());
    let images = json!([{"names": ["worker:latest"], "sizeBytes": 2_000_000_000}]);
    lab.patch(Kind::Node, "b", json!({"status": {"images": images}}));
    assert_eq!([place(&mut lab, pod("p")), place(&mut lab, pod("q"))], ["b", "b"]);
    lab.patch(Kind::Node, "b", json!({"status": {"images": null}}));
    assert_eq!(place(&mut lab, pod("r")), "a");
}

#[test]
fn preferred_pod_affinity_counts_in_both_directions() {
    let mut lab = scored_by(NODEORDER, zones());
    lab.add(pod("db").label("app", "db").cpu(20).on("c"));
    assert_eq!(place(&mut lab, preferring(pod("client"), "podAffinity", "db")), "c");
    lab.add(preferring(pod("host").cpu(10), "podAffinity", "guest").on("b"));
    assert_eq!(place(&mut lab, pod("guest").label("app", "guest")), "b");
    lab.add(preferring(pod("hermit"), "podAntiAffinity", "noisy").on("a"));
    assert_eq!(place(&mut lab, pod("noisy").label("app", "noisy")), "b");
    assert_eq!(place(&mut lab, pod("quiet").label("app", "quiet")), "a");
    assert_eq!(place(&mut lab, preferring(pod("shy"), "podAntiAffinity", "quiet")), "b");
}

#[test]
fn a_placed_pods_required_affinity_draws_its_peers() {
    let affinity = json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [near("cache")]}});
    let mut lab = scored_by(NODEORDER, zones());
    lab.add(pod("web").spec(json!({"affinity": affinity})).on("c"));
    assert_eq!(place(&mut lab, pod("cache").label("app", "cache")), "c");
}

#[test]
fn soft_spread_evens_out_zones_and_gives_way_when_they_are_full() {
    let mut constraint = near("web");
    (constraint["maxSkew"], constraint["whenUnsatisfiable"]) = (1.into(), "ScheduleAnyway".into());
    let nodes =
        [node("nowhere").cpu(100), node("large").cpu(100).label(ZONE, "a"), node("small").cpu(2).label(ZONE, "b")];
    let mut lab = scored_by(NODEORDER, nodes);
    let web = pod("").label("app", "web").spec(json!({"topologySpreadConstraints": [constraint]}));
    let nodes = ["p", "q", "r", "s", "t", "u"].map(|name| place(&mut lab, web.clone().named(name)));
    assert_eq!(nodes, ["large", "small", "large", "small", "large", "large"]);
}
