//! The virtual clock: jobs arrive, run and end, and evicted pods come back.

mod history;
mod script;
mod summary;
mod usage;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use basalt_api::{Kind, Object, ObjectRef, Pod, Text, Time};
use basalt_engine::Engine;
use rustc_hash::{FxHashMap, FxHashSet};

use self::history::Newcomer;
pub(crate) use self::history::{History, JobRecord, Stay};
use self::script::{Lifetime, parents};
pub(crate) use self::script::{Script, has_arrivals};
pub(crate) use self::summary::{Summary, Waits};
pub(crate) use self::usage::Slices;
use crate::manifests::{key, uid};
use crate::{Cluster, Error};

/// How long after the last change the engine's timers still run.
const PATIENCE: Duration = Duration::from_hours(24);
/// A pod evicted this often stays away, so that a replay always ends.
const MAX_COMEBACKS: u32 = 1000;

/// Plays the script to its end. `progress` hears how many of how many pods have ended, and the time since the start.
pub(crate) fn replay(
    engine: Engine,
    script: Script,
    mut progress: impl FnMut(usize, usize, Duration),
) -> Result<(Cluster, History), Error> {
    let Script { start, arrivals, lifetimes, further_pods } = script;
    let total = lifetimes.len() + further_pods.values().map(|count| *count as usize).sum::<usize>();
    let mut player = Player {
        cluster: Cluster::new(engine, [], start).with_lingering_victims(),
        history: History::new(start),
        families: families(&arrivals),
        lifetimes,
        further_pods,
        endings: BTreeSet::new(),
        newcomers: Vec::new(),
        victims: FxHashSet::default(),
        comebacks: FxHashMap::default(),
        seen: (0, 0),
        successors: 0,
        finished: 0,
    };
    let mut arrivals = arrivals.into_iter().peekable();
    let mut last_event = start;
    loop {
        let now = player.cluster.now();
        player.end_what_is_due();
        while let Some((_, object)) = arrivals.next_if(|(time, _)| *time <= now) {
            player.admit(object, None);
        }
        player.cluster.settle()?;
        player.take_note();
        progress(player.finished, total, now.since(start));

        let event = arrivals.peek().map(|(time, _)| *time).into_iter().chain(player.next_ending()).min();
        let horizon = last_event.max(player.history.end) + PATIENCE;
        let timer = player.cluster.engine().next_wake().filter(|wake| *wake > now && *wake <= horizon);
        let Some(next) = event.into_iter().chain(timer).min() else { return Ok((player.cluster, player.history)) };
        if event == Some(next) {
            last_event = next;
        }
        player.cluster.advance(next);
    }
}

/// The pods of a group or an owner. Those that have finished count towards a gang, so they stay until all have.
#[derive(Default)]
struct Family {
    unfinished: u32,
    finished: Vec<ObjectRef>,
}

fn families(arrivals: &[(Time, Object)]) -> FxHashMap<ObjectRef, Family> {
    let mut families = FxHashMap::<ObjectRef, Family>::default();
    for (_, object) in arrivals {
        if let Object::Pod(pod) = object
            && !pod.is_finished()
        {
            parents(pod).for_each(|parent| families.entry(parent).or_default().unfinished += 1);
        }
    }
    families
}

struct Player {
    cluster: Cluster,
    history: History,
    lifetimes: FxHashMap<ObjectRef, Lifetime>,
    further_pods: BTreeMap<ObjectRef, u32>,
    families: FxHashMap<ObjectRef, Family>,
    /// When a pod finishes or its grace period ends. Whichever comes first counts.
    endings: BTreeSet<(Time, ObjectRef)>,
    newcomers: Vec<Newcomer>,
    victims: FxHashSet<ObjectRef>,
    comebacks: FxHashMap<ObjectRef, u32>,
    /// How many of the cluster's bindings and evictions have been noted.
    seen: (usize, usize),
    successors: u64,
    finished: usize,
}

impl Player {
    fn admit(&mut self, object: Object, continues: Option<usize>) {
        let reference = object.reference();
        if let Object::Pod(pod) = &object
            && !pod.is_finished()
        {
            let running = !pod.spec.node_name.is_empty();
            if running {
                self.plan_finish(&reference, pod.status.start_time.unwrap_or(self.cluster.now()));
            }
            self.endings.extend(pod.metadata.deletion_timestamp.map(|time| (time, reference.clone())));
            self.newcomers.push(Newcomer { pod: reference, running, continues });
        }
        self.cluster.apply(object);
    }

    fn plan_finish(&mut self, pod: &ObjectRef, started: Time) {
        if let Some(lifetime) = self.lifetimes.get(&ObjectRef { uid: Text::default(), ..pod.clone() }) {
            self.endings.insert((lifetime.end(started), pod.clone()));
        }
    }

    /// Records what the engine has just done, and plans the endings that follow from it.
    fn take_note(&mut self) {
        let now = self.cluster.now();
        self.history.note_capacity(&self.cluster.engine().model().total, now);
        self.newcomers.drain(..).for_each(|newcomer| self.history.arrive(&self.cluster, newcomer));
        while let Some(bind) = self.cluster.bindings().get(self.seen.0).cloned() {
            self.seen.0 += 1;
            self.history.begin(&bind.pod, Some(&bind.queue), now);
            self.plan_finish(&bind.pod, now);
        }
        while let Some(pod) = self.cluster.evictions().get(self.seen.1).map(|it| it.decision.pod.clone()) {
            self.seen.1 += 1;
            let gone = self.cluster.object(&pod).and_then(|pod| pod.metadata().deletion_timestamp);
            self.endings.insert((gone.unwrap_or(now), pod.clone()));
            self.victims.insert(pod);
        }
    }

    fn next_ending(&self) -> Option<Time> {
        self.endings.first().map(|(time, _)| *time)
    }

    fn end_what_is_due(&mut self) {
        let now = self.cluster.now();
        while self.next_ending().is_some_and(|time| time <= now)
            && let Some((_, reference)) = self.endings.pop_first()
        {
            let Some(Object::Pod(pod)) = self.cluster.object(&reference).cloned() else { continue };
            let evicted = self.victims.remove(&reference);
            let record = self.history.leave(&reference, evicted, now);
            if pod.metadata.deletion_timestamp.is_none() {
                self.finish(&reference, &pod, record);
                continue;
            }
            self.cluster.remove(&reference);
            let comebacks = self.comebacks.entry(key(&Object::Pod(pod.clone()))).or_default();
            if evicted && *comebacks < MAX_COMEBACKS {
                *comebacks += 1;
                self.submit_successor(&pod, pod.metadata.name.clone(), record);
            }
        }
    }

    fn finish(&mut self, reference: &ObjectRef, pod: &Arc<Pod>, record: Option<usize>) {
        self.finished += 1;
        self.cluster.finish(reference);
        let followed = self.start_next_completion(pod, record);
        let mut kept = false;
        for parent in parents(pod) {
            let family = self.families.entry(parent.clone()).or_default();
            if !std::mem::replace(&mut kept, true) {
                family.finished.push(reference.clone());
            }
            family.unfinished = family.unfinished.saturating_sub(u32::from(!followed));
            if family.unfinished == 0 {
                family.finished.drain(..).chain([parent]).for_each(|object| self.cluster.remove(&object));
            }
        }
        if !kept {
            self.cluster.remove(reference);
        }
    }

    /// Starts another pod if the Job has completions left.
    fn start_next_completion(&mut self, pod: &Arc<Pod>, record: Option<usize>) -> bool {
        let Some(job) = parents(pod).find(|parent| parent.kind == Kind::Job) else { return false };
        let Some(left) = self.further_pods.get_mut(&job).filter(|left| **left > 0) else { return false };
        *left -= 1;
        let next = ObjectRef::named(Kind::Pod, job.namespace, format!("{}-next{}", job.name, self.successors));
        if let Some(lifetime) = self.lifetimes.get(&key(&Object::Pod(pod.clone()))).copied() {
            self.lifetimes.insert(next.clone(), lifetime);
        }
        self.submit_successor(pod, next.name, record);
        true
    }

    /// Submits a new pod like this one, for the same job of the history.
    fn submit_successor(&mut self, pod: &Pod, name: Text, record: Option<usize>) {
        self.successors += 1;
        let mut pod = Pod { status: Default::default(), ..pod.clone() };
        pod.spec.node_name = Text::default();
        let metadata = &mut pod.metadata;
        (metadata.name, metadata.uid) = (name, uid(3, self.successors));
        (metadata.creation_timestamp, metadata.deletion_timestamp) = (None, None);
        metadata.deletion_grace_period_seconds = None;
        self.admit(Object::Pod(Arc::new(pod)), record);
    }
}
