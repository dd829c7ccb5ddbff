use std::collections::BTreeMap;

use basalt_testkit::{Lab, Manifest, PLACE, group, node, pod};

const AFFINITY: &str = "volcano.sh/task-topology-affinity";
const ANTI_AFFINITY: &str = "volcano.sh/task-topology-anti-affinity";

/// `rival` is a score that pulls the other way.
fn cluster(rival: &str, group: Manifest) -> Lab {
    let plugins = format!(
        "{{name: gang}}, {{name: predicates}}, {{name: {rival}}}, {{name: task-topology, arguments: {{task-topology.weight: 10}}}}"
    );
    let mut lab = Lab::new(&format!("actions: \"{PLACE}\"\ntiers: [{{plugins: [{plugins}]}}]"));
    for object in [node("small").cpu(2), node("a").cpu(8), node("b").cpu(8), node("c").cpu(8), group] {
        lab.add(object);
    }
    lab
}

fn member(role: &str, index: u32) -> Manifest {
    pod(&format!("g-{role}-{index}")).group("g").annotation("volcano.sh/task-spec", role)
}

/// Adds the pods, and returns the roles that each used node then has.
fn layout(lab: &mut Lab, roles: &[(&str, u32)]) -> Vec<String> {
    for (role, count) in roles {
        for index in 0..*count {
            lab.add(member(role, index));
        }
    }
    lab.settle();
    let mut by_node: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (pod, node) in lab.placed("g") {
        by_node.entry(node).or_default().push(pod.split('-').nth(1).unwrap());
    }
    by_node.into_values().map(|roles| roles.join(" ")).collect()
}

#[test]
fn affine_roles_take_a_node_that_holds_them_all() {
    for rival in ["nodeorder", "binpack"] {
        let mut lab = cluster(rival, group("g", 4).annotation(AFFINITY, "ps, worker"));
        assert_eq!(layout(&mut lab, &[("worker", 3), ("ps", 1)]), ["ps worker worker worker"]);
    }
}

#[test]
fn anti_affine_servers_each_get_their_share_of_workers() {
    for roles in [[("ps", 2), ("worker", 4)], [("worker", 4), ("ps", 2)]] {
        let group = group("g", 6).annotation(AFFINITY, "ps,worker").annotation(ANTI_AFFINITY, "ps");
        assert_eq!(layout(&mut cluster("binpack", group), &roles), ["ps worker worker"; 2]);
    }
}

#[test]
fn running_pods_count() {
    let mut lab = cluster("binpack", group("g", 1).annotation(ANTI_AFFINITY, "ps"));
    lab.add(member("ps", 9).on("small"));
    assert_eq!(layout(&mut lab, &[("ps", 2)]), ["ps"; 3]);

    let mut lab = cluster("nodeorder", group("g", 1).annotation(AFFINITY, "ps,worker"));
    lab.add(member("ps", 9).on("c"));
    assert_eq!(layout(&mut lab, &[("worker", 2)]), ["ps worker worker"]);
}

#[test]
fn it_never_keeps_a_pod_waiting() {
    let mut lab = cluster("binpack", group("g", 6).annotation(ANTI_AFFINITY, "ps"));
    assert_eq!(layout(&mut lab, &[("ps", 6)]).len(), 4);
    assert_eq!(lab.bound("g"), 6);
}

#[test]
fn a_bad_annotation_is_named_once_and_the_job_runs() {
    for (value, message) in [("ps,ps", "\"ps\" twice"), ("ps,wroker", "\"wroker\", which none of its pods has")] {
        let mut lab = cluster("binpack", group("g", 2).annotation(AFFINITY, value));
        layout(&mut lab, &[("ps", 1), ("worker", 1)]);
        layout(&mut lab, &[("chief", 1)]);
        assert_eq!(lab.bound("g"), 3);
        assert_eq!(lab.warnings("g").iter().filter(|warning| warning.contains(message)).count(), 1, "{value}");
    }
}
