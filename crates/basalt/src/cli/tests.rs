use std::time::Duration;

use super::{Address, Cli, Command};
use crate::metrics::Exposure::{HealthOnly, JobNames, Metrics};

fn parse(line: &str) -> Result<Cli, String> {
    let words = std::iter::once("basalt").chain(line.split_whitespace());
    Cli::from_arguments(words.map(Into::into)).map_err(|error| error.to_string())
}

#[test]
fn takes_what_volcanos_chart_passes() {
    let cli = parse(
        "--logtostderr --scheduler-conf=/volcano.scheduler/volcano-scheduler.conf --enable-healthz=true \
         --enable-metrics=true --leader-elect=false --kube-api-qps=2000 --kube-api-burst=2000 --schedule-period=1s \
         --node-worker-threads=20 -v=3 --scheduler-name=volcano 2>&1",
    )
    .unwrap();
    assert_eq!(cli.ignored, ["--logtostderr", "--node-worker-threads", "2>&1"]);
    assert!(!cli.scheduler.election.leader_elect);
    assert_eq!(cli.scheduler.settings("own").scheduler_names, ["volcano"]);
    let listeners = [(Address::Everywhere(8080), Metrics), (Address::Everywhere(11251), HealthOnly)];
    assert_eq!(cli.scheduler.serving.listeners(), listeners);
}

#[test]
fn takes_gos_other_spellings() {
    let cli = parse("--log_dir /tmp --schedule_period 250ms --v 4 --shadow --leader-elect=F --leader-elect --master=")
        .unwrap();
    assert_eq!(cli.ignored, ["--log-dir"]);
    assert_eq!(cli.scheduler.schedule_period, Duration::from_millis(250));
    assert!(cli.scheduler.shadow && cli.scheduler.election.leader_elect);
}

#[test]
fn lists_repeat_and_split() {
    let line = "--scheduler-name a --scheduler-name=b --node-selector=example.com/pool:gpu,zone=z1 --node-selector=";
    let settings = parse(line).unwrap().scheduler.settings("own");
    assert_eq!(settings.scheduler_names, ["a", "b"]);
    assert_eq!(settings.node_selector, [("example.com/pool".into(), "gpu".into()), ("zone".into(), "z1".into())]);
}

#[test]
fn the_last_word_on_a_feature_gate_counts() {
    let line = "--feature-gates=A=true,B=True,C=false --feature_gates A=false --feature-gates=";
    assert_eq!(parse(line).unwrap().scheduler.settings("own").feature_gates, ["B"]);
}

#[test]
fn state_is_kept_in_the_schedulers_own_namespace_unless_told() {
    let namespace = |line| parse(line).unwrap().scheduler.settings("own").state_namespace.unwrap();
    assert_eq!([namespace(""), namespace("--state-namespace=other")], ["own", "other"]);
}

#[test]
fn a_leader_needs_its_own_lease_and_a_shared_one_for_each_name() {
    let leases = |line| {
        let leases = parse(line).unwrap().scheduler.lease("own", String::new()).leases;
        leases.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(leases(""), "kube-system/basalt own/basalt");
    assert_eq!(leases("--scheduler-name=b --scheduler-name=a"), "kube-system/a kube-system/b own/b");
    assert_eq!(leases("--leader-elect-resource-namespace=a --leader-elect-resource-name=b"), "a/b kube-system/basalt");
    assert_eq!(leases("--lock-object-namespace=kube-system --leader-elect-resource-namespace=a"), "kube-system/basalt");
}

#[test]
fn job_names_are_served_only_on_loopback_unless_asked() {
    let exposure = |line| parse(line).unwrap().scheduler.serving.listeners()[0].1;
    assert_eq!(exposure("--listen-address=[::1]:9"), JobNames);
    assert_eq!(exposure("--listen-address=0.0.0.0:9"), Metrics);
    assert_eq!(exposure("--listen-address=:9 --metrics-job-names"), JobNames);
    assert_eq!(exposure("--listen-address=127.0.0.1:9 --metrics-job-names=false"), Metrics);
}

#[test]
fn listens_only_where_asked() {
    let listeners = |line| parse(line).unwrap().scheduler.serving.listeners();
    assert_eq!(listeners(""), []);
    assert_eq!(listeners("--listen-address=127.0.0.1:9"), [(Address::At(([127, 0, 0, 1], 9).into()), JobNames)]);
    assert_eq!(listeners("--listen-address=:9 --enable-metrics=false"), [(Address::Everywhere(9), HealthOnly)]);
    assert_eq!(listeners("--listen-address=:9 --healthz-address=:9"), [(Address::Everywhere(9), Metrics)]);
    assert_eq!(listeners("--healthz-address=:9 --enable-healthz=false"), []);
}

#[test]
fn refuses_mistakes_by_name() {
    for (line, hint) in [
        ("--sheduler-name=x", "--scheduler-name"),
        ("--schedule-period=5", "90s"),
        ("--schedule-period=0", "at least 1ms"),
        ("--node-selector=gpu", "pool:gpu"),
        ("--feature-gates=A", "=true"),
        ("--leader-elect=maybe", "boolean"),
        ("--listen-address=:http", ":8080"),
        ("--leader-elect-lease-duration=10s", "--leader-elect-renew-deadline must be shorter"),
        ("--leader-elect-retry-period=10s", "--leader-elect-retry-period must be shorter"),
        ("--scheduler-sharding-mode=hard", "--node-selector"),
    ] {
        let error = parse(line).err().unwrap_or_default();
        assert!(error.contains(hint), "{line}: {error}");
    }
}

#[test]
fn a_commands_arguments_are_left_alone() {
    let command = parse("check -- --my_policy").unwrap().command;
    assert!(matches!(command, Some(Command::Check { file }) if file.as_os_str() == "--my_policy"));
}
