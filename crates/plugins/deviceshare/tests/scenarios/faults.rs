use basalt_api::{Policy, Settings};
use basalt_engine::Engine;

use crate::*;

#[test]
fn a_garbled_register_harms_only_its_node_until_it_is_mended() {
    let twice = "x,10,16000,A10,true,hami-core:x,10,16000,A10,true,hami-core:";
    for register in ["x,10,16000", "x,ten,16000,A10,true,hami-core:", "x,10,0,A10,true,hami-core:", twice] {
        let mut lab = cluster("", [card_node("bad", 1).annotation(REGISTER, register), card_node("good", 1)]);
        assert_eq!(["a", "b"].map(|name| card(&mut lab, fraction(name, 16_000))), ["good-0", ""]);
        assert!(lab.warnings("bad")[0].contains(REGISTER), "{register}");
        lab.patch(Kind::Node, "bad", card_node("bad", 1).value);
        run(&mut lab);
        assert_eq!(lab.node_of("b"), Some("bad"));
    }
}

#[test]
fn a_garbled_record_closes_its_nodes_cards_and_is_named() {
    let garbled = standing("old", 1000, "n-0").annotation(RECORD, "n-0,NVIDIA,much,0:");
    let mut lab = cluster("", [card_node("n", 2), garbled]);
    assert_eq!(card(&mut lab, fraction("p", 1000)), "");
    assert_why(&lab, "p", "default/old");
    assert!(lab.warnings("old")[0].contains(RECORD));
    lab.finish("old");
    run(&mut lab);
    assert_eq!(lab.bound("p"), 1);
}

#[test]
fn a_pod_with_no_record_counts_on_every_card() {
    let mut lab = cluster("", [card_node("n", 2), fraction("old", 10_000).on("n")]);
    assert_eq!([("large", 7000), ("small", 6000)].map(|(name, mib)| card(&mut lab, fraction(name, mib))), ["", "n-1"]);
}

#[test]
fn a_sick_card_gets_nothing_new() {
    let register = "n-0,10,16000,A10,true,hami-core:n-1,10,16000,A10,false,hami-core:";
    let mut lab = cluster("", [card_node("n", 2).annotation(REGISTER, register)]);
    assert_eq!(["a", "b"].map(|name| card(&mut lab, fraction(name, 16_000))), ["n-0", ""]);
}

#[test]
fn a_node_with_totals_and_no_register_takes_no_fraction() {
    let mut lab = cluster("", [card_node("n", 1).annotation(REGISTER, "")]);
    assert_eq!(card(&mut lab, fraction("p", 1000)), "");
    assert_why(&lab, "p", "reported no cards");
}

#[test]
fn a_pod_of_a_protocol_that_is_off_waits() {
    let mut lab = cluster("", [card_node("n", 1).resource("volcano.sh/gpu-memory", 100)]);
    assert_eq!(card(&mut lab, pod("p").resource("volcano.sh/gpu-memory", 1)), "");
    assert_why(&lab, "p", "deviceshare.GPUSharingEnable is off");
}

#[test]
fn wrong_arguments_are_named() {
    let cases = [
        (", deviceshare.GPUNumberEnable: true", "cannot both be on"),
        (", deviceshare.AscendHAMiVNPUEnable: true", "AscendHAMiVNPUEnable is not supported"),
        (", deviceshare.SchedulePolicy: tight", "binpack, spread or fragmentation"),
    ];
    for (arguments, message) in cases {
        let policy = Policy::parse("policy", &policy(EVICT, &[&vgpu(arguments)])).unwrap();
        let error = Engine::new(&policy, Settings::default()).err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
}
