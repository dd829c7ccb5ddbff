use basalt_api::{Decision, Kind};
use basalt_testkit::{Lab, PLACE, pod};
use serde_json::json;

use crate::{below, cluster, copies, key, member, parent, protected, quota};

fn busy() -> Lab {
    let mut lab = cluster(PLACE, "", 16);
    lab.add(parent(quota("p", 4, 10)));
    lab.add(below("p", quota("a", 3, 6)));
    copies(&mut lab, 5, protected("a"));
    lab.add(member("a").named("spare").cpu("500m"));
    lab.advance(5);
    lab
}

fn writes(lab: &Lab) -> usize {
    let is_ours =
        |decision: &&Decision| matches!(decision, Decision::Write(write) if write.target.kind == Kind::ElasticQuota);
    lab.decisions.iter().filter(is_ours).count()
}

#[test]
fn figures_are_written_back_and_summed_up_the_tree() {
    let lab = busy();
    for name in ["a", "p"] {
        let object = lab.get(Kind::ElasticQuota, name);
        assert_eq!(object["status"]["used"], json!({"cpu": "3500m"}));
        let fields = [
            ("runtime", "3500m"),
            ("request", "5500m"),
            ("non-preemptible-request", "5"),
            ("non-preemptible-used", "3"),
        ];
        for (field, amount) in fields {
            assert_eq!(object["metadata"]["annotations"][key(field)], json!({"cpu": amount}).to_string(), "{field}");
        }
    }
}

#[test]
fn nothing_is_written_without_a_change_even_after_a_restart() {
    let mut lab = busy();
    let before = writes(&lab);
    lab.add(pod("plain"));
    lab.advance(60);
    lab.restart();
    lab.advance(60);
    assert_eq!(writes(&lab), before);
}

#[test]
fn a_status_that_somebody_overwrote_is_put_right() {
    let mut lab = busy();
    lab.patch(Kind::ElasticQuota, "a", json!({"status": {"used": {"cpu": "1", "memory": "1"}}}));
    lab.settle();
    assert_eq!(lab.get(Kind::ElasticQuota, "a")["status"]["used"], json!({"cpu": "3500m"}));
}

#[test]
fn the_view_is_a_tree() {
    let quotas = serde_json::json!(busy().engine.views().quotas);
    let view = |name, parent: Option<&str>, min, max| {
        serde_json::json!({"name": name, "parent": parent, "min": {"cpu": min}, "runtime": {"cpu": "3500m"},
            "used": {"cpu": "3500m"}, "max": {"cpu": max}})
    };
    assert_eq!((&quotas[0], &quotas[1]), (&view("p", None, "4", "10"), &view("a", Some("p"), "3", "6")));
}

#[test]
fn with_the_last_quota_its_series_and_the_table_go_away() {
    let mut lab = busy();
    let labels = [("name", "a"), ("parent", "p"), ("is_parent", "false"), ("resource", "cpu"), ("field", "max")];
    assert_eq!(lab.sample("scheduler_elastic_quota_status", &labels), Some(6000.0));
    for name in ["a", "p"] {
        lab.delete(Kind::ElasticQuota, name);
    }
    lab.settle();
    assert_eq!(lab.sample("scheduler_elastic_quota_status", &[]), None);
    assert!(lab.engine.views().quotas.is_empty());
}

#[test]
fn the_part_of_a_min_that_pods_wait_for_is_a_metric() {
    let mut lab = cluster(PLACE, "", 4);
    lab.add(quota("a", 3, 8));
    copies(&mut lab, 3, pod("other").on("n1"));
    copies(&mut lab, 5, member("a"));
    lab.settle();
    assert_eq!(lab.sample("basalt_quota_starved", &[("name", "a"), ("resource", "cpu")]), Some(2000.0));
}

#[test]
fn a_pod_that_changes_every_runtime_causes_only_so_many_writes_a_second() {
    let mut lab = cluster(PLACE, "", 50);
    for index in 0..50 {
        lab.add(quota(&format!("q{index}"), 0, 2));
        copies(&mut lab, 2, member(&format!("q{index}")));
    }
    lab.add(quota("late", 0, 2));
    lab.advance(10);
    let before = writes(&lab);
    lab.add(member("late"));
    lab.settle();
    assert_eq!(writes(&lab) - before, 21);
    lab.advance(2);
    assert_eq!(writes(&lab) - before, 51);
}
