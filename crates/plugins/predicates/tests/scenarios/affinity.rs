use basalt_api::Kind;
use basalt_testkit::{EVICT, HOST, Manifest, PLACE, ZONE, group, node, object, pod};
use serde_json::{Value, json};

use crate::{REQUIRED, assert_runs, assert_waits, only_on, term, zoned};

fn seeking(pod: Manifest, terms: &[Value]) -> Manifest {
    pod.spec(json!({"affinity": {"podAffinity": {REQUIRED: terms}}}))
}

fn shunning(pod: Manifest, term: Value) -> Manifest {
    pod.spec(json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}))
}

fn app(name: &str) -> Manifest {
    pod(name).label("app", name)
}

#[test]
fn a_gang_that_keeps_apart_waits_for_a_node_each() {
    let mut lab = zoned(PLACE, &["a1", "a2"]);
    lab.job(group("g", 3), 3, shunning(app("g"), term("g", HOST)));
    lab.settle();
    assert_eq!(lab.bound("g"), 0);
    lab.add(node("a3"));
    lab.settle();
    assert_eq!(lab.nodes_of("g").len(), 3);
}

#[test]
fn a_placed_pods_anti_affinity_bars_its_zone_until_it_is_gone() {
    let mut lab = zoned(PLACE, &["a1", "a2"]);
    lab.add(shunning(pod("hermit"), term("web", ZONE)).on("a1"));
    lab.add(only_on(app("web"), HOST, "a2"));
    assert_waits(&mut lab, "web", "didn't satisfy existing pods anti-affinity rules");
    lab.patch(Kind::Pod, "hermit", json!({"metadata": {"deletionTimestamp": lab.now}}));
    assert_waits(&mut lab, "web", "anti-affinity");
    lab.delete(Kind::Pod, "hermit");
    assert_runs(&mut lab, "web", "a2");
}

#[test]
fn unrelated_pods_cause_no_attempt() {
    let mut lab = zoned(PLACE, &["a1", "a2"]);
    lab.add(app("db").on("a1"));
    lab.add(app("db").named("replica").on("a2"));
    lab.add(shunning(pod("shy"), term("db", ZONE)));
    lab.add(seeking(pod("client"), &[term("cache", ZONE)]));
    lab.settle();
    let before = lab.attempts();
    for stranger in [app("web"), app("cache").namespace("other")] {
        lab.add(stranger.spec(json!({"schedulerName": "other"})).on("a1"));
        lab.settle();
    }
    lab.delete(Kind::Pod, "web");
    lab.delete(Kind::Pod, "replica");
    lab.settle();
    assert_eq!(lab.attempts(), before);
}

#[test]
fn a_pod_waits_for_its_peer_and_evicts_nobody_for_it() {
    let mut lab = zoned(EVICT, &["a1", "b1", "b2"]);
    lab.add(pod("low").priority(0).on("a1"));
    lab.add(seeking(pod("client").priority(9), &[term("db", ZONE)]));
    assert_waits(&mut lab, "client", "didn't match pod affinity rules");
    lab.add(only_on(app("db").cpu(4), HOST, "b1"));
    assert_runs(&mut lab, "client", "b2");
    assert!(lab.evicted.is_empty());
}

#[test]
fn one_peer_must_match_all_affinity_terms() {
    let mut lab = zoned(PLACE, &["a1"]);
    let tier = json!({"topologyKey": HOST, "labelSelector": {"matchLabels": {"tier": "hot"}}});
    lab.add(app("db").on("a1"));
    lab.add(pod("other").label("tier", "hot").on("a1"));
    lab.add(seeking(pod("client"), &[term("db", ZONE), tier]));
    assert_waits(&mut lab, "client", "pod affinity");
    lab.patch(Kind::Pod, "db", json!({"metadata": {"labels": {"tier": "hot"}}}));
    assert_runs(&mut lab, "client", "a1");
}

#[test]
fn a_pod_that_seeks_its_own_kind_may_be_the_first_once_the_others_are_gone() {
    let mut lab = zoned(PLACE, &["a1", "b1"]);
    lab.add(only_on(seeking(app("g").named("first"), &[term("g", HOST)]), ZONE, "a"));
    lab.add(only_on(seeking(app("g").named("second"), &[term("g", HOST)]), ZONE, "b"));
    assert_runs(&mut lab, "first", "a1");
    assert_waits(&mut lab, "second", "pod affinity");
    lab.finish("first");
    assert_runs(&mut lab, "second", "b1");
}

#[test]
fn namespace_selectors_follow_the_namespaces_labels() {
    let mut lab = zoned(PLACE, &["a1"]);
    let mut rule = term("db", HOST);
    rule["namespaceSelector"] = json!({"matchLabels": {"team": "red"}});
    lab.add(object(Kind::Namespace, "other").label("team", "red"));
    lab.add(app("db").namespace("other").on("a1"));
    lab.add(shunning(pod("shy"), rule));
    assert_waits(&mut lab, "shy", "didn't match pod anti-affinity rules");
    lab.patch(Kind::Namespace, "other", json!({"metadata": {"labels": {"team": "blue"}}}));
    assert_runs(&mut lab, "shy", "a1");
}

#[test]
fn mismatch_label_keys_keep_tenants_apart() {
    let mut lab = zoned(PLACE, &["a1"]);
    let selector = json!({"matchExpressions": [{"key": "tenant", "operator": "Exists"}]});
    let rule = json!({"topologyKey": HOST, "labelSelector": selector, "mismatchLabelKeys": ["tenant"]});
    for (name, tenant) in [("red-1", "red"), ("blue", "blue"), ("red-2", "red")] {
        lab.add(shunning(pod(name).label("tenant", tenant), rule.clone()));
    }
    assert_waits(&mut lab, "blue", "anti-affinity");
    assert_eq!(lab.bound("red"), 2);
}

#[test]
fn eviction_clears_a_zone_of_holders_on_other_nodes() {
    let mut lab = zoned(EVICT, &["a1", "a2", "a3"]);
    lab.add(app("db").priority(1).on("a1"));
    lab.add(shunning(pod("hermit"), term("urgent", ZONE)).priority(1).on("a2"));
    lab.add(pod("bystander").priority(0).on("a3"));
    lab.add(only_on(shunning(app("urgent"), term("db", ZONE)), HOST, "a3").priority(9));
    assert_runs(&mut lab, "urgent", "a3");
    lab.evicted.sort();
    assert_eq!(lab.evicted, ["db", "hermit"]);
}

#[test]
fn a_sleeping_pod_hears_the_end_of_a_rule_that_came_after_it() {
    let mut lab = zoned(PLACE, &["a1", "a2"]);
    lab.add(pod("hog").cpu(4).on("a1"));
    lab.add(only_on(app("web"), HOST, "a1"));
    assert_waits(&mut lab, "web", "Insufficient cpu");
    lab.add(shunning(pod("hermit"), term("web", ZONE)).on("a2"));
    lab.delete(Kind::Pod, "hog");
    assert_waits(&mut lab, "web", "");
    lab.delete(Kind::Pod, "hermit");
    assert_runs(&mut lab, "web", "a1");
}
