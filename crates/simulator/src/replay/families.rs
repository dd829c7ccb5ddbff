//! The pods of a group or an owner. Those that have finished count towards a gang, so they stay until all have.

use basalt_api::{Kind, ObjectRef, Pod, Text};
use rustc_hash::{FxHashMap, FxHashSet};

/// The labels and annotations by which a pod names its gang.
const GROUP_LINKS: [(&str, Kind); 5] = [
    ("scheduling.k8s.io/group-name", Kind::PodGroup),
    ("pod-group.scheduling.sigs.k8s.io", Kind::KoordinatorPodGroup),
    ("scheduling.x-k8s.io/pod-group", Kind::CoschedulingPodGroup),
    ("pod-group.scheduling.sigs.k8s.io/name", Kind::KoordinatorPodGroup),
    ("gang.scheduling.koordinator.sh/name", Kind::KoordinatorPodGroup),
];

#[derive(Clone, Default)]
pub(super) struct Families(FxHashMap<ObjectRef, Family>);

#[derive(Clone, Default)]
struct Family {
    unfinished: FxHashSet<Text>,
    finished: Vec<ObjectRef>,
}

impl Families {
    /// The pod is there, or is yet to come.
    pub(super) fn expect(&mut self, pod: &Pod) {
        for parent in parents(pod) {
            self.0.entry(parent).or_default().unfinished.insert(pod.metadata.name.clone());
        }
    }

    /// The pod has finished, or will never come. Returns the pods, groups and owners that can be deleted now.
    pub(super) fn retire(&mut self, pod: &Pod) -> Vec<ObjectRef> {
        let mut unplaced = Some(ObjectRef::of(Kind::Pod, &pod.metadata));
        let mut spent = Vec::new();
        for parent in parents(pod) {
            let Some(family) = self.0.get_mut(&parent) else { continue };
            family.unfinished.remove(&pod.metadata.name);
            family.finished.extend(unplaced.take());
            if family.unfinished.is_empty() {
                spent.append(&mut family.finished);
                self.0.remove(&parent);
                spent.push(parent);
            }
        }
        spent.extend(unplaced);
        spent
    }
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

pub(super) fn is_parent(kind: Kind) -> bool {
    matches!(kind, Kind::Job | Kind::ReplicaSet | Kind::StatefulSet | Kind::DaemonSet) || kind.name() == "PodGroup"
}
