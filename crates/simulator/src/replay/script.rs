//! What the input says will happen: when each object arrives, and how long each pod runs.

use std::collections::BTreeMap;
use std::time::Duration;

use basalt_api::{Kind, Object, ObjectRef, Pod, Text, Time, parse_duration};
use rustc_hash::FxHashMap;

use crate::manifests::key;
use crate::{Error, Manifests, latest_time};

const ARRIVAL: &str = "basalt.sh/arrival";
const RUNTIME: &str = "basalt.sh/runtime";
const EXPECTED_RUNTIME: &str = "basalt.sh/expected-runtime";

/// The labels and annotations by which a pod names its gang.
const GROUP_LINKS: [(&str, Kind); 5] = [
    ("scheduling.k8s.io/group-name", Kind::PodGroup),
    ("pod-group.scheduling.sigs.k8s.io", Kind::KoordinatorPodGroup),
    ("scheduling.x-k8s.io/pod-group", Kind::CoschedulingPodGroup),
    ("pod-group.scheduling.sigs.k8s.io/name", Kind::KoordinatorPodGroup),
    ("gang.scheduling.koordinator.sh/name", Kind::KoordinatorPodGroup),
];

#[derive(Clone)]
pub(crate) struct Script {
    pub(super) start: Time,
    /// In order of time. What is there from the start arrives at the start.
    pub(super) arrivals: Vec<(Time, Object)>,
    /// By the pod's name. A pod that is not here never ends.
    pub(super) lifetimes: FxHashMap<ObjectRef, Lifetime>,
    pub(super) further_pods: BTreeMap<ObjectRef, u32>,
}

#[derive(Clone, Copy)]
pub(super) struct Lifetime {
    runtime: Duration,
    /// When a Job that has already started runs out of time.
    cutoff: Option<Time>,
}

impl Lifetime {
    pub(super) fn end(self, start: Time) -> Time {
        (start + self.runtime).min(self.cutoff.unwrap_or(Time(i64::MAX)))
    }
}

pub(crate) fn has_arrivals(objects: &[Object]) -> bool {
    objects.iter().any(|object| object.metadata().annotations.contains_key(ARRIVAL))
}

/// The pod's group and its owner, whether or not they exist.
pub(super) fn parents(pod: &Pod) -> impl Iterator<Item = ObjectRef> + use<> {
    let metadata = &pod.metadata;
    let named = |kind, name: &str| ObjectRef::named(kind, metadata.namespace.clone(), name);
    let link = |key| metadata.annotations.get(key).or(metadata.labels.get(key));
    let group = GROUP_LINKS.iter().find_map(|&(key, kind)| Some(named(kind, link(key)?)));
    let owner = metadata.controller().and_then(|owner| {
        let kind = Kind::from_wire(&owner.api_version, &owner.kind).filter(|kind| is_parent(*kind))?;
        Some(named(kind, &owner.name))
    });
    group.into_iter().chain(owner)
}

fn is_parent(kind: Kind) -> bool {
    matches!(kind, Kind::Job | Kind::ReplicaSet | Kind::StatefulSet | Kind::DaemonSet) || kind.name() == "PodGroup"
}

impl Script {
    pub(crate) fn new(manifests: &Manifests) -> Result<Self, Error> {
        let input = Input::new(manifests);
        let mut lifetimes = FxHashMap::default();
        let mut first_pod = FxHashMap::<ObjectRef, Time>::default();
        let mut times = Vec::with_capacity(manifests.objects.len());
        for object in &manifests.objects {
            let time = input.arrival(object)?;
            times.push(time);
            let Object::Pod(pod) = object else { continue };
            lifetimes.extend(input.lifetime(object, pod)?.map(|lifetime| (key(object), lifetime)));
            let time = time.unwrap_or(input.start);
            for parent in parents(pod) {
                first_pod.entry(parent).and_modify(|first| *first = time.min(*first)).or_insert(time);
            }
        }
        let mut arrivals = Vec::with_capacity(times.len());
        for (object, time) in manifests.objects.iter().zip(times) {
            let time = time.or_else(|| first_pod.get(&key(object)).copied().filter(|first| *first > input.start));
            let mut object = object.clone();
            let metadata = object.metadata_mut();
            metadata.creation_timestamp = time.or(metadata.creation_timestamp.map(|made| input.before_start(made)));
            metadata.annotations.remove(ARRIVAL);
            metadata.annotations.remove(RUNTIME);
            arrivals.push((time.unwrap_or(input.start).max(input.start), object));
        }
        arrivals.sort_by_key(|(time, _)| *time);
        Ok(Self { start: input.start, arrivals, lifetimes, further_pods: manifests.further_pods.clone() })
    }
}

struct Input<'a> {
    parents: FxHashMap<ObjectRef, &'a Object>,
    start: Time,
    written: Time,
    latest: Time,
}

impl<'a> Input<'a> {
    /// The clock starts with the first waiting pod, but not before the last running one started.
    fn new(manifests: &'a Manifests) -> Self {
        let (objects, written) = (&manifests.objects, manifests.written);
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
            latest: latest_time(objects),
        }
    }

    /// Made-up creation times keep their order, and end at the start.
    fn before_start(&self, created: Time) -> Time {
        if created > self.written { self.start - self.latest.since(created) } else { created.min(self.start) }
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
        Ok(bounds.into_iter().flatten().min().map(|runtime| Lifetime { runtime, cutoff }))
    }

    /// The object's own annotation, or else that of a pod's group or owner.
    fn duration(&self, object: &Object, annotation: &str) -> Result<Option<Duration>, Error> {
        let mut holders = vec![object];
        if let Object::Pod(pod) = object {
            holders.extend(parents(pod).filter_map(|parent| self.parents.get(&parent)));
        }
        let found = holders.iter().find_map(|it| Some((it, Text::from(it.metadata().annotations.get(annotation)?))));
        let Some((holder, text)) = found else { return Ok(None) };
        parse_duration(&text)
            .map(Some)
            .map_err(|error| Error::Usage(format!("{} {}: {annotation}: {error}", holder.kind(), holder.reference())))
    }
}
