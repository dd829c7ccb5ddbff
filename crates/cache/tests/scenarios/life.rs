//! A gang from its start to its end.

use basalt_testkit::group;

use super::*;

fn running_gang(size: usize) -> Lab {
    let mut lab = cluster(size as u32);
    lab.job(group("gang", size as u32).cpu(size), size, pod(""));
    lab.advance(1);
    assert_eq!((lab.bound("gang"), lab.phase("gang")), (size, "Running"));
    lab
}

#[test]
fn evicted_members_that_exit_cleanly_have_not_succeeded() {
    let mut lab = running_gang(4);
    (lab.linger, lab.recreate) = (true, true);
    lab.add(pod("high").cpu(2).priority(100));
    lab.settle();
    assert_eq!(lab.evicted.len(), 4);
    for name in lab.evicted.clone() {
        lab.finish(&name);
    }
    lab.advance(1);
    assert_eq!((lab.bound("high"), lab.bound("gang")), (1, 0));
    lab.restart();
    lab.advance(1);
    assert_eq!(lab.bound("gang"), 0);
}

#[test]
fn a_success_outlasts_its_pod_and_a_restart() {
    for restarts in [0, 1, 2] {
        let mut lab = running_gang(4);
        for name in ["gang-0", "gang-1"] {
            lab.finish(name);
            lab.advance(1);
            lab.patch(Kind::Pod, name, json!({"metadata": {"deletionTimestamp": lab.now}}));
            lab.delete(Kind::Pod, name);
            if restarts == 2 {
                lab.restart();
            }
            lab.advance(1);
        }
        assert_eq!(lab.phase("gang"), "Running");
        assert_eq!(lab.get(Kind::PodGroup, "gang")["status"]["succeeded"], 2);
        fail(&mut lab, "gang-2");
        if restarts > 0 {
            lab.restart();
        }
        lab.add(pod("again").group("gang"));
        lab.advance(1);
        assert_eq!(lab.bound("again"), 1, "{restarts} restarts");
    }
}

#[test]
fn a_deleted_success_stands_in_for_its_role() {
    let mut lab = cluster(3);
    lab.add(group("gang", 3).spec(json!({"minTaskMember": {"loader": 1, "worker": 2}})));
    let member = |name, role| pod(name).group("gang").annotation("volcano.sh/task-spec", role);
    for (name, role) in [("loader", "loader"), ("worker-0", "worker"), ("worker-1", "worker")] {
        lab.add(member(name, role));
    }
    lab.settle();
    lab.finish("loader");
    lab.delete(Kind::Pod, "loader");
    fail(&mut lab, "worker-0");
    lab.add(member("worker-2", "worker"));
    lab.settle();
    assert_eq!(lab.bound("worker"), 2);
}

#[test]
fn a_jobs_own_status_tells_of_successes_and_of_indexes_that_failed_for_good() {
    for status in [json!({"succeeded": 3}), json!({"succeeded": 1, "failedIndexes": "2-3"})] {
        let mut lab = cluster(4);
        lab.add(owner(Kind::Job, "fit").annotation(MINIMUM, "4"));
        lab.add(owned(Kind::Job, "fit", 0));
        lab.settle();
        assert_eq!(lab.bound("fit"), 0);
        lab.patch(Kind::Job, "fit", json!({"status": status}));
        lab.settle();
        assert_eq!(lab.bound("fit"), 1);
    }
}

#[test]
fn a_group_that_runs_again_starts_whole() {
    for successes in [1, 3] {
        let mut lab = running_gang(3);
        for index in 0..3 {
            let name = format!("gang-{index}");
            if index < successes {
                lab.finish(&name);
            }
            lab.advance(1);
            lab.delete(Kind::Pod, &name);
        }
        lab.add(pod("other").on("n0"));
        for index in 0..3 {
            lab.add(pod(&format!("next-{index}")).group("gang"));
        }
        lab.advance(1);
        assert_eq!(lab.bound("next"), 0, "{successes} successes");
    }
}

#[test]
fn a_running_group_that_loses_a_member_is_unknown_until_it_is_whole() {
    for lose in [fail, |lab: &mut Lab, name: &str| lab.delete(Kind::Pod, name)] {
        let mut lab = running_gang(2);
        lose(&mut lab, "gang-1");
        lab.advance(1);
        assert_eq!(lab.phase("gang"), "Unknown");
        lab.restart();
        lab.advance(3600);
        assert_eq!((lab.phase("gang"), lab.bound("gang")), ("Unknown", 1));
        lab.add(pod("gang-2").group("gang"));
        lab.advance(1);
        assert_eq!(lab.phase("gang"), "Running");
    }
}

#[test]
fn a_group_whose_pods_are_gone_keeps_nobody_out() {
    for restarts in [false, true] {
        let mut lab = running_gang(1);
        lab.delete(Kind::Pod, "gang-0");
        lab.advance(1);
        if restarts {
            lab.restart();
        }
        lab.job(group("new", 1).cpu(1), 1, pod(""));
        lab.advance(1);
        assert_eq!(lab.bound("new"), 1);
    }
}

#[test]
fn a_group_whose_waiting_pods_are_deleted_keeps_nobody_out() {
    let mut lab = cluster(4);
    lab.job(group("stuck", 1).cpu(4), 1, pod("").spec(json!({"nodeSelector": {"no": "where"}})));
    lab.advance(1);
    assert_eq!(lab.phase("stuck"), "Inqueue");
    lab.delete(Kind::Pod, "stuck-0");
    lab.advance(1);
    lab.job(group("new", 1).cpu(4), 1, pod(""));
    lab.advance(1);
    assert_eq!(lab.bound("new"), 1);
}

#[test]
fn a_deployment_with_a_minimum_rolls() {
    let revision = |name, replicas: u32| {
        let set = owner(Kind::ReplicaSet, name).spec(json!({"replicas": replicas}));
        set.annotation(MINIMUM, "2").annotation("deployment.kubernetes.io/desired-replicas", "2")
    };
    for has_volcanos_group in [false, true] {
        let mut lab = cluster(3);
        lab.add(revision("old", 2));
        lab.add(owned(Kind::ReplicaSet, "old", 0));
        lab.settle();
        assert_eq!(lab.bound("old"), 0);
        lab.add(owned(Kind::ReplicaSet, "old", 1));
        lab.settle();
        lab.add(revision("new", 1));
        let mut surge = owned(Kind::ReplicaSet, "new", 0);
        if has_volcanos_group {
            lab.add(group("podgroup-new", 2).cpu(2));
            surge = surge.group("podgroup-new");
        }
        lab.add(surge);
        lab.settle();
        assert_eq!((lab.bound("old"), lab.bound("new")), (2, 1));
    }
}

#[test]
fn a_gang_whose_pods_are_all_made_anew_keeps_its_place_in_line() {
    let mut lab = cluster(2);
    lab.add(pod("blocker").cpu(2).on("n0"));
    lab.add(owner(Kind::Job, "early").annotation(MINIMUM, "2"));
    lab.advance(60);
    lab.add(pod("later").cpu(2));
    lab.advance(60);
    for index in 0..2 {
        lab.add(owned(Kind::Job, "early", index));
    }
    lab.finish("blocker");
    lab.advance(1);
    assert_eq!((lab.bound("early"), lab.bound("later")), (2, 0));
}
