//! What a job asks for, as a pure function of its group, its owners, its members and its namespace.

mod draft;
mod groups;
mod owners;
mod standing;

use basalt_api::{Kind, Object};
use basalt_owners::{KUBERNETES_POD_GROUP, KUBERNETES_WORKLOAD};

pub(crate) use self::draft::{Description, Subject};
use crate::membership::needs_no_group;

/// `None` for a job with neither a group nor a member.
pub(crate) fn describe(subject: &Subject<'_>) -> Option<Description> {
    let key = &subject.job.key;
    let mut description = match (subject.objects.get(key.kind, &key.namespace, &key.name), subject.members.first()) {
        (Some(Object::PodGroup(group)), _) if subject.is_automatic() => {
            owners::with_controller(subject, groups::volcano(subject, group))
        }
        (Some(Object::PodGroup(group)), _) => groups::volcano(subject, group),
        (Some(Object::KoordinatorPodGroup(group) | Object::CoschedulingPodGroup(group)), _) => groups::simple(group),
        (Some(Object::Custom(group)), _) if key.kind == KUBERNETES_POD_GROUP => groups::kubernetes(group),
        (_, None) => return None,
        (_, Some(first)) if !needs_no_group(first, key.kind) => groups::missing(subject),
        (_, Some(first)) if key.kind == KUBERNETES_WORKLOAD => groups::workload(subject, first),
        (_, Some(first)) if matches!(key.kind, Kind::Custom(_)) => owners::derived(subject, first),
        (_, Some(_)) => owners::with_controller(subject, Description::implicit(subject)),
    };
    standing::complete(subject, &mut description);
    Some(description)
}
