use basalt_testkit::{EVICT, Lab, Manifest, PLACE, group, node, pod, policy};

const ZONE: &str = "volcano.sh/revocable-zone";
const PREEMPTABLE: &str = "volcano.sh/preemptable";
const TDM: &str = "{name: tdm, arguments: {tdm.revocable-zone.night: '22:00-5:59'}}";
const DRAIN: &str = "enqueue, allocate, backfill, shuffle";
const HOUR: u64 = 3600;

/// At 23:00, with one lent node.
fn night(actions: &str) -> Lab {
    let mut lab = Lab::new(&policy(actions, &[TDM]));
    lab.now = "2027-02-01T23:00:00Z".parse().unwrap();
    lab.add(node("lent").label(ZONE, "night"));
    lab
}

fn revocable(name: &str) -> Manifest {
    pod(name).annotation(ZONE, "*")
}

#[test]
fn a_lent_node_takes_only_revocable_pods_and_they_prefer_it() {
    let mut lab = night(PLACE);
    lab.add(node("own").cpu(2));
    lab.add(node("unknown").label(ZONE, "day"));
    for pod in [revocable("star"), pod("marked").annotation(PREEMPTABLE, "true"), pod("plain").cpu(3)] {
        lab.add(pod);
    }
    lab.settle();
    assert_eq!(["star", "marked", "plain"].map(|pod| lab.node_of(pod)), [Some("lent"), Some("lent"), None]);
}

#[test]
fn the_window_closes_after_midnight_and_opens_by_itself() {
    let mut lab = night(DRAIN);
    lab.recreate = true;
    lab.add(revocable("p"));
    lab.advance(7 * HOUR - 1);
    assert_eq!(lab.node_of("p"), Some("lent"));
    lab.advance(5);
    assert_eq!(lab.evicted, ["p"]);
    assert!(lab.why("pr").contains("outside the window"), "{}", lab.why("pr"));
    lab.advance(16 * HOUR);
    assert_eq!(lab.node_of("pr"), Some("lent"));
}

#[test]
fn nothing_is_drained_without_shuffle() {
    let mut lab = night(PLACE);
    lab.add(revocable("p"));
    lab.advance(8 * HOUR);
    assert_eq!(lab.bound("p"), 1);
}

#[test]
fn each_round_keeps_to_the_jobs_budget() {
    let cases = [
        ("unrelated", "", [1, 2]),
        ("volcano.sh/jdb-max-unavailable", "30%", [2, 3]),
        ("volcano.sh/jdb-min-available", "1", [3, 3]),
        ("volcano.sh/jdb-min-available", "5", [0, 0]),
        ("volcano.sh/jdb-min-available", "most", [0, 0]),
    ];
    for (key, value, expected) in cases {
        let mut lab = night(DRAIN);
        lab.job(group("g", 1).annotation(key, value), 4, revocable(""));
        let evicted = [7 * HOUR, 60].map(|seconds| {
            lab.advance(seconds);
            lab.evicted.len()
        });
        assert_eq!(evicted, expected, "{key}: {value}");
        assert_eq!(lab.warnings("g").iter().any(|warning| warning.contains(key)), value == "most");
    }
}

#[test]
fn a_gang_is_drained_whole() {
    let mut lab = night(DRAIN);
    lab.job(group("g", 3), 3, revocable(""));
    lab.advance(7 * HOUR);
    assert_eq!(lab.evicted.len(), 3);
}

#[test]
fn a_plain_pod_goes_first_and_takes_room_from_those_that_have_volunteered() {
    let mut lab = Lab::new(&policy(EVICT, &[TDM]));
    let marked = |name| pod(name).cpu(2).annotation(PREEMPTABLE, "true");
    for object in [node("own"), marked("early"), marked("late"), pod("plain-0").cpu(2)] {
        lab.add(object);
    }
    lab.settle();
    assert_eq!((lab.bound("plain"), lab.bound("early"), lab.evicted.len()), (1, 1, 0));
    lab.add(pod("plain-1").cpu(2));
    lab.add(pod("plain-2").cpu(2));
    lab.advance(5);
    assert_eq!((lab.bound("plain"), &lab.evicted[..]), (2, &["early".to_owned()][..]));
}
