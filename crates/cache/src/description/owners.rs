//! Jobs that their pods' owners describe.

use std::collections::BTreeSet;

use basalt_api::{Kind, Object, ObjectMeta, Text, Time, Workload};
use basalt_model::{Origin, Template};
use basalt_owners::batch;

use super::draft::{Description, Subject};
use crate::keys;
use crate::membership::{Grouping, controller_kind, own_minimum};

/// The member's Job, ReplicaSet, StatefulSet or DaemonSet. If it cannot be read, that is noted in the description.
fn controller<'a>(subject: &Subject<'a>, member: &Template, description: &mut Description) -> Option<&'a Workload> {
    let (kind, reference) = (controller_kind(member)?, member.owner.as_ref()?);
    if let Some(doubt) = subject.doubt(kind, &reference.name) {
        description.refuse(format!("its owner may name its gang and its queue, but {doubt}"));
        description.spec.preemptable = false;
        return None;
    }
    match subject.objects.get(kind, &member.namespace, &reference.name) {
        Some(Object::Job(it) | Object::ReplicaSet(it) | Object::StatefulSet(it) | Object::DaemonSet(it))
            if it.metadata.uid == reference.uid =>
        {
            Some(it)
        }
        _ => {
            description.unseen_owner = Some(subject.reference(kind, &reference.name));
            None
        }
    }
}

/// Adds what the pods' own controller says. The job may also have the group that Volcano's controller made for it.
pub(super) fn with_controller(subject: &Subject<'_>, mut description: Description) -> Description {
    let Some(first) = subject.members.first() else { return description };
    let owner = controller(subject, first, &mut description);
    if let Some(owner) = owner {
        description.inherit(&owner.metadata);
    }
    if subject.job.key.kind != Kind::PodGroup {
        // Koordinator's gangs state their minimum themselves, whoever owns their pods.
        description.unseen_owner = None;
        if let Some(least) = own_minimum(first).and_then(|text| minimum(text, &mut description)) {
            description.spec.min_member = least;
        }
        return description;
    }
    let is_job = controller_kind(first) == Some(Kind::Job);
    let derives = is_job && subject.grouping == Grouping::FromOwners;
    let written = written_minimum(subject, owner.map(|owner| &owner.metadata), &mut description);
    if let Some(least) = written.or(owner.filter(|_| derives).and_then(batch::indexed_minimum)) {
        description.spec.min_member = description.spec.min_member.max(least);
    }
    if let Some(owner) = owner {
        description.succeeded = if is_job { batch::settled(owner) } else { 0 };
        follow_rollout(owner, &mut description);
        if is_job {
            keep_place_in_line(owner.status.start_time.or(owner.metadata.creation_timestamp), &mut description);
        }
    }
    if description.spec.origin != Origin::Implicit {
        description.unseen_owner = None;
    }
    description
}

/// A gang that is evicted or released comes back as new pods, and must not go to the end of the line for that.
fn keep_place_in_line(submitted: Option<Time>, description: &mut Description) {
    let spec = &mut description.spec;
    if let Some(submitted) = submitted.filter(|_| spec.origin == Origin::Implicit && spec.min_member > 1) {
        spec.created = spec.created.min(submitted);
    }
}

fn minimum(text: &str, description: &mut Description) -> Option<u32> {
    let least = text.trim().parse::<u32>().ok();
    if least.is_none() {
        description.refuse(format!("the gang's minimum {text:?} is not a whole number"));
    }
    least.map(|least| least.max(1))
}

/// The minimum that is annotated on the owner, or else on its pods.
fn written_minimum(subject: &Subject<'_>, owner: Option<&ObjectMeta>, description: &mut Description) -> Option<u32> {
    let key = keys::MIN_MEMBER;
    let on_pods = subject.members.iter().filter_map(|member| member.annotations.get(key));
    let on_pods: BTreeSet<u32> = on_pods.filter_map(|text| minimum(text, description)).collect();
    let on_owner = owner.and_then(|owner| minimum(owner.annotations.get(key)?, description));
    let Some(&largest) = on_pods.last() else { return on_owner };
    if subject.members.iter().all(|member| member.owner.is_none()) {
        if largest > 1 {
            description.warnings.push(format!("{key} has no effect on a pod with no owner; use a PodGroup"));
        }
        return None;
    }
    let least = on_owner.unwrap_or(largest);
    if let Some(other) = on_pods.iter().find(|other| **other != least) {
        let winner = if on_owner.is_some() { "its owner" } else { "another" };
        description.warnings.push(format!("{key} is {other} on a pod, but the {least} on {winner} holds"));
    }
    Some(least)
}

/// While a Deployment rolls, each revision has only a part of its pods, and gets no more until those run.
fn follow_rollout(owner: &Workload, description: &mut Description) {
    let desired = owner.metadata.annotations.get(keys::DESIRED_REPLICAS).and_then(|text| text.parse::<i32>().ok());
    let Some(replicas) = owner.spec.replicas.filter(|replicas| Some(*replicas) < desired) else { return };
    let (spec, replicas) = (&mut description.spec, replicas.max(1).unsigned_abs());
    if replicas < spec.min_member {
        let scale = |amount: i128| amount / i128::from(spec.min_member) * i128::from(replicas);
        spec.min_resources = spec.min_resources.as_ref().map(|whole| Box::new(whole.map(scale)));
        spec.min_member = replicas;
    }
}

/// The gang that an operator's object asks for.
pub(super) fn derived(subject: &Subject<'_>, first: &Template) -> Description {
    let mut description = Description::implicit(subject);
    let Some(member) = basalt_owners::member(first) else { return description };
    let (kind, name) = (member.kind, member.owner);
    description.sources.push(subject.reference(kind, name));
    inherit_from_controller(subject, first, &mut description);

    let Some(Object::Custom(owner)) = subject.objects.get(kind, &first.namespace, name) else {
        description.unseen_owner = Some(subject.reference(kind, name));
        let warning = match subject.doubt(kind, name) {
            Some(doubt) => {
                let counts = &subject.job.counts;
                let existing = (subject.job.tasks.len() as u32).saturating_sub(counts.failed + counts.leaving);
                (description.spec.min_member, description.spec.preemptable) = (existing.max(1), false);
                format!("{doubt}; the pods that exist start together")
            }
            None => format!("{kind} {name:?} was not found, so its pods start one by one"),
        };
        description.warnings.push(warning);
        return description;
    };
    description.inherit(&owner.metadata);
    if let Some(parent) = basalt_owners::parent(subject.objects, &owner.metadata) {
        description.inherit(parent);
    }
    match basalt_owners::gang(subject.objects, owner, subject.members) {
        Ok(gang) => description.adopt(gang),
        Err(error) => description.refuse(format!("{kind} {name:?} cannot be scheduled: {error}")),
    }
    let written = description.spec.annotations.get(keys::MIN_MEMBER).map(Text::from);
    if let Some(least) = written.and_then(|text| minimum(&text, &mut description))
        && least < description.spec.min_member
    {
        (description.spec.min_member, description.spec.min_roles) = (least, Vec::new());
    }
    keep_place_in_line(owner.metadata.creation_timestamp, &mut description);
    description
}

/// A Job or StatefulSet between the operator and the pods has only a part of the gang, so its sizes do not count.
fn inherit_from_controller(subject: &Subject<'_>, member: &Template, description: &mut Description) {
    if let (Some(kind), Some(owner)) = (controller_kind(member), &member.owner) {
        description.sources.push(subject.reference(kind, &owner.name));
    }
    let Some(owner) = controller(subject, member, description) else { return };
    description.inherit(&owner.metadata);
    for key in [keys::MIN_MEMBER, keys::TOPOLOGY_MODE, keys::TOPOLOGY_TIER] {
        description.spec.annotations.remove(key);
    }
}
