use crate::*;

const FRAGMENTATION: &str = ", deviceshare.SchedulePolicy: fragmentation";

/// Pods that have come and gone teach the mix.
fn teach(lab: &mut Lab, pod: &Manifest, count: usize) {
    for _ in 0..count {
        lab.add(pod.clone().named("lesson"));
        lab.delete(Kind::Pod, "lesson");
    }
}

#[test]
fn a_leftover_that_the_coming_pods_fit_is_kept_for_them() {
    let cards = || [card_node("n", 2), standing("a", 8000, "n-0"), standing("b", 4800, "n-1")];
    assert_eq!(card(&mut cluster(BINPACK, cards()), fraction("p", 3200)), "n-0");
    let mut lab = cluster(FRAGMENTATION, cards());
    teach(&mut lab, &fraction("", 8000), 50);
    assert_eq!(card(&mut lab, fraction("p", 3200)), "n-1");
}

#[test]
fn a_scarce_model_is_left_to_the_pods_that_need_it() {
    let mut lab = cluster(FRAGMENTATION, [typed_node("rare", 1, "H100"), typed_node("common", 8, "T4")]);
    teach(&mut lab, &fraction("", 16_000).annotation("nvidia.com/use-gputype", "H100"), 5);
    teach(&mut lab, &fraction("", 16_000), 20);
    assert_eq!(card(&mut lab, fraction("any", 16_000)), "common-0");
}

#[test]
fn a_pod_with_no_gpu_strands_none() {
    let nodes = [card_node("lean", 2).cpu(16), card_node("rich", 2).cpu(64), node("plain").cpu(12)];
    let mut lab = cluster(FRAGMENTATION, nodes);
    teach(&mut lab, &fraction("", 16_000).cpu(8), 5);
    for (name, expected) in [("a", "plain"), ("b", "rich")] {
        lab.add(pod(name).cpu(12));
        lab.settle();
        assert_eq!(lab.node_of(name), Some(expected));
    }
}
