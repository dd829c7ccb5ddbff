use std::io::{self, Write};

use basalt_simulator::Streams;
use serde_json::{Value, json};

use crate::support::{PLACE, PREEMPT, each, node, pod, printed, run, simulate, simulate_text};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../config/examples/gpu-cluster.yaml");

#[test]
fn the_example_places_what_fits_and_says_why_the_rest_waits() {
    let (report, notes) = printed(&[EXAMPLE, "-o", "json"]);
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(notes, "");
    assert_eq!(each(&report["bindings"], "pod").len(), 9);
    assert_eq!(each(&report["pending"], "pod"), ["ml/ablation-0", "ml/ablation-1", "sandbox/sweep-2"]);
    assert_eq!(each(&report["pending"], "reason"), ["Unschedulable", "Unschedulable", "WaitingForQuota"]);
    assert!(printed(&[EXAMPLE]).0.ends_with("Pods: 9 placed, 0 evicted, 3 waiting.\n"));
}

#[test]
fn an_evicted_pod_goes_and_its_claimant_is_placed() {
    let pods = [node("n1", 2), pod("low", 2, json!({"nodeName": "n1"})), pod("high", 2, json!({"priority": 9}))];
    let report = simulate(&pods, PREEMPT);
    assert_eq!(
        report["evictions"],
        json!([{"pod": "default/low", "for": "default/high", "node": "n1", "cause": "preempt"}])
    );
    assert_eq!(report["bindings"], json!([{"pod": "default/high", "node": "n1", "annotations": {}}]));
    assert_eq!(report["pending"], json!([]));
}

#[test]
fn pods_of_another_scheduler_are_left_out_aloud() {
    let objects = [node("n1", 2), pod("p", 1, json!({"schedulerName": "other"}))];
    let (report, notes) = simulate_text(&objects, PLACE, &[]);
    assert!(report.contains("0 placed, 0 evicted, 0 waiting") && notes.contains("scheduler other"), "{report}{notes}");
}

#[test]
fn a_gated_pod_waits_for_its_gate() {
    let report = simulate(&[node("n1", 2), pod("p", 1, json!({"schedulingGates": [{"name": "review"}]}))], PLACE);
    assert_eq!(each(&report["pending"], "reason"), ["SchedulingGated"]);
}

#[test]
fn names_cannot_drive_the_terminal() {
    let (report, _) =
        simulate_text(&[node("n\u{1b}[2J", 1), pod("a\u{7}", 1, json!({})), pod("b\r", 9, json!({}))], PLACE, &[]);
    assert!(report.contains(r"n\u{1b}[2J") && !report.contains(['\u{1b}', '\u{7}', '\r']), "{report}");
}

#[test]
fn a_closed_pipe_is_no_error() {
    struct Failing(io::ErrorKind);
    impl Write for Failing {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(self.0.into())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let run = |kind| {
        run(&[EXAMPLE], Streams { report: &mut Failing(kind), notes: &mut Failing(kind), progress: &mut Failing(kind) })
    };
    assert!(run(io::ErrorKind::BrokenPipe).is_ok());
    assert!(run(io::ErrorKind::StorageFull).is_err());
}

#[test]
fn idle_queues_are_left_out_of_the_report() {
    let report = printed(&[EXAMPLE]).0;
    assert!(report.contains("\n  research ") && !report.contains("\n  default "), "{report}");
}
