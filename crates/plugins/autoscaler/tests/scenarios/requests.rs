//! ProvisioningRequests, and the nodes that they bring.

use basalt_api::Kind;
use basalt_autoscaler::{CONSUMES_REQUEST, POD_TEMPLATE, PROVISIONING_REQUEST};
use basalt_testkit::{Lab, ZONE, group, node, pod, queue};
use serde_json::json;

use crate::fixtures::*;

fn consumed<'a>(lab: &'a Lab, pod: &str) -> Option<&'a str> {
    lab.get(Kind::Pod, pod)["metadata"]["annotations"][CONSUMES_REQUEST].as_str()
}

/// A gang of three whole nodes waits, on a pool whose one node is full.
fn with_a_gang() -> Lab {
    let mut lab = pool(ASKING);
    lab.add(pod("running").cpu(4).on("n0"));
    lab.job(group("gang", 3), 3, pod("").cpu(4));
    lab.settle();
    lab
}

#[test]
fn an_application_that_is_not_admitted_asks_for_all_of_its_room_and_keeps_it_for_its_executors() {
    let mut lab = pool(ASKING);
    application(&mut lab, "app", 12);
    lab.settle();
    assert_eq!((lab.phase("app"), pod_sets(&lab)), ("Pending", vec![(1, "2".into()), (5, "2".into())]));
    grow(&mut lab, &["n1", "n2"]);
    answer(&mut lab, "Provisioned");
    lab.add(pod("other").cpu(4).spec(json!({"nodeSelector": {"kubernetes.io/hostname": "n2"}})));
    lab.settle();
    assert_eq!((lab.bound("app"), lab.bound("other")), (1, 0));
    for index in 0..5 {
        lab.add(pod(&format!("app-executor-{index}")).group("app").cpu(2));
    }
    lab.settle();
    assert_eq!((lab.bound("app"), requests(&lab).len(), lab.all(POD_TEMPLATE).count()), (6, 0, 0));
}

#[test]
fn a_group_without_pods_is_split_among_its_members_or_its_gpus_or_to_fit_a_node() {
    let cases = [(group("job", 2), (2, "12")), (group("job", 1), (6, "4")), (group("job", 1).gpu(3), (3, "8"))];
    for (job, (count, cpus)) in cases {
        let mut lab = pool(ASKING);
        lab.add(job.cpu(24));
        lab.settle();
        assert_eq!(pod_sets(&lab), [(count, cpus.into())]);
    }
}

#[test]
fn the_template_says_where_the_pods_can_run_and_only_such_nodes_are_held() {
    let mut lab = pool(ASKING);
    let place = json!({"nodeSelector": {ZONE: "b"}, "tolerations": [{"key": "spot", "operator": "Exists"}]});
    lab.job(group("gang", 2), 2, pod("").cpu(4).spec(place.clone()));
    lab.settle();
    let (_, template) = lab.all(POD_TEMPLATE).next().unwrap();
    for field in ["nodeSelector", "tolerations"] {
        assert_eq!(template["template"]["spec"][field], place[field]);
    }
    lab.add(node("wrong-zone").label(ZONE, "a"));
    lab.add(node("starting").label(ZONE, "b").spec(json!({"taints": [{"key": "not-ready", "effect": "NoSchedule"}]})));
    lab.settle();
    assert_eq!(lab.sample("basalt_provisioned_nodes_held", &[]), Some(0.0));
    lab.add(node("starting").label(ZONE, "b"));
    lab.settle();
    assert_eq!(lab.sample("basalt_provisioned_nodes_held", &[]), Some(1.0));
}

#[test]
fn nodes_that_come_one_by_one_are_held_for_the_gang_also_across_a_restart() {
    let mut lab = with_a_gang();
    let request = requests(&lab);
    assert_eq!((pod_sets(&lab), consumed(&lab, "gang-2")), (vec![(3, "4".into())], Some(request[0].as_str())));
    lab.add(pod("small"));
    grow(&mut lab, &["n1", "n2"]);
    lab.advance(61);
    lab.restart();
    lab.advance(5);
    assert_eq!((requests(&lab), lab.bound("small")), (request, 0));
    assert!(lab.why("small").contains("2 node(s) were provisioned for another job"), "{}", lab.why("small"));
    grow(&mut lab, &["n3", "n4"]);
    assert_eq!((lab.bound("gang"), lab.node_of("small"), requests(&lab).len()), (3, Some("n4"), 0));
}

#[test]
fn a_request_that_was_never_stored_is_replaced_after_a_restart() {
    let mut lab = with_a_gang();
    let old = requests(&lab);
    for name in lab.all(basalt_engine::CONFIG_MAP).map(|(name, _)| name.to_owned()).collect::<Vec<_>>() {
        lab.delete(basalt_engine::CONFIG_MAP, &name);
    }
    lab.now = lab.now + std::time::Duration::from_secs(5);
    lab.restart();
    lab.settle();
    assert_eq!((requests(&lab).len(), lab.all(POD_TEMPLATE).count()), (1, 1));
    assert_ne!(requests(&lab), old);
}

#[test]
fn a_failed_request_is_named_and_made_again_after_a_growing_pause() {
    let mut lab = with_a_gang();
    lab.add(pod("small"));
    grow(&mut lab, &["n1"]);
    for (condition, pause) in [("Failed", 60), ("CapacityRevoked", 120), ("BookingExpired", 240)] {
        let name = requests(&lab).remove(0);
        answer(&mut lab, condition);
        let warning = *lab.warnings("gang").iter().rfind(|it| it.contains("provisioningrequest")).unwrap();
        assert!(warning.contains(&format!("\"{name}\" ended with {condition}: the cloud says so")), "{warning}");
        lab.advance(pause - 1);
        assert_eq!((requests(&lab).len(), consumed(&lab, "gang-0"), lab.bound("small")), (0, None, 1));
        lab.advance(1);
        assert_eq!(requests(&lab).len(), 1);
    }
}

#[test]
fn a_request_ends_when_it_is_not_answered_is_not_used_or_is_deleted() {
    type Ending = fn(&mut Lab);
    let endings: [(Ending, &str); 3] = [
        (|lab| lab.advance(1800), "was not provisioned in time"),
        (
            |lab| {
                answer(lab, "Provisioned");
                lab.advance(600);
            },
            "expired before the job started",
        ),
        (|lab| lab.delete(PROVISIONING_REQUEST, &requests(lab)[0]), "was deleted"),
    ];
    for (ending, words) in endings {
        let mut lab = with_a_gang();
        ending(&mut lab);
        lab.settle();
        assert!(lab.warnings("gang").iter().any(|warning| warning.contains(words)), "{words}");
        assert_eq!((requests(&lab).len(), lab.all(POD_TEMPLATE).count()), (0, 0));
    }
}

#[test]
fn a_deleted_job_takes_its_request_and_its_hold_with_it() {
    let mut lab = with_a_gang();
    lab.add(pod("small"));
    grow(&mut lab, &["n1"]);
    for index in 0..3 {
        lab.delete(Kind::Pod, &format!("gang-{index}"));
    }
    lab.delete(Kind::PodGroup, "gang");
    lab.settle();
    assert_eq!((requests(&lab).len(), lab.bound("small")), (0, 1));
}

#[test]
fn nothing_is_asked_for_that_could_not_be_used() {
    let mut lab = pool(ASKING);
    lab.add(queue("default").spec(json!({"capability": {"cpu": "30"}})));
    lab.add(pod("lone").cpu(8));
    lab.job(group("incomplete", 3), 2, pod("").cpu(4));
    for (name, cpus) in [("too-large", 32), ("first", 12), ("second", 12), ("third", 12)] {
        application(&mut lab, name, cpus);
    }
    lab.advance(5);
    let jobs: Vec<_> = requests(&lab).iter().map(|name| name.split('-').nth(1).unwrap().to_owned()).collect();
    assert_eq!(jobs, ["first", "second"]);
    lab.patch(Kind::Queue, "default", json!({"spec": {"capability": {"cpu": "8"}}}));
    lab.advance(5);
    assert!(requests(&lab).is_empty());
}

#[test]
fn without_the_arguments_nothing_is_watched_or_written() {
    let mut lab = pool("");
    application(&mut lab, "app", 12);
    lab.settle();
    assert!(lab.engine.needs().watches.iter().all(|watch| watch.kind != PROVISIONING_REQUEST));
    assert_eq!((lab.phase("app"), requests(&lab).len()), ("Pending", 0));
}
