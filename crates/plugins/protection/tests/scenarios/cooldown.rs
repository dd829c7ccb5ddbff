//! `cdp`.

use basalt_testkit::{EVICT, Lab, Manifest, node, pod, policy};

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
fn a_cooldown_that_is_over_or_unreadable_protects_nothing() {
    for time in ["5s", "a while"] {
        assert_eq!(contest(pod("low").annotation(COOLDOWN, time)).evicted, ["low"]);
    }
}
