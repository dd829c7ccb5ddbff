use serde_json::{Value, json};

use crate::support::{Folder, PLACE, annotated, job, node, refusal, simulate_with, timed, with};

fn gpu_node(name: &str) -> Value {
    with(node(name, 1), json!({"status": {"allocatable": {"nvidia.com/gpu": 8}}}))
}

/// Two pods of 8 GPUs, for a day.
fn training() -> Value {
    let containers = json!([{"name": "main", "resources": {"limits": {"nvidia.com/gpu": 8}}}]);
    let job = job("train", 1, json!({"parallelism": 2, "template": {"spec": {"containers": containers}}}));
    annotated(timed(job, "0s", "24h"), json!({"scheduling.volcano.sh/group-min-member": "2"}))
}

fn replay_with_log(id: &str, flags: &[&str]) -> Value {
    let event = |days: f64, kind: &str| json!({"node_id": id, "event_time": days, "event_type": kind});
    let overlapping =
        [event(0.5, "fault_start"), event(0.6, "fault_start"), event(0.7, "fault_end"), event(0.75, "fault_end")];
    let folder = Folder::new();
    let log = folder.file("faults.json", json!(overlapping).to_string());
    simulate_with(&[gpu_node("n1"), gpu_node("n2"), training()], PLACE, &[&["--faults", &log], flags].concat())["replay"].take()
}

#[test]
fn a_gang_that_loses_a_node_stands_still_and_then_starts_over() {
    for id in ["n2", "a-node-of-another-cluster"] {
        let replay = replay_with_log(id, &[]);
        assert_eq!(replay["durationSeconds"], (18.0 + 24.0) * 3600.0);
        assert_eq!([&replay["nodeFaults"], &replay["lostPods"]], [1, 1]);
        let hours = &replay["acceleratorHours"];
        assert_eq!([&hours["held"], &hours["useful"]], [8.0 * (42.0 + 36.0), 16.0 * 24.0]);
    }
}

#[test]
fn a_gang_goes_on_from_its_last_checkpoint() {
    let replay = replay_with_log("n2", &["--checkpoint", "5h"]);
    assert_eq!(replay["durationSeconds"], (18.0 + 14.0) * 3600.0);
    assert_eq!(replay["acceleratorHours"]["useful"], 16.0 * 24.0);
}

#[test]
fn random_faults_follow_their_rate_and_their_seed() {
    let mut objects: Vec<Value> = (0..100).map(|number| gpu_node(&format!("n{number}"))).collect();
    objects.push(training());
    let faults = |seed| {
        let flags = ["--fault-rate", "2000", "--repair-time", "1s", "--checkpoint", "1s", "--seed", seed];
        simulate_with(&objects, PLACE, &flags)["replay"]["nodeFaults"].as_u64().unwrap()
    };
    let counts = ["1", "1", "2"].map(faults);
    assert!(counts[0] == counts[1] && counts[0] != counts[2], "{counts:?}");
    assert!(counts.iter().all(|count| (150..250).contains(count)), "{counts:?}");
}

#[test]
fn a_bad_log_is_named() {
    let folder = Folder::new();
    let log = folder.file("faults.json", r#"[{"node_id": "n1", "event_time": -1, "event_type": "fault_start"}]"#);
    let message = refusal(&[gpu_node("n1")], &["--faults", &log]);
    assert!(message.ends_with("faults.json: event_time -1 is not a number of days"), "{message}");
}
