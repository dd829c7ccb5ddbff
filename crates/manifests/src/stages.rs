//! Objects that their controller creates only once others have run.

use basalt_api::{Kind, Object, ObjectRef};
use basalt_fake_cluster::key;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Milestone {
    Running,
    Finished,
}

/// Objects are named without their UIDs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stage {
    /// Pods that must be running, and pods or Jobs that must have finished.
    pub needs: Vec<(ObjectRef, Milestone)>,
    pub members: Vec<ObjectRef>,
}

/// Makes a Job's pods stand for it, and adds a stage for each pod of the input that owns waiting pods.
pub(crate) fn complete(stages: &mut Vec<Stage>, objects: &[Object]) {
    let pods =
        objects.iter().filter_map(|object| if let Object::Pod(pod) = object { Some((object, pod)) } else { None });
    let mut owned = FxHashMap::<ObjectRef, Vec<ObjectRef>>::default();
    let mut owning_pods = Vec::new();
    for (object, pod) in pods.clone().filter(|(_, pod)| pod.spec.node_name.is_empty() && !pod.is_finished()) {
        for owner in &pod.metadata.owner_references {
            let kind = match owner.kind.as_str() {
                "Pod" => Kind::Pod,
                "Job" if !stages.is_empty() => Kind::Job,
                _ => continue,
            };
            let owner = ObjectRef::named(kind, pod.metadata.namespace.clone(), owner.name.clone());
            if kind == Kind::Pod && !owned.contains_key(&owner) {
                owning_pods.push(owner.clone());
            }
            owned.entry(owner).or_default().push(key(object));
        }
    }
    let pods_of = |job: &ObjectRef| owned.get(job).filter(|_| job.kind == Kind::Job).into_iter().flatten().cloned();
    for stage in stages.iter_mut() {
        for (object, milestone) in std::mem::take(&mut stage.needs) {
            if (object.kind, milestone) == (Kind::Job, Milestone::Running) {
                stage.needs.extend(pods_of(&object).map(|pod| (pod, milestone)));
            } else {
                stage.needs.push((object, milestone));
            }
        }
        let pods: Vec<ObjectRef> = stage.members.iter().flat_map(pods_of).collect();
        stage.members.extend(pods);
    }
    if owning_pods.is_empty() {
        return;
    }
    let unfinished: FxHashSet<ObjectRef> = pods.filter(|(_, pod)| !pod.is_finished()).map(|(it, _)| key(it)).collect();
    for owner in owning_pods.into_iter().filter(|owner| unfinished.contains(owner)) {
        let members = owned.remove(&owner).unwrap_or_default();
        stages.push(Stage { needs: vec![(owner, Milestone::Running)], members });
    }
}
