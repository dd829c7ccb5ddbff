//! Trees of quotas that have their own nodes.

use basalt_api::Kind;
use basalt_elasticquota::PROFILE;
use basalt_testkit::{EVICT, Lab, Manifest, node, object, pod};
use serde_json::json;

use crate::{below, bound, cluster, copies, figure, key, member, parent, quota};

fn profile() -> Manifest {
    object(PROFILE, "batch")
        .spec(json!({"quotaName": "batch-root", "nodeSelector": {"matchLabels": {"pool": "batch"}}}))
}

/// Beside `n1`, the pool has `p1` with 8 CPUs. Quotas `a` and `b` have half of it each.
fn with_pool(top: &[Manifest]) -> Lab {
    let mut lab = cluster(EVICT, "", 100);
    lab.recreate = true;
    lab.add(node("p1").cpu(8).label("pool", "batch"));
    for name in ["a", "b"] {
        lab.add(below("batch-root", quota(name, 4, 100)));
    }
    for manifest in top {
        lab.add(manifest.clone());
    }
    lab
}

fn root() -> Manifest {
    let root = parent(quota("batch-root", 8, 1000)).label(&key("tree-id"), "t1").label(&key("is-root"), "true");
    root.annotation(&key("total-resource"), r#"{"cpu": "8"}"#)
}

#[test]
fn a_profile_gives_its_tree_its_nodes_whether_or_not_the_root_quota_exists() {
    for top in [vec![profile()], vec![profile(), root()], vec![root(), profile()]] {
        let mut lab = with_pool(&top);
        copies(&mut lab, 12, member("a"));
        assert_eq!(bound(&mut lab, ["a"]), [8]);
        assert_eq!(lab.nodes_of("a"), ["p1"].into());
        copies(&mut lab, 12, member("b"));
        assert_eq!(bound(&mut lab, ["a", "b"]), [4, 4]);
        lab.add(node("p2").label("pool", "batch"));
        assert_eq!(bound(&mut lab, ["a", "b"]), [6, 6]);
        lab.restart();
        lab.settle();
        assert_eq!((figure(&lab, "a", "runtime"), lab.warnings("a").len()), (6000, 0));
    }
}

#[test]
fn a_ratio_or_a_stated_total_limits_the_tree() {
    for (top, expected) in [(profile().spec(json!({"resourceRatio": "0.75"})), 6), (root(), 8)] {
        let mut lab = with_pool(&[top]);
        copies(&mut lab, 12, member("a"));
        assert_eq!(bound(&mut lab, ["a"]), [expected]);
        assert_eq!(lab.reason("a-11"), "Unschedulable");
    }
}

#[test]
fn a_tree_takes_its_nodes_back_from_pods_that_have_no_quota() {
    let mut lab = with_pool(&[profile()]);
    copies(&mut lab, 8, pod("stray").on("p1"));
    copies(&mut lab, 6, member("a"));
    assert_eq!(bound(&mut lab, ["a", "stray"]), [6, 8]);
    assert_eq!(lab.evicted.len(), 6);
}

#[test]
fn a_pool_is_no_part_of_the_default_tree() {
    let mut lab = with_pool(&[profile()]);
    lab.add(quota("big", 0, 200));
    copies(&mut lab, 3, member("big").cpu(50));
    lab.settle();
    assert_eq!(figure(&lab, "big", "runtime"), 100_000);
    lab.delete(PROFILE, "batch");
    lab.add(member("a"));
    assert_eq!(bound(&mut lab, ["a"]), [0]);
    assert_eq!(figure(&lab, "big", "runtime"), 108_000);
    assert!(lab.find(Kind::ElasticQuota, "batch-root").is_none());
}
