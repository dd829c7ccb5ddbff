use basalt_api::{Event, Kind};
use basalt_numa::NUMATOPOLOGY;
use basalt_testkit::{EVICT, Lab, Manifest, group, node, object, pod, policy};
use serde_json::{Map, Value, json};

const POLICY: &str = "volcano.sh/numa-topology-policy";
const SINGLE: &str = "single-numa-node";

/// Two NUMA nodes, with CPUs 0-3 and 4-7.
fn report(name: &str, policy: &str, free: &str) -> Manifest {
    let detail: Map<String, Value> =
        (0..8).map(|cpu| (cpu.to_string(), json!({"numa": cpu / 4, "core": cpu}))).collect();
    let policies = json!({"CPUManagerPolicy": "static", "TopologyManagerPolicy": policy});
    object(NUMATOPOLOGY, name)
        .spec(json!({"policies": policies, "numares": {"cpu": {"allocatable": free}}, "cpuDetail": detail}))
}

/// With a node for each report.
fn cluster(reports: impl IntoIterator<Item = Manifest>) -> Lab {
    let mut lab = Lab::new(&policy(EVICT, &["numa-aware"]));
    for report in reports {
        lab.add(node(report.name()).cpu(8));
        lab.add(report);
    }
    lab
}

fn guaranteed(name: &str, cpu: impl ToString) -> Manifest {
    let amounts = json!({"cpu": cpu.to_string(), "memory": "1Gi"});
    pod(name).spec(json!({"containers": [{"name": "main", "resources": {"requests": amounts, "limits": amounts}}]}))
}

fn place(lab: &mut Lab, pod: Manifest) -> String {
    let name = pod.name().to_owned();
    lab.add(pod);
    lab.advance(2);
    lab.node_of(&name).unwrap_or_default().to_owned()
}

fn publish(lab: &mut Lab, free: &str, pods: &[(&str, &str)]) {
    let allocation = |(pod, cpus): &(&str, &str)| json!({"uid": lab.get(Kind::Pod, pod)["metadata"]["uid"], "containerAllocations": [{"allocations": {"cpu": cpus}}]});
    let spec = json!({"numares": {"cpu": {"allocatable": free}}, "podAllocations": pods.iter().map(allocation).collect::<Vec<_>>()});
    lab.patch(NUMATOPOLOGY, "n", json!({"spec": spec}));
}

#[test]
fn only_pods_with_cpus_of_their_own_must_fit_a_numa_node() {
    let mut lab = cluster([report("n", SINGLE, "0-1,4-5")]);
    assert_eq!(place(&mut lab, guaranteed("whole", 3)), "");
    assert!(lab.why("whole").contains("too few free CPUs"), "{}", lab.why("whole"));
    assert_eq!(place(&mut lab, guaranteed("fractional", 2.5)), "n");
    assert_eq!(place(&mut lab, pod("burstable").cpu(3).annotation(POLICY, "restricted")), "n");
}

#[test]
fn a_pod_that_names_a_policy_needs_a_node_with_it() {
    let mut lab = cluster([report("loose", "best-effort", "0-7"), report("strict", SINGLE, "0-7")]);
    lab.add(node("unreported"));
    for (index, (policy, node)) in [(SINGLE, "strict"), ("restricted", ""), ("tight", "")].into_iter().enumerate() {
        assert_eq!(place(&mut lab, guaranteed(&format!("p{index}"), 1).annotation(POLICY, policy)), node);
    }
    assert!(lab.why("p2").contains("\"tight\""), "{}", lab.why("p2"));
}

#[test]
fn fewer_numa_nodes_score_better() {
    let mut lab = cluster([report("split", "best-effort", "0-1,4-5"), report("whole", "best-effort", "4-7")]);
    assert_eq!(place(&mut lab, guaranteed("p", 3).annotation(POLICY, "best-effort")), "whole");
}

#[test]
fn reserved_cpus_are_not_free() {
    let mut lab = cluster([report("n", SINGLE, "0-3").spec(json!({"resReserved": {"cpu": "500m"}}))]);
    assert_eq!([place(&mut lab, guaranteed("four", 4)), place(&mut lab, guaranteed("three", 3))], ["", "n"]);
}

#[test]
fn a_pod_counts_once_before_and_after_the_report_shows_it_and_across_restarts() {
    for named in [&[("g-0", "0-2")][..], &[]] {
        let mut lab = cluster([report("n", SINGLE, "0-5")]);
        lab.job(group("g", 1), 2, guaranteed("", 3));
        lab.settle();
        lab.restart();
        lab.settle();
        assert_eq!(lab.bound("g"), 1);
        publish(&mut lab, "3-5", named);
        lab.restart();
        assert_eq!([place(&mut lab, guaranteed("two", 2)), place(&mut lab, guaranteed("one", 1))], ["n", "n"]);
        assert_eq!(lab.bound("g"), 1);
        lab.finish("g-0");
        lab.settle();
        assert_eq!(lab.node_of("g-1"), Some("n"));
    }
}

#[test]
fn eviction_clears_the_cheapest_numa_node() {
    let mut lab = cluster([report("n", SINGLE, "")]);
    for (name, cpus) in [("a", 1), ("b", 1), ("c", 2)] {
        lab.add(guaranteed(name, cpus).on("n").priority(1));
    }
    publish(&mut lab, "2-3,6-7", &[("a", "0"), ("b", "1"), ("c", "4-5")]);
    assert_eq!(place(&mut lab, guaranteed("huge", 5).priority(100)), "");
    assert_eq!(place(&mut lab, guaranteed("urgent", 4).priority(100)), "n");
    assert_eq!(lab.evicted, ["c"]);
}

#[test]
fn a_victim_whose_cpus_are_guessed_is_replaced_only_after_the_next_report() {
    let mut lab = cluster([report("n", SINGLE, "2-3,6-7")]);
    lab.add(guaranteed("low", 2).on("n").priority(1));
    lab.add(guaranteed("high", 2).on("n").priority(1000));
    assert_eq!(place(&mut lab, guaranteed("urgent", 4).priority(100)), "");
    assert_eq!(lab.evicted, ["low"]);
    publish(&mut lab, "2-7", &[]);
    lab.settle();
    assert_eq!(lab.node_of("urgent"), Some("n"));
}

#[test]
fn what_cannot_be_read_holds_back_only_the_pods_that_it_could_limit() {
    let mut lab = cluster([report("n", SINGLE, "0-x")]);
    assert_eq!([place(&mut lab, guaranteed("pinned", 1)), place(&mut lab, pod("plain"))], ["", "n"]);
    assert!(lab.warnings("n")[0].contains("\"0-x\""));
    lab.engine.apply(Event::Unlistable { kind: NUMATOPOLOGY, error: "forbidden".into() });
    publish(&mut lab, "0-7", &[]);
    lab.advance(2);
    assert!(lab.why("pinned").contains("forbidden"), "{}", lab.why("pinned"));
    lab.engine.apply(Event::Listed(NUMATOPOLOGY));
    lab.settle();
    assert_eq!(lab.bound("pinned"), 1);
}
