use basalt_api::{Decision, EvictionCause, Kind};
use basalt_testkit::*;
use serde_json::json;

use super::*;

fn running(name: &str, cpu: u32, priority: i32, node: &str) -> Manifest {
    pod(name).cpu(cpu).priority(priority).on(node)
}

#[test]
fn a_job_loses_its_surplus_before_it_goes_whole() {
    let mut lab = cluster(EVICT, 1);
    lab.job(group("low", 2).priority(1), 4, pod("").on("n0"));
    lab.add(pod("high").cpu(2).priority(100));
    lab.settle();
    assert_eq!((lab.bound("high"), lab.bound("low")), (1, 2));
    lab.add(pod("higher").priority(50));
    lab.advance(2);
    assert_eq!((lab.bound("high"), lab.bound("low")), (2, 0));
}

#[test]
fn a_gang_stays_if_whole_bundles_are_not_allowed() {
    let spare_gangs = "configurations: [{name: gangpreempt, arguments: {allowWholeBundle: false}}]";
    let mut lab = with_nodes(Lab::new(&(policy("allocate, gangpreempt", &[]) + spare_gangs)), 1);
    lab.job(group("low", 4).priority(1), 4, pod("").on("n0"));
    lab.add(pod("high").priority(100));
    lab.advance(2);
    assert_evicted(&lab, &[]);
    assert_says(&lab, "high", "eviction does not help: 4 pod(s) could go only with their whole gang");
}

#[test]
fn victims_are_of_low_priority_and_then_lose_least() {
    let started = |lab: &Lab, seconds: i64| json!({"status": {"startTime": basalt_api::Time::from_millis(lab.now.millis() - seconds * 1000)}});
    let mut lab = cluster(EVICT, 4);
    lab.add(running("important", 4, 5, "n0"));
    (0..2).for_each(|index| lab.add(running(&format!("pair-{index}"), 2, 1, "n1")));
    lab.add(running("old", 4, 1, "n2").with(started(&lab, 3600)));
    lab.add(running("young", 4, 1, "n3").with(started(&lab, 60)));
    for (claimant, victims) in
        [("a", &["young"][..]), ("b", &["pair-0", "pair-1"]), ("c", &["old"]), ("d", &["important"])]
    {
        lab.evicted.clear();
        lab.add(pod(claimant).cpu(4).priority(100));
        lab.advance(2);
        assert_evicted(&lab, victims);
    }
}

#[test]
fn a_victim_that_can_be_spared_is_put_back() {
    let mut lab = cluster(EVICT, 1);
    lab.add(running("small", 1, 1, "n0"));
    lab.add(running("large", 3, 2, "n0"));
    lab.add(pod("high").cpu(3).priority(100));
    lab.settle();
    assert_evicted(&lab, &["large"]);
}

#[test]
fn nobody_is_evicted_for_half_a_gang() {
    let mut lab = cluster(EVICT, 2);
    lab.add(running("low", 4, 1, "n0"));
    lab.add(running("top", 4, 1000, "n1"));
    lab.job(group("gang", 2).priority(100), 2, pod("").cpu(4));
    lab.advance(30);
    assert_evicted(&lab, &[]);
    lab.finish("top");
    lab.advance(2);
    assert_eq!((lab.bound("gang"), lab.evicted.len()), (2, 1));
}

#[test]
fn a_victim_may_stand_on_another_node() {
    let mut lab = cluster(EVICT, 0);
    ["n0", "n1"].into_iter().for_each(|name| lab.add(node(name).label(ZONE, "a")));
    lab.add(running("rival", 1, 1, "n0").label("app", "db"));
    lab.add(running("fixed", 3, 1000, "n0"));
    let term = json!({"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": ZONE});
    let apart = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
    lab.add(pod("high").cpu(4).priority(100).spec(apart));
    lab.settle();
    assert_evicted(&lab, &["rival"]);
    assert_eq!(lab.node_of("high"), Some("n1"));
}

#[test]
fn a_driver_goes_only_with_its_executors() {
    let mut lab = cluster(EVICT, 2);
    lab.add(group("spark", 1).priority(1));
    lab.add(pod("driver").group("spark").cpu(4).on("n0").with(json!({"metadata": {"uid": "driver"}})));
    let owned = json!({"metadata": {"ownerReferences": [{"kind": "Pod", "name": "driver", "uid": "driver", "controller": true}]}});
    (0..2).for_each(|index| lab.add(pod(&format!("exec-{index}")).group("spark").cpu(2).on("n1").with(owned.clone())));
    lab.add(pod("high").cpu(4).priority(100).spec(json!({"nodeSelector": {HOST: "n0"}})));
    lab.settle();
    assert_evicted(&lab, &["driver", "exec-0", "exec-1"]);
}

#[test]
fn protections_hold_and_so_does_a_policy_of_never_preempting() {
    let mut lab = cluster(EVICT, 4);
    lab.add(running("marked", 4, 1, "n0").annotation("volcano.sh/preemptable", "false"));
    lab.add(running("system", 4, 1, "n1").namespace("kube-system"));
    lab.add(running("foreign", 4, 1, "n2").spec(json!({"schedulerName": "other"})));
    lab.add(running("open", 4, 1, "n3"));
    lab.add(pod("polite").priority(200).spec(json!({"preemptionPolicy": "Never"})));
    lab.advance(2);
    assert_evicted(&lab, &[]);
    lab.job(group("high", 1).priority(100), 4, pod("").cpu(4));
    lab.advance(5);
    assert_evicted(&lab, &["open"]);
}

#[test]
fn a_budget_is_spent_on_the_victim_that_suffices() {
    let mut lab = with_nodes(Lab::new(&policy(EVICT, &["pdb"])), 1);
    lab.add(running("small", 1, 1, "n0").label("app", "db"));
    lab.add(running("large", 3, 2, "n0").label("app", "db"));
    let budget = json!({"spec": {"selector": {"matchLabels": {"app": "db"}}}, "status": {"disruptionsAllowed": 1}});
    lab.add(object(Kind::PodDisruptionBudget, "db").with(budget));
    lab.add(pod("high").cpu(3).priority(100));
    lab.settle();
    assert_evicted(&lab, &["large"]);
}

#[test]
fn an_elastic_job_reclaims_up_to_its_share_and_then_all_is_quiet() {
    let mut lab = cluster(EVICT, 0);
    lab.recreate = true;
    lab.add(node("n0").cpu(14));
    ["qa", "qb"].into_iter().for_each(|name| lab.add(queue(name)));
    lab.job(group("a", 1).queue("qa").priority(100), 7, pod("").cpu(2).on("n0"));
    lab.job(group("b", 1).queue("qb"), 7, pod("").cpu(2));
    lab.advance(600);
    assert_eq!((lab.bound("a"), lab.bound("b"), lab.evicted.len()), (4, 3, 3));
    let is_reclaim = |decision: &Decision| matches!(decision, Decision::Evict(evict) if evict.cause == EvictionCause::Reclaim && evict.message.contains("default/b-"));
    assert_eq!(lab.decisions.iter().filter(|decision| is_reclaim(decision)).count(), 3);
}

#[test]
fn a_gang_may_need_both_preempt_and_reclaim() {
    let mut lab = with_nodes(Lab::new(&policy(EVICT, &["capacity"])), 3);
    lab.patch(Kind::Node, "n2", json!({"spec": {"taints": [{"key": "closed", "effect": "NoSchedule"}]}}));
    lab.add(queue("ours").spec(json!({"deserved": {"cpu": "12"}})));
    lab.add(queue("theirs"));
    lab.add(running("own", 4, 1, "n0").queue("ours"));
    lab.add(running("borrower", 4, 1, "n1").queue("theirs"));
    lab.job(group("gang", 2).queue("ours").priority(100), 2, pod("").cpu(4));
    lab.settle();
    assert_evicted(&lab, &["borrower", "own"]);
}

#[test]
fn a_pod_that_was_planned_in_the_same_cycle_is_never_bound_to_be_evicted() {
    let mut lab = cluster(EVICT, 1);
    lab.add(running("old", 2, 1, "n0"));
    lab.add(pod("high").cpu(4).priority(100));
    lab.add(pod("new").priority(1));
    lab.settle();
    assert_evicted(&lab, &["old"]);
    assert_eq!(lab.placed("").into_keys().collect::<Vec<_>>(), ["high"]);
}

#[test]
fn admission_counts_lawful_victims_as_free() {
    let mut lab = cluster(EVICT, 1);
    lab.add(running("low", 4, 1, "n0"));
    lab.add(group("high", 1).priority(100).cpu(4));
    lab.add(group("equal", 1).priority(1).cpu(4));
    lab.settle();
    assert_eq!((lab.phase("high"), lab.phase("equal")), ("Inqueue", "Pending"));
    assert_evicted(&lab, &[]);
}
