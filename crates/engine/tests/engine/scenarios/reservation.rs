use basalt_api::Kind;
use basalt_testkit::*;
use serde_json::json;

use super::*;

fn reserving(actions: &str, nodes: usize) -> Lab {
    let reservation = "{name: reservation, arguments: {starvationThreshold: 10s, reservationExpiry: 2h}}";
    with_nodes(Lab::new(&policy(actions, &["overcommit", "proportion", reservation])), nodes)
}

fn lasting(lab: &Lab, name: &str, seconds: u32) -> Manifest {
    pod(name).with(json!({"spec": {"activeDeadlineSeconds": seconds}, "status": {"startTime": lab.now}}))
}

#[test]
fn a_reservation_under_a_limit_does_not_keep_an_idle_scheduler_busy() {
    let mut lab = Lab::new(basalt_engine::DEFAULT_POLICY);
    lab.add(node("n0").cpu(8));
    lab.add(queue("team").spec(serde_json::json!({"capability": {"cpu": 6}})));
    lab.job(group("small", 1).queue("team"), 3, pod("").cpu(1));
    lab.settle();
    lab.job(group("large", 6).queue("team"), 6, pod("").cpu(1));
    lab.advance(1000);
    assert_eq!(lab.engine.reserved_nodes().len(), 1);
    assert!(lab.engine.next_wake().is_none_or(|wake| wake.since(lab.now).as_secs() > 60));
}

#[test]
fn small_jobs_cannot_starve_a_gang_even_across_a_restart() {
    let mut lab = reserving(PLACE, 1);
    (0..4).for_each(|index| lab.add(pod(&format!("old-{index}")).on("n0")));
    lab.job(group("gang", 4).cpu(4), 4, pod(""));
    lab.advance(15);
    assert_says(&lab, "gang-0", "room is reserved on 1 node(s)");
    assert!(lab.get(Kind::Pod, "gang-0")["status"]["nominatedNodeName"].is_null());
    for index in 0..4 {
        lab.add(pod(&format!("new-{index}")));
        lab.finish(&format!("old-{index}"));
        if index == 1 {
            lab.restart();
        }
        lab.advance(20);
        assert_eq!(lab.bound("new"), 0);
    }
    assert_eq!(lab.bound("gang"), 4);
}

#[test]
fn only_what_is_sure_to_end_in_time_backfills() {
    let mut lab = reserving(PLACE, 1);
    let start = lab.now + std::time::Duration::from_secs(3600);
    lab.add(lasting(&lab, "old", 3600).on("n0"));
    lab.job(group("gang", 4), 4, pod(""));
    lab.advance(15);
    assert_says(&lab, "gang-0", &format!("expected start {start}"));
    lab.add(lasting(&lab, "long", 7200));
    lab.add(pod("unknown"));
    lab.add(lasting(&lab, "short", 600));
    lab.add(pod("declared").annotation("basalt.sh/expected-runtime", "30m"));
    lab.advance(2);
    assert_eq!(lab.placed("").into_keys().collect::<Vec<_>>(), ["declared", "old", "short"]);
    assert_says(&lab, "long", "reserved for gang");
}

#[test]
fn the_nodes_that_free_soonest_are_reserved() {
    let mut lab = reserving(PLACE, 2);
    lab.add(lasting(&lab, "late", 7200).on("n0"));
    lab.add(lasting(&lab, "soon", 600).on("n1"));
    lab.add(pod("large").cpu(4));
    lab.advance(15);
    lab.job(group("small", 1), 6, pod(""));
    lab.settle();
    assert_eq!((lab.bound("small"), lab.nodes_of("small")), (3, ["n0"].into()));
}

#[test]
fn a_job_that_could_never_run_is_passed_over() {
    let mut lab = reserving(PLACE, 2);
    let deployed = json!({"metadata": {"ownerReferences": [{"kind": "ReplicaSet", "name": "web", "uid": "web", "controller": true}]}});
    lab.add(pod("web").on("n0").with(deployed));
    lab.add(pod("batch").on("n1"));
    lab.job(group("never", 2).priority(100), 2, pod("").cpu(4));
    lab.add(pod("large").cpu(4));
    lab.advance(15);
    lab.job(group("small", 1), 6, pod(""));
    lab.settle();
    assert_eq!(lab.nodes_of("small"), ["n0"].into());
    assert_says(&lab, "large", "room is reserved");
}

#[test]
fn a_reservation_yields_to_higher_priority_and_expires_without_progress() {
    let mut lab = reserving(PLACE, 1);
    lab.add(pod("endless").on("n0"));
    lab.job(group("gang", 4), 4, pod(""));
    lab.advance(15);
    lab.add(pod("urgent").priority(100));
    lab.add(pod("small"));
    lab.advance(7000);
    assert_eq!((lab.bound("urgent"), lab.bound("small")), (1, 0));
    lab.advance(300);
    assert_eq!(lab.bound("small"), 1);
}

#[test]
fn a_backfilled_pod_that_overruns_is_the_first_victim() {
    let mut lab = reserving(EVICT, 1);
    lab.add(lasting(&lab, "old", 600).on("n0"));
    lab.job(group("gang", 4), 4, pod(""));
    lab.advance(15);
    lab.add(pod("liar").annotation("basalt.sh/expected-runtime", "5m"));
    lab.advance(585);
    assert_eq!(lab.bound("liar"), 1);
    lab.finish("old");
    lab.advance(3);
    assert_evicted(&lab, &["liar"]);
    assert_eq!(lab.bound("gang"), 4);
}

#[test]
fn room_under_a_queues_capability_is_reserved_too() {
    let mut lab = reserving(PLACE, 4);
    lab.add(queue("team").spec(json!({"capability": {"cpu": "4"}})));
    lab.add(pod("old").cpu(2).queue("team").on("n0"));
    lab.job(group("gang", 4).queue("team"), 4, pod(""));
    lab.advance(15);
    lab.add(pod("new").queue("team"));
    lab.advance(5);
    lab.finish("old");
    lab.settle();
    assert_eq!((lab.bound("gang"), lab.bound("new")), (4, 0));
}

#[test]
fn an_sla_is_kept_by_the_same_mechanism() {
    let mut lab = with_nodes(Lab::new(&policy(PLACE, &["sla"])), 1);
    lab.add(pod("old").on("n0"));
    lab.job(group("gang", 4).annotation("sla-waiting-time", "1m"), 4, pod(""));
    lab.advance(30);
    lab.add(pod("early"));
    lab.advance(40);
    lab.add(pod("late"));
    lab.settle();
    assert_eq!((lab.bound("early"), lab.bound("late")), (1, 0));
}

#[test]
fn a_group_that_gets_its_pods_only_once_admitted_does_not_starve() {
    let mut lab = reserving(PLACE, 1);
    (0..4).for_each(|index| lab.add(pod(&format!("old-{index}")).on("n0")));
    lab.add(group("gang", 4).cpu(4));
    lab.advance(15);
    for index in 0..4 {
        lab.add(pod(&format!("new-{index}")));
        lab.finish(&format!("old-{index}"));
        lab.advance(2);
        assert_eq!(lab.bound("new"), 0);
    }
    assert_eq!(lab.phase("gang"), "Inqueue");
    (0..4).for_each(|index| lab.add(pod(&format!("gang-{index}")).group("gang")));
    lab.advance(2);
    assert_eq!(lab.bound("gang"), 4);
}

#[test]
fn starving_spark_drivers_still_do_not_fill_the_queue() {
    let mut lab = reserving(PLACE, 1);
    ["a", "b", "c"].into_iter().for_each(|name| lab.job(group(name, 1).cpu(4), 1, pod("")));
    lab.advance(60);
    (1..4).for_each(|index| lab.add(pod(&format!("a-{index}")).group("a")));
    lab.advance(2);
    assert_eq!(["a", "b", "c"].map(|name| lab.bound(name)), [4, 0, 0]);
    (0..4).for_each(|index| lab.finish(&format!("a-{index}")));
    lab.advance(60);
    assert_eq!(["b", "c"].map(|name| lab.bound(name)), [1, 0]);
}

#[test]
fn two_reservations_under_one_limit_do_not_wait_for_each_other() {
    let reservation = "{name: reservation, arguments: {starvationThreshold: 10s, maxReservations: 2}}";
    for has_pods in [true, false] {
        let mut lab = with_nodes(Lab::new(&policy(PLACE, &["overcommit", "proportion", reservation])), 4);
        lab.add(queue("team").spec(json!({"capability": {"cpu": "4"}})));
        lab.add(pod("old").cpu(2).queue("team").on("n0"));
        for name in ["first", "second"] {
            lab.job(group(name, 4).cpu(4).queue("team"), if has_pods { 4 } else { 0 }, pod(""));
            lab.advance(15);
        }
        assert_eq!(lab.sample("basalt_reservations", &[]), Some(2.0));
        lab.finish("old");
        lab.advance(5);
        assert_eq!(["first", "second"].map(|name| lab.phase(name) == "Pending"), [false, true]);
    }
}

#[test]
fn siblings_leave_room_under_a_parent_for_a_starving_gang() {
    let reservation = "{name: reservation, arguments: {starvationThreshold: 10s}}";
    let mut lab = with_nodes(Lab::new(&policy(PLACE, &["{name: capacity, enableHierarchy: true}", reservation])), 4);
    lab.add(queue("lab").spec(json!({"capability": {"cpu": "4"}})));
    for name in ["a", "b"] {
        lab.add(queue(name).spec(json!({"parent": "lab"})));
    }
    lab.add(pod("old").cpu(2).queue("b").on("n0"));
    lab.job(group("gang", 4).queue("a"), 4, pod(""));
    lab.advance(15);
    lab.add(pod("new").queue("b"));
    lab.advance(5);
    lab.finish("old");
    lab.advance(2);
    assert_eq!((lab.bound("gang"), lab.bound("new")), (4, 0));
}

#[test]
fn a_gang_outlasts_jobs_that_run_for_longer_than_the_expiry() {
    let mut lab = reserving(PLACE, 1);
    lab.add(pod("job-0").cpu(2));
    lab.settle();
    lab.job(group("gang", 4), 4, pod(""));
    let mut running = vec![("job-0".to_owned(), -5)];
    for hour in 0..200 {
        lab.add(pod(&format!("job-{}", hour + 1)).cpu(2));
        for (name, _) in running.extract_if(.., |(_, started)| hour - *started >= 10) {
            lab.finish(&name);
        }
        lab.advance(3600);
        for name in lab.placed("job").into_keys() {
            if running.iter().all(|(known, _)| known != name) {
                running.push((name.to_owned(), hour));
            }
        }
        if lab.bound("gang") == 4 {
            return;
        }
    }
    panic!("the gang starved: {}", lab.why("gang-0"));
}

#[test]
fn a_tenant_cannot_ask_for_a_shorter_sla_than_the_policy_allows() {
    let mut lab = with_nodes(Lab::new(&policy(PLACE, &["{name: sla, arguments: {sla-shortest-waiting-time: 1h}}"])), 1);
    lab.job(group("patient", 1).annotation("sla-waiting-time", "1h"), 1, pod("").cpu(4));
    lab.job(group("pushy", 1).annotation("sla-waiting-time", "1s"), 1, pod("").cpu(4));
    lab.settle();
    assert_eq!((lab.bound("patient"), lab.bound("pushy")), (1, 0));
}

#[test]
fn a_gang_above_its_share_keeps_its_turn_for_as_long_as_it_waited() {
    let mut lab = reserving(EVICT, 1);
    lab.add(queue("a"));
    lab.add(queue("b"));
    lab.add(lasting(&lab, "old", 600).queue("b").on("n0"));
    lab.job(group("gang", 4).queue("a"), 4, pod(""));
    lab.advance(600);
    lab.finish("old");
    lab.add(pod("owner").queue("b"));
    lab.advance(580);
    assert_eq!((lab.bound("gang"), lab.bound("owner")), (4, 0));
    lab.advance(40);
    assert_eq!(lab.bound("owner"), 1);
}
