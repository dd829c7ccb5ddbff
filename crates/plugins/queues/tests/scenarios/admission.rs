use basalt_api::{Event, Kind, ObjectRef};
use basalt_testkit::{EVICT, Lab, PLACE, group, node, object, pod, queue};
use serde_json::json;

use crate::{NESTED, capped, cluster, deserving, run};

fn admitted<const N: usize>(lab: &mut Lab, groups: [&str; N]) -> [bool; N] {
    lab.advance(5);
    groups.map(|group| matches!(lab.phase(group), "Inqueue" | "Running"))
}

#[test]
fn minimums_keep_drivers_from_filling_a_queue() {
    let mut lab = cluster(PLACE, &["proportion"], 32);
    lab.add(capped("q", 8));
    for name in ["first", "second"] {
        lab.job(group(name, 1).queue("q").cpu(6), 1, pod(""));
    }
    assert_eq!(admitted(&mut lab, ["first", "second"]), [true, false]);
    assert_eq!(lab.reason("second-0"), "WaitingForQuota");
    lab.finish("first-0");
    lab.settle();
    assert_eq!(lab.bound("second"), 1);
}

#[test]
fn a_deleted_group_lets_the_next_one_in() {
    for plugin in ["proportion", "capacity", NESTED, "overcommit"] {
        let mut lab = cluster(PLACE, &[plugin], 8);
        lab.add(group("first", 1).cpu(6));
        lab.add(group("second", 1).cpu(6));
        assert_eq!(admitted(&mut lab, ["first", "second"]), [true, false], "{plugin}");
        lab.delete(Kind::PodGroup, "first");
        lab.settle();
        assert_eq!(lab.phase("second"), "Inqueue", "{plugin}");
    }
}

#[test]
fn a_job_that_cannot_be_placed_keeps_nobody_out() {
    let mut lab = cluster(PLACE, &["proportion"], 4);
    lab.add(node("n2"));
    lab.add(capped("q", 8));
    lab.job(group("big", 1).queue("q").cpu(6), 1, pod("").cpu(6));
    lab.job(group("small", 1).queue("q").cpu(3), 1, pod("").cpu(3));
    lab.settle();
    assert_eq!(lab.bound("small"), 1);
}

#[test]
fn overcommit_admits_up_to_its_factor_of_the_cluster() {
    let mut lab = cluster(PLACE, &["{name: overcommit, arguments: {overcommit-factor: 1.5}}"], 10);
    lab.add(pod("foreign").cpu(3).on("n1").spec(json!({"schedulerName": "other"})));
    lab.add(group("a", 1).cpu(10));
    lab.add(group("b", 1).cpu(1));
    assert_eq!(admitted(&mut lab, ["a", "b"]), [true, false]);
    lab.add(node("n2"));
    lab.settle();
    assert_eq!(lab.phase("b"), "Inqueue");
}

#[test]
fn resource_quota_keys_in_a_minimum_are_not_resources() {
    let mut lab = cluster(PLACE, &["overcommit", "proportion"], 4);
    lab.add(group("g", 1).cpu(1).resource("requests.cpu", 1).resource("limits.cpu", 2).resource("count/pods", 1));
    assert_eq!(admitted(&mut lab, ["g"]), [true]);
}

#[test]
fn a_full_cluster_admits_groups_without_pods_up_to_their_queues_share() {
    for plugin in ["proportion", "capacity", NESTED] {
        let mut lab = cluster(EVICT, &["overcommit", plugin], 8);
        lab.add(deserving("a", 4));
        lab.add(deserving("b", 4));
        run(&mut lab, "a", 8);
        for name in ["x", "y", "z"] {
            lab.add(group(name, 2).queue("b").cpu(2));
        }
        assert_eq!(admitted(&mut lab, ["x", "y", "z"]), [true, true, false], "{plugin}");
        assert_eq!(lab.evicted.len(), 0);
    }
}

#[test]
fn a_refused_group_is_admitted_once_its_queue_deserves_the_room() {
    let mut lab = cluster(EVICT, &["overcommit", "capacity"], 8);
    lab.add(deserving("a", 4));
    lab.add(queue("b"));
    run(&mut lab, "a", 8);
    lab.add(group("x", 2).queue("b").cpu(4));
    assert_eq!(admitted(&mut lab, ["x"]), [false]);
    lab.patch(Kind::Queue, "b", json!({"spec": {"deserved": {"cpu": "4"}}}));
    assert_eq!(admitted(&mut lab, ["x"]), [true]);
}

fn with_resource_quota(used: u32) -> Lab {
    let mut lab = cluster(PLACE, &["resourcequota"], 32);
    let books = json!({"spec": {"hard": {"requests.cpu": "8"}}, "status": {"used": {"requests.cpu": used}}});
    lab.add(object(Kind::ResourceQuota, "team").with(books));
    lab
}

#[test]
fn a_resource_quota_counts_its_use_and_admitted_groups_in_its_namespace_only() {
    let mut lab = with_resource_quota(2);
    lab.add(group("a", 1).cpu(4));
    lab.add(group("b", 1).cpu(4));
    lab.add(group("c", 1).cpu(4).namespace("other"));
    assert_eq!(admitted(&mut lab, ["a", "b", "other/c"]), [true, false, true]);
    lab.patch(Kind::ResourceQuota, "team", json!({"status": {"used": {"requests.cpu": "0"}}}));
    lab.settle();
    assert_eq!(lab.phase("b"), "Inqueue");
}

#[test]
fn a_resource_quota_does_not_count_existing_pods_twice() {
    let mut lab = with_resource_quota(6);
    lab.job(group("a", 6).cpu(6), 6, pod(""));
    lab.settle();
    assert_eq!(lab.bound("a"), 6);
}

#[test]
fn a_resource_quota_that_cannot_be_read_keeps_groups_out() {
    let mut lab = cluster(PLACE, &["resourcequota"], 32);
    let object = ObjectRef::named(Kind::ResourceQuota, "default", "team");
    lab.engine.apply(Event::Undecodable { object: object.clone(), node: None, error: "bad quantity".into() });
    lab.job(group("a", 1).cpu(1), 1, pod(""));
    lab.add(group("b", 1).cpu(1).namespace("other"));
    assert_eq!(admitted(&mut lab, ["a", "other/b"]), [false, true]);
    assert!(lab.why("a-0").contains("\"team\" cannot be read"), "{}", lab.why("a-0"));
    lab.engine.apply(Event::Deleted(object));
    lab.engine.apply(Event::Unlistable { kind: Kind::ResourceQuota, error: "forbidden".into() });
    assert_eq!(admitted(&mut lab, ["a"]), [false]);
    lab.engine.apply(Event::Listed(Kind::ResourceQuota));
    assert_eq!(admitted(&mut lab, ["a"]), [true]);
}
