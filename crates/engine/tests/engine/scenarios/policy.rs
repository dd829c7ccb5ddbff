use basalt_api::Policy;
use basalt_engine::{DEFAULT_POLICY, Engine, Settings};
use basalt_testkit::*;

use super::*;

fn load(text: &str) -> Result<Vec<String>, String> {
    let engine = Policy::parse("policy.yaml", text).and_then(|policy| Engine::new(&policy, Settings::default()));
    engine.map(|engine| engine.warnings().iter().map(ToString::to_string).collect()).map_err(|error| error.to_string())
}

#[test]
fn the_shipped_policy_loads_without_a_warning() {
    assert_eq!(load(DEFAULT_POLICY), Ok(Vec::new()));
}

#[test]
fn an_unknown_name_is_refused_with_its_place_and_a_suggestion() {
    let error = load("actions: allocate\ntiers:\n- plugins:\n  - name: gnag\n").unwrap_err();
    assert!(error.starts_with("policy.yaml:4:") && error.contains("gang"), "{error}");
    let error = load("actions: enqueue, alocate\n").unwrap_err();
    assert!(error.starts_with("policy.yaml:1:") && error.contains("allocate"), "{error}");
}

#[test]
fn a_check_lists_every_error() {
    let text = "actions: alocate, preemt\ntiers:\n- plugins:\n  - name: gnag\n  - {name: binpack, arguments: {binpack.weight: x}}\n";
    let errors = basalt_engine::check(&Policy::parse("policy.yaml", text).unwrap()).unwrap_err();
    let named = ["alocate", "preemt", "gnag", "binpack.weight"];
    assert_eq!(errors.len(), named.len(), "{errors:?}");
    assert!(errors.iter().zip(named).all(|(error, name)| error.to_string().contains(name)), "{errors:?}");
}

#[test]
fn an_unknown_argument_warns_and_a_mistyped_one_is_refused() {
    let with = |arguments: &str| load(&policy(PLACE, &[&format!("{{name: overcommit, arguments: {arguments}}}")]));
    assert!(with("{overcommit-facter: 2}").unwrap()[0].contains("overcommit-factor"));
    assert!(with("{overcommit-factor: lots}").is_err());
}

#[test]
fn a_reload_takes_effect_on_what_already_waits() {
    let mut lab = cluster(PLACE, 1);
    lab.add(pod("low").cpu(4).priority(1).on("n0"));
    lab.add(pod("high").priority(100));
    lab.advance(5);
    assert_evicted(&lab, &[]);
    lab.reload(&policy(EVICT, &["capacity"]));
    lab.settle();
    assert_eq!(lab.placed(""), [("high", "n0")].into());
}
