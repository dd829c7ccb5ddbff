use basalt_api::Kind;
use basalt_testkit::*;
use serde_json::json;

use super::*;

const MOVING: &str = "enqueue, allocate, consolidate, preempt, reclaim, backfill";

/// Each node has 8 GPUs and one replica of the given size, which `change` may alter.
fn fragmented(sizes: &[u32], change: impl Fn(&Lab, Manifest) -> Manifest) -> Lab {
    let mut lab = Lab::new(&policy(MOVING, &["proportion"]));
    lab.recreate = true;
    for (index, size) in sizes.iter().enumerate() {
        let name = format!("n{index}");
        lab.add(node(&name).cpu(32).gpu(8));
        let replica = owned_by("ReplicaSet", &format!("set-{index}"), pod(&format!("small-{index}")));
        lab.add(change(&lab, replica.gpu(*size).on(&name)));
    }
    lab
}

#[test]
fn the_least_work_moves_and_its_new_place_is_held() {
    let mut lab = fragmented(&[2, 1], |_, pod| pod);
    lab.recreate = false;
    lab.add(pod("whole").gpu(8));
    lab.advance(2);
    assert_evicted(&lab, &["small-1"]);
    lab.add(pod("greedy").gpu(6));
    lab.advance(2);
    lab.add(owned_by("ReplicaSet", "set-1", pod("small-1r")).gpu(1));
    lab.advance(10);
    assert_eq!([lab.node_of("whole"), lab.node_of("small-1r"), lab.node_of("greedy")], [Some("n1"), Some("n0"), None]);
}

#[test]
fn nothing_moves_that_would_not_come_back_is_protected_or_has_run_too_long() {
    let changes: [fn(&Lab, Manifest) -> Manifest; 4] = [
        |_, pod| pod.with(json!({"metadata": {"ownerReferences": null}})),
        |_, pod| pod.annotation("volcano.sh/preemptable", "false"),
        |_, pod| pod.priority(5),
        |lab, pod| started_ago(lab, 100 * 3600, pod),
    ];
    for change in changes {
        let mut lab = fragmented(&[1, 1], change);
        lab.add(pod("whole").gpu(8));
        lab.advance(10);
        assert_evicted(&lab, &[]);
    }
}

#[test]
fn a_pod_that_has_nowhere_to_go_stays_and_another_moves() {
    let pin = |_: &Lab, pod: Manifest| match pod.name() {
        "small-0" => pod.spec(json!({"nodeSelector": {HOST: "n0"}})),
        _ => pod,
    };
    let mut lab = fragmented(&[1, 2], pin);
    lab.add(pod("whole").gpu(8));
    lab.advance(10);
    assert_evicted(&lab, &["small-1"]);
    assert_eq!(lab.node_of("whole"), Some("n1"));
}

#[test]
fn a_pod_is_not_moved_back() {
    let mut lab = fragmented(&[1, 2], |_, pod| pod);
    lab.add(pod("first").gpu(8));
    lab.advance(10);
    assert_evicted(&lab, &["small-0"]);
    lab.delete(Kind::Pod, "first");
    lab.delete(Kind::Pod, "small-1");
    lab.add(pod("second").gpu(8).spec(json!({"nodeSelector": {HOST: "n1"}})));
    lab.advance(600);
    assert_evicted(&lab, &["small-0"]);
}

#[test]
fn moves_keep_to_their_rate() {
    let mut lab = fragmented(&[1; 4], |_, pod| pod);
    lab.reload(&(policy(MOVING, &[]) + "configurations: [{name: consolidate, arguments: {maxMovesPerMinute: 1}}]"));
    lab.job(group("whole", 1), 2, pod("").gpu(8));
    lab.advance(59);
    assert_eq!(lab.bound("whole"), 1);
    lab.advance(2);
    assert_eq!(lab.bound("whole"), 2);
}
