//! The binary's commands, on the shipped examples.

use std::io::Write;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

const GPU_CLUSTER: &str = "config/examples/gpu-cluster.yaml";
const GPU: &str = "nvidia.com/gpu";

fn run(arguments: &[&str]) -> Output {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    Command::new(env!("CARGO_BIN_EXE_basalt")).args(arguments).current_dir(root).output().unwrap()
}

fn text(arguments: &[&str]) -> String {
    let output = run(arguments);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn report(arguments: &[&str]) -> Value {
    serde_json::from_str(&text(&[arguments, &["-o", "json"]].concat())).unwrap()
}

fn row<'a>(tree: &'a Value, name: &str) -> &'a Value {
    tree.as_array().unwrap().iter().find(|row| row["name"] == name).unwrap()
}

#[test]
fn check_tells_a_policy_from_a_manifest() {
    assert_eq!(text(&["check", "config/scheduler.yaml"]), "config/scheduler.yaml is valid\n");
    assert_eq!(run(&["check", GPU_CLUSTER]).status.code(), Some(1));
}

#[test]
fn check_reads_standard_input_and_lists_every_problem() {
    let mut check = Command::new(env!("CARGO_BIN_EXE_basalt"));
    let mut check = check.args(["check", "-"]).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let policy = "actions: alocate, premt\ntiers: [{plugins: [{name: gnag}, {name: prioritty}]}]";
    check.stdin.take().unwrap().write_all(policy.as_bytes()).unwrap();
    let output = check.wait_with_output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    for name in ["alocate", "premt", "gnag", "prioritty"] {
        assert!(
            errors.lines().any(|line| line.starts_with("error: standard input:") && line.contains(name)),
            "{errors}"
        );
    }
}

#[test]
fn jobs_are_listed_in_line_and_filtered() {
    let names = |flags: &[&str]| {
        let list = report(&[&["jobs", "-f", GPU_CLUSTER], flags].concat());
        let place = |job: &Value| format!("{} {}", job["position"], job["name"].as_str().unwrap());
        list["items"].as_array().unwrap().iter().map(place).collect::<Vec<_>>()
    };
    assert_eq!(names(&["-n", "sandbox"]), ["1 sweep"]);
    assert_eq!(names(&["--queue", "research"]).len(), 3);
    assert_eq!(names(&["-n", "sandbox", "-A"]).len(), 5);
    assert!(names(&["--state", "Running"]).is_empty());
}

#[test]
fn under_kubectls_name_it_never_schedules() {
    let folder = tempfile::tempdir().unwrap();
    let plugin = folder.path().join("kubectl-basalt");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_basalt"), &plugin).unwrap();
    for arguments in [&[][..], &["--leader-elect=false"]] {
        let output = Command::new(&plugin).args(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains("Usage: kubectl basalt <COMMAND>"));
    }
}

#[test]
fn completions_know_the_commands_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(text(&["completions", shell]).contains("all-namespaces"), "{shell}");
    }
}

#[test]
fn a_snapshot_simulates_like_its_source() {
    let folder = tempfile::tempdir().unwrap();
    let snapshot = folder.path().join("snapshot.yaml");
    std::fs::write(&snapshot, text(&["snapshot", "-f", GPU_CLUSTER])).unwrap();
    let [source, copy] = [GPU_CLUSTER, snapshot.to_str().unwrap()].map(|path| report(&["simulate", path]));
    assert_eq!(source["bindings"].as_array().unwrap().len(), 9);
    assert_eq!((&source["bindings"], &source["pending"]), (&copy["bindings"], &copy["pending"]));
}

#[test]
fn explain_names_the_limit_and_its_cure() {
    let answer = report(&["explain", "pod/sweep-2", "-n", "sandbox", "-f", GPU_CLUSTER]);
    assert_eq!(answer["blockers"][0]["limit"]["owner"], "Queue sandbox");
    assert_eq!(answer["cures"][0]["changes"][0]["patch"]["spec"], json!({"capability": {GPU: "3"}}));
}

#[test]
fn explain_fails_on_a_name_that_is_not_there() {
    let output = run(&["explain", "podgroup/ablation", "-f", GPU_CLUSTER]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("did you mean podgroup/ablation -n ml?"));
}

#[test]
fn queues_shows_use_before_any_eviction() {
    let trees = report(&["queues", "-f", "config/examples/two-teams.yaml"]);
    assert_eq!(["vision", "speech"].map(|name| &row(&trees["quotas"], name)["used"][GPU]), ["16", "0"]);
}

#[test]
fn topology_shows_the_tree_of_the_labels_with_nothing_placed() {
    let trees = report(&["topology", "-f", "config/examples/topology.yaml"]);
    let rack = row(&trees["topology"], "rack-d");
    assert_eq!([&rack["parent"], &rack["total"][GPU]], ["spine-2", "16"]);
    assert_eq!(row(&trees["topology"], "core")["free"][GPU], "64");
}

#[test]
fn reports_fit_a_terminal() {
    let commands: [&[&str]; 4] = [
        &["simulate", GPU_CLUSTER],
        &["explain", "podgroup/ablation", "-n", "ml", "-f", GPU_CLUSTER],
        &["queues", "-f", GPU_CLUSTER],
        &["topology", "-f", "config/examples/topology.yaml"],
    ];
    for printed in commands.map(text) {
        assert!(printed.contains(GPU) && printed.lines().all(|line| line.len() <= 120), "{printed}");
    }
}
