//! What a job sleeps on, and which other jobs would sleep on the same.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use basalt_api::Text;
use basalt_model::{JobId, NodeId, Origin, Shape, TaskId};

use crate::placement::{Obstacle, PlacementFailure, Sharing};
use crate::session::Session;
use crate::{Horizon, Lack, QueueingHint, Verdict};

/// A job with more waiting pods sleeps alone, which is cheaper than comparing them.
const MOST_TASKS_TO_COMPARE: u32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum CohortId {
    Alone(JobId),
    Shared(u64),
}

#[derive(Clone, Default)]
pub(crate) struct WakeConditions {
    /// With the plugin that named each.
    pub(crate) hints: Vec<(QueueingHint, &'static str)>,
    /// Wake for a node that has room for any of these.
    pub(crate) wants_room: Vec<AwaitedRoom>,
    /// Wake for a changed node that could ever take any of these hopeless pods.
    pub(crate) wants_node: Vec<AwaitedRoom>,
    /// Such a node raises one of these: see [`label_hint`].
    pub(crate) wants_label: Vec<QueueingHint>,
    /// The shapes that some node could take. When none can any more, the job's demand changes.
    pub(crate) shapes: Vec<Rc<Shape>>,
    pub(crate) priority: i32,
    pub(crate) holds_room: bool,
    pub(crate) is_hard: bool,
    /// Whether eviction could help.
    pub(crate) is_curable: bool,
    pub(crate) sharing: Sharing,
    /// For a lone pod whose probes are anonymous: their key. Its cohort's head then stands for it in `wants_room` and `wants_node`.
    pub(crate) probe_key: Option<u64>,
    pub(crate) lack: Lack,
    /// What keeps the job from room that it might fit on.
    pub(crate) withheld_by: Option<&'static str>,
}

#[derive(Clone)]
pub(crate) struct AwaitedRoom {
    pub(crate) shape: Rc<Shape>,
    /// Set if the task's own probes must pass too.
    pub(crate) task: Option<TaskId>,
}

/// Stands for the nodes that have the label, or with `None` for all.
pub(crate) fn label_hint(label: Option<(&Text, &Text)>) -> QueueingHint {
    QueueingHint::new("Node", label)
}

impl AwaitedRoom {
    pub(crate) fn has_room(&self, session: &Session, node: NodeId) -> bool {
        let node = session.model.nodes.get(node);
        node.is_some_and(|node| {
            self.shape.request.fits_in(&node.free) && session.framework.accepts(&self.shape, node).is_ok()
        })
    }

    /// `task` is the pod whose own probes must allow it.
    pub(crate) fn has_hope(&self, session: &Session, task: Option<TaskId>, node: NodeId) -> bool {
        session.model.nodes.get(node).is_some_and(|node| session.framework.could_take(&self.shape, node))
            && task.is_none_or(|task| !matches!(session.check(task, node, Horizon::Now), Verdict::Never(_)))
    }
}

impl WakeConditions {
    pub(crate) fn of(session: &mut Session, job: JobId, failures: Vec<PlacementFailure>) -> Self {
        let (priority, holds_room) =
            (session.model.jobs[job].spec.priority, session.model.jobs[job].counts.placed() > 0);
        let mut wake = Self { priority, holds_room, ..Self::default() };
        let mut wants_any_room = false;
        for mut failure in failures {
            let task = failure.task.filter(|task| session.model.tasks[*task].is_waiting());
            if let Some(task) = task.filter(|_| failure.sharing == Sharing::Personal) {
                session.triage(task);
            }
            let is_hopeless = task.is_some_and(|task| session.model.tasks[task].hopeless);
            let is_one_of_many =
                failure.progress.is_some() || task.is_some_and(|task| session.model.tasks[task].sub_group.is_some());
            // A gang with several classes may have failed on nodes with one choice of pods, and on a limit with another.
            let has_choices = is_one_of_many && failure.curable && session.model.jobs[job].waiting.len() > 1;
            if has_choices || matches!(failure.obstacle, Obstacle::NoNode(_)) && !is_hopeless {
                wants_any_room |= is_one_of_many;
                wake.wants_room.extend(task.filter(|_| !is_one_of_many).map(|task| AwaitedRoom {
                    shape: session.model.tasks[task].shape().clone(),
                    task: (failure.sharing == Sharing::Personal).then_some(task),
                }));
            }
            if failure.curable || matches!(failure.obstacle, Obstacle::NoNode(_)) {
                wake.lack = Lack::Room;
            }
            wake.withheld_by = wake.withheld_by.or(withholder(&failure));
            wake.is_hard |= failure.is_hard();
            wake.is_curable |= failure.curable && !is_hopeless;
            wake.sharing = wake.sharing.max(failure.sharing);
            wake.hints.append(&mut failure.hints);
        }
        if wake.is_hard {
            wake.lack = Lack::Other;
        }
        wake.look_out_for_hope(session, job);
        if wants_any_room {
            wake.wants_room.extend(wake.shapes.iter().map(|shape| AwaitedRoom { shape: shape.clone(), task: None }));
        }
        let label_of = |awaited: &AwaitedRoom| label_hint(session.framework.required_labels(&awaited.shape).next());
        wake.wants_label = wake.wants_node.iter().map(label_of).collect();
        if let ([AwaitedRoom { task: Some(task), .. }], []) | ([], [AwaitedRoom { task: Some(task), .. }]) =
            (&wake.wants_room[..], &wake.wants_node[..])
            && session.model.jobs[job].counts.waiting == 1
            && !session.refusals.contains_key(task)
        {
            wake.probe_key = session.probes(*task, Horizon::Now).ok().and_then(|probes| probes.anonymous_key());
        }
        wake.hints.sort_unstable();
        wake.hints.dedup();
        wake
    }

    fn look_out_for_hope(&mut self, session: &mut Session, job: JobId) {
        let firsts =
            session.model.jobs[job].waiting.iter().filter_map(|(class, turns)| Some((*class, turns.first()?.task)));
        for (class, first) in firsts.collect::<Vec<_>>() {
            let shape = session.model.tasks[first].shape().clone();
            let of_class = |session: &Session| -> Vec<TaskId> {
                session.model.jobs[job].waiting.get(&class).into_iter().flatten().map(|turn| turn.task).collect()
            };
            if session.feasible_node(&shape).is_none() {
                if !session.model.tasks[first].hopeless {
                    for task in of_class(session) {
                        session.triage(task);
                    }
                }
                self.wants_node.push(AwaitedRoom { shape, task: None });
                continue;
            }
            if session.model.jobs[job].counts.hopeless > 0 {
                for task in of_class(session).into_iter().filter(|task| session.model.tasks[*task].hopeless) {
                    session.hints(task, &mut self.hints);
                    self.wants_node.push(AwaitedRoom { shape: shape.clone(), task: Some(task) });
                    self.sharing = Sharing::Personal;
                }
            }
            self.shapes.push(shape);
        }
    }

    /// Equal for jobs that must fail alike, so that one attempt speaks for all.
    pub(crate) fn cohort(&self, session: &Session, id: JobId) -> CohortId {
        let mut hasher = DefaultHasher::new();
        if self.hash_if_shared(session, id, &mut hasher).is_none() {
            return CohortId::Alone(id);
        }
        CohortId::Shared(hasher.finish())
    }

    fn hash_if_shared(&self, session: &Session, id: JobId, hasher: &mut DefaultHasher) -> Option<()> {
        let (model, job) = (&session.model, &session.model.jobs[id]);
        let spec = &job.spec;
        let is_special = self.sharing == Sharing::Personal && self.probe_key.is_none()
            || job.counts.waiting > MOST_TASKS_TO_COMPARE
            || !spec.min_roles.is_empty()
            || !spec.sub_groups.is_empty()
            || spec.topology.is_some() && job.counts.placed() > 0
            || session.reservations.of(id).is_some();
        (!is_special).then_some(())?;
        let is_timed =
            self.sharing == Sharing::Timed || self.probe_key.is_some() && !session.reservations.all.is_empty();
        let needed = spec.min_member.saturating_sub(job.counts.standing());
        (spec.queue, spec.priority, spec.may_preempt, needed, job.is_broken(), &spec.topology).hash(hasher);
        (job.is_admitted(), spec.origin == Origin::Implicit, job.unmet_resources(), job.allocated()).hash(hasher);
        (is_timed, self.probe_key, self.wants_node.len(), session.framework.class_of_job(model, id)).hash(hasher);
        for (class, turns) in &job.waiting {
            let mut classes = turns.iter().map(|turn| {
                let task = &model.tasks[turn.task];
                let end = is_timed.then(|| session.reservations.backfill_class(model, &session.framework, turn.task));
                (
                    session.framework.class_of(model, turn.task),
                    task.template.may_preempt,
                    task.surcharged.as_deref(),
                    end,
                )
            });
            let traits = classes.next()?;
            classes.all(|other| other == traits).then_some(())?;
            (class, turns.len(), traits).hash(hasher);
        }
        Some(())
    }
}

/// The `cause` label of the time that accelerators stand idle for the failure's sake.
fn withholder(failure: &PlacementFailure) -> Option<&'static str> {
    match &failure.obstacle {
        _ if failure.is_timed() && failure.domain.is_none() => Some("reservation"),
        Obstacle::Refused(reason) if reason.hard => Some("limit"),
        Obstacle::Refused(_) if failure.curable => Some("admission"),
        _ => None,
    }
}
