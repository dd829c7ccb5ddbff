//! The `runtimes` plugin on the engine: what it learns, how it orders, and when it lets a gang reserve.

use basalt_api::Settings;
use basalt_testkit::*;

const DECLARED: &str = "basalt.sh/expected-runtime";
const HOUR: u64 = 3600;

/// With nodes `n0`, `n1` and so on, of 4 CPUs.
fn cluster(actions: &str, nodes: usize) -> Lab {
    let settings = Settings { state_namespace: Some("default".into()), ..Settings::default() };
    let mut lab = Lab::with_settings(&policy(actions, &["reservation", "runtimes"]), settings);
    for index in 0..nodes {
        lab.add(node(&format!("n{index}")));
    }
    lab
}

fn run(lab: &mut Lab, pod: Manifest, name: &str, seconds: u64) {
    lab.add(pod);
    lab.advance(seconds);
    assert_eq!(lab.bound(name), 1, "{name}");
    lab.finish(name);
    lab.settle();
}

/// Lets the pods, each as large as the one node, queue up a second apart, and returns the one that starts.
fn first_of(lab: &mut Lab, pods: [Manifest; 2]) -> String {
    lab.add(pod("blocker").cpu(4).on("n0"));
    for pod in pods {
        lab.add(pod.cpu(4));
        lab.advance(1);
    }
    lab.finish("blocker");
    lab.advance(1);
    let placed: Vec<&str> = lab.placed("").into_keys().collect();
    assert_eq!(placed.len(), 1);
    placed[0].to_owned()
}

#[test]
fn with_nothing_known_jobs_go_in_order_of_arrival() {
    assert_eq!(first_of(&mut cluster(PLACE, 1), [pod("early"), pod("late")]), "early");
}

#[test]
fn the_job_whose_namesakes_were_short_goes_first_even_after_a_restart() {
    let mut lab = cluster(PLACE, 1);
    run(&mut lab, pod("train-1").cpu(4), "train-1", 5 * HOUR);
    run(&mut lab, pod("eval-1").cpu(4), "eval-1", 60);
    lab.advance(120);
    lab.restart();
    assert_eq!(first_of(&mut lab, [pod("train-2"), pod("eval-2")]), "eval-2");
}

#[test]
fn a_false_declaration_works_once() {
    let liar = |name: &str| pod(name).namespace("liar").annotation(DECLARED, "1m");
    let honest = || pod("honest").annotation(DECLARED, "1h");
    assert_eq!(first_of(&mut cluster(PLACE, 1), [honest(), liar("a")]), "liar/a");
    let mut lab = cluster(PLACE, 1);
    run(&mut lab, liar("a"), "liar/a", 2 * HOUR);
    assert_eq!(first_of(&mut lab, [liar("renamed"), honest()]), "honest");
}

#[test]
fn a_borrowed_name_brings_no_history() {
    let mut lab = cluster(PLACE, 1);
    run(&mut lab, pod("eval-1"), "eval-1", 60);
    run(&mut lab, pod("train-1").namespace("other"), "other/train-1", 5 * HOUR);
    assert_eq!(first_of(&mut lab, [pod("eval-9").namespace("other"), pod("eval-2")]), "eval-2");
}

#[test]
fn a_run_that_eviction_cut_short_teaches_nothing() {
    let mut lab = cluster(EVICT, 1);
    lab.add(pod("train-1").cpu(4).annotation(DECLARED, "5h"));
    lab.advance(60);
    run(&mut lab, pod("urgent").priority(100), "urgent", 60);
    assert_eq!(lab.evicted, ["train-1"]);
    let [train, other] = [("train-2", "5h"), ("other", "1h")].map(|(name, time)| pod(name).annotation(DECLARED, time));
    assert_eq!(first_of(&mut lab, [train, other]), "other");
}

#[test]
fn a_long_job_ages_past_newcomers() {
    for (waited, first) in [(HOUR, "short"), (3 * HOUR, "long")] {
        let policy = policy(PLACE, &["{name: runtimes, arguments: {stretch: 2}}"]);
        let mut lab = Lab::new(&policy);
        lab.add(node("n0"));
        lab.add(pod("blocker").cpu(4).on("n0"));
        lab.add(pod("long").cpu(4).annotation(DECLARED, "1h"));
        lab.advance(waited);
        lab.add(pod("short").cpu(4).annotation(DECLARED, "1m"));
        lab.finish("blocker");
        lab.settle();
        assert_eq!(lab.placed("").into_keys().collect::<Vec<_>>(), [first]);
    }
}

/// Jobs typically run for an hour, `old` holds a quarter of the node, and a gang waits for all of it.
fn starving_gang(actions: &str) -> Lab {
    let mut lab = cluster(actions, 1);
    run(&mut lab, pod("quick-1"), "quick-1", 60);
    run(&mut lab, pod("old-1"), "old-1", 2 * HOUR - 60);
    lab.add(pod("old-2"));
    lab.settle();
    lab.job(group("gang", 4), 4, pod(""));
    lab.advance(80 * 60);
    lab
}

#[test]
fn what_is_predicted_to_end_in_time_backfills_and_is_never_evicted_for_it() {
    let mut lab = starving_gang(EVICT);
    assert!(lab.why("gang-0").contains("(a prediction)"), "{}", lab.why("gang-0"));
    let declaring = |name: &str, time: &str| pod(name).annotation(DECLARED, time);
    for pod in [pod("quick-2"), declaring("overrunning", "1m"), declaring("endless", "30h")] {
        lab.add(pod);
        lab.advance(2);
    }
    assert_eq!(lab.placed("").into_keys().collect::<Vec<_>>(), ["old-2", "overrunning", "quick-2"]);
    lab.finish("old-2");
    lab.advance(3 * HOUR);
    assert_eq!((lab.bound("gang"), lab.evicted.len()), (0, 0));
}

#[test]
fn a_reservation_waits_while_draining_would_cost_others_more() {
    let mut lab = starving_gang(PLACE);
    assert_eq!(lab.sample("basalt_reservations", &[]), Some(1.0));
    for index in 3..23 {
        lab.add(pod(&format!("old-{index}")));
    }
    lab.advance(2);
    assert_eq!((lab.sample("basalt_reservations", &[]), lab.bound("old")), (Some(0.0), 4));
    lab.advance(20 * HOUR);
    assert!(lab.why("gang-0").contains("room is reserved"), "{}", lab.why("gang-0"));
}

#[test]
fn the_backlog_of_a_lower_priority_puts_no_reservation_off() {
    let mut lab = starving_gang(PLACE);
    for index in 3..23 {
        lab.add(pod(&format!("old-{index}")).priority(-1));
    }
    lab.advance(2);
    assert_eq!(lab.bound("old"), 1);
}
