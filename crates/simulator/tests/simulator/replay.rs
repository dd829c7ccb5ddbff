use std::io;

use basalt_simulator::Streams;
use serde_json::{Value, json};

use crate::support::{
    Folder, PLACE, PREEMPT, annotated, each, gang, job, node, object, pod, printed, refusal, run, simulate,
    simulate_text, timed, with,
};

fn contest() -> [Value; 3] {
    [
        node("n1", 1),
        timed(pod("low", 1, json!({})), "0s", "1h"),
        timed(pod("high", 1, json!({"priority": 9})), "10m", "5m"),
    ]
}

#[test]
fn a_gang_waits_until_room_is_freed() {
    let objects = [node("n1", 4), timed(gang("first", 2), "0s", "1h"), timed(gang("second", 4), "30m", "1h")];
    let replay = &simulate(&objects, PLACE)["replay"];
    assert_eq!(replay["durationSeconds"], 7200.0);
    assert_eq!(replay["utilisation"], json!([{"resource": "cpu", "duringArrivals": 0.5, "overall": 0.75}]));
    assert_eq!(each(&replay["waitsBySize"], "name"), ["2 pods", "3-4 pods"]);
    assert_eq!([&replay["waits"]["medianSeconds"], &replay["waits"]["longestSeconds"]], [0.0, 1800.0]);
}

#[test]
fn a_victim_leaves_after_its_grace_period_and_starts_over() {
    let report = simulate(&contest(), PREEMPT);
    assert_eq!(each(&report["bindings"], "pod"), ["default/low", "default/high", "default/low"]);
    assert_eq!(report["replay"]["lostPodSeconds"], 630.0);
    assert_eq!(report["replay"]["durationSeconds"], 630.0 + 300.0 + 3600.0);
    assert_eq!(report["bindings"][1]["seconds"], 630.0);
    let low = json!({
        "job": "default/low", "queue": "default",
        "arrivalSeconds": 0.0, "startSeconds": 0.0, "endSeconds": 4530.0, "evictions": 1,
    });
    assert_eq!(report["replay"]["jobs"][0], low);
}

#[test]
fn creation_times_are_arrivals_and_deadlines_are_run_times() {
    let created = |name, time| {
        with(pod(name, 1, json!({"activeDeadlineSeconds": 600})), json!({"metadata": {"creationTimestamp": time}}))
    };
    let objects = [node("n1", 1), created("late", "2030-01-01T00:04:00Z"), created("early", "2030-01-01T00:00:00Z")];
    let report: Value = serde_json::from_str(&simulate_text(&objects, PLACE, &["--replay", "-o", "json"]).0).unwrap();
    assert_eq!(each(&report["bindings"], "pod"), ["default/early", "default/late"]);
    assert_eq!(report["replay"]["waits"]["longestSeconds"], 360.0);
}

#[test]
fn a_job_runs_all_of_its_completions() {
    let job = timed(job("steps", 1, json!({"parallelism": 2, "completions": 5})), "0s", "1m");
    let report = simulate(&[node("n1", 8), job], PLACE);
    assert_eq!(each(&report["bindings"], "pod").len(), 5);
    assert_eq!(report["replay"]["durationSeconds"], 180.0);
}

#[test]
fn a_job_that_never_starts_is_counted_and_explained() {
    let (report, _) = simulate_text(&[node("n1", 1), timed(pod("large", 2, json!({})), "1m", "1h")], PLACE, &[]);
    assert!(
        report.contains("0 of 1") && report.contains("STILL WAITING\ndefault/large\n    Unschedulable: "),
        "{report}"
    );
}

#[test]
fn two_policies_replay_the_same_input() {
    let folder = Folder::new();
    let second = folder.file("second.yaml", PREEMPT);
    let (report, _) = simulate_text(&contest(), PLACE, &["--scheduler-conf", &second]);
    let row = |label| {
        report.lines().find_map(|line| line.strip_prefix(label)).unwrap().split_whitespace().collect::<Vec<_>>()
    };
    assert_eq!(row("evictions  "), ["0", "1"]);
    assert_eq!(row("all jobs"), ["2", "25m", "0s", "50m", "50m", "2", "15s", "0s", "30s", "30s"]);
}

#[test]
fn a_bad_duration_is_named() {
    let error = refusal(&[timed(gang("train", 2), "2 days", "1h")], &[]);
    assert!(error.starts_with(r#"Job default/train: basalt.sh/arrival: "2 days" is not a duration"#), "{error}");
}

#[test]
fn progress_shows_on_a_terminal_and_is_wiped() {
    let folder = Folder::new();
    let mut notes = Vec::new();
    let streams = Streams { report: &mut io::sink(), notes: &mut io::sink(), progress: &mut notes };
    run(&[&folder.file("input.json", json!(contest()).to_string())], streams).unwrap();
    let notes = String::from_utf8(notes).unwrap();
    assert!(notes.contains("50% of pods done") && notes.ends_with("\r\x1b[K"), "{notes:?}");
}

#[test]
fn the_page_stands_alone_and_keeps_names_as_text() {
    let (folder, name) = (Folder::new(), "<script>\"x\"&");
    let path = folder.file("page.html", "");
    let queue = object("scheduling.volcano.sh/v1beta1", "Queue", name, json!({}));
    let pod = annotated(pod(name, 1, json!({})), json!({"scheduling.volcano.sh/queue-name": name}));
    simulate_text(&[node("n1", 1), queue, timed(pod, "0s", "1h")], PLACE, &["--html", &path]);
    let page = std::fs::read_to_string(path).unwrap();
    assert_eq!(page.matches("<svg").count(), 4);
    assert!(page.contains("&lt;script&gt;&quot;x&quot;&amp;"));
    assert!(!["<script", "src=", "href=", "NaN"].iter().any(|text| page.contains(text)));
}

#[test]
fn a_job_table_is_replayed_on_nodes_from_flags() {
    let folder = Folder::new();
    let table = folder.file("jobs.csv", "submit,runtime,gpus\n0,3600,12\n600,3600,8\n");
    let report: Value = serde_json::from_str(&printed(&[&table, "--nodes", "2", "-o", "json"]).0).unwrap();
    assert_eq!(each(&report["replay"]["jobs"], "job"), ["default/job-1", "default/job-2"]);
    assert_eq!(report["replay"]["waits"]["meanSeconds"], 1500.0);
    assert_eq!(report["replay"]["acceleratorHours"]["useful"], 20.0);
}

#[test]
fn accelerator_hours_that_idle_or_are_lost_have_their_causes() {
    let machine = with(node("n1", 64), json!({"status": {"allocatable": {"nvidia.com/gpu": 4}}}));
    let trainer = |name, gpus: u32, priority: i32, arrival| {
        let containers = json!([{"name": "main", "resources": {"limits": {"nvidia.com/gpu": gpus}}}]);
        timed(pod(name, 1, json!({"priority": priority, "containers": containers})), arrival, "1h")
    };
    let objects =
        [machine.clone(), trainer("first", 1, 0, "0s"), trainer("whole", 4, 0, "1s"), trainer("late", 2, 0, "30m")];
    let report = simulate(&objects, &format!("{PLACE}- plugins: [{{name: reservation}}]"));
    assert_eq!(report["replay"]["acceleratorHours"]["idle"]["reservation"], 2.0 * 0.5);

    let report = simulate(&[machine, trainer("low", 3, 0, "0s"), trainer("high", 2, 9, "30m")], PREEMPT);
    assert_eq!(report["replay"]["acceleratorHours"]["evicted"]["preempt"], 3.0 * 0.5);
}
