//! With truthful run times, what backfills never delays a reserved start. With any, everybody gets a turn.

use std::time::Duration;

use basalt_api::Time;
use basalt_testkit::*;
use serde_json::json;

use super::*;

const RUNTIME: &str = "basalt.sh/expected-runtime";

fn end_what_is_due(lab: &mut Lab) {
    for pod in pods(lab).iter().filter(|pod| holds_room(pod)) {
        let runtime = pod.metadata.annotations.get(RUNTIME).map(|text| basalt_api::parse_duration(text).unwrap());
        if runtime.zip(pod.status.start_time).is_some_and(|(runtime, start)| start + runtime <= lab.now) {
            lab.finish(&pod.metadata.name);
        }
    }
}

#[test]
fn a_gang_starts_no_later_than_it_was_told() {
    let mut backfilled = 0;
    for_seeds(40, |rng| {
        let arguments = format!("starvationThreshold: 1s, expediteGangs: {}", rng.bool());
        let reservation = format!("{{name: reservation, arguments: {{{arguments}}}}}");
        let mut lab = Lab::new(&policy(PLACE, &["proportion", &reservation]));
        let timed = |rng: &mut fastrand::Rng, name: String| {
            pod(&name).cpu(rng.u8(1..4)).annotation(RUNTIME, &format!("{}m", rng.u8(1..20)))
        };
        (0..4).for_each(|index| lab.add(node(&format!("n{index}")).cpu(6)));
        (0..8).for_each(|index| lab.add(timed(rng, format!("old-{index}"))));
        lab.settle();
        let size = rng.u32(2..5);
        lab.job(group("gang", size), size as usize, pod("").cpu(rng.u8(4..7)));
        lab.advance(60);
        let told = lab.why("gang-0").split_once("expected start ").map(|(_, time)| time.parse::<Time>().unwrap());
        assert!(told.is_some() || lab.bound("gang") > 0, "{}", lab.why("gang-0"));
        for minute in 0.. {
            end_what_is_due(&mut lab);
            (0..rng.u8(..3)).for_each(|index| lab.add(timed(rng, format!("new-{minute}-{index}"))));
            if rng.u8(..4) == 0 {
                let size = rng.u32(2..7);
                lab.job(group(&format!("new-gang-{minute}"), size), size as usize, timed(rng, String::new()));
            }
            lab.settle();
            if lab.bound("gang") > 0 {
                break;
            }
            assert!(told.is_some_and(|told| lab.now < told), "it is {}, and the gang was told {told:?}", lab.now);
            backfilled += lab.placed("").keys().filter(|pod| pod.starts_with("new")).count();
            lab.now = lab.now + Duration::from_secs(60);
        }
    });
    assert!(backfilled > 0);
}

#[test]
fn planning_by_arithmetic_finds_the_start_that_the_search_finds() {
    // A rule about other pods calls for the search, even if it matches none.
    let term = json!({"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "nobody"}}});
    let rule = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
    let mut compared = 0;
    for_seeds(30, |rng| {
        let policy = policy(PLACE, &["{name: reservation, arguments: {starvationThreshold: 1s}}"]);
        let mut labs = [Lab::new(&policy), Lab::new(&policy)];
        let old: Vec<(String, u8, u8)> =
            (0..12).map(|index| (format!("old-{index}"), rng.u8(1..3), rng.u8(10..90))).collect();
        let (size, cpu) = (rng.u32(3..5), rng.u8(3..7));
        for (lab, member) in labs.iter_mut().zip([pod(""), pod("").spec(rule.clone())]) {
            for index in 0..4 {
                lab.add(node(&format!("n{index}")).cpu(6));
            }
            for (index, (name, cpu, minutes)) in old.iter().enumerate() {
                let started = json!({"status": {"startTime": lab.now}});
                let timed = pod(name).cpu(cpu).annotation(RUNTIME, &format!("{minutes}m"));
                lab.add(timed.on(&format!("n{}", index % 4)).with(started));
            }
            lab.job(group("gang", size), size as usize, member.cpu(cpu));
        }
        let mut early: Vec<&String> = old.iter().map(|(name, ..)| name).collect();
        rng.shuffle(&mut early);
        for name in early {
            let told = labs.each_mut().map(|lab| {
                lab.finish(name);
                lab.advance(30);
                lab.engine.reserved_nodes().first().map(|(_, _, start)| *start)
            });
            assert_eq!(told[0], told[1]);
            compared += usize::from(told[0].is_some());
        }
    });
    assert!(compared > 0);
}

/// More small jobs arrive than the cluster can run, so their backlog grows without end.
#[test]
fn under_the_built_in_policy_a_gang_above_its_share_starts_whatever_the_load_declares() {
    const MINUTES_A_STEP: u32 = 10;
    for_seeds(4, |rng| {
        let mut lab = Lab::new(basalt_engine::DEFAULT_POLICY);
        for manifest in [node("n0"), node("n1"), queue("a"), queue("b")] {
            lab.add(manifest);
        }
        let (declared, busy_queue) =
            (rng.choice([None, Some("1m"), Some("20m")]).unwrap(), rng.choice(["a", "b"]).unwrap());
        let mut steps_left = std::collections::BTreeMap::new();
        for step in 0..100 {
            for index in 0..3 {
                let small = pod(&format!("small-{step}-{index}")).cpu(2).queue(busy_queue);
                lab.add(declared.map_or(small.clone(), |time| small.annotation(RUNTIME, time)));
            }
            if step == 5 {
                lab.job(group("gang", 2).queue("a"), 2, pod("").cpu(4));
            }
            lab.advance(u64::from(60 * MINUTES_A_STEP));
            if step >= 5 && lab.bound("gang") == 2 {
                return;
            }
            for name in lab.placed("small").into_keys().map(str::to_owned).collect::<Vec<_>>() {
                let left = steps_left.entry(name.clone()).or_insert_with(|| rng.u8(1..4));
                *left -= 1;
                if *left == 0 {
                    lab.finish(&name);
                }
            }
        }
        panic!("the gang starved: {}", lab.why("gang-0"));
    });
}
