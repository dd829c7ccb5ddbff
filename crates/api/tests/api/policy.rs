use std::collections::BTreeMap;
use std::time::Duration;

use basalt_api::{Arguments, Policy};

const POLICY: &str = "\
actions: enqueue, allocate
tiers:
- plugins:
  - &first
    name: gang
    enablePreemptable: no
  - <<: *first
    name: drf
    enableHierarchy: false
    enableHierarchy: 'true'
";

fn error(text: &str) -> String {
    Policy::parse("p.yaml", text).unwrap_err().to_string()
}

fn arguments(map: &str) -> Arguments {
    let text = format!("actions: allocate\nconfigurations:\n- name: allocate\n  arguments: {map}\n");
    Policy::parse("p.yaml", &text).unwrap().configurations.remove(0).arguments
}

#[test]
fn a_policy_reads_the_same_however_it_was_saved() {
    for text in [
        POLICY.to_owned(),
        format!("\u{feff}{}", POLICY.replace('\n', "\r\n")),
        format!("---\n# x\n---\n{POLICY}---\n"),
    ] {
        let policy = Policy::parse("p.yaml", &text).unwrap();
        assert_eq!(policy.actions.iter().map(|action| &action.name).collect::<Vec<_>>(), ["enqueue", "allocate"]);
        let plugins: Vec<_> =
            policy.tiers[0].iter().map(|p| (p.name.as_str(), p.switches.preemptable, p.switches.hierarchy)).collect();
        assert_eq!(plugins, [("gang", false, false), ("drf", false, true)]);
        assert_eq!(policy.warnings, []);
    }
}

#[test]
fn a_switch_with_volcanos_other_prefix_warns_with_its_place() {
    let policy = Policy::parse("p.yaml", &POLICY.replace("enablePreemptable", "enabledPreemptable")).unwrap();
    assert_eq!(
        policy.warnings[0].to_string(),
        r#"p.yaml:6:5: unknown key "enabledPreemptable"; did you mean "enablePreemptable"?"#
    );
}

#[test]
fn mistakes_name_their_place_and_their_cure() {
    assert_eq!(
        error(&POLICY.replace(": no", ": flase")),
        r#"p.yaml:6:24: enablePreemptable must be true or false, not "flase"; did you mean false?"#
    );
    for (text, expected) in [
        ("", "p.yaml: the policy is empty"),
        ("action: allocate", r#"did you mean "actions"?"#),
        ("actions: a\nteirs: [{plugins: []}]", r#"p.yaml:2:1: unknown key "teirs"; did you mean "tiers"?"#),
        (
            "actions: a\ntiers:\n- plugin: [{name: gang}]",
            r#"p.yaml:3:3: unknown key "plugin"; did you mean "plugins"?"#,
        ),
        ("actions: a\ntiers:\n- first: [{name: gang}]", r#"unknown key "first"; the choices are plugins"#),
        ("actions: a\ntiers:\n- name: gang", r#""name" does not belong here"#),
        ("actions: a\ntiers:\n- plugins: [{name: a}]\n  arguments: {x: 1}", r#""arguments" does not belong here"#),
        ("actions: a\ntiers:\n- plugins: [{name: a, argument: {x: 1}}]", r#"did you mean "arguments"?"#),
        ("actions: a\ntiers:\n- plugins: [{name: a, enablePremptable: no}]", r#"did you mean "enablePreemptable"?"#),
        ("actions: a,,b", "p.yaml:1:10: actions has an empty name"),
        ("actions: [a]", "actions must be names with commas"),
        ("actions: a\ntiers:\n- plugins: [gang]", "p.yaml:3:13: a plugin must be a map such as `name: gang`"),
        ("actions: a\n---\nactions: b", "p.yaml:3:1: a policy is one YAML document"),
        ("actions:\u{a0}a\ntiers: []", "line 1 has a no-break space"),
        ("actions: a\ntiers:\n- plugins:\n\t- name: gang", "line 4 is indented with a tab"),
        ("kind: ConfigMap", "this is a ConfigMap"),
        ("actions: a\ntiers: [", "p.yaml:2:"),
    ] {
        assert!(error(text).contains(expected), "{}", error(text));
    }
}

#[test]
fn files_past_a_limit_are_refused_by_its_name() {
    let laughs: String = (1..12).map(|n| format!("k{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    let merges: String = (1..60).map(|n| format!("k{n}: &a{n} {{<<: [*a{0}, *a{0}]}}\n", n - 1)).collect();
    for (text, expected) in [
        (format!("k: &a0 {{x: y}}\n{merges}"), "merges"),
        ("#".repeat(2 << 20), "limit of 1 MiB"),
        (format!("a: {}{}", "[".repeat(40), "]".repeat(40)), "limit of 32 levels"),
        (format!("k: &a0 x\n{laughs}"), "limit of 100000 values"),
    ] {
        assert!(error(&text).contains(expected), "{}", error(&text));
    }
}

#[test]
fn quoted_arguments_are_their_values() {
    let arguments = arguments("{a: '10', b: 'true', c: 2, d: 5m, e: {x: '3'}, f: null}");
    assert_eq!(arguments.weight("a", 1), Ok(10));
    assert_eq!(arguments.boolean("b", false), Ok(true));
    assert_eq!(arguments.float("c", 0.0), Ok(2.0));
    assert_eq!(arguments.duration("d", Duration::ZERO), Ok(Duration::from_secs(300)));
    assert_eq!(arguments.structured("e"), Ok(Some(BTreeMap::from([("x".to_owned(), 3)]))));
    assert_eq!(arguments.integer("f", 7), Ok(7));
    assert_eq!(arguments.unused(), []);
}

#[test]
fn mistyped_arguments_fail_and_unread_ones_warn() {
    let arguments = arguments("{cpu: -1, timeout: 30, wieght: 2}");
    let message = arguments.weight("cpu", 1).unwrap_err().to_string();
    assert_eq!(message, "p.yaml:4:20: cpu must be a whole number from 0 to 1000000, not -1");
    assert!(arguments.duration("timeout", Duration::ZERO).is_err());
    assert_eq!(arguments.clone().weight("weight", 1), Ok(1));
    assert_eq!(arguments.unused()[0].message, r#"unknown argument "wieght"; did you mean "weight"?"#);
}

#[test]
fn discovery_lists_the_label_of_each_tier() {
    let text = "\
actions: allocate
networkTopologyDiscovery:
- source: label
  enabled: true
  config:
    networkTopologyTypes:
      fabric: [{nodeLabel: spine}, {nodeLabel: rack}, {nodeLabel: host}]
";
    let entry = Policy::parse("p.yaml", text).unwrap().topology_discovery.remove(0);
    assert!(entry.enabled);
    assert_eq!(entry.types[0].name, "fabric");
    assert_eq!(entry.types[0].node_labels, ["spine", "rack", "host"]);
}

#[test]
fn the_metrics_section_is_kept() {
    let policy = Policy::parse("p.yaml", "actions: allocate\nmetrics: {type: prometheus, interval: 30s}").unwrap();
    assert_eq!(policy.metrics.text("type"), Ok(Some("prometheus".into())));
    assert_eq!(policy.metrics.duration("interval", Duration::ZERO), Ok(Duration::from_secs(30)));
}
