use basalt_fairshare::keys::*;

use super::*;

#[test]
fn a_parent_keeps_strangers_out_of_its_children() {
    let mut lab = cluster(PLACE, &[]);
    lab.add(queue("lab").annotation(NAMESPACES, "vision,\r\n speech"));
    lab.add(child("team", "lab").annotation(NAMESPACES, "vision, default"));
    lab.add(pod("stranger").queue("team"));
    lab.add(pod("member").namespace("vision").queue("team"));
    lab.add(pod("cousin").namespace("speech").queue("team"));
    lab.advance(2);
    assert_eq!(running(&lab), ["vision/member"]);
    assert_held(&lab, "stranger", r#"namespace "default" is not among the basalt.sh/namespaces of queue "lab""#);
    assert_held(&lab, "speech/cousin", r#"namespace "speech" is not among the basalt.sh/namespaces of queue "team""#);
    annotate(&mut lab, "lab", NAMESPACES, None);
    assert_eq!(running(&lab), ["stranger", "vision/member"]);
}

#[test]
fn running_jobs_are_counted_across_a_subtree() {
    let mut lab = cluster(PLACE, &[]);
    lab.add(queue("lab").annotation(MAX_RUNNING_JOBS, "2"));
    lab.add(child("a", "lab"));
    lab.add(child("b", "lab"));
    lab.job(group("elastic", 1).queue("a"), 2, pod(""));
    lab.add(pod("second").queue("b"));
    lab.add(pod("third").queue("b"));
    lab.advance(2);
    assert_eq!(running(&lab), ["elastic-0", "elastic-1", "second"]);
    assert_held(&lab, "third", "basalt.sh/max-running-jobs of 2");
    lab.finish("elastic-0");
    lab.advance(2);
    assert_eq!(lab.bound("third"), 0);
    lab.finish("elastic-1");
    lab.advance(2);
    assert_eq!(lab.bound("third"), 1);
}

#[test]
fn a_job_keeps_its_minimum_run_time_across_a_restart_and_the_claimant_is_told() {
    let mut lab = cluster(EVICT, &[]);
    lab.add(queue("q").annotation(MIN_RUNTIME, "30m"));
    lab.add(pod("low").cpu(4).queue("q"));
    let release = lab.now + std::time::Duration::from_secs(1800);
    lab.advance(600);
    lab.restart();
    lab.add(pod("high").queue("q").priority(100));
    lab.advance(1190);
    assert!(lab.evicted.is_empty());
    assert!(
        lab.why("high").contains(MIN_RUNTIME) && lab.why("high").contains(&release.to_string()),
        "{}",
        lab.why("high")
    );
    lab.advance(20);
    assert_eq!(running(&lab), ["high"]);
}

#[test]
fn a_job_past_its_maximum_run_time_is_the_first_victim_of_anybody() {
    let mut lab = cluster(EVICT, &["proportion"]);
    lab.add(queue("q").annotation(MAX_RUNTIME, "1h"));
    lab.add(pod("old").cpu(2).queue("q").priority(100));
    lab.advance(HOUR / 2);
    lab.add(pod("young").cpu(2).queue("q"));
    lab.add(pod("humble").cpu(2).queue("q").priority(-1));
    lab.advance(HOUR / 2 - 10);
    assert!(lab.evicted.is_empty());
    lab.advance(20);
    assert_eq!(running(&lab), ["humble", "young"]);
    lab.advance(5 * HOUR);
    assert_eq!(lab.evicted, ["old"]);
}

#[test]
fn a_maximum_run_time_lets_a_job_backfill() {
    let mut lab = cluster(PLACE, &["reservation"]);
    lab.add(queue("short").annotation(MAX_RUNTIME, "10m"));
    lab.add(pod("old").annotation("basalt.sh/expected-runtime", "2h"));
    lab.settle();
    lab.job(group("gang", 4), 4, pod(""));
    lab.advance(600);
    lab.add(pod("unbounded"));
    lab.add(pod("bounded").queue("short"));
    lab.advance(2);
    assert_eq!(running(&lab), ["bounded", "old"]);
}

#[test]
fn a_bad_value_is_named_and_lifts_no_limit() {
    for (key, bad) in [
        (NAMESPACES, ""),
        (NAMESPACES, "Default"),
        (MAX_RUNTIME, "3 days"),
        (MAX_RUNNING_JOBS, "-1"),
        (BUDGET, "gpu=5h"),
        (BUDGET_PERIOD, "fortnight"),
    ] {
        let mut lab = cluster(PLACE, &["proportion"]);
        lab.add(queue("q").annotation(BUDGET, "cpu=1h").annotation(key, bad));
        lab.add(pod("job").queue("q"));
        lab.advance(2);
        assert_held(&lab, "job", key);
        assert_eq!(lab.warnings("q").iter().filter(|warning| warning.contains(key)).count(), 1, "{key}");
        let view = lab.engine.views().queues.into_iter().find(|view| view.name == "q").unwrap();
        assert!(view.faults.iter().any(|fault| fault.contains(key)), "{key}");
        annotate(&mut lab, "q", key, None);
        assert_eq!(running(&lab), ["job"], "{key}");
    }
}

#[test]
fn a_bad_minimum_run_time_takes_no_protection() {
    let mut lab = cluster(EVICT, &[]);
    lab.add(queue("q").annotation(MIN_RUNTIME, "soon"));
    lab.add(pod("low").cpu(4).queue("q"));
    lab.advance(HOUR);
    lab.add(pod("high").queue("q").priority(100));
    lab.advance(HOUR);
    assert_eq!(running(&lab), ["low"]);
    annotate(&mut lab, "q", MIN_RUNTIME, Some("1h"));
    assert_eq!(running(&lab), ["high"]);
}
