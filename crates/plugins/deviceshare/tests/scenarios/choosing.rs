use basalt_testkit::{group, queue};

use crate::*;

#[test]
fn each_policy_has_its_order_of_cards() {
    for (policy, cards) in [("\"\"", ["n-2", "n-2"]), ("binpack", ["n-1", "n-1"]), ("spread", ["n-0", "n-2"])] {
        let arguments = format!(", deviceshare.SchedulePolicy: {policy}");
        let mut lab = cluster(&arguments, [card_node("n", 3), standing("old", 1000, "n-1")]);
        assert_eq!(["a", "b"].map(|name| card(&mut lab, fraction(name, 1000))), cards, "{policy}");
    }
}

#[test]
fn the_weight_makes_the_policy_choose_the_node() {
    for (policy, expected) in [("binpack", "used-0"), ("spread", "idle-0")] {
        let arguments = format!(", deviceshare.SchedulePolicy: {policy}, deviceshare.ScheduleWeight: 10");
        let mut lab =
            cluster(&arguments, [card_node("idle", 1), card_node("used", 1), standing("old", 8000, "used-0")]);
        assert_eq!(card(&mut lab, fraction("p", 1000)), expected);
    }
}

#[test]
fn room_is_counted_by_card_and_the_message_gives_the_most_that_one_has() {
    let old = [("a", 8000, "n-0"), ("b", 9000, "n-1"), ("c", 10_000, "m-0"), ("d", 10_000, "m-1")];
    let mut lab =
        cluster("", [card_node("n", 2), card_node("m", 2)].into_iter().chain(old.map(|(a, b, c)| standing(a, b, c))));
    assert_eq!(card(&mut lab, fraction("large", 12_000)), "");
    assert_why(&lab, "large", "2 node(s) had no card with room (needs 12000 MiB on one card, at most 8000 free)");
    lab.finish("b");
    run(&mut lab);
    assert_eq!(annotation(&lab, "large", RECORD), "n-1,NVIDIA,12000,0:");
}

#[test]
fn memory_is_a_percentage_or_the_whole_card_if_not_given() {
    let mut lab = cluster(BINPACK, [card_node("n", 2)]);
    let percent = fraction("percent", 100).resource("volcano.sh/vgpu-memory-percentage", 33);
    assert_eq!(record(&mut lab, percent), "n-0,NVIDIA,5280,0:");
    assert_eq!(record(&mut lab, pod("whole").resource(NUMBER, 1)), "n-1,NVIDIA,16000,0:");
}

#[test]
fn all_cores_mean_the_card_alone() {
    let mut lab = cluster(BINPACK, [card_node("n", 3), standing("old", 1000, "n-0")]);
    assert_eq!(card(&mut lab, fraction("alone", 2000).resource(CORES, 100)), "n-1");
    assert_eq!(card(&mut lab, fraction("none", 1)), "n-0");
    assert_eq!(["a", "b", "c"].map(|name| card(&mut lab, fraction(name, 1).resource(CORES, 60))), ["n-0", "n-2", ""]);
    assert_why(&lab, "c", "needs 60 percent of one card's cores, at most 40 free");
}

#[test]
fn a_card_has_only_so_many_slots() {
    let few = card_node("n", 1).annotation(REGISTER, "n-0,2,16000,A10,true,hami-core:");
    let mut lab = cluster("", [few]);
    assert_eq!(["a", "b", "c"].map(|name| card(&mut lab, fraction(name, 1))), ["n-0", "n-0", ""]);
    assert_why(&lab, "c", "no free slot");
}

#[test]
fn every_container_has_its_segment() {
    let mut lab = cluster("", [card_node("n", 2)]);
    let requests = [json!({NUMBER: 2, MEMORY: 3000, CORES: 30}), json!({"cpu": 1}), json!({NUMBER: 1, MEMORY: 1000})];
    let expected = "n-1,NVIDIA,3000,30:n-0,NVIDIA,3000,30:;;n-1,NVIDIA,1000,0:";
    assert_eq!(record(&mut lab, containers("p", &requests)), expected);
    assert_eq!(annotation(&lab, "p", "volcano.sh/devices-to-allocate"), expected);
    lab.restart();
    assert_eq!(card(&mut lab, fraction("fits-only-the-other", 12_001)), "n-0");
}

#[test]
fn a_small_container_does_not_take_the_only_card_of_a_large_one() {
    let mut lab = cluster("", [card_node("n", 2), standing("old", 10_000, "n-0")]);
    let requests = [json!({NUMBER: 1, MEMORY: 6000}), json!({NUMBER: 1, MEMORY: 16_000})];
    assert_eq!(record(&mut lab, containers("p", &requests)), "n-0,NVIDIA,6000,0:;n-1,NVIDIA,16000,0:");
}

#[test]
fn annotations_select_types_and_cards() {
    let mut lab = cluster(BINPACK, [typed_node("a", 2, "A10"), typed_node("v", 1, "Tesla V100")]);
    let cases = [
        ("nvidia.com/use-gputype", "h100, v100", "v-0"),
        ("nvidia.com/nouse-gputype", "A10", "v-0"),
        ("volcano.sh/vgpu-use-gpuuuid", "a-1,other", "a-1"),
        ("volcano.sh/vgpu-nouse-gpuuuid", "a-1,v-0", "a-0"),
        ("volcano.sh/vgpu-mode", "mig", ""),
    ];
    for (index, (key, value, expected)) in cases.into_iter().enumerate() {
        assert_eq!(card(&mut lab, fraction(&format!("p{index}"), 1000).annotation(key, value)), expected, "{key}");
    }
    assert_why(&lab, "p4", "type, UUID or mode");
}

#[test]
fn pods_that_match_one_exclusive_rule_never_share_a_card() {
    let mut lab = cluster(&format!("{BINPACK}, deviceshare.GPUExclusiveRules: [{{team: a}}]"), [card_node("n", 2)]);
    let mut place = |name, team| card(&mut lab, fraction(name, 1000).label("team", team));
    assert_eq!([place("p0", "a"), place("p1", "a"), place("p2", "a"), place("p3", "b")], ["n-0", "n-1", "", "n-0"]);
}

#[test]
fn a_group_can_spread_over_cards() {
    let mut lab = cluster(BINPACK, [card_node("n", 2)]);
    lab.job(group("g", 2), 3, fraction("", 1000).annotation("volcano.sh/vgpu-podgroup-policy", "spread"));
    run(&mut lab);
    let records = ["g-0", "g-1", "g-2"].map(|pod| annotation(&lab, pod, RECORD));
    assert_eq!(records, ["n-0,NVIDIA,1000,0:", "n-1,NVIDIA,1000,0:", ""]);
}

#[test]
fn a_queue_is_charged_for_every_card_and_for_percentages() {
    let asks = [
        fraction("", 4000).resource(NUMBER, 2),
        pod("").resource(NUMBER, 1).resource("volcano.sh/vgpu-memory-percentage", 50),
    ];
    for ask in asks {
        let mut lab = Lab::new(&policy(EVICT, &[&vgpu(""), "proportion"]));
        lab.add(card_node("n", 8));
        lab.add(queue("q").spec(json!({"capability": {MEMORY: 20_000}})));
        lab.job(group("g", 1).queue("q"), 4, ask);
        run(&mut lab);
        assert_eq!(lab.bound("g"), 2);
        lab.restart();
        run(&mut lab);
        assert_eq!(lab.bound("g"), 2);
    }
}

#[test]
fn cards_have_metrics() {
    let mut lab = cluster("", [card_node("n", 2), standing("a", 1000, "n-1"), standing("b", 500, "n-1")]);
    lab.settle();
    assert_eq!(lab.sample("volcano_vgpu_device_allocated_memory", &[("devID", "n-1")]), Some(1500.0));
    assert_eq!(lab.sample("volcano_vgpu_device_shared_number", &[("NodeName", "n")]), Some(2.0));
}
