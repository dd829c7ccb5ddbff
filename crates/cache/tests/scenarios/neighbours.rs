//! Other schedulers' pods, and what kubelets and agents say about their nodes.

use basalt_testkit::group;

use super::*;

fn foreign(name: &str) -> Manifest {
    pod(name).spec(json!({"schedulerName": "other"}))
}

#[test]
fn another_schedulers_waiting_group_is_left_alone() {
    for phase in ["Pending", "Inqueue"] {
        let mut lab = cluster(8);
        lab.job(group("theirs", 2).cpu(8).with(json!({"status": {"phase": phase}})), 2, foreign("").cpu(4));
        let before = lab.get(Kind::PodGroup, "theirs").clone();
        lab.job(group("ours", 1).cpu(4), 1, pod("").cpu(4));
        lab.advance(5);
        assert_eq!((lab.bound("ours"), lab.get(Kind::PodGroup, "theirs")), (1, &before));
    }
}

fn nominee(priority: i32) -> Manifest {
    foreign("nominee").cpu(3).priority(priority).with(json!({"status": {"nominatedNodeName": "n0"}}))
}

#[test]
fn nominated_room_is_kept_from_pods_of_no_higher_priority() {
    for (priority, bound) in [(99, 1), (100, 1), (101, 4)] {
        let mut lab = cluster(4);
        lab.add(nominee(100));
        for index in 0..4 {
            lab.add(pod(&format!("batch-{index}")).priority(priority));
        }
        lab.advance(2);
        assert_eq!(lab.bound("batch"), bound, "priority {priority}");
    }
}

#[test]
fn nominated_room_is_free_once_the_nomination_ends() {
    let endings = [json!({"status": {"nominatedNodeName": null}}), json!({"spec": {"nodeName": "elsewhere"}})];
    for ending in endings.into_iter().map(Some).chain([None]) {
        let mut lab = cluster(4);
        lab.add(nominee(100));
        lab.add(pod("batch").cpu(2));
        lab.advance(2);
        assert_says(&lab, "batch", "nominated for another scheduler's pod");
        match ending {
            Some(patch) => lab.patch(Kind::Pod, "nominee", patch),
            None => lab.delete(Kind::Pod, "nominee"),
        }
        lab.settle();
        assert_eq!(lab.bound("batch"), 1);
    }
}

#[test]
fn a_pod_needs_a_node_that_declares_its_features() {
    let container = |field: &str, value| json!({"initContainers": [{"name": "setup", field: [value]}]});
    let features = [
        (
            "RestartAllContainersOnContainerExits",
            container("restartPolicyRules", json!({"action": "RestartAllContainers"})),
        ),
        ("VolumeBindMountOptions", container("volumeMounts", json!({"name": "data", "bindMountOptions": ["noexec"]}))),
        ("UserNamespacesHostNetworkSupport", json!({"hostNetwork": true, "hostUsers": false})),
    ];
    for (feature, spec) in features {
        let mut lab = cluster(4);
        lab.add(pod("plain"));
        lab.add(pod("modern").spec(spec));
        lab.settle();
        assert_eq!((lab.bound("plain"), lab.bound("modern")), (1, 0));
        assert_says(&lab, "modern", feature);
        lab.patch(Kind::Node, "n0", json!({"status": {"declaredFeatures": [feature]}}));
        lab.settle();
        assert_eq!(lab.bound("modern"), 1);
    }
}

#[test]
fn oversubscription_adds_to_a_node() {
    for (millicores, bound) in [("2000", 6), ("plenty", 4)] {
        let mut lab = cluster(4);
        let annotated = json!({"metadata": {"annotations": {"volcano.sh/oversubscription-cpu": millicores}}});
        lab.patch(Kind::Node, "n0", annotated);
        lab.patch(Kind::Node, "n0", json!({"metadata": {"labels": {"any": "change"}}}));
        lab.job(group("many", 1), 8, pod(""));
        lab.settle();
        assert_eq!((lab.bound("many"), lab.warnings("n0").len()), (bound, usize::from(bound == 4)));
    }
}
