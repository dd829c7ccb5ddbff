use basalt_api::Kind;
use basalt_testkit::*;
use serde_json::json;

use super::*;

#[test]
fn the_default_and_root_queues_are_supplied_and_opened() {
    let mut lab = cluster(PLACE, 1);
    lab.add(pod("a").cpu(3));
    lab.advance(2);
    for name in ["default", "root"] {
        let status = &lab.get(Kind::Queue, name)["status"];
        assert_eq!((&status["state"], &status["allocated"]["cpu"]), (&json!("Open"), &json!("3")), "{name}");
    }
}

#[test]
fn a_closed_queue_admits_nothing_and_summons_no_autoscaler() {
    let mut lab = cluster(PLACE, 1);
    lab.add(queue("shut").with(json!({"status": {"state": "Closed"}})));
    lab.job(group("job", 1).queue("shut"), 1, pod(""));
    lab.settle();
    assert_eq!(
        (lab.reason("job-0"), lab.why("job-0"), lab.phase("job")),
        ("WaitingForQuota", "queue \"shut\" is closed", "Pending")
    );
    lab.patch(Kind::Queue, "shut", json!({"status": {"state": "Open"}}));
    lab.settle();
    assert_eq!(lab.bound("job"), 1);
}

#[test]
fn min_resources_keep_spark_drivers_from_filling_the_queue() {
    let mut lab = cluster(PLACE, 1);
    ["first", "second"]
        .into_iter()
        .for_each(|name| lab.job(group(name, 1).cpu(4).resource("requests.cpu", 4), 1, pod("")));
    lab.settle();
    assert_eq!((lab.bound("first"), lab.bound("second"), lab.phase("second")), (1, 0, "Pending"));
    lab.finish("first-0");
    lab.settle();
    assert_eq!(lab.bound("second"), 1);
}

#[test]
fn a_finished_group_holds_nothing_after_its_pods_are_gone() {
    let mut lab = cluster(PLACE, 1);
    lab.job(group("done", 1).cpu(4), 1, pod(""));
    lab.settle();
    lab.finish("done-0");
    lab.settle();
    lab.delete(Kind::Pod, "done-0");
    lab.add(group("next", 1).cpu(4));
    lab.settle();
    assert_eq!((lab.phase("done"), lab.phase("next")), ("Completed", "Inqueue"));
}

#[test]
fn an_admitted_job_that_cannot_be_placed_stops_keeping_others_out() {
    let mut lab = cluster(PLACE, 2);
    lab.job(group("big", 1).cpu(6), 1, pod("").cpu(6));
    lab.add(group("small", 1).cpu(4));
    lab.settle();
    assert_eq!((lab.phase("big"), lab.phase("small")), ("Inqueue", "Inqueue"));
}

#[test]
fn a_group_that_another_scheduler_runs_is_left_alone() {
    let mut lab = cluster(PLACE, 1);
    let status = json!({"phase": "Running", "running": 1});
    lab.job(
        group("theirs", 1).with(json!({"status": status})),
        1,
        pod("").on("n0").spec(json!({"schedulerName": "other"})),
    );
    lab.advance(5);
    assert_eq!(lab.get(Kind::PodGroup, "theirs")["status"], status);
}

#[test]
fn a_limit_is_the_blocker_only_if_more_nodes_would_not_help() {
    let mut lab = cluster(PLACE, 1);
    lab.add(queue("small").spec(json!({"capability": {"cpu": "2"}})));
    lab.add(pod("running").cpu(4).on("n0"));
    lab.add(pod("capped").cpu(3).queue("small"));
    lab.add(pod("crowded").queue("small"));
    lab.settle();
    assert_eq!((lab.reason("capped"), lab.reason("crowded")), ("WaitingForQuota", "Unschedulable"));
    assert_says(&lab, "capped", "queue \"small\" would pass its capability of 2 cpu");
    assert_says(&lab, "crowded", "Insufficient cpu");
}

#[test]
fn pods_that_no_node_could_take_claim_no_share() {
    let mut lab = cluster(PLACE, 1);
    ["a", "b"].into_iter().for_each(|name| lab.add(queue(name)));
    lab.add(pod("picky").cpu(2).queue("a").spec(json!({"nodeSelector": {"absent": "label"}})));
    lab.job(group("b", 1).queue("b"), 4, pod(""));
    lab.settle();
    assert_eq!(lab.bound("b"), 4);
}

#[test]
fn a_pod_that_requests_nothing_needs_backfill() {
    let mut lab = cluster("enqueue, allocate", 1);
    lab.add(pod("free").cpu(0));
    lab.settle();
    assert_says(&lab, "free", "lacks the backfill action");
    lab.reload(&policy(PLACE, &[]));
    lab.settle();
    assert_eq!(lab.bound("free"), 1);
}

#[test]
fn a_pod_that_wants_a_share_of_a_gpu_is_refused_aloud() {
    let mut lab = cluster(PLACE, 0);
    lab.add(node("n0").resource("volcano.sh/vgpu-number", 8));
    lab.add(pod("shared").resource("volcano.sh/vgpu-number", 1));
    lab.settle();
    assert_says(&lab, "shared", "deviceshare");
}
