//! The virtual clock: jobs arrive, run and end, nodes come and go, and pods that were driven out come back.

mod families;
mod faults;
mod gangs;
mod history;
mod player;
mod pools;
mod script;
mod summary;
mod usage;
mod work;

use std::time::Duration;

use basalt_engine::Engine;
use basalt_fake_cluster::{FakeCluster, Restless};

pub(crate) use self::history::{Fate, History, Stay};
use self::player::Player;
use self::pools::{NodeChange, Pools};
pub(crate) use self::script::{Script, is_scripted};
pub(crate) use self::summary::{Summary, Waits};
pub(crate) use self::usage::Slices;

/// How long after the last change the engine's timers still run.
const PATIENCE: Duration = Duration::from_hours(24);

/// Plays the script to its end, and returns the cluster, its history, and notes for the reader.
///
/// `progress` hears how many of how many pods have ended, and the time since the start.
pub(crate) fn replay(
    mut engine: Engine,
    script: Script,
    mut progress: impl FnMut(usize, usize, Duration),
) -> Result<(FakeCluster, History, Vec<String>), Restless> {
    let Script { start, arrivals, cast, pools, mut faults, seed, .. } = script;
    // Pools grow on what the pods' conditions say.
    if pools.is_empty() {
        engine.suspend_messages();
    }
    let total = cast.timed_pods();
    let mut player = Player::new(FakeCluster::new(engine, [], start).with_lingering_victims(), cast);
    let mut pools = Pools::new(pools, start, seed);
    let mut arrivals = arrivals.into_iter().peekable();
    let mut last_event = start;
    loop {
        let now = player.cluster.now();
        player.end_what_is_due();
        while let Some((_, object)) = arrivals.next_if(|(time, _)| *time <= now) {
            player.arrive(object);
        }
        for node in faults.step(&mut player.cluster) {
            player.lose_pods_on(&node);
        }
        for change in pools.step(&mut player.cluster) {
            match change {
                NodeChange::Joins(object) => player.arrive(object),
                NodeChange::Leaves(node) => player.remove_node(&node),
            }
        }
        player.settle()?;
        progress(player.finished, total, now.since(start));

        // Nodes break only while work is under way, or a replay with an endless pod would never end.
        let work = arrivals.peek().map(|(time, _)| *time).into_iter().chain(player.next_ending()).min();
        let mishap = work.and(faults.next_fault().into_iter().chain(pools.next_loss()).min());
        let event = [work, mishap, faults.next_repair()].into_iter().flatten().min();
        let horizon = last_event.max(player.history.end) + PATIENCE;
        let timer = player.cluster.engine().next_wake().filter(|wake| *wake > now && *wake <= horizon);
        let other = event.into_iter().chain(timer).min();
        let Some(next) = other.into_iter().chain(pools.next_step()).min() else { break };
        if event == Some(next) {
            last_event = next;
        }
        if other == Some(next) {
            pools.scan_soon_after(next);
        }
        player.cluster.advance(next);
    }
    player.cluster.engine_mut().resume_messages();
    player.settle()?;
    let (cluster, mut history, notes) = player.finish();
    history.pools = pools.bills(history.end);
    history.node_faults = faults.count;
    Ok((cluster, history, notes))
}
