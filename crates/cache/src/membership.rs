//! Which job a pod belongs to.

use basalt_api::{Kind, Labels, Text};
use basalt_model::{JobKey, SchedulingGroup, Task, Template};
use basalt_owners::{KUBERNETES_POD_GROUP, KUBERNETES_WORKLOAD};

use crate::keys;

const AUTOMATIC_PREFIX: &str = "podgroup-";

/// What makes a job of pods that name no group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grouping {
    /// The pods of one controller, as under Volcano.
    #[default]
    ByController,
    /// The workload that an operator's object describes.
    FromOwners,
}

/// The name that Volcano's controller gives the group of a pod's owner, or of a bare pod.
pub(crate) fn automatic_name(uid: &str) -> Text {
    [AUTOMATIC_PREFIX, uid].concat().into()
}

pub(crate) fn is_automatic(group: &str, uid: &str) -> bool {
    group.strip_prefix(AUTOMATIC_PREFIX) == Some(uid)
}

/// The groups that the metadata names: Volcano's, and one in another format.
pub(crate) fn named_groups<'a>(labels: &'a Labels, annotations: &'a Labels) -> [Option<(Kind, &'a str)>; 2] {
    let koordinators = (keys::name(labels, keys::KOORDINATOR_GROUP))
        .or(keys::name(labels, keys::LABELLED_GANG))
        .or(keys::name(annotations, keys::ANNOTATED_GANG));
    let other =
        (koordinators.map(|name| (Kind::KoordinatorPodGroup, name)))
            .or(keys::name(labels, keys::COSCHEDULING_GROUP).map(|name| (Kind::CoschedulingPodGroup, name)));
    [keys::name(annotations, keys::GROUP).map(|name| (Kind::PodGroup, name)), other]
}

fn grouping_uid<'a>(pod: &'a Template, uid: &'a str) -> &'a str {
    pod.owner.as_ref().map_or(uid, |owner| &owner.uid)
}

/// The group that the pod's author chose. Volcano's controller annotates any pod, and must not break up a gang.
pub(crate) fn explicit_group(pod: &Template, uid: &str) -> Option<(Kind, Text)> {
    let [volcanos, other] = named_groups(&pod.labels, &pod.annotations);
    if let Some((kind, name)) = volcanos.filter(|(_, name)| !is_automatic(name, grouping_uid(pod, uid))).or(other) {
        return Some((kind, name.into()));
    }
    Some(match pod.scheduling_group.as_deref()? {
        SchedulingGroup::PodGroup(name) => (KUBERNETES_POD_GROUP, name.clone()),
        // No name has a slash, so different groups never share a key.
        SchedulingGroup::Workload(it) => {
            let path = format!("{}/{}/{}", it.name, it.pod_group, it.pod_group_replica_key);
            (KUBERNETES_WORKLOAD, path.trim_end_matches('/').into())
        }
    })
}

pub(crate) fn key_of(task: &Task, grouping: Grouping) -> JobKey {
    let pod = &*task.template;
    let derived = || match grouping {
        Grouping::FromOwners => basalt_owners::member(pod).map(|member| (member.kind, member.gang)),
        Grouping::ByController => None,
    };
    let automatic = || (Kind::PodGroup, automatic_name(grouping_uid(pod, &task.uid)));
    let (kind, name) = explicit_group(pod, &task.uid).or_else(derived).unwrap_or_else(automatic);
    JobKey { namespace: pod.namespace.clone(), name, kind }
}

/// The kind of the pod's controller, if it is one of Kubernetes' own whose annotations count.
pub(crate) fn controller_kind(pod: &Template) -> Option<Kind> {
    let owner = pod.owner.as_ref()?;
    let kinds = [Kind::Job, Kind::ReplicaSet, Kind::StatefulSet, Kind::DaemonSet];
    kinds.into_iter().find(|kind| kind.is_called(&owner.api_version, &owner.kind))
}

/// The minimum of a gang that has no group object, in Koordinator's formats.
pub(crate) fn own_minimum(pod: &Template) -> Option<&str> {
    pod.labels.get(keys::LABELLED_MINIMUM).or(pod.annotations.get(keys::ANNOTATED_MINIMUM))
}

/// Whether such a member makes a job of that kind even with no group object.
pub(crate) fn needs_no_group(pod: &Template, kind: Kind) -> bool {
    match kind {
        Kind::PodGroup => keys::name(&pod.annotations, keys::GROUP).is_none(),
        Kind::KoordinatorPodGroup | Kind::CoschedulingPodGroup => own_minimum(pod).is_some(),
        _ => kind != KUBERNETES_POD_GROUP,
    }
}
