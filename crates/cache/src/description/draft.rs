//! What a description is made from, and what it holds.

use basalt_api::{Kind, ObjectMeta, ObjectRef, Text};
use basalt_model::{Job, JobSpec, Objects, Origin, Template};
use basalt_owners::Gang;

use crate::membership::{Grouping, is_automatic};
use crate::{keys, protections};

/// The queue that Volcano's CRD gives a group which names none.
pub(super) const UNNAMED_QUEUE: &str = "default";

pub(crate) struct Subject<'a> {
    pub(crate) objects: &'a Objects,
    /// With the spec that it has had so far.
    pub(crate) job: &'a Job,
    /// The queue that it has had so far.
    pub(crate) queue: Option<&'a Text>,
    /// One member for each thing that members say. The first has the last word.
    pub(crate) members: &'a [&'a Template],
    pub(crate) grouping: Grouping,
    pub(crate) default_queue: &'a Text,
}

/// A job's spec, with its queue and priority class still as names.
#[derive(Default)]
pub(crate) struct Description {
    pub(crate) spec: JobSpec,
    /// `None` if the job belongs to no queue, and empty until one is named.
    pub(crate) queue: Option<Text>,
    pub(super) priority_class: Text,
    /// The group's own, which holds even if its class is gone.
    pub(super) priority: Option<i32>,
    /// How many members its owner knows to have succeeded.
    pub(crate) succeeded: u32,
    /// An owner that may make it a gang, and has not been seen.
    pub(crate) unseen_owner: Option<ObjectRef>,
    /// The objects that it was read from and that its key does not name.
    pub(crate) sources: Vec<ObjectRef>,
    /// What its author should know, though it can be scheduled.
    pub(crate) warnings: Vec<String>,
}

impl Subject<'_> {
    /// Whether its name is the one that Volcano's controller gives to the group of its pods' owner.
    pub(super) fn is_automatic(&self) -> bool {
        let owner = self.members.first().and_then(|member| member.owner.as_ref());
        owner.is_some_and(|owner| is_automatic(&self.job.key.name, &owner.uid))
    }

    /// Why the object cannot be read, if it may exist all the same.
    pub(super) fn doubt(&self, kind: Kind, name: &str) -> Option<String> {
        if let Some(error) = self.objects.unlistable(kind) {
            return Some(format!("basalt may not list {}: {error}", kind.plural()));
        }
        let namespace = if kind.namespaced() { self.job.key.namespace.as_str() } else { "" };
        let mut undecodable = self.objects.undecodable(kind);
        let (_, error) = undecodable.find(|(object, _)| object.namespace == namespace && object.name == name)?;
        Some(format!("basalt cannot read {kind} {name:?}: {error}"))
    }

    pub(super) fn reference(&self, kind: Kind, name: &str) -> ObjectRef {
        ObjectRef::named(kind, self.job.key.namespace.clone(), name)
    }
}

impl Description {
    fn new(spec: JobSpec) -> Self {
        Self { spec: JobSpec { may_preempt: true, ..spec }, queue: Some(Text::default()), ..Self::default() }
    }

    pub(super) fn implicit(subject: &Subject<'_>) -> Self {
        let created = subject.job.spec.created;
        Self::new(JobSpec { origin: Origin::Implicit, created, min_member: 1, preemptable: true, ..JobSpec::default() })
    }

    pub(super) fn declared(group: &ObjectMeta) -> Self {
        let mut description = Self::new(JobSpec {
            origin: Origin::Declared(group.uid.clone()),
            created: group.creation_timestamp.unwrap_or_default(),
            preemptable: true,
            ..JobSpec::default()
        });
        description.inherit(group);
        description
    }

    /// Takes the object's protection, and those of its annotations that the job does not have yet.
    pub(super) fn inherit(&mut self, object: &ObjectMeta) {
        let own = self.spec.annotations.iter();
        self.spec.annotations =
            object.annotations.iter().chain(own).map(|(key, value)| (key.clone(), value.clone())).collect();
        self.spec.preemptable &= protections::is_preemptable(object);
        self.warnings.extend(protections::unreadable_switches(object));
    }

    pub(super) fn adopt(&mut self, gang: Gang) {
        let spec = &mut self.spec;
        spec.min_member = gang.min_member.max(1);
        // One role is the whole gang, and a job without roles is cheaper to place.
        spec.min_roles = if gang.min_roles.len() > 1 { gang.min_roles } else { Vec::new() };
        (spec.sub_groups, spec.topology) = (gang.sub_groups, gang.topology.map(Box::new));
        (spec.may_preempt, spec.is_indivisible) = (!gang.never_preempts, gang.is_indivisible);
        if !gang.queue.is_empty() {
            spec.annotations.insert(keys::QUEUE, gang.queue);
        }
        (self.priority_class, self.priority, self.succeeded) = (gang.priority_class, gang.priority, gang.succeeded);
    }

    /// Keeps its pods from being placed. The first reason stands.
    pub(crate) fn refuse(&mut self, fault: String) {
        self.spec.fault.get_or_insert_with(|| fault.into());
    }
}
