//! Pods that cannot be evicted.

use basalt_api::Kind;
use basalt_testkit::{EVICT, Lab, Manifest, group, object, pod, queue};
use serde_json::json;

use crate::{EVERY_FIELD, below, bound, cluster, deserving};

const PREEMPTABLE: &str = "volcano.sh/preemptable";
const WITHIN_SHARE: &str = "basalt.sh/protected-within-share";

fn submit_unevictable(lab: &mut Lab, queue: &str, pods: usize) {
    lab.job(group("safe", 1).queue(queue), pods, pod("").annotation(PREEMPTABLE, "false"));
}

#[test]
fn they_stay_off_what_others_deserve_however_they_are_marked() {
    type Mark = fn(Manifest, Manifest) -> (Manifest, Manifest);
    let marks: [Mark; 4] = [
        |group, pod| (group, pod.annotation(PREEMPTABLE, "false")),
        |group, pod| (group.annotation(PREEMPTABLE, "false"), pod),
        |group, pod| (group, pod.label("quota.scheduling.koordinator.sh/preemptible", "false")),
        |group, pod| (group, pod.annotation("volcano.sh/cooldown-time", "48h")),
    ];
    for mark in marks {
        let mut lab = cluster(EVICT, &["capacity"], 5);
        lab.add(deserving("a", 1));
        lab.add(deserving("idle", 3));
        let (group, member) = mark(group("safe", 1).queue("a"), pod(""));
        lab.job(group, 4, member);
        lab.add(pod("plain").queue("a"));
        assert_eq!(bound(&mut lab, ["safe", "plain"]), [2, 1]);
        assert!(lab.why("safe-3").contains("unevictable"), "{}", lab.why("safe-3"));
        lab.delete(Kind::Queue, "idle");
        assert_eq!(bound(&mut lab, ["safe"]), [4]);
    }
}

#[test]
fn so_do_those_under_a_budget_that_allows_no_eviction() {
    let mut lab = cluster(EVICT, &["capacity", "pdb"], 4);
    lab.add(deserving("a", 1));
    lab.add(deserving("idle", 3));
    lab.job(group("safe", 1).queue("a"), 4, pod("").label("app", "db"));
    let spec = json!({"maxUnavailable": 0, "selector": {"matchLabels": {"app": "db"}}});
    lab.add(object(Kind::PodDisruptionBudget, "db").spec(spec));
    assert_eq!(bound(&mut lab, ["safe"]), [1]);
    lab.patch(Kind::PodDisruptionBudget, "db", json!({"spec": {"maxUnavailable": 1}}));
    assert_eq!(bound(&mut lab, ["safe"]), [4]);
}

#[test]
fn an_annotation_holds_them_to_a_share_by_weight_while_the_others_are_idle() {
    for (value, expected, warnings) in [("false", 8, 0), ("true", 2, 0), ("yes please", 2, 1)] {
        let mut lab = cluster(EVICT, &["proportion"], 8);
        lab.add(queue("a").annotation(WITHIN_SHARE, value));
        lab.add(queue("idle").spec(json!({"weight": 3})));
        submit_unevictable(&mut lab, "a", 8);
        assert_eq!(bound(&mut lab, ["safe"]), [expected], "{value}");
        let views = lab.engine.views().queues;
        assert_eq!((lab.warnings("a").len(), views[0].faults.len()), (warnings, warnings));
        lab.patch(Kind::Queue, "idle", json!({"spec": {"weight": 1}}));
        assert_eq!(bound(&mut lab, ["safe"]), [expected.max(4)], "{value}");
    }
}

#[test]
fn a_parents_annotation_binds_its_children() {
    let mut lab = cluster(EVICT, &[EVERY_FIELD], 16);
    lab.add(deserving("team", 4).annotation(WITHIN_SHARE, "true"));
    lab.add(queue("a").spec(below("team")).annotation(WITHIN_SHARE, "false"));
    lab.add(queue("b").spec(below("team")));
    submit_unevictable(&mut lab, "a", 8);
    assert_eq!(bound(&mut lab, ["safe"]), [2]);
}
