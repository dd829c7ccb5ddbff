use basalt_api::{Decision, Kind, Lane};
use basalt_testkit::*;
use serde_json::json;

use super::*;

fn binds(lab: &Lab) -> impl Iterator<Item = &str> {
    lab.decisions.iter().filter_map(|decision| match decision {
        Decision::Bind(bind) => Some(bind.node.as_str()),
        _ => None,
    })
}

#[test]
fn a_refused_pod_shows_why_and_leaves_its_room_to_others() {
    let mut lab = cluster(PLACE, 1);
    lab.refused.insert("refused".into());
    lab.add(pod("refused").cpu(4).priority(100));
    lab.add(pod("other").cpu(4));
    lab.settle();
    assert_eq!((lab.reason("refused"), lab.bound("other")), ("SchedulerError", 1));
    assert_says(&lab, "refused", "refused by policy");
}

#[test]
fn a_refused_pod_backs_off_and_tries_another_node() {
    let mut lab = cluster(PLACE, 2);
    lab.refused.insert("refused".into());
    lab.add(pod("refused"));
    lab.advance(60);
    assert_eq!(binds(&lab).take(2).collect::<Vec<_>>(), ["n0", "n1"]);
    assert_eq!(binds(&lab).count(), 6, "at 0, 1, 3, 7, 15 and 31 seconds");
}

#[test]
fn a_half_bound_gang_is_released_after_the_timeout_even_across_a_restart() {
    let mut lab = cluster(PLACE, 1);
    lab.refused.insert("gang-1".into());
    lab.job(group("gang", 2), 2, pod(""));
    lab.advance(10);
    lab.restart();
    lab.advance(299);
    assert_evicted(&lab, &[]);
    lab.advance(2);
    assert_evicted(&lab, &["gang-0"]);
}

#[test]
fn a_gang_that_is_completed_in_time_stays() {
    let mut lab = cluster(PLACE, 1);
    lab.refused.insert("gang-1".into());
    lab.job(group("gang", 2), 2, pod(""));
    lab.advance(10);
    lab.refused.clear();
    lab.advance(600);
    assert_eq!((lab.bound("gang"), lab.evicted.len()), (2, 0));
}

#[test]
fn a_gang_that_only_lost_a_member_is_not_released() {
    let mut lab = cluster(PLACE, 2);
    lab.job(group("gang", 2), 2, pod("").cpu(4));
    lab.settle();
    let node = lab.node_of("gang-1").unwrap().to_owned();
    lab.delete(Kind::Node, &node);
    lab.add(pod("gang-1").cpu(4).group("gang"));
    lab.advance(900);
    assert_eq!((lab.bound("gang"), lab.phase("gang")), (1, "Unknown"));
}

#[test]
fn a_new_wording_is_rate_limited_and_a_restart_repeats_nothing() {
    let mut lab = cluster(PLACE, 1);
    (0..100).for_each(|index| lab.add(pod(&format!("big-{index}")).cpu(8)));
    lab.advance(30);
    lab.decisions.clear();
    lab.restart();
    lab.advance(30);
    assert_eq!(lab.decisions, []);
    lab.add(node("n1"));
    lab.advance(3);
    assert!((10..=40).contains(&lab.decisions.len()), "{} writes", lab.decisions.len());
    assert!(
        lab.decisions.iter().all(|decision| matches!(decision, Decision::Wait(wait) if wait.lane == Lane::Rewording))
    );
    lab.advance(10);
    assert_says(&lab, "big-99", "0/2 nodes");
}

#[test]
fn an_audit_objects_only_to_a_bind_that_breaks_a_constraint() {
    let mut lab = cluster(PLACE, 2);
    lab.patch(Kind::Node, "n0", json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}));
    let waiting = pod("a").with(json!({"metadata": {"uid": "a"}}));
    lab.add(waiting.clone());
    lab.engine.take_stock(lab.now);
    let mut audit = |node| lab.engine.audit(&serde_json::from_value(waiting.clone().on(node).value).unwrap());
    assert_eq!(audit("n1"), None);
    assert!(audit("n0").unwrap().contains("taint"));
}

#[test]
fn a_half_bound_gang_that_a_plugin_protects_stays() {
    let mut lab = cluster(PLACE, 1);
    lab.refused.insert("gang-1".into());
    lab.job(group("gang", 2), 2, pod("").spec(json!({"priorityClassName": "system-node-critical"})));
    lab.advance(900);
    assert_eq!((lab.bound("gang"), lab.evicted.len()), (1, 0));
}
