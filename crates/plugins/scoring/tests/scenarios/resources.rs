//! `binpack` and `resource-strategy-fit`.

use basalt_api::Policy;
use basalt_engine::{Engine, Settings};
use basalt_testkit::{Lab, Manifest, node, pod};

use crate::{place, policy, scored_by};

/// One node has most of its CPU taken, and the other most of its GPUs.
fn lopsided(plugin: &str) -> Lab {
    let nodes = ["cpu-busy", "gpu-busy"].map(|name| node(name).cpu(8).gpu(8));
    scored_by(plugin, nodes.into_iter().chain([pod("a").cpu(6).on("cpu-busy"), pod("b").gpu(6).on("gpu-busy")]))
}

fn strategy(arguments: &str) -> String {
    format!("{{name: resource-strategy-fit, arguments: {{{arguments}}}}}")
}

fn gpu_pod() -> Manifest {
    pod("p").gpu(1)
}

#[test]
fn binpack_weighs_only_the_resources_that_it_is_given() {
    assert_eq!(place(&mut lopsided("{name: binpack}"), gpu_pod()), "cpu-busy");
    let plugin =
        "{name: binpack, arguments: {binpack.resources: 'nvidia.com/gpu', binpack.resources.nvidia.com/gpu: 3}}";
    assert_eq!(place(&mut lopsided(plugin), gpu_pod()), "gpu-busy");
    assert_eq!(place(&mut lopsided(plugin), pod("p")), "cpu-busy");
}

#[test]
fn strategies_spread_by_default_and_the_most_specific_name_wins() {
    let (most, least) = ("{type: MostAllocated}", "{type: LeastAllocated}");
    for (resources, expected) in [
        (String::new(), "gpu-busy"),
        (format!("cpu: {most}"), "cpu-busy"),
        (format!("'nvidia*': {least}, 'nvidia.com/*': {most}"), "gpu-busy"),
        (format!("'nvidia.com/gpu': {least}, 'nvidia.com/*': {most}"), "cpu-busy"),
        (format!("cpu: {{type: MostAllocated, weight: 3}}, 'nvidia.com/gpu': {most}"), "cpu-busy"),
    ] {
        let mut lab = lopsided(&strategy(&format!("resources: {{{resources}}}")));
        assert_eq!(place(&mut lab, gpu_pod()), expected, "{resources}");
    }
}

#[test]
fn a_pod_may_choose_its_own_strategy_and_is_warned_of_a_bad_one() {
    let packing = |name, weights| {
        let pod = pod(name).annotation("volcano.sh/resource-strategy-scoring-type", "MostAllocated");
        pod.annotation("volcano.sh/resource-strategy-weight", weights)
    };
    let mut lab = lopsided(&strategy(""));
    assert_eq!(place(&mut lab, packing("good", r#"{"cpu": 1}"#)), "cpu-busy");
    assert_eq!(place(&mut lab, packing("bad", "cpu=1")), "gpu-busy");
    assert!(lab.warnings("bad")[0].contains("resource-strategy-weight must be JSON"));
}

#[test]
fn sra_steers_pods_to_the_nodes_with_the_least_that_is_scarce() {
    let nested = "sra: {enable: true, resources: 'a.io/x, a.io/y', weight: 10, resourceWeight: {a.io/x: 3}}";
    let dotted = "sra.enable: true, sra.resources: 'a.io/x, a.io/y', sra.resourceWeight: {a.io/x: 3}";
    for arguments in [nested, dotted] {
        let nodes = [node("x").resource("a.io/x", 1), node("y").resource("a.io/y", 1), node("plain")];
        let mut lab = scored_by(&strategy(arguments), nodes);
        assert_eq!(["p", "q", "r"].map(|name| place(&mut lab, pod(name).cpu(4))), ["plain", "y", "x"]);
    }
}

#[test]
fn proportional_keeps_cpu_for_idle_gpus_until_they_are_taken() {
    let arguments =
        "proportional: {enable: true, resources: nvidia.com/gpu, resourceProportion: {nvidia.com/gpu.cpu: 4}}";
    let mut lab = scored_by(&strategy(arguments), [node("n").cpu(10).gpu(2)]);
    assert_eq!(place(&mut lab, pod("fits").cpu(2)), "n");
    assert_eq!(place(&mut lab, pod("waits")), "");
    assert!(lab.why("waits").contains("kept their CPU and memory for idle nvidia.com/gpu"), "{}", lab.why("waits"));
    assert_eq!(place(&mut lab, gpu_pod()), "n");
    assert_eq!(lab.node_of("waits"), Some("n"));
}

#[test]
fn a_mistyped_strategy_stops_start_up() {
    for (arguments, hint) in [
        ("resources: {cpu: {type: Most}}", "MostAllocated"),
        ("resources: {'*': {weight: 1}}", "prefix"),
        ("resources: {'a*b': {weight: 1}}", "prefix"),
        ("proportional: {resourceProportion: {a.cpu: -1}}", "negative"),
    ] {
        let policy = Policy::parse("policy", &policy(&strategy(arguments))).unwrap();
        let error = Engine::new(&policy, Settings::default()).err().expect(arguments).to_string();
        assert!(error.contains(hint), "{error}");
    }
}
