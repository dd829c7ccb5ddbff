//! What the input says will happen: when each object arrives, and how long each pod runs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use basalt_api::{Kind, Object, ObjectRef, Pod, Time, parse_duration};
use basalt_fake_cluster::key;
use basalt_manifests::keys::{ARRIVAL, CHECKPOINT, EXPECTED_RUNTIME, INHERITED, RUNTIME};
use basalt_manifests::{Manifests, latest_time};
use rustc_hash::FxHashMap;

use super::families::{Families, is_parent, parents};
use super::faults::Faults;
use super::pools::{self, PoolSpec};
use super::work::{Lifetime, Work};
use crate::Error;
use crate::flags::FaultFlags;
use crate::stages::Stages;

#[derive(Clone)]
pub(crate) struct Script {
    pub(crate) notes: Vec<String>,
    pub(super) start: Time,
    /// In order of time. What is there from the start arrives at the start.
    pub(super) arrivals: Vec<(Time, Object)>,
    pub(super) cast: Cast,
    pub(super) pools: Vec<PoolSpec>,
    pub(super) faults: Faults,
    pub(super) seed: u64,
}

/// What is known of the pods before any has arrived.
#[derive(Clone, Default)]
pub(super) struct Cast {
    pub(super) work: Work,
    pub(super) families: Families,
    pub(super) stages: Stages,
    pub(super) further_pods: BTreeMap<ObjectRef, u32>,
    /// The pods that each pod owns.
    pub(super) offspring: FxHashMap<ObjectRef, Vec<Arc<Pod>>>,
}

impl Cast {
    pub(super) fn timed_pods(&self) -> usize {
        self.work.lifetimes.len() + self.further_pods.values().map(|count| *count as usize).sum::<usize>()
    }

    fn add(&mut self, pod: &Arc<Pod>) {
        self.families.expect(pod);
        for owner in pod.metadata.owner_references.iter().filter(|owner| owner.kind == "Pod") {
            let owner = ObjectRef::named(Kind::Pod, pod.metadata.namespace.clone(), owner.name.clone());
            self.offspring.entry(owner).or_default().push(pod.clone());
        }
    }
}

/// Whether the input asks for a replay by itself.
pub(crate) fn is_scripted(objects: &[Object]) -> bool {
    objects.iter().any(|object| object.metadata().annotations.contains_key(ARRIVAL) || pools::is_template(object))
}

impl Script {
    pub(crate) fn new(manifests: Manifests, flags: &FaultFlags) -> Result<Self, Error> {
        let Manifests { mut objects, written, further_pods, stages, .. } = manifests;
        let pools = pools::take_templates(&mut objects)?;
        let input = Input::new(&objects, written, flags.checkpoint);
        let mut cast = Cast { stages: Stages::new(&stages), further_pods, ..Cast::default() };
        let mut first_pod = FxHashMap::<ObjectRef, Time>::default();
        let mut times = Vec::with_capacity(objects.len());
        for object in &objects {
            let time = input.arrival(object)?;
            times.push(time);
            let Object::Pod(pod) = object else { continue };
            if let Some(lifetime) = input.lifetime(object, pod)? {
                cast.work.lifetimes.insert(key(object), lifetime);
            }
            let time = time.unwrap_or(input.start);
            for parent in parents(pod) {
                first_pod.entry(parent).and_modify(|first| *first = time.min(*first)).or_insert(time);
            }
        }
        let (start, latest) = (input.start, latest_time(&objects));
        // Made-up creation times keep their order, and end at the start.
        let before_start =
            |created: Time| if created > written { start - latest.since(created) } else { created.min(start) };
        let mut notes = Vec::new();
        let faults = Faults::new(flags, &objects, start, &mut notes)?;
        let mut arrivals = Vec::with_capacity(times.len());
        for (mut object, time) in objects.into_iter().zip(times) {
            let time = time.or_else(|| first_pod.get(&key(&object)).copied().filter(|first| *first > start));
            let metadata = object.metadata_mut();
            metadata.creation_timestamp = time.or(metadata.creation_timestamp.map(before_start));
            for key in INHERITED {
                metadata.annotations.remove(key);
            }
            if let Object::Pod(pod) = &object
                && !pod.is_finished()
            {
                cast.add(pod);
            }
            arrivals.push((time.unwrap_or(start).max(start), object));
        }
        arrivals.sort_by_key(|(time, _)| *time);
        Ok(Self { notes, start, arrivals, cast, pools, faults, seed: flags.seed })
    }
}

struct Input<'a> {
    parents: FxHashMap<ObjectRef, &'a Object>,
    start: Time,
    written: Time,
    checkpoint: Option<Duration>,
}

impl<'a> Input<'a> {
    /// The clock starts with the first waiting pod, but not before the last running one started.
    fn new(objects: &'a [Object], written: Time, checkpoint: Option<Duration>) -> Self {
        let pods = objects.iter().filter_map(|object| match object {
            Object::Pod(pod) if !pod.is_finished() => {
                let time = pod.status.start_time.or(pod.metadata.creation_timestamp).filter(|time| *time <= written)?;
                Some((!pod.spec.node_name.is_empty(), time))
            }
            _ => None,
        });
        let times = |bound: bool| pods.clone().filter(move |pod| pod.0 == bound).map(|pod| pod.1);
        Self {
            parents: objects.iter().filter(|it| is_parent(it.kind())).map(|it| (key(it), it)).collect(),
            start: times(false).min().max(times(true).max()).unwrap_or(written),
            written,
            checkpoint,
        }
    }

    /// `None` if the input gives it no time.
    fn arrival(&self, object: &Object) -> Result<Option<Time>, Error> {
        let dated = object.kind() == Kind::Pod || is_parent(object.kind());
        let created = object.metadata().creation_timestamp.filter(|created| dated && *created <= self.written);
        Ok(self.duration(object, ARRIVAL)?.map(|delay| self.start + delay).or(created))
    }

    fn lifetime(&self, object: &Object, pod: &Pod) -> Result<Option<Lifetime>, Error> {
        let seconds = |seconds: i64| Duration::from_secs(seconds.max(0).unsigned_abs());
        let job = parents(pod).find_map(|parent| match self.parents.get(&parent)? {
            Object::Job(job) => Some((seconds(job.spec.active_deadline_seconds?), job.status.start_time)),
            _ => None,
        });
        let stated = match self.duration(object, RUNTIME)? {
            None => self.duration(object, EXPECTED_RUNTIME)?,
            runtime => runtime,
        };
        let bounds = [stated, pod.spec.active_deadline_seconds.map(seconds), job.map(|(deadline, _)| deadline)];
        let cutoff = job.and_then(|(deadline, started)| Some(started? + deadline));
        let checkpoint = self.duration(object, CHECKPOINT)?.or(self.checkpoint);
        Ok(bounds.into_iter().flatten().min().map(|runtime| Lifetime { runtime, cutoff, checkpoint }))
    }

    /// The object's own annotation, or else that of a pod's group or owner.
    fn duration(&self, object: &Object, annotation: &str) -> Result<Option<Duration>, Error> {
        let mut holders = vec![object];
        if let Object::Pod(pod) = object {
            holders.extend(parents(pod).filter_map(|parent| self.parents.get(&parent)));
        }
        let found = holders.iter().find_map(|it| Some((it, it.metadata().annotations.get(annotation)?)));
        let Some((holder, text)) = found else { return Ok(None) };
        parse_duration(text).map(Some).map_err(|error| Error::annotation(holder, annotation, error))
    }
}
