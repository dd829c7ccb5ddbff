//! What a job sleeps on, and which other jobs would sleep on the same.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use basalt_api::Time;
use basalt_model::{JobId, NodeId, Origin, Shape, TaskId};

use super::{CohortId, Obstacle};
use crate::placement::{Miss, Sharing};
use crate::session::Session;
use crate::{Horizon, Topic, Verdict};

/// A job with more waiting pods sleeps alone, which is cheaper than comparing them.
const MOST_TASKS_TO_COMPARE: u32 = 1024;

#[derive(Clone, Default)]
pub(crate) struct Block {
    /// With the plugin that named each.
    pub(crate) cures: Vec<(Topic, &'static str)>,
    /// Wake for a node that has room for any of these.
    pub(crate) wants_room: Vec<Lookout>,
    /// Wake for a changed node that could ever take any of these hopeless pods.
    pub(crate) wants_node: Vec<Lookout>,
    /// The shapes that some node could take. When none can any more, the job's demand changes.
    pub(crate) shapes: Vec<Rc<Shape>>,
    pub(crate) is_hard: bool,
    /// Whether eviction could help.
    pub(crate) is_curable: bool,
    pub(crate) sharing: Sharing,
}

#[derive(Clone)]
pub(crate) struct Lookout {
    pub(crate) shape: Rc<Shape>,
    /// Set if the task's own probes must pass too.
    pub(crate) task: Option<TaskId>,
}

impl Lookout {
    pub(crate) fn has_room(&self, session: &Session, node: NodeId) -> bool {
        let node = session.model.nodes.get(node);
        node.is_some_and(|node| {
            self.shape.request.fits_in(&node.free) && session.roster.accepts(&self.shape, node).is_ok()
        })
    }

    pub(crate) fn has_hope(&self, session: &Session, node: NodeId) -> bool {
        session.model.nodes.get(node).is_some_and(|node| session.could_take(&self.shape, node))
            && self.task.is_none_or(|task| !matches!(session.check(task, node, Horizon::Now), Verdict::Never(_)))
    }
}

impl Block {
    pub(crate) fn of(session: &mut Session, job: JobId, misses: Vec<Miss>) -> Self {
        let mut block = Self::default();
        let mut wants_any_room = false;
        for mut miss in misses {
            let task = miss.task.filter(|task| session.model.tasks[*task].is_waiting());
            task.filter(|_| miss.sharing == Sharing::Personal).into_iter().for_each(|task| session.triage(task));
            let is_hopeless = task.is_some_and(|task| session.model.tasks[task].hopeless);
            let is_one_of_many =
                miss.progress.is_some() || task.is_some_and(|task| session.model.tasks[task].sub_group.is_some());
            // A gang with several lots may have failed on nodes with one choice of pods, and on a limit with another.
            let has_choices = is_one_of_many && miss.curable && session.model.jobs[job].waiting.len() > 1;
            if has_choices || matches!(miss.obstacle, Obstacle::NoNode(_)) && !is_hopeless {
                wants_any_room |= is_one_of_many;
                block.wants_room.extend(task.filter(|_| !is_one_of_many).map(|task| Lookout {
                    shape: session.model.tasks[task].shape().clone(),
                    task: (miss.sharing == Sharing::Personal).then_some(task),
                }));
            }
            block.is_hard |= miss.is_hard();
            block.is_curable |= miss.curable && !is_hopeless;
            block.sharing = block.sharing.max(miss.sharing);
            block.cures.append(&mut miss.cures);
        }
        block.look_out_for_hope(session, job);
        if wants_any_room {
            block.wants_room.extend(block.shapes.iter().map(|shape| Lookout { shape: shape.clone(), task: None }));
        }
        block.cures.sort_unstable();
        block.cures.dedup();
        block
    }

    fn look_out_for_hope(&mut self, session: &mut Session, job: JobId) {
        let firsts =
            session.model.jobs[job].waiting.iter().filter_map(|(lot, turns)| Some((*lot, turns.first()?.task)));
        for (lot, first) in firsts.collect::<Vec<_>>() {
            let shape = session.model.tasks[first].shape().clone();
            let of_lot = |session: &Session| -> Vec<TaskId> {
                session.model.jobs[job].waiting.get(&lot).into_iter().flatten().map(|turn| turn.task).collect()
            };
            if session.witness(&shape).is_none() {
                if !session.model.tasks[first].hopeless {
                    of_lot(session).into_iter().for_each(|task| session.triage(task));
                }
                self.wants_node.push(Lookout { shape, task: None });
                continue;
            }
            if session.model.jobs[job].counts.hopeless > 0 {
                for task in of_lot(session).into_iter().filter(|task| session.model.tasks[*task].hopeless) {
                    session.cures(task, &mut self.cures);
                    self.wants_node.push(Lookout { shape: shape.clone(), task: Some(task) });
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
        let is_special = self.sharing == Sharing::Personal
            || job.counts.waiting > MOST_TASKS_TO_COMPARE
            || !spec.min_roles.is_empty()
            || !spec.sub_groups.is_empty()
            || spec.topology.is_some() && job.counts.placed() > 0
            || session.reservations.of(id).is_some();
        (!is_special).then_some(())?;
        let needed = spec.min_member.saturating_sub(job.counts.standing());
        (spec.queue, spec.priority, spec.may_preempt, needed, job.is_broken(), &spec.topology).hash(hasher);
        (job.admitted, spec.origin == Origin::Implicit, job.unmet_resources(), &job.allocated).hash(hasher);
        (self.sharing == Sharing::Timed, session.roster.class_of_job(model, id)).hash(hasher);
        for (lot, turns) in &job.waiting {
            let mut classes = turns.iter().map(|turn| {
                let task = &model.tasks[turn.task];
                let end = (self.sharing == Sharing::Timed).then(|| model.expected_end(task, Time(0)));
                (session.roster.class_of(model, turn.task), task.template.may_preempt, task.surcharged.as_deref(), end)
            });
            let class = classes.next()?;
            classes.all(|other| other == class).then_some(())?;
            (lot, turns.len(), class).hash(hasher);
        }
        Some(())
    }
}
