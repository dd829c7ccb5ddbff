//! `cdp`.

use basalt_api::Kind;
use basalt_testkit::{EVICT, Lab, Manifest, node, pod, policy};
use serde_json::json;

const COOLDOWN: &str = "volcano.sh/cooldown-time";

/// `high` arrives ten seconds after `low` took the only CPU.
fn contest(low: Manifest) -> Lab {
    let mut lab = Lab::new(&policy(EVICT, &["cdp"]));
    lab.add(node("n1").cpu(1));
    lab.add(low.priority(1));
    lab.advance(10);
    lab.add(pod("high").priority(100));
    lab.settle();
    lab
}

#[test]
fn a_pod_is_evicted_as_soon_as_its_cooldown_ends() {
    for low in [pod("low").annotation(COOLDOWN, "45s"), pod("low").label(COOLDOWN, "45s")] {
        let mut lab = contest(low);
        lab.advance(34);
        assert!(lab.evicted.is_empty());
        lab.advance(1);
        assert_eq!(lab.bound("high"), 1);
    }
}

#[test]
fn a_cooldown_that_is_over_protects_nothing() {
    assert_eq!(contest(pod("low").annotation(COOLDOWN, "5s")).evicted, ["low"]);
}

#[test]
fn an_unreadable_cooldown_protects_until_it_is_corrected() {
    let mut lab = contest(pod("low").annotation(COOLDOWN, "1d"));
    lab.advance(3 * 24 * 3600);
    assert!(lab.evicted.is_empty());
    assert!(lab.warnings("low")[0].contains("cooldown-time is \"1d\""));
    lab.patch(Kind::Pod, "low", json!({"metadata": {"annotations": {COOLDOWN: "24h"}}}));
    lab.advance(5);
    assert_eq!(lab.evicted, ["low"]);
}
