use basalt_testkit::{Manifest, node, pod};

use crate::{place, scored_by};

const GPUPACK: &str = "{name: gpupack}";

fn gpu_node(name: &str) -> Manifest {
    node(name).cpu(64).gpu(8)
}

#[test]
fn cpu_pods_stay_off_gpu_nodes_while_others_have_room() {
    let mut lab = scored_by(GPUPACK, [gpu_node("gpu"), node("plain"), pod("all-gpus").gpu(8).cpu(50).on("gpu")]);
    assert_eq!(place(&mut lab, pod("first").cpu(4)), "plain");
    assert_eq!(place(&mut lab, pod("second").cpu(4)), "gpu");
}

#[test]
fn a_cpu_pod_that_must_take_a_gpu_node_takes_one_with_no_idle_gpu() {
    let mut lab = scored_by(GPUPACK, [gpu_node("idle"), gpu_node("busy"), pod("all-gpus").gpu(8).on("busy")]);
    assert_eq!(place(&mut lab, pod("p").cpu(4)), "busy");
}

#[test]
fn small_pods_leave_whole_nodes_for_large_ones() {
    let mut lab = scored_by(GPUPACK, [gpu_node("a"), gpu_node("b"), gpu_node("c"), pod("old").gpu(1).on("c")]);
    for index in 0..7 {
        assert_eq!(place(&mut lab, pod(&format!("small-{index}")).gpu(1).cpu(8)), "c");
    }
    assert_eq!([place(&mut lab, pod("x").gpu(8)), place(&mut lab, pod("y").gpu(8))], ["a", "b"]);
}

#[test]
fn a_hungry_pod_avoids_stranding_gpus_and_a_frugal_one_takes_them_up() {
    for (resource, most, hungry) in [("cpu", "48", "16"), ("memory", "192Gi", "64Gi")] {
        let tight = pod("on-tight").gpu(4).resource(resource, most).on("tight");
        let mut lab =
            scored_by(GPUPACK, [gpu_node("tight"), gpu_node("roomy"), tight, pod("on-roomy").gpu(2).on("roomy")]);
        assert_eq!(place(&mut lab, pod("hungry").gpu(1).resource(resource, hungry)), "roomy");
        assert_eq!(place(&mut lab, pod("frugal").gpu(1)), "tight");
    }
}

#[test]
fn other_accelerators_are_named_by_an_argument() {
    let nodes = || [node("npu").resource("example.com/npu", 8), node("plain")];
    let plugin = "{name: gpupack, arguments: {gpupack.resources: example.com/npu}}";
    assert_eq!(place(&mut scored_by(plugin, nodes()), pod("p")), "plain");
    assert_eq!(place(&mut scored_by(GPUPACK, nodes()), pod("p")), "npu");
}

#[test]
fn learning_keeps_a_scarce_model_for_the_pods_that_need_it() {
    const MODEL: &str = "nvidia.com/gpu.product";
    let cluster = || {
        let picky = pod("picky").gpu(4).spec(serde_json::json!({"nodeSelector": {MODEL: "H100"}})).on("rare");
        [gpu_node("rare").label(MODEL, "H100"), gpu_node("common").label(MODEL, "T4"), picky]
    };
    assert_eq!(place(&mut scored_by(GPUPACK, cluster()), pod("any").gpu(1)), "rare");
    let learning = "{name: gpupack, arguments: {gpupack.learn: true}}";
    assert_eq!(place(&mut scored_by(learning, cluster()), pod("any").gpu(1)), "common");
}
