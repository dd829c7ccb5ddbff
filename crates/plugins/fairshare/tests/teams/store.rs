use basalt_api::{CONFIG_MAP, Time};
use basalt_fairshare::keys::BUDGET;
use basalt_fairshare::{NAME, budgets, usage};
use serde_json::Value;

use super::*;

const STORE: &str = "basalt-state";

fn section(lab: &Lab) -> Value {
    serde_json::from_str(lab.get(CONFIG_MAP, STORE)["data"][NAME].as_str().unwrap()).unwrap()
}

fn cpu_seconds(lab: &Lab, from: Option<Time>) -> f64 {
    let rows = usage(&section(lab), from, None).unwrap().rows;
    rows.iter().filter(|row| row.resource == "cpu").map(|row| row.seconds).sum()
}

#[test]
fn with_no_budget_and_no_plugin_nothing_is_stored() {
    let mut lab = cluster(PLACE, &[]);
    lab.add(pod("job"));
    lab.advance(HOUR);
    assert_eq!((lab.bound("job"), lab.find(CONFIG_MAP, STORE)), (1, None));
}

#[test]
fn restarts_and_reloads_count_nothing_twice_and_lose_nothing_of_a_pod_that_outlives_them() {
    for seed in 0..20 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut lab = cluster(PLACE, &["fairshare"]);
        lab.add(queue("default").annotation(BUDGET, "cpu=1000h"));
        let (mut pods, mut expected) = (Vec::<String>::new(), 0);
        for step in 0..20 {
            let (pause, downtime) = (rng.u64(31..200), rng.u64(..100));
            match rng.u8(..5) {
                0 if !pods.is_empty() => lab.finish(&pods.swap_remove(rng.usize(..pods.len()))),
                1 => {
                    lab.restart();
                    lab.now = lab.now + std::time::Duration::from_secs(downtime);
                    expected += downtime * pods.len() as u64;
                }
                2 => lab.reload(&policy(
                    PLACE,
                    &[&format!("{{name: fairshare, arguments: {{fairshare.halfLifeMinutes: {pause}}}}}")],
                )),
                _ if pods.len() < 4 => {
                    pods.push(format!("pod-{step}"));
                    lab.add(pod(&format!("pod-{step}")));
                }
                _ => {}
            }
            lab.advance(pause);
            expected += pause * pods.len() as u64;
        }
        for pod in &pods {
            lab.finish(pod);
        }
        lab.advance(31);
        assert_eq!(cpu_seconds(&lab, None), expected as f64, "seed {seed}");
        assert_eq!(budgets(&section(&lab)).unwrap()[0].used_seconds, expected as f64, "seed {seed}");
    }
}

#[test]
fn a_pod_that_ends_while_no_scheduler_runs_loses_one_flush_at_most() {
    let mut lab = cluster(PLACE, &["fairshare"]);
    lab.add(pod("job"));
    lab.advance(1000);
    lab.finish("job");
    lab.restart();
    lab.advance(100);
    assert!((970.0..=1000.0).contains(&cpu_seconds(&lab, None)), "{}", cpu_seconds(&lab, None));
}

#[test]
fn use_is_told_apart_by_day() {
    let mut lab = cluster(PLACE, &["{name: fairshare, arguments: {fairshare.flushIntervalSeconds: 3600}}"]);
    lab.add(pod("job").cpu(2));
    lab.advance(50 * HOUR);
    lab.finish("job");
    lab.settle();
    let (end, midnight) = (lab.now, Time::from_millis(lab.now.millis() - lab.now.millis() % (24 * 3_600_000)));
    lab.advance(HOUR + 1);
    assert_eq!(cpu_seconds(&lab, None), 2.0 * 50.0 * 3600.0);
    assert_eq!(cpu_seconds(&lab, Some(end)), 2.0 * end.since(midnight).as_secs_f64());
}

#[test]
fn state_that_cannot_be_read_is_kept_and_holds_the_budgets_shut() {
    for text in ["{not json", r#"{"version": 2}"#] {
        let mut lab = cluster(PLACE, &["fairshare"]);
        lab.add(object(CONFIG_MAP, STORE).with(json!({"data": {NAME: text}})));
        lab.add(queue("q").annotation(BUDGET, "cpu=1h"));
        lab.add(pod("budgeted").queue("q"));
        lab.add(pod("free"));
        lab.advance(100);
        assert_eq!(running(&lab), ["free"]);
        assert_held(&lab, "budgeted", "is unknown");
        assert_eq!(lab.get(CONFIG_MAP, STORE)["data"][NAME], text);
    }
}
