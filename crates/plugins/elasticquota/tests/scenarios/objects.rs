//! Which quota a pod belongs to, and quotas that are wrong.

use basalt_api::{Event, Kind, ObjectRef};
use basalt_testkit::{EVICT, Lab, PLACE, node, object, pod, policy};
use serde_json::json;

use crate::{below, bound, cluster, copies, key, member, parent, quota};

#[test]
fn a_pod_maps_by_label_then_by_the_namespaces_name_then_by_annotation() {
    let mut lab = cluster(PLACE, "", 32);
    lab.add(quota("labelled", 0, 1));
    lab.add(quota("own", 0, 2).namespace("own"));
    lab.add(quota("listing", 0, 3).annotation(&key("namespaces"), r#"["own", "listed"]"#));
    copies(&mut lab, 5, member("labelled").namespace("own"));
    copies(&mut lab, 5, member("unknown").namespace("own"));
    copies(&mut lab, 5, pod("p").namespace("own"));
    copies(&mut lab, 5, pod("p").namespace("listed"));
    assert_eq!(bound(&mut lab, ["own/labelled", "own/p", "listed/p", "own/unknown"]), [1, 2, 3, 0]);
    assert!(lab.why("own/unknown-0").contains("\"unknown\" does not exist"), "{}", lab.why("own/unknown-0"));
    lab.add(member("koordinator-system-quota").namespace("own").named("sly"));
    assert_eq!(bound(&mut lab, ["own/sly"]), [0]);
}

#[test]
fn a_late_quota_picks_up_its_pods_and_a_deleted_one_holds_them_back() {
    let mut lab = cluster(PLACE, "", 8);
    copies(&mut lab, 2, member("a"));
    lab.settle();
    lab.add(quota("a", 0, 2));
    lab.add(member("a").named("next"));
    assert_eq!(bound(&mut lab, ["a", "next"]), [2, 0]);
    lab.delete(Kind::ElasticQuota, "a");
    assert_eq!(bound(&mut lab, ["a", "next"]), [2, 0]);
    lab.add(quota("a", 0, 3));
    assert_eq!(bound(&mut lab, ["next"]), [1]);
}

#[test]
fn an_invalid_quota_gets_one_warning_and_stops_only_its_own_pods() {
    let mut lab = cluster(PLACE, "", 8);
    let cases = [
        (quota("upside", 100, 4), "above its max"),
        (quota("minus", 0, 4).spec(json!({"min": {"cpu": "-1"}})), "negative"),
        (quota("keys", 0, 4).spec(json!({"min": {"memory": "1Gi"}})), "memory"),
        (below("absent", quota("orphan", 8, 8)), "\"absent\" does not exist"),
        (below("ring", parent(quota("ring", 0, 4))), "ring -> ring"),
        (below("upside", quota("heir", 0, 4)), "invalid"),
        (below("fine", quota("stray", 0, 4)), "is-parent"),
        (quota("json", 0, 4).annotation(&key("shared-weight"), "{cpu: 1"), "bad JSON"),
        (quota("tree", 0, 4).label(&key("tree-id"), "gpu"), "is-root"),
    ];
    for (quota, _) in &cases {
        lab.add(quota.clone());
        lab.add(member(quota.name()));
    }
    lab.add(quota("fine", 1, 8));
    lab.settle();
    lab.add(quota("later", 0, 1));
    copies(&mut lab, 8, member("fine"));
    assert_eq!(bound(&mut lab, ["fine", ""]), [8, 8]);
    for (quota, cause) in cases {
        let name = quota.name();
        assert!(lab.why(name).contains(cause), "{}", lab.why(name));
        assert!(matches!(lab.warnings(name)[..], [only] if only.contains(cause)), "{:?}", lab.warnings(name));
    }
}

#[test]
fn mending_a_quota_wakes_its_pods() {
    let mut lab = cluster(PLACE, "", 8);
    lab.add(below("p", quota("a", 0, 4)));
    lab.add(member("a"));
    assert_eq!(bound(&mut lab, ["a"]), [0]);
    lab.add(parent(quota("p", 0, 4)));
    lab.add(member("p").named("misplaced"));
    assert_eq!(bound(&mut lab, ["a", "misplaced"]), [1, 0]);
    assert!(lab.why("misplaced").contains("is a parent"));
}

#[test]
fn of_two_quotas_with_one_name_the_older_holds() {
    let mut lab = cluster(PLACE, "", 8);
    lab.add(quota("a", 0, 2).namespace("z"));
    lab.add(quota("a", 0, 5));
    copies(&mut lab, 8, member("a"));
    assert_eq!(bound(&mut lab, ["a"]), [2]);
    assert!(matches!(lab.warnings("a")[..], [only] if only.contains("z/a")));
    lab.delete(Kind::ElasticQuota, "z/a");
    assert_eq!(bound(&mut lab, ["a"]), [5]);
}

#[test]
fn children_whose_mins_pass_their_parents_are_reported_and_still_run() {
    let mut lab = cluster(PLACE, "", 8);
    lab.add(parent(quota("p", 2, 4)));
    for name in ["a", "b"] {
        lab.add(below("p", quota(name, 4, 4)));
        copies(&mut lab, 4, member(name));
    }
    assert_eq!(bound(&mut lab, ["a", "b"]), [2, 2]);
    assert_eq!(lab.warnings("p").len(), 1);
}

#[test]
fn scheduler_plugins_quotas_cover_their_namespace_and_need_no_max() {
    let mut lab = cluster(PLACE, "", 8);
    let limits = [("x", json!({"min": {"cpu": 1}, "max": {"cpu": 2}})), ("y", json!({"min": {"cpu": 1}}))];
    for (namespace, spec) in limits {
        lab.add(object(Kind::NamespaceQuota, "quota").namespace(namespace).spec(spec));
        copies(&mut lab, 8, pod("p").namespace(namespace));
    }
    assert_eq!(bound(&mut lab, ["x/", "y/"]), [2, 6]);
    assert_eq!(lab.get(Kind::NamespaceQuota, "y/quota")["status"], json!({"used": {"cpu": "6"}}));
    assert_eq!(lab.warnings("quota").len(), 0);
}

#[test]
fn the_default_quotas_max_holds_only_without_runtimes() {
    for (runtimes, expected) in [(true, 4), (false, 2)] {
        let mut lab = cluster(PLACE, &format!("enableRuntimeQuota: {runtimes}, defaultQuotaGroupMax: {{cpu: 2}}"), 8);
        lab.add(quota("a", 0, 1));
        copies(&mut lab, 4, pod("p"));
        assert_eq!(bound(&mut lab, ["p"]), [expected]);
    }
}

#[test]
fn a_quota_that_comes_for_a_namespace_counts_its_pods_until_it_goes() {
    let mut lab = Lab::new(&policy(PLACE, &["ElasticQuota"]));
    lab.add(node("n1"));
    lab.add(quota("other", 0, 1));
    lab.add(pod("running").namespace("team").on("n1"));
    lab.settle();
    lab.add(quota("team", 0, 1).namespace("team"));
    lab.add(pod("next").namespace("team"));
    assert_eq!(bound(&mut lab, ["team/next"]), [0]);
    lab.delete(Kind::ElasticQuota, "team/team");
    assert_eq!(bound(&mut lab, ["team/next"]), [1]);
}

#[test]
fn a_quota_that_cannot_be_decoded_holds_its_pods_back_and_loses_none() {
    let mut lab = cluster(EVICT, "", 4);
    let listing = quota("a", 3, 8).annotation(&key("namespaces"), r#"["team"]"#);
    lab.add(listing.clone());
    lab.add(quota("b", 2, 4));
    copies(&mut lab, 3, pod("p").namespace("team").on("n1"));
    lab.settle();
    let object = ObjectRef::named(Kind::ElasticQuota, "default", "a");
    lab.engine.apply(Event::Undecodable { object, node: None, error: "bad quantity".into() });
    lab.add(pod("next").namespace("team"));
    lab.add(member("b").cpu(2));
    assert_eq!(bound(&mut lab, ["team/p", "team/next", "b"]), [3, 0, 0]);
    assert!(lab.why("team/next").contains("cannot be read: bad quantity"), "{}", lab.why("team/next"));
    lab.delete(Kind::Pod, "b");
    lab.add(listing);
    assert_eq!(bound(&mut lab, ["team/next"]), [1]);
}

#[test]
fn no_pod_starts_while_quotas_cannot_be_listed() {
    let mut lab = cluster(PLACE, "", 4);
    lab.engine.apply(Event::Unlistable { kind: Kind::ElasticQuota, error: "forbidden".into() });
    lab.add(pod("p"));
    assert_eq!(bound(&mut lab, ["p"]), [0]);
    assert!(lab.why("p").contains("cannot be listed: forbidden"), "{}", lab.why("p"));
    lab.engine.apply(Event::Listed(Kind::ElasticQuota));
    assert_eq!(bound(&mut lab, ["p"]), [1]);
}
