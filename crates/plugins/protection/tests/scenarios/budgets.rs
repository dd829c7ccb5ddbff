//! `pdb`.

use basalt_api::{Decision, Kind};
use basalt_testkit::{EVICT, Lab, Manifest, group, node, object, pod, policy};
use serde_json::{Value, json};

const BUDGET: Kind = Kind::PodDisruptionBudget;

fn budget(allowed: i32) -> Manifest {
    let status = json!({"disruptionsAllowed": allowed, "currentHealthy": 4, "desiredHealthy": 4 - allowed});
    object(BUDGET, "db").spec(json!({"selector": {"matchLabels": {"app": "db"}}})).with(json!({"status": status}))
}

fn member() -> Manifest {
    pod("db").label("app", "db").priority(1).on("n1")
}

/// One node, filled by four lone pods.
fn full_of(member: &Manifest, budget: Manifest) -> Lab {
    let mut lab = Lab::new(&policy(EVICT, &["pdb"]));
    lab.add(node("n1"));
    (0..4).for_each(|index| lab.add(member.clone().named(&format!("db-{index}"))));
    lab.add(budget);
    lab
}

/// How many pods have been evicted once this one has asked for its CPUs.
fn ask(lab: &mut Lab, name: &str, cpu: u32) -> usize {
    lab.add(pod(name).cpu(cpu).priority(100));
    lab.advance(2);
    lab.evicted.len()
}

fn report(lab: &mut Lab, status: Value) -> usize {
    lab.patch(BUDGET, "db", json!({"status": status}));
    lab.advance(2);
    lab.evicted.len()
}

#[test]
fn a_plan_stays_within_the_budget_and_follows_it() {
    let mut lab = full_of(&member(), budget(1));
    assert_eq!(ask(&mut lab, "high", 2), 0);
    assert_eq!(report(&mut lab, json!({"disruptionsAllowed": 2})), 2);
    assert!(lab.decisions.iter().any(|decision| matches!(decision, Decision::Evict(evict) if evict.respect_budgets)));
}

#[test]
fn deleting_the_budget_lifts_it() {
    let mut lab = full_of(&member(), budget(0));
    assert_eq!(ask(&mut lab, "high", 1), 0);
    assert!(lab.why("high").contains("disruption budget"), "{}", lab.why("high"));
    lab.delete(BUDGET, "db");
    lab.settle();
    assert_eq!(lab.bound("high"), 1);
}

#[test]
fn an_eviction_counts_until_the_status_shows_it_and_no_longer() {
    let mut lab = full_of(&member(), budget(2));
    lab.linger = true;
    assert_eq!(ask(&mut lab, "first", 1), 1);
    assert_eq!(ask(&mut lab, "too-large", 2), 1);
    let disrupted = json!({&lab.evicted[0]: lab.now});
    report(&mut lab, json!({"disruptionsAllowed": 1, "disruptedPods": disrupted}));
    assert_eq!(ask(&mut lab, "second", 1), 2);
    assert_eq!(ask(&mut lab, "third", 1), 2);
}

#[test]
fn an_eviction_that_the_status_never_shows_counts_for_two_minutes() {
    let mut lab = full_of(&member(), budget(1));
    assert_eq!((ask(&mut lab, "first", 1), ask(&mut lab, "second", 1)), (1, 1));
    lab.advance(110);
    assert_eq!(lab.evicted.len(), 1);
    lab.advance(10);
    assert_eq!(lab.evicted.len(), 2);
}

#[test]
fn a_refused_eviction_costs_nothing() {
    let mut lab = full_of(&member(), budget(1));
    lab.refused.extend((0..4).map(|index| format!("db-{index}")));
    assert_eq!(ask(&mut lab, "high", 1), 0);
    lab.refused.clear();
    lab.advance(100);
    assert_eq!(lab.evicted.len(), 1);
}

#[test]
fn a_gang_that_must_go_whole_needs_a_budget_for_all_of_it() {
    for (allowed, evicted) in [(3, 0), (4, 4)] {
        let mut lab = full_of(&member().group("db"), budget(allowed));
        lab.add(group("db", 4).priority(1));
        assert_eq!(ask(&mut lab, "high", 1), evicted);
    }
}

#[test]
fn an_empty_selector_covers_its_namespace_and_an_absent_one_nothing() {
    let unlabelled = pod("db").priority(1).on("n1");
    let everything = budget(0).spec(json!({"selector": {"matchLabels": null}}));
    for (budget, evicted) in
        [(everything.clone(), 0), (everything.namespace("other"), 1), (budget(0).spec(json!({"selector": null})), 1)]
    {
        assert_eq!(ask(&mut full_of(&unlabelled, budget), "high", 1), evicted);
    }
}

#[test]
fn a_status_that_lags_allows_nothing() {
    let lagging = budget(4).with(json!({"metadata": {"generation": 2}, "status": {"observedGeneration": 1}}));
    let mut lab = full_of(&member(), lagging);
    assert_eq!(ask(&mut lab, "high", 1), 0);
    assert_eq!(report(&mut lab, json!({"observedGeneration": 2})), 1);
}

#[test]
fn a_pod_under_two_budgets_cannot_be_evicted() {
    let mut lab = full_of(&member(), budget(4));
    lab.add(budget(4).named("twin"));
    assert_eq!(ask(&mut lab, "high", 1), 0);
    lab.delete(BUDGET, "twin");
    lab.settle();
    assert_eq!(lab.evicted.len(), 1);
}

#[test]
fn pods_that_the_eviction_api_lets_through_cost_nothing() {
    let starting = member().with(json!({"status": {"phase": "Pending", "conditions": null}}));
    let unready = member().with(json!({"status": {"conditions": null}}));
    let ailing = budget(0).with(json!({"status": {"currentHealthy": 0}}));
    for (member, budget, evicted) in [
        (&starting, ailing.clone(), 2),
        (&unready, budget(0), 2),
        (&unready, ailing.clone().spec(json!({"unhealthyPodEvictionPolicy": "AlwaysAllow"})), 2),
        (&unready, ailing, 0),
    ] {
        assert_eq!(ask(&mut full_of(member, budget), "high", 2), evicted);
    }
}
