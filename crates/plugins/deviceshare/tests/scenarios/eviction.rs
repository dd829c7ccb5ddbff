use crate::*;

fn evicted_for(claimant: Manifest, cards: u64, old: &[(&str, u64, &str, i32)]) -> Vec<String> {
    let old = old.iter().map(|(name, mib, card, priority)| standing(name, *mib, card).priority(*priority));
    let mut lab = cluster("", std::iter::once(card_node("n", cards)).chain(old));
    assert_ne!(card(&mut lab, claimant.priority(100)), "");
    lab.evicted.sort();
    lab.evicted
}

#[test]
fn one_card_is_cleared_that_can_be() {
    let old = [("a", 8000, "n-0", 1), ("b", 8000, "n-0", 1000), ("c", 8000, "n-1", 2), ("d", 8000, "n-1", 2)];
    assert_eq!(evicted_for(fraction("urgent", 12_000), 2, &old), ["c", "d"]);
}

#[test]
fn of_equally_important_pods_the_fewest_go() {
    let small = ["a", "b", "c"].map(|name| (name, 3000, "n-0", 1));
    let old = [&small[..], &[("large", 9000, "n-1", 1)]].concat();
    assert_eq!(evicted_for(fraction("urgent", 14_000), 2, &old), ["large"]);
    let old = [&small[..], &[("large", 7000, "n-0", 1), ("firm", 8000, "n-1", 1000)]].concat();
    assert_eq!(
        evicted_for(fraction("urgent", 7000).annotation("volcano.sh/vgpu-use-gpuuuid", "n-0"), 2, &old),
        ["large"]
    );
}

#[test]
fn less_important_pods_go_even_if_they_are_more() {
    let old = [("a", 5000, "n-0", 1), ("b", 5000, "n-0", 1), ("large", 9000, "n-1", 50)];
    assert_eq!(evicted_for(fraction("urgent", 14_000), 2, &old), ["a", "b"]);
}

#[test]
fn a_pod_with_several_cards_takes_the_idle_ones_first() {
    let old = [("a", 5000, "n-0", 1), ("b", 5000, "n-0", 1), ("c", 5000, "n-2", 1)];
    assert_eq!(evicted_for(fraction("urgent", 16_000).resource(NUMBER, 2), 3, &old), ["c"]);
}

#[test]
fn the_cleared_card_is_kept_while_its_victim_leaves() {
    let old = [standing("victim", 10_000, "n-0").priority(1), standing("firm", 10_000, "n-1").priority(1000)];
    let mut lab = cluster(BINPACK, [card_node("n", 2)].into_iter().chain(old));
    lab.linger = true;
    assert_eq!(card(&mut lab, fraction("urgent", 14_000).priority(100)), "");
    lab.restart();
    assert_eq!(card(&mut lab, fraction("small", 5000).priority(100)), "n-1");
    lab.delete(Kind::Pod, "victim");
    run(&mut lab);
    assert_eq!(annotation(&lab, "urgent", RECORD), "n-0,NVIDIA,14000,0:");
    assert_eq!(lab.evicted, ["victim"]);
}

#[test]
fn nobody_goes_for_a_pod_that_is_larger_than_any_card() {
    let mut lab = cluster("", [card_node("n", 2), standing("old", 1000, "n-0")]);
    assert_eq!(card(&mut lab, fraction("huge", 20_000).priority(100)), "");
    assert_why(&lab, "huge", "needs 20000 MiB on one card, at most 16000 free");
    assert!(lab.evicted.is_empty());
}

#[test]
fn small_pods_cannot_keep_refilling_the_card_that_a_starving_pod_waits_for() {
    let reservation = "{name: reservation, arguments: {starvationThreshold: 10s}}";
    let mut lab = Lab::new(&policy(EVICT, &[&vgpu(""), reservation]));
    lab.add(card_node("n", 4));
    for index in 0..4 {
        lab.add(standing(&format!("old-{index}"), 4000, &format!("n-{index}")));
    }
    lab.add(fraction("whole", 16_000));
    lab.advance(20);
    assert_eq!(card(&mut lab, fraction("small", 4000)), "");
    lab.finish("old-3");
    run(&mut lab);
    assert_eq!(annotation(&lab, "whole", RECORD), "n-3,NVIDIA,16000,0:");
    assert_eq!(lab.bound("small"), 1);
}
