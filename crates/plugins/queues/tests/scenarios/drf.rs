use basalt_testkit::{EVICT, Lab, Manifest, PLACE, group, node, pod, queue};

use crate::{bound, run, submit};

fn with_drf(actions: &str, switches: &str, cpus: u32) -> Lab {
    let tiers =
        format!("[{{plugins: [{{name: gang}}]}}, {{plugins: [{{name: drf, {switches}}}, {{name: predicates}}]}}]");
    let mut lab = Lab::new(&format!("actions: \"{actions}\"\ntiers: {tiers}"));
    lab.add(node("n1").cpu(cpus).resource("memory", "18Gi"));
    lab.recreate = true;
    lab
}

fn at(name: &str, path: &str, weights: &str) -> Manifest {
    queue(name).annotation("volcano.sh/hierarchy", path).annotation("volcano.sh/hierarchy-weights", weights)
}

#[test]
fn jobs_get_equal_dominant_shares() {
    let mut lab = with_drf(PLACE, "enableJobOrder: true", 9);
    lab.job(group("a", 1), 9, pod("").resource("memory", "4Gi"));
    lab.job(group("b", 1), 9, pod("").cpu(3).resource("memory", "1Gi"));
    assert_eq!(bound(&mut lab, ["a", "b"]), [3, 2]);
}

#[test]
fn preemption_evens_out_two_jobs_and_stops() {
    let mut lab = with_drf(EVICT, "enablePreemptable: true", 9);
    lab.job(group("a", 1), 9, pod("").on("n1"));
    lab.job(group("b", 1), 9, pod(""));
    lab.advance(60);
    assert_eq!((lab.bound("a"), lab.bound("b"), lab.evicted.len()), (5, 4, 4));
}

#[test]
fn jobs_with_equal_shares_do_not_trade_a_lesser_resource() {
    let mut lab = with_drf(EVICT, "enablePreemptable: true", 100);
    lab.add(node("small").cpu(1));
    let confined = pod("").spec(serde_json::json!({"nodeSelector": {basalt_testkit::HOST: "small"}}));
    for name in ["a", "b"] {
        lab.job(group(name, 1), 1, pod("").cpu(0).resource("memory", "9Gi").on("n1"));
        lab.add(confined.clone().named(&format!("{name}-small")).group(name));
    }
    lab.advance(60);
    assert_eq!((lab.bound(""), lab.evicted.len()), (3, 0));
}

fn departments(actions: &str) -> Lab {
    let mut lab = with_drf(actions, "enableHierarchy: true", 8);
    lab.add(at("sci", "root/sci", "1/1"));
    lab.add(at("dev", "root/eng/dev", "1/1/1"));
    lab.add(at("prod", "root/eng/prod", "1/1/3"));
    lab
}

#[test]
fn the_hierarchy_divides_by_weight_at_each_level() {
    let mut lab = departments(PLACE);
    for name in ["sci", "dev", "prod"] {
        submit(&mut lab, name, 8);
    }
    assert_eq!(bound(&mut lab, ["sci", "dev", "prod"]), [4, 1, 3]);
}

#[test]
fn the_hierarchy_reclaims_towards_its_weights_and_stops() {
    let mut lab = departments(EVICT);
    run(&mut lab, "dev", 8);
    submit(&mut lab, "sci", 8);
    lab.advance(60);
    assert_eq!((lab.bound("sci"), lab.bound("dev"), lab.evicted.len()), (4, 4, 4));
}

#[test]
fn bad_weights_get_one_warning_and_the_queue_still_runs() {
    let mut lab = with_drf(PLACE, "enableHierarchy: true", 8);
    lab.add(at("a", "root/a", "1/zero"));
    submit(&mut lab, "a", 2);
    lab.settle();
    lab.add(queue("b"));
    assert_eq!(bound(&mut lab, ["a"]), [2]);
    assert_eq!(lab.warnings("a").len(), 1);
}
