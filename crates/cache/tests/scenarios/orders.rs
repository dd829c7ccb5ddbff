//! Jobs do not depend on the order of events.

use std::collections::BTreeMap;

use basalt_api::{Event, Policy, Time};
use basalt_engine::{Engine, Settings};
use basalt_testkit::group;
use fastrand::Rng;

use super::*;

fn random_object(rng: &mut Rng) -> Manifest {
    let (name, index) = (["a", "b"][rng.usize(..2)], rng.usize(..4));
    let base = match rng.u8(..8) {
        0 => object(Kind::Namespace, "default"),
        1 => owner(Kind::Job, name),
        2 => group(&format!("podgroup-{name}"), rng.u32(1..4)),
        3 => group(name, rng.u32(1..4)).priority(rng.i32(1..3)),
        4 => return object(Kind::PriorityClass, &format!("p{}", rng.i32(1..3))).with(json!({"value": rng.i32(1..9)})),
        5 => owned(Kind::Job, name, index).group(name).priority(rng.i32(1..3)),
        6 => owned(Kind::Job, name, index).group(name).spec(json!({"schedulerName": "other"})),
        _ => owned(Kind::Job, name, index).priority(rng.i32(1..3)),
    };
    let base =
        if base.kind == Kind::Job { base } else { base.with(json!({"metadata": {"uid": rng.u32(..).to_string()}})) };
    match rng.u8(..4) {
        0 => base.annotation(QUEUE, ["x", "y"][rng.usize(..2)]),
        1 => base.annotation(MINIMUM, &rng.u8(1..4).to_string()),
        2 => base.annotation("volcano.sh/network-topology-highest-tier", &rng.u8(1..4).to_string()),
        _ => base,
    }
}

fn jobs(engine: &mut Engine) -> BTreeMap<String, String> {
    engine.take_stock(Time::from_millis(1));
    let model = engine.model();
    let describe = |job: &basalt_model::Job| {
        let (spec, queue) = (&job.spec, job.spec.queue.map(|queue| &model.queues[queue].name));
        let asks = (spec.priority, spec.min_member, &spec.topology, &spec.fault);
        format!("{:?}", (job.tasks.len(), &spec.origin, queue, asks, job.is_finished()))
    };
    model.jobs.values().map(|job| (job.to_string(), describe(job))).collect()
}

#[test]
fn any_history_gives_the_jobs_that_a_fresh_listing_gives() {
    let engine = || Engine::new(&Policy::parse("policy", &policy(EVICT, &[])).unwrap(), Settings::default()).unwrap();
    for seed in 0..300 {
        let (mut rng, mut followed) = (Rng::with_seed(seed), engine());
        let mut stored = BTreeMap::new();
        for _ in 0..40 {
            let object = random_object(&mut rng).decode();
            let key = (object.kind(), object.metadata().name.clone());
            if rng.u8(..4) > 0 {
                stored.insert(key, object.clone());
                followed.apply(Event::Applied(object));
            } else if let Some(deleted) = stored.remove(&key) {
                followed.apply(Event::Deleted(deleted.reference()));
            }
        }
        let (mut listing, mut fresh): (Vec<_>, _) = (stored.into_values().collect(), engine());
        rng.shuffle(&mut listing);
        for object in listing {
            fresh.apply(Event::Applied(object));
        }
        assert_eq!(jobs(&mut followed), jobs(&mut fresh), "seed {seed}");
    }
}
