//! With truthful run times, what backfills never delays a reserved start.

use std::time::Duration;

use basalt_api::Time;
use basalt_testkit::*;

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
            backfilled += lab.bound("new");
            lab.now = lab.now + Duration::from_secs(60);
        }
    });
    assert!(backfilled > 0);
}
