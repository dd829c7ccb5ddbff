use basalt_api::{CONFIG_MAP, Decision, Kind, Policy};
use basalt_engine::{STORE_LABEL, Settings};
use basalt_testkit::*;
use serde_json::json;

const STORE: &str = "basalt-state";

fn rules() -> String {
    policy(EVICT, &["capacity"])
}

/// A gang that borrows the node, and is reclaimed at the first cycle.
fn about_to_reclaim() -> Lab {
    let mut lab =
        Lab::with_settings(&rules(), Settings { state_namespace: Some("default".into()), ..Settings::default() });
    lab.add(node("n0"));
    lab.add(queue("owner").spec(json!({"deserved": {"cpu": 4}})));
    lab.job(group("gang", 2), 2, pod("").cpu(2).on("n0"));
    lab.add(pod("claimant").queue("owner"));
    lab
}

#[test]
fn the_store_is_written_when_there_is_news_and_only_then() {
    let mut lab = about_to_reclaim();
    lab.advance(5);
    assert!(lab.get(CONFIG_MAP, STORE)["data"]["lostwork"].as_str().unwrap().contains(r#""reclaims":1"#));
    lab.advance(600);
    lab.decisions.clear();
    lab.restart();
    lab.advance(600);
    assert!(
        !lab.decisions
            .iter()
            .any(|decision| matches!(decision, Decision::Write(write) if write.target.kind == CONFIG_MAP))
    );
}

#[test]
fn state_that_cannot_be_read_is_kept_and_reported() {
    for (layout, section) in [("1", "{not json"), ("1", r#"{"version": 7}"#), ("2", "{}")] {
        let mut lab = about_to_reclaim();
        lab.add(object(CONFIG_MAP, STORE).label(STORE_LABEL, layout).with(json!({"data": {"lostwork": section}})));
        lab.advance(600);
        assert_eq!((lab.bound("claimant"), &lab.get(CONFIG_MAP, STORE)["data"]["lostwork"]), (1, &json!(section)));
        assert!(lab.warnings(STORE)[0].contains("cannot be read, and is kept"));
    }
}

#[test]
fn a_fork_decides_as_its_parent_would_and_leaves_it_alone() {
    let mut lab = about_to_reclaim();
    lab.engine.follow(lab.now);
    let mut fork = lab.engine.fork(&Policy::parse("policy", &rules()).unwrap()).unwrap();
    let evictions = |decisions: Vec<Decision>| -> Vec<Decision> {
        decisions.into_iter().filter(|decision| matches!(decision, Decision::Evict(_))).collect()
    };
    let of_fork = evictions(fork.cycle(lab.now));
    assert!(lab.engine.model().leaving.is_empty());
    assert_eq!((of_fork.len(), evictions(lab.cycle())), (2, of_fork));
}

#[test]
fn a_plugin_that_is_not_in_the_policy_needs_nothing() {
    let reads_budgets = |extras: &[&str]| {
        let needs = Lab::new(&policy(PLACE, extras)).engine.needs();
        let evicts = needs.rights.iter().any(|right| right.subresource == "eviction");
        (needs.watches.iter().any(|watch| watch.kind == Kind::PodDisruptionBudget), evicts)
    };
    assert_eq!((reads_budgets(&[]), reads_budgets(&["pdb"])), ((false, false), (true, true)));
}
