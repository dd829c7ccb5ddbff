//! A group of pods that is scheduled together.

mod allocated;
mod waiting;

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use basalt_api::{Kind, LabelSelector, Labels, NetworkTopologySpec, ObjectRef, Text, Time};
use smallvec::SmallVec;

use self::allocated::Allocated;
pub use self::waiting::{TaskClass, TaskLine, Turn, Waiting};
use crate::{Model, NodeId, QueueId, Resources, Task, TaskId};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct JobKey {
    pub namespace: Text,
    pub name: Text,
    /// The kind of group object that would describe it.
    pub kind: Kind,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Origin {
    /// Pods name a group that does not exist.
    #[default]
    Missing,
    /// Its pods and their owner describe it.
    Implicit,
    /// A group object with this UID describes it.
    Declared(Text),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct JobSpec {
    pub origin: Origin,
    /// `None` while the group is missing.
    pub queue: Option<QueueId>,
    pub priority: i32,
    pub created: Time,
    pub min_member: u32,
    pub min_roles: Vec<(Text, u32)>,
    pub min_resources: Option<Box<Resources>>,
    pub topology: Option<Box<NetworkTopologySpec>>,
    pub sub_groups: Vec<SubGroupPolicy>,
    /// The group's, or the owner's. Only those that the cache or some plugin declares.
    pub annotations: Labels,
    /// `volcano.sh/preemptable`.
    pub preemptable: bool,
    /// False if its priority class says `preemptionPolicy: Never`.
    pub may_preempt: bool,
    pub history: History,
    /// Its pods are evicted all together or not at all, even those above its minimum.
    pub is_indivisible: bool,
    /// Why it cannot be scheduled as it is written.
    pub fault: Option<Box<str>>,
}

impl JobSpec {
    /// Whether its group's phase says that its pods have run.
    pub fn has_run(&self) -> bool {
        self.history == History::Ran
    }
}

/// What is known of a group's pods, those that are gone included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum History {
    /// Its pods are yet to come, or the job has no group object.
    #[default]
    New,
    HadPods,
    /// Its phase says that its pods have run.
    Ran,
    /// It has pods, but they are another scheduler's or belong to another job.
    Foreign,
}

/// How far a job has come through `enqueue`. A job with no group object stays pending.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum AdmissionState {
    #[default]
    Pending,
    /// Its `minResources` are promised to it.
    Admitted,
    /// It was admitted, but its pods were tried and found no place, so its `minResources` keep nobody out.
    Stalled,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SubGroupPolicy {
    pub name: Text,
    pub size: u32,
    pub min_sub_groups: u32,
    pub selector: Option<LabelSelector>,
    pub keys: Vec<Text>,
    pub topology: Option<NetworkTopologySpec>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubGroupKey {
    /// An index into [`JobSpec::sub_groups`].
    pub policy: usize,
    /// Shorter values first, so that numbers sort as numbers.
    values: Vec<(usize, Text)>,
}

impl fmt::Display for SubGroupKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values: Vec<&str> = self.values.iter().map(|(_, value)| value.as_str()).collect();
        f.write_str(&values.join("/"))
    }
}

/// How many of a job's tasks are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub waiting: u32,
    /// The part of `waiting` that no node could take.
    pub hopeless: u32,
    pub gated: u32,
    pub backing_off: u32,
    /// Nominated or planned.
    pub held: u32,
    pub binding: u32,
    /// Not counting the leaving.
    pub bound: u32,
    pub leaving: u32,
    pub succeeded: u32,
    pub failed: u32,
    /// Members that succeeded and whose pods are gone. They are no tasks.
    pub departed: u32,
    /// The part of `departed` that stands in for members which do not exist, in any role and sub-group.
    pub excused: u32,
}

impl Counts {
    /// Tasks that hold room and stay.
    pub fn placed(&self) -> u32 {
        self.held + self.binding + self.bound
    }

    /// Tasks that count towards the minimums.
    pub fn standing(&self) -> u32 {
        self.placed() + self.succeeded + self.excused
    }
}

/// Standing tasks by role and by sub-group, kept only for jobs that have such minimums.
#[derive(Clone, Debug, Default)]
pub(crate) struct Parts {
    pub(crate) roles: BTreeMap<Text, u32>,
    pub(crate) sub_groups: BTreeMap<Rc<SubGroupKey>, u32>,
}

/// How many tasks stay on each node, kept only for jobs that have a topology limit.
#[derive(Clone, Debug, Default)]
pub(crate) struct Anchors {
    pub(crate) of_job: BTreeMap<NodeId, u32>,
    pub(crate) of_sub_groups: BTreeMap<Rc<SubGroupKey>, BTreeMap<NodeId, u32>>,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub key: JobKey,
    /// Its place in the order of arrival.
    pub serial: u64,
    pub spec: Rc<JobSpec>,
    pub tasks: SmallVec<[TaskId; 2]>,
    pub waiting: Waiting,
    pub counts: Counts,
    pub(crate) allocated: Allocated,
    admission: AdmissionState,
    pub(crate) extras: Option<Box<Extras>>,
}

/// The books that few jobs need.
#[derive(Clone, Debug, Default)]
pub(crate) struct Extras {
    /// The UIDs of the pods that own members, with how many each owns.
    pub(crate) pod_owners: Vec<(Text, u32)>,
    pub(crate) parts: Option<Parts>,
    pub(crate) anchors: Option<Anchors>,
    /// The charge of its gated tasks.
    pub(crate) gated: Resources,
}

impl Job {
    pub(crate) fn new(key: JobKey, serial: u64, spec: Rc<JobSpec>) -> Self {
        Self {
            key,
            serial,
            spec,
            tasks: SmallVec::new(),
            waiting: Waiting::default(),
            counts: Counts::default(),
            allocated: Allocated::default(),
            admission: AdmissionState::Pending,
            extras: None,
        }
    }

    /// The group object, if there is one.
    pub fn reference(&self) -> Option<ObjectRef> {
        let Origin::Declared(uid) = &self.spec.origin else { return None };
        let JobKey { namespace, name, kind } = self.key.clone();
        Some(ObjectRef { kind, namespace, name, uid: uid.clone() })
    }

    /// By tasks that hold room and stay.
    pub fn allocated(&self) -> &Resources {
        &self.allocated
    }

    pub fn admission(&self) -> AdmissionState {
        self.admission
    }

    /// Whether its group has passed `enqueue`.
    pub fn is_admitted(&self) -> bool {
        self.admission != AdmissionState::Pending
    }

    pub(crate) fn set_admission(&mut self, state: AdmissionState) {
        self.admission = state;
    }

    /// The counts that it has with so many departed members. A pod that exists must start with the others, so nobody
    /// stands in for it.
    pub(crate) fn counts_with_departed(&self, departed: u32) -> Counts {
        let existing = (self.tasks.len() as u32).saturating_sub(self.counts.failed + self.counts.leaving);
        Counts { departed, excused: departed.min(self.spec.min_member.saturating_sub(existing)), ..self.counts }
    }

    /// Puts a waiting task in line.
    pub(crate) fn add_turn(&mut self, class: TaskClass, turn: Turn) {
        self.waiting.insert(class, turn);
    }

    pub(crate) fn remove_turn(&mut self, class: TaskClass, turn: Turn) {
        self.waiting.remove(class, turn);
    }

    /// Completes "N more …" for the members that are behind scheduling gates, and names the gates of one of them.
    pub fn gates(&self, model: &Model) -> Option<String> {
        if self.counts.gated == 0 {
            return None;
        }
        let gated = self.tasks.iter().map(|task| &model.tasks[*task]).filter(|task| task.template.gated);
        let first = gated.min_by_key(|task| &task.name)?;
        Some(format!("have scheduling gates, such as {} on pod {}", first.template.gates.join(", "), first.name))
    }

    pub fn waiting_tasks(&self) -> impl Iterator<Item = TaskId> + Clone {
        self.waiting.values().flatten().map(|turn| turn.task)
    }

    fn parts(&self) -> Option<&Parts> {
        self.extras.as_ref()?.parts.as_ref()
    }

    pub fn standing_in_role(&self, role: &str) -> u32 {
        self.parts().and_then(|parts| parts.roles.get(role)).copied().unwrap_or(0) + self.counts.excused
    }

    pub fn standing_in_sub_group(&self, key: &SubGroupKey) -> u32 {
        self.parts().and_then(|parts| parts.sub_groups.get(key)).copied().unwrap_or(0) + self.counts.excused
    }

    /// The sorted nodes of the members that stay, or of one sub-group's. Empty if the job has no topology limit.
    pub fn anchors(&self, sub_group: Option<&SubGroupKey>) -> Vec<NodeId> {
        let nodes =
            self.extras.as_ref().and_then(|extras| extras.anchors.as_ref()).and_then(|anchors| match sub_group {
                Some(key) => anchors.of_sub_groups.get(key),
                None => Some(&anchors.of_job),
            });
        nodes.map(|nodes| nodes.keys().copied().collect()).unwrap_or_default()
    }

    /// How many sub-groups of the policy have all their members.
    pub fn whole_sub_groups(&self, policy: usize) -> u32 {
        let (Some(parts), Some(rule)) = (self.parts(), self.spec.sub_groups.get(policy)) else { return 0 };
        let excused = self.counts.excused;
        let of_policy = parts.sub_groups.iter().filter(|(key, _)| key.policy == policy);
        of_policy.filter(|(_, standing)| **standing + excused >= rule.size).count() as u32 + excused / rule.size.max(1)
    }

    /// Whether every minimum is met: of members, of each role and of sub-groups.
    pub fn is_whole(&self) -> bool {
        let spec = &self.spec;
        self.counts.standing() >= spec.min_member
            && spec.min_roles.iter().all(|(role, least)| self.standing_in_role(role) >= *least)
            && spec
                .sub_groups
                .iter()
                .enumerate()
                .all(|(index, rule)| self.whole_sub_groups(index) >= rule.min_sub_groups)
    }

    /// Whether it has bound members and yet is below a minimum.
    pub fn is_broken(&self) -> bool {
        self.counts.bound + self.counts.binding > 0 && !self.is_whole()
    }

    /// Whether its pods have all ended, or have come and gone, or are another scheduler's.
    pub fn is_finished(&self) -> bool {
        let ended = self.counts.succeeded + self.counts.failed;
        (ended > 0 || self.spec.history != History::New) && ended as usize == self.tasks.len()
    }

    /// Whether the task owns other members, as a Spark driver does.
    pub fn is_owned_by(&self, task: &Task) -> bool {
        self.extras.iter().flat_map(|extras| &extras.pod_owners).any(|(uid, _)| *uid == task.uid)
    }

    /// The part of `minResources` that it does not hold yet, and that is not behind a scheduling gate.
    pub fn unmet_resources(&self) -> Resources {
        let Some(minimum) = &self.spec.min_resources else { return Resources::ZERO };
        minimum.beyond(&self.allocated).beyond(self.extras.as_ref().map_or(&Resources::ZERO, |extras| &extras.gated))
    }

    /// What it keeps others from being admitted to.
    pub fn inqueue(&self) -> Resources {
        let counts = &self.counts;
        // A job whose minimum has succeeded, or whose Spark driver has ended, asks for nothing more.
        let has_successes = counts.succeeded + counts.departed > 0;
        let winding_down = has_successes && counts.waiting == 0 && counts.standing() >= self.spec.min_member;
        if self.admission == AdmissionState::Admitted && !self.is_finished() && !winding_down {
            self.unmet_resources()
        } else {
            Resources::ZERO
        }
    }

    /// What it holds above its minimum.
    pub fn elastic(&self) -> Resources {
        match (&self.spec.min_resources, &self.spec.origin) {
            (Some(minimum), _) => self.allocated.beyond(minimum),
            (None, Origin::Implicit) => match (self.counts.placed(), self.spec.min_member) {
                (placed, least) if placed <= least => Resources::ZERO,
                (placed, least) => {
                    self.allocated.map(|amount| amount - amount / i128::from(placed) * i128::from(least))
                }
            },
            (None, _) => self.allocated().clone(),
        }
    }

    pub(crate) fn sub_group_of(&self, labels: &Labels) -> Option<SubGroupKey> {
        self.spec.sub_groups.iter().enumerate().find_map(|(policy, rule)| {
            let selected =
                !rule.keys.is_empty() && rule.selector.as_ref().is_none_or(|selector| selector.matches(labels));
            let values = rule.keys.iter().map(|key| labels.get(key).map(|value| (value.len(), value.into())));
            Some(SubGroupKey { policy, values: values.collect::<Option<_>>().filter(|_| selected)? })
        })
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.key.namespace, self.key.name)
    }
}
