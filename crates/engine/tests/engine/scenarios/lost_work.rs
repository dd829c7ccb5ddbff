use basalt_api::{Decision, Kind};
use basalt_testkit::*;
use serde_json::json;

use super::*;

const HOUR: i64 = 3600;

/// Nodes of 8 GPUs, of which the queue `owner` deserves one.
fn shared(nodes: usize, configurations: &str) -> Lab {
    let mut lab = Lab::new(&(policy(EVICT, &["capacity"]) + configurations));
    for index in 0..nodes {
        lab.add(node(&format!("n{index}")).cpu(64).gpu(8));
    }
    lab.add(queue("borrower").spec(json!({"deserved": {GPU: 0}})));
    lab.add(queue("owner").spec(json!({"deserved": {GPU: 8, "cpu": 64}})));
    lab
}

fn gang_and_single_pods(configurations: &str, action_queue: &str) -> Lab {
    let mut lab = shared(3, configurations);
    lab.add(group("gang", 2).queue("borrower").priority(1));
    for index in 0..2 {
        let member = pod(&format!("gang-{index}")).group("gang").gpu(8).on(&format!("n{index}"));
        lab.add(started_ago(&lab, 70 * HOUR, member));
    }
    for index in 0..8 {
        let single = pod(&format!("single-{index}")).queue("borrower").priority(5).gpu(1).on("n2");
        lab.add(started_ago(&lab, 70 * HOUR + index, single));
    }
    lab.add(pod("notebook").queue(action_queue).priority(9).gpu(1));
    lab.advance(2);
    lab
}

#[test]
fn between_queues_priority_buys_no_loss_out_of_proportion() {
    let lab = gang_and_single_pods("", "owner");
    assert_evicted(&lab, &["single-0"]);
    assert_eq!(lab.sample("basalt_evicted_accelerator_seconds_total", &[("cause", "reclaim")]), Some(70.0 * 3600.0));
    let lenient = "configurations: [{name: reclaim, arguments: {maxLostWorkRatio: 100}}]";
    assert_evicted(&gang_and_single_pods(lenient, "owner"), &["gang-0", "gang-1"]);
}

#[test]
fn a_reclaimed_pod_does_not_pass_its_loss_on_to_a_large_gang_for_a_day() {
    for completions in [0, 3] {
        let mut lab = shared(3, "");
        lab.recreate = true;
        for (name, minimum, pods, gpus, priority) in [("gang", 2, 2, 8, 1), ("sweep", 1, 8, 1, 5)] {
            lab.job(group(name, minimum).queue("borrower").priority(priority), pods, pod("").gpu(gpus));
            lab.settle();
        }
        for index in 0..completions {
            lab.add(
                pod(&format!("done-{index}")).group("sweep").on("n2").with(json!({"status": {"phase": "Succeeded"}})),
            );
        }
        lab.advance(70 * HOUR as u64);
        lab.add(pod("notebook").queue("owner").gpu(1));
        lab.advance(23 * HOUR as u64);
        assert_eq!([lab.bound("notebook"), lab.bound("gang"), lab.bound("sweep")], [1, 2, 7]);
        assert_says(&lab, &format!("{}r", lab.evicted[0]), "would lose far more than was reclaimed");
        lab.advance(2 * HOUR as u64);
        assert_eq!([lab.bound("gang"), lab.bound("sweep")], [0, 8]);
    }
}

#[test]
fn inside_a_queue_priority_rules() {
    assert_evicted(&gang_and_single_pods("", "borrower"), &["gang-0", "gang-1"]);
}

#[test]
fn a_reclaimed_gang_gets_twice_the_time_that_it_lost_even_across_a_restart() {
    let settings = basalt_engine::Settings { state_namespace: Some("default".into()), ..Default::default() };
    let mut lab = Lab::with_settings(&policy(EVICT, &["capacity"]), settings);
    lab.recreate = true;
    lab.add(node("n0").cpu(8));
    lab.add(queue("borrower").spec(json!({"deserved": {"cpu": 1}})));
    lab.add(queue("owner").spec(json!({"deserved": {"cpu": 7}})));
    lab.job(group("gang", 2).queue("borrower"), 2, pod("").cpu(4));
    lab.advance(3600);
    lab.add(pod("first").queue("owner"));
    lab.advance(60);
    assert_evicted(&lab, &["gang-0", "gang-1"]);
    lab.finish("first");
    lab.advance(3600);
    lab.restart();
    lab.add(pod("second").queue("owner"));
    lab.advance(3590);
    assert_eq!((lab.bound("gang"), lab.bound("second")), (2, 0));
    assert_says(&lab, "second", "were reclaimed before, and get time to finish; the first may be evicted at");
    lab.advance(20);
    assert_eq!((lab.bound("gang"), lab.bound("second")), (0, 1));
}

#[test]
fn the_surplus_of_two_jobs_goes_before_one_whole_job() {
    let mut lab = cluster(EVICT, 1);
    for (name, age) in [("a", 20), ("b", 1)] {
        let member = started_ago(&lab, age, pod("").on("n0"));
        lab.job(group(name, 1), 2, member);
    }
    lab.job(group("high", 2).priority(100), 2, pod(""));
    lab.advance(2);
    assert_eq!([lab.bound("a"), lab.bound("b"), lab.bound("high")], [1, 1, 2]);
}

#[test]
fn a_mark_decides_only_between_victims_that_are_about_equal() {
    for (age_of_other, victim) in [(20, "other"), (HOUR, "marked")] {
        let mut lab = cluster(EVICT, 1);
        lab.add(started_ago(&lab, 0, pod("marked").cpu(2).on("n0").annotation("karpenter.sh/do-not-disrupt", "true")));
        lab.add(started_ago(&lab, age_of_other, pod("other").cpu(2).on("n0")));
        lab.add(pod("high").cpu(2).priority(100));
        lab.advance(2);
        assert_evicted(&lab, &[victim]);
    }
}

#[test]
fn a_claimant_whose_bind_is_refused_gets_one_round_of_victims_until_its_node_changes() {
    let mut lab = cluster(EVICT, 1);
    lab.recreate = true;
    lab.refused.insert("high".into());
    lab.add(pod("low").cpu(4).on("n0"));
    lab.add(pod("high").cpu(4).priority(100));
    lab.advance(600);
    assert_evicted(&lab, &["low"]);
    lab.refused.clear();
    lab.patch(Kind::Node, "n0", json!({"metadata": {"labels": {"mended": "true"}}}));
    lab.advance(5);
    assert_eq!(lab.bound("high"), 1);
}

#[test]
fn the_pod_that_an_affinity_needs_is_no_victim() {
    let mut lab = cluster(EVICT, 1);
    lab.add(pod("cache").cpu(2).priority(1).label("app", "cache").on("n0"));
    lab.add(pod("other").cpu(2).priority(5).on("n0"));
    let term = json!([{"labelSelector": {"matchLabels": {"app": "cache"}}, "topologyKey": HOST}]);
    let beside = json!({"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": term}}});
    lab.add(pod("high").cpu(2).priority(100).spec(beside));
    lab.advance(2);
    assert_evicted(&lab, &["other"]);
    assert_eq!(lab.bound("high"), 1);
}

#[test]
fn a_victim_in_another_namespace_learns_only_the_queue() {
    let mut lab = cluster(EVICT, 1);
    lab.add(pod("low").namespace("tenant").cpu(4).on("n0"));
    lab.add(pod("secret-project").priority(100));
    lab.advance(2);
    let mut messages = lab.decisions.iter().filter_map(|decision| match decision {
        Decision::Evict(evict) => Some(evict.message.as_str()),
        _ => None,
    });
    assert_eq!(messages.next(), Some("preempted for a pod of priority 100 in queue default"));
}

#[test]
fn accelerators_that_a_limit_keeps_idle_are_counted() {
    let mut lab = shared(1, "");
    lab.add(queue("capped").spec(json!({"capability": {GPU: 2}})));
    lab.job(group("wide", 1).queue("capped"), 5, pod("").gpu(1));
    lab.advance(100);
    assert_eq!(lab.sample("basalt_idle_accelerator_seconds_total", &[("cause", "limit")]), Some(300.0));
    assert_eq!(lab.sample("basalt_idle_accelerator_seconds_total", &[("cause", "reservation")]), Some(0.0));
}
