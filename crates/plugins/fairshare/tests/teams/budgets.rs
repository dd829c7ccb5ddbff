use basalt_fairshare::keys::*;

use super::*;

fn used(lab: &Lab, queue: &str) -> f64 {
    lab.sample("basalt_budget_used_seconds", &[("queue", queue)]).unwrap().round()
}

#[test]
fn a_spent_budget_starts_nothing_until_it_is_renewed_and_warns_first() {
    let mut lab = cluster(PLACE, &[]);
    lab.add(queue("lab").annotation(BUDGET, "cpu=2h").annotation(BUDGET_PERIOD, "day"));
    lab.add(child("team", "lab"));
    lab.add(pod("first").cpu(2).queue("team"));
    lab.advance(3300);
    assert_eq!(lab.warnings("lab"), [r#"queue "lab" has spent nine tenths of its basalt.sh/budget of cpu=2h"#]);
    lab.advance(400);
    lab.add(pod("late").queue("team"));
    lab.advance(100);
    assert_held(&lab, "late", r#"queue "lab" has spent its basalt.sh/budget of cpu=2h, which is renewed at"#);
    assert_eq!((running(&lab), used(&lab, "lab")), (vec!["first"], 7600.0));
    lab.finish("first");
    lab.settle();
    let renews = lab.engine.views().budgets[0].renews.unwrap();
    lab.advance(renews.since(lab.now).as_secs() - 1);
    assert_eq!(lab.bound("late"), 0);
    lab.advance(11);
    assert_eq!((lab.bound("late"), used(&lab, "lab")), (1, 10.0));
}

#[test]
fn a_running_job_may_replace_a_member_but_not_grow() {
    let mut lab = cluster(PLACE, &[]);
    lab.add(queue("q").annotation(BUDGET, "cpu=10s"));
    lab.job(group("gang", 2).queue("q"), 2, pod(""));
    lab.advance(60);
    lab.delete(Kind::Pod, "gang-1");
    lab.add(pod("gang-2").group("gang"));
    lab.add(pod("gang-3").group("gang"));
    lab.advance(2);
    assert_eq!(running(&lab), ["gang-0", "gang-2"]);
    annotate(&mut lab, "q", BUDGET, Some("cpu=1h"));
    assert_eq!(lab.bound("gang"), 3);
}

#[test]
fn a_new_budget_counts_what_its_period_has_used() {
    let mut lab = cluster(PLACE, &["fairshare"]);
    lab.add(queue("q"));
    lab.add(pod("first").queue("q"));
    lab.advance(100);
    lab.finish("first");
    lab.settle();
    annotate(&mut lab, "q", BUDGET, Some("cpu=1h"));
    assert_eq!(used(&lab, "q"), 100.0);
}

#[test]
fn a_terminating_pod_still_pays() {
    let mut lab = cluster(PLACE, &[]);
    lab.add(queue("q").annotation(BUDGET, "cpu=1h"));
    lab.add(pod("lingering").queue("q"));
    lab.advance(10);
    lab.patch(Kind::Pod, "lingering", json!({"metadata": {"deletionTimestamp": "2040-01-01T00:00:00Z"}}));
    lab.advance(90);
    assert_eq!(used(&lab, "q"), 100.0);
}
