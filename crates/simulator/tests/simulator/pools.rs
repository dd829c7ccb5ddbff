use serde_json::{Value, json};

use crate::support::{
    PLACE, annotated, each, gang, job, node, object, pod, refusal, simulate, simulate_with, timed, with,
};

fn pool(name: &str, size: &str) -> Value {
    annotated(node(name, 4), json!({"basalt.sh/pool-size": size, "basalt.sh/pool-startup": "3m"}))
}

#[test]
fn a_pool_grows_for_unschedulable_pods_and_shrinks_when_its_nodes_are_empty() {
    let late = timed(pod("late", 1, json!({})), "5h", "1h");
    let report = simulate(&[pool("workers", "0-10"), timed(gang("train", 7), "0s", "1h"), late], PLACE);
    assert_eq!(report["bindings"][0]["seconds"], 10.0 + 180.0);
    let bill = &report["replay"]["pools"][0];
    assert_eq!([&bill["nodesBought"], &bill["mostNodes"]], [3, 2]);
    // Two nodes start, work, wait for a scan and stand empty. The third is paid for until the replay ends.
    assert_eq!(bill["nodeHours"], (2.0 * (180.0 + 3600.0 + 10.0 + 600.0) + 180.0 + 3600.0) / 3600.0);
}

#[test]
fn a_pool_stops_at_its_maximum_and_counts_its_daemons() {
    let daemons = with(job("agent", 1, json!({})), json!({"apiVersion": "apps/v1", "kind": "DaemonSet"}));
    let report = simulate(&[pool("workers", "1-2"), daemons, job("many", 1, json!({"parallelism": 9}))], PLACE);
    assert_eq!((each(&report["bindings"], "pod").len(), each(&report["pending"], "pod").len()), (6, 3));
}

#[test]
fn only_a_pool_that_suits_the_pod_grows() {
    let spot = with(pool("spot", "0-5"), json!({"spec": {"taints": [{"key": "spot", "effect": "NoSchedule"}]}}));
    let report = simulate(&[spot, pool("steady", "0-5"), pod("p", 1, json!({})), pod("huge", 5, json!({}))], PLACE);
    assert_eq!(each(&report["bindings"], "node"), ["steady-0"]);
    assert_eq!(report["replay"]["pools"][0]["nodesBought"], 0);
}

#[test]
fn lost_spot_nodes_are_replaced_and_the_seed_decides_when() {
    let spot = annotated(pool("spot", "0-1"), json!({"basalt.sh/pool-losses-per-day": "4"}));
    let objects = [spot, timed(pod("p", 1, json!({})), "0s", "72h")];
    let replay = |seed| simulate_with(&objects, PLACE, &["--checkpoint", "10m", "--seed", seed])["replay"].take();
    let (first, other) = (replay("1"), replay("2"));
    assert!(first == replay("1") && first != other);
    let lost = first["pools"][0]["nodesLost"].as_u64().unwrap();
    assert!(
        (4..25).contains(&lost) && first["lostPods"] == lost && first["jobs"][0]["endSeconds"].is_number(),
        "{first}"
    );
}

#[test]
fn a_provisioning_request_is_met_whole_or_not_at_all() {
    let bought = |count: u32| {
        let worker = json!({"resources": {"requests": {"cpu": 2}}});
        let sets = json!([{"podTemplateRef": {"name": "worker"}, "count": count}]);
        let objects = [
            pool("workers", "0-3"),
            object("v1", "PodTemplate", "worker", json!({"template": {"spec": {"containers": [worker]}}})),
            object("autoscaling.x-k8s.io/v1", "ProvisioningRequest", "job", json!({"spec": {"podSets": sets}})),
        ];
        simulate(&objects, PLACE)["replay"]["pools"][0]["nodesBought"].take()
    };
    assert_eq!([bought(5), bought(7)], [3, 0]);
}

#[test]
fn a_bad_size_is_named() {
    assert!(refusal(&[pool("workers", "9-3")], &[]).starts_with("Node workers: basalt.sh/pool-size: write the fewest"));
}
