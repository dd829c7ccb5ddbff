//! Runtimes, in GPUs unless it says otherwise.

use basalt_testkit::{GPU, Lab, Manifest, PLACE, node, pod};
use serde_json::json;

use crate::{below, cluster, copies, figure, key, member, not_lending, parent, quota, quota_of};

fn gpus(arguments: &str, total: u32) -> Lab {
    let mut lab = cluster(PLACE, arguments, 0);
    lab.add(node("gpus").cpu(1000).gpu(total).resource("pods", 1000));
    lab
}

fn weighted(name: &str, min: u32, max: u32, weight: u32) -> Manifest {
    quota_of(GPU, name, min, max).annotation(&key("shared-weight"), &json!({GPU: weight}).to_string())
}

fn ask(lab: &mut Lab, quota: Manifest, request: u32) {
    copies(lab, request, member(quota.name()).gpu(1));
    lab.add(quota);
}

fn runtimes<const N: usize>(lab: &mut Lab, names: [&str; N]) -> [u64; N] {
    lab.settle();
    names.map(|name| figure(lab, name, "runtime"))
}

fn four_teams(a: Manifest) -> [u64; 4] {
    let mut lab = gpus("", 120);
    ask(&mut lab, a, 10);
    ask(&mut lab, weighted("b", 20, 120, 3), 35);
    ask(&mut lab, weighted("c", 20, 120, 2), 90);
    ask(&mut lab, weighted("d", 10, 50, 1), 70);
    let runtimes = runtimes(&mut lab, ["a", "b", "c", "d"]);
    assert_eq!(["b", "c", "d"].map(|name| lab.bound(name) as u64), runtimes[1..]);
    runtimes
}

#[test]
fn an_unused_min_is_lent_by_weight() {
    assert_eq!(four_teams(weighted("a", 30, 120, 120)), [10, 35, 50, 25]);
}

#[test]
fn a_quota_may_refuse_to_lend() {
    assert_eq!(four_teams(not_lending(weighted("a", 30, 120, 120))), [30, 35, 36, 19]);
}

#[test]
fn the_odd_unit_goes_by_name() {
    let (mut whole, mut milli) = (gpus("", 10), cluster(PLACE, "", 10));
    for name in ["c", "a", "b"] {
        ask(&mut whole, weighted(name, 0, 10, 10), 10);
        milli.add(quota(name, 0, 10));
        copies(&mut milli, 10, member(name));
    }
    assert_eq!(runtimes(&mut whole, ["a", "b", "c"]), [4, 3, 3]);
    assert_eq!(runtimes(&mut milli, ["a", "b", "c"]), [3334, 3333, 3333]);
}

#[test]
fn mins_are_scaled_to_what_the_default_quota_leaves() {
    for (arguments, expected) in [("", [26, 15, 9]), ("enableMinQuotaScale: false", [40, 25, 15])] {
        let mut lab = gpus(arguments, 60);
        lab.add(pod("plain").gpu(10).on("gpus"));
        for (name, min) in [("a", 40), ("b", 25), ("c", 15)] {
            ask(&mut lab, weighted(name, min, 80, 80), 80);
        }
        assert_eq!(runtimes(&mut lab, ["a", "b", "c"]), expected);
    }
}

#[test]
fn a_parent_divides_its_runtime_among_its_children() {
    let mut lab = gpus("", 100);
    ask(&mut lab, weighted("q", 40, 100, 1), 90);
    lab.add(parent(weighted("p", 40, 80, 1)));
    ask(&mut lab, below("p", weighted("x", 10, 30, 30)), 70);
    ask(&mut lab, below("p", weighted("y", 20, 60, 60)), 45);
    assert_eq!(runtimes(&mut lab, ["p", "q", "x", "y"]), [50, 50, 17, 33]);
    assert_eq!(figure(&lab, "p", "child-request"), 75);
}

#[test]
fn a_partial_weight_is_completed_from_max() {
    let mut lab = gpus("", 12);
    ask(&mut lab, quota_of(GPU, "a", 0, 20).annotation(&key("shared-weight"), r#"{"cpu": "1"}"#), 12);
    ask(&mut lab, quota_of(GPU, "b", 0, 10), 12);
    assert_eq!(runtimes(&mut lab, ["a", "b"]), [8, 4]);
}
