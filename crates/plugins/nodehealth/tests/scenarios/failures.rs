//! Nodes that fail pods.

use basalt_api::{Kind, Policy};
use basalt_engine::{Engine, Settings};
use basalt_testkit::{HOST, Lab, Manifest, PLACE, group, node, pod, policy};
use serde_json::json;

const REJECTED: &str = "UnexpectedAdmissionError";

/// Every pod prefers `n0`, then `n1`, and so on.
fn cluster(nodes: usize) -> Lab {
    let settings = Settings { state_namespace: Some("default".into()), ..Settings::default() };
    let mut lab = Lab::with_settings(&policy(PLACE, &["nodehealth"]), settings);
    for index in 0..nodes {
        lab.add(node(&format!("n{index}")).cpu(64));
    }
    lab
}

fn pinned(name: &str, node: &str) -> Manifest {
    pod(name).spec(json!({"nodeSelector": {HOST: node}}))
}

/// Fails the pod if it lands on one of the bad nodes. Returns where it landed.
fn run(lab: &mut Lab, pod: Manifest, bad: &[&str], reason: &str) -> Option<String> {
    let name = match pod.value["metadata"]["namespace"].as_str() {
        Some("default") | None => pod.name().to_owned(),
        Some(namespace) => format!("{namespace}/{}", pod.name()),
    };
    lab.add(pod);
    lab.settle();
    let node = lab.node_of(&name).map(str::to_owned);
    if node.as_ref().is_some_and(|node| bad.contains(&node.as_str())) {
        lab.patch(Kind::Pod, &name, json!({"status": {"phase": "Failed", "reason": reason}}));
    } else {
        lab.delete(Kind::Pod, &name);
    }
    lab.settle();
    node
}

/// Runs that many jobs, and counts those that failed.
fn failures(lab: &mut Lab, prefix: &str, jobs: usize, bad: &[&str], reason: &str) -> usize {
    let nodes: Vec<_> = (0..jobs).map(|index| run(lab, pod(&format!("{prefix}{index}")), bad, reason)).collect();
    nodes.iter().flatten().filter(|node| bad.contains(&node.as_str())).count()
}

fn closed(lab: &Lab) -> usize {
    lab.sample("basalt_node_closed", &[("reason", "failures")]).unwrap_or_default() as usize
}

#[test]
fn a_rejecting_node_is_closed_after_three_failures_and_tried_again_after_a_growing_pause() {
    let mut lab = cluster(3);
    assert_eq!(failures(&mut lab, "a", 8, &["n0"], REJECTED), 3);
    assert_eq!(
        lab.warnings("n0"),
        ["3 pods of 3 jobs failed here (UnexpectedAdmissionError); the node gets no pods for 5m"]
    );
    for (round, minutes) in [5, 10, 20].into_iter().enumerate() {
        lab.advance(minutes * 60 - 1);
        assert_eq!(closed(&lab), 1);
        lab.advance(1);
        assert_eq!(failures(&mut lab, &format!("round{round}-"), 4, &["n0"], REJECTED), 1);
    }
    assert_eq!(lab.sample("basalt_node_closures_total", &[]), Some(4.0));
}

#[test]
fn a_pod_is_told_of_the_closure_which_outlasts_a_restart() {
    let mut lab = cluster(3);
    failures(&mut lab, "a", 3, &["n0"], REJECTED);
    lab.advance(120);
    lab.restart();
    lab.add(pinned("p", "n0"));
    lab.advance(170);
    assert!(lab.why("p").contains("1 node(s) were closed after failing pods"), "{}", lab.why("p"));
    assert!(lab.engine.views().closed_nodes["n0"].until.is_some());
    lab.advance(10);
    assert_eq!(lab.node_of("p"), Some("n0"));
}

#[test]
fn one_job_closes_no_node_and_moves_on() {
    let mut lab = cluster(4);
    lab.add(group("job", 1));
    let all = ["n0", "n1", "n2", "n3"];
    let nodes: Vec<_> =
        (0..12).map(|it| run(&mut lab, pod(&format!("job-{it}")).group("job"), &all, REJECTED)).collect();
    assert_eq!(nodes.iter().flatten().take(3).collect::<Vec<_>>(), ["n0", "n1", "n2"]);
    // Its failures do not add to another job's either.
    assert_eq!((failures(&mut lab, "other", 1, &["n0", "n3"], REJECTED), closed(&lab)), (1, 0));
    run(&mut lab, pinned("last", "n3").namespace("other"), &all, REJECTED);
    assert_eq!(closed(&lab), 0);
}

#[test]
fn one_tenant_cannot_close_a_node() {
    type Pod = fn(&str) -> Manifest;
    let attempts: [(Pod, &str); 5] = [
        (pod, ""),
        (pod, "OutOfcpu"),
        (pod, "Evicted"),
        (|name| pinned(name, "n0"), REJECTED),
        (|name| pod(name).on("n0"), REJECTED),
    ];
    for (index, (attempt, reason)) in attempts.into_iter().enumerate() {
        let mut lab = cluster(3);
        for job in 0..10 {
            run(&mut lab, attempt(&format!("p{job}")), &["n0"], reason);
        }
        let neighbour = run(&mut lab, pod("neighbour").namespace("other"), &[], "");
        assert_eq!((closed(&lab), neighbour.as_deref()), (0, Some("n0")), "attempt {index}");
    }
}

#[test]
fn a_tenant_whose_pods_crash_on_a_node_goes_elsewhere_and_a_second_tenant_closes_it() {
    let mut lab = cluster(3);
    assert_eq!((failures(&mut lab, "a", 8, &["n0"], ""), closed(&lab)), (3, 0));
    run(&mut lab, pod("b").namespace("other"), &["n0"], "");
    assert_eq!(closed(&lab), 1);
}

#[test]
fn crashes_do_not_count_against_a_node_that_has_run_a_pod_since() {
    let proofs: [fn(&mut Lab); 2] = [|lab| lab.finish("good"), |lab| lab.advance(60)];
    for proof in proofs {
        let mut lab = cluster(3);
        failures(&mut lab, "a", 2, &["n0"], "");
        lab.advance(1);
        lab.add(pinned("good", "n0"));
        lab.settle();
        proof(&mut lab);
        run(&mut lab, pinned("b", "n0").namespace("other"), &["n0"], "");
        assert_eq!(closed(&lab), 0);
    }
}

#[test]
fn only_a_tenth_of_the_cluster_is_closed_and_other_bad_nodes_come_last() {
    let mut lab = cluster(20);
    let bad = ["n0", "n1", "n2", "n3"];
    assert_eq!((failures(&mut lab, "a", 30, &bad, REJECTED), closed(&lab)), (12, 2));
    assert_eq!(run(&mut lab, pinned("p", "n3"), &[], "").as_deref(), Some("n3"));
    assert_eq!(lab.warnings("n3").len(), 1);
}

#[test]
fn an_argument_out_of_range_is_refused_by_name() {
    let text = policy(PLACE, &["{name: nodehealth, arguments: {nodehealth.maxClosedPercent: 101}}"]);
    let error = Engine::new(&Policy::parse("policy", &text).unwrap(), Settings::default()).err().unwrap();
    assert!(error.to_string().contains("nodehealth.maxClosedPercent must be from 0 to 100"), "{error}");
}
