use basalt_testkit::{HOST, Lab, Manifest, group, node, pod, policy};
use serde_json::{Value, json};

const PLUGIN: &str = "{name: rescheduling, arguments: {interval: 1m, strategies: [{name: lowNodeUtilization, \
    params: {thresholds: {cpu: 20, memory: 20}, targetThresholds: {cpu: 60.5, memory: 80}}}]}}";

fn cluster(pods: impl IntoIterator<Item = Manifest>) -> Lab {
    let metrics = "metrics: {type: prometheus, address: 'http://127.0.0.1:9090'}";
    let mut lab = Lab::new(&(policy("enqueue, allocate, backfill, shuffle", &[PLUGIN]) + metrics));
    for object in [node("hot").cpu(10), node("cold").cpu(10)].into_iter().chain(pods) {
        lab.add(object);
    }
    lab
}

/// It has a controller, which would replace it.
fn replica(name: &str) -> Manifest {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": name, "controller": true});
    pod(name).cpu(2).on("hot").with(json!({"metadata": {"ownerReferences": [owner]}}))
}

/// Runs one round with these CPU loads in percent, and returns all that has been evicted.
fn round(lab: &mut Lab, cpu: &[(&str, u32)]) -> Vec<String> {
    lab.advance(60);
    lab.answer_calls(|call| {
        let percent = |cpu: u32| if call.path.contains("cpu") { cpu } else { 10 }.to_string();
        let samples = cpu.iter().map(|(node, cpu)| json!({"metric": {"instance": node}, "value": [1, percent(*cpu)]}));
        Ok(json!({"data": {"result": samples.collect::<Vec<Value>>()}}))
    });
    lab.evicted.clone()
}

const UNEVEN: [(&str, u32); 2] = [("hot", 95), ("cold", 5)];

#[test]
fn the_least_important_pods_move_until_the_target_is_reached_and_only_once() {
    let mut lab = cluster([3, 1, 4, 2].map(|priority| replica(&format!("p{priority}")).priority(priority)));
    lab.recreate = true;
    assert_eq!(round(&mut lab, &UNEVEN), ["p1", "p2"]);
    // Their owners are not in the lab, and are waited for in vain.
    lab.advance(30);
    assert_eq!([lab.node_of("p1r"), lab.node_of("p2r")], [Some("cold"); 2], "{}", lab.why("p1r"));
    assert_eq!(round(&mut lab, &UNEVEN).len(), 2, "the mean still shows the pods that have moved");
}

#[test]
fn nothing_moves_without_a_node_that_is_known_to_be_low() {
    for loads in [&[("hot", 95)][..], &[("hot", 95), ("cold", 30)]] {
        assert_eq!(round(&mut cluster([replica("p")]), loads), [""; 0]);
    }
}

#[test]
fn the_low_nodes_are_not_filled_past_the_target() {
    let mut lab = cluster(["a", "b"].map(|name| replica(name).cpu(3)));
    assert_eq!(round(&mut lab, &[("hot", 100), ("cold", 15)]).len(), 1);
}

#[test]
fn a_pod_that_may_not_go_or_has_no_place_is_passed_over() {
    let mut lab = cluster([
        replica("protected").cpu(1).annotation("volcano.sh/preemptable", "false"),
        replica("pinned").cpu(1).spec(json!({"nodeSelector": {HOST: "hot"}})),
        replica("important").priority(100),
    ]);
    lab.job(group("gang", 2), 2, replica("gang").cpu(1));
    assert_eq!(round(&mut lab, &UNEVEN), ["important"]);
}
