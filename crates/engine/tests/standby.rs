//! An engine that follows a busy cluster and decides nothing must not grow. It counts the process's heap, so it is alone here.

use std::alloc::System;

use basalt_api::{Event, Policy, Time};
use basalt_engine::{DEFAULT_POLICY, Engine, Settings};
use basalt_testkit::{EVICT, Manifest, group, node, pod, policy};
use serde_json::json;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const JOBS: usize = 2000;

fn heap() -> isize {
    let stats = HEAP.stats();
    stats.bytes_allocated as isize - stats.bytes_deallocated as isize
}

/// A node and a job come, the leader binds the job's pod, the pod ends, and all three go.
fn one_life(engine: &mut Engine, number: usize) {
    let name = format!("job-{number:06}");
    let own = |manifest: Manifest| manifest.with(json!({"metadata": {"uid": name}}));
    let waiting = own(pod(&name).gpu(1).group(&name));
    let running = waiting.clone().on(&name).with(json!({"status": {"startTime": Time::from_millis(1_000_000)}}));
    let phase = if number.is_multiple_of(3) { "Failed" } else { "Succeeded" };
    let ended = running.clone().with(json!({"status": {"phase": phase}}));
    let objects = [own(node(&name).cpu(8).gpu(8)), own(group(&name, 1)), waiting, running, ended].map(|it| it.decode());
    for object in &objects {
        engine.apply(Event::Applied(object.clone()));
    }
    for object in objects[..3].iter().rev() {
        engine.apply(Event::Deleted(object.reference()));
    }
}

#[test]
fn neither_a_standby_nor_a_shadow_grows_with_the_jobs_that_it_has_seen() {
    let others = ["fairshare", "lostwork", "proportion", "sla", "task-topology", "resourcequota", "autoscaler"];
    for text in [DEFAULT_POLICY, &policy(EVICT, &others)] {
        for is_shadow in [false, true] {
            let mut engine = Engine::new(&Policy::parse("policy", text).unwrap(), Settings::default()).unwrap();
            let [before, after] = [0, JOBS].map(|first| {
                let readings = (first..first + JOBS).map(|number| {
                    one_life(&mut engine, number);
                    if is_shadow && number.is_multiple_of(100) {
                        engine.take_stock(Time::from_millis(2_000_000));
                    }
                    heap()
                });
                readings.max().unwrap_or_default()
            });
            // The least that could leak is an id, of 8 bytes.
            assert!(after - before < 4 * JOBS as isize, "{before} bytes, then {after}; shadow: {is_shadow}\n{text}");
        }
    }
}
