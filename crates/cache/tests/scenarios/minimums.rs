//! Where a gang's minimum may be written.

use basalt_testkit::group;

use super::*;

#[test]
fn role_minimums_hold_without_a_min_member() {
    let mut lab = cluster(2);
    let roles = group("gang", 0).spec(json!({"minTaskMember": {"leader": 1, "worker": 2}}));
    lab.job(roles, 3, pod("").annotation("volcano.sh/task-spec", "worker"));
    lab.add(pod("gang-leader").group("gang").annotation("volcano.sh/task-spec", "leader"));
    lab.settle();
    assert_eq!(lab.bound("gang"), 0);
    lab.add(node("n1").cpu(1));
    lab.settle();
    assert_eq!((lab.bound("gang-leader"), lab.bound("gang")), (1, 3));
}

fn job_with_minimum_on_pods(job: Manifest) -> Lab {
    let mut lab = cluster(2);
    lab.add(job);
    for index in 0..3 {
        lab.add(owned(Kind::Job, "fit", index).annotation(MINIMUM, "3"));
    }
    lab.settle();
    lab
}

#[test]
fn a_minimum_on_the_pod_template_holds() {
    let mut lab = job_with_minimum_on_pods(owner(Kind::Job, "fit"));
    assert_eq!(lab.bound("fit"), 0);
    lab.add(node("n1"));
    lab.settle();
    assert_eq!(lab.bound("fit"), 3);
}

#[test]
fn the_owners_minimum_wins_over_the_templates_with_a_warning() {
    let lab = job_with_minimum_on_pods(owner(Kind::Job, "fit").annotation(MINIMUM, "2"));
    assert_eq!(lab.bound("fit"), 2);
    assert_warns(&lab, "fit-0", "is 3 on a pod, but the 2 on its owner holds");
}

#[test]
fn a_minimum_on_a_bare_pod_gets_a_warning() {
    let mut lab = cluster(2);
    lab.add(pod("lone").annotation(MINIMUM, "3"));
    lab.advance(5);
    assert_eq!(lab.bound("lone"), 1);
    assert_warns(&lab, "lone", "no effect on a pod with no owner");
}

#[test]
fn a_group_that_waits_for_a_gated_member_names_the_gate() {
    let mut lab = cluster(2);
    lab.add(group("gang", 2));
    lab.add(pod("gang-0").group("gang").on("n0"));
    lab.add(pod("gang-1").group("gang").spec(json!({"schedulingGates": [{"name": "example.com/data"}]})));
    lab.advance(2);
    assert_warns(&lab, "gang", "example.com/data on pod gang-1");
    lab.patch(Kind::Pod, "gang-1", json!({"spec": {"schedulingGates": null}}));
    lab.advance(2);
    assert_eq!((lab.bound("gang"), lab.phase("gang")), (2, "Running"));
}
