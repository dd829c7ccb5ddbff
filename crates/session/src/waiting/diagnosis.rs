//! Finds out what blocks a job, by trying it once more with care, and puts that into words.

use std::fmt::Write;
use std::rc::Rc;

use basalt_api::{Text, Time, WaitReason};
use basalt_model::{JobId, TaskClass, TaskId, fingerprint};
use rustc_hash::FxHashMap;

use crate::options::Options;
use crate::placement::{Effort, Obstacle, PlacementFailure, Placer, Turn, Turns};
use crate::session::Session;
use crate::victims::Protections;
use crate::{ReservedRoom, admission};

/// One thing that blocks a job.
#[derive(Clone, Debug)]
pub struct Explanation {
    /// The pod that is blocked, or `None` if the job as a whole is.
    pub task: Option<TaskId>,
    pub obstacle: Obstacle,
    /// For a gang: how many pods find a place, of how many.
    pub progress: Option<(usize, usize)>,
    /// The topology domain that came nearest.
    pub domain: Option<Text>,
    pub reason: WaitReason,
    /// As the pod's condition has it.
    pub message: String,
    /// Whether eviction could help at all.
    pub curable: bool,
    /// How many pods could not be evicted for it, each with a text that completes "N pods …".
    pub protections: Vec<(u32, &'static str)>,
    pub reserved_room: Option<ReservedRoom>,
}

/// It holds for every member of the cohort of the job that it was made for.
pub(crate) struct Diagnosis {
    /// Each with the class of its task, and the task's place in that class.
    failures: Vec<(PlacementFailure, Option<(TaskClass, usize)>)>,
    /// Whether the one failure holds up all the job's pods.
    is_job_wide: bool,
    first_release: Option<Time>,
    protections: Vec<(u32, &'static str)>,
}

/// What a pod's condition should say.
pub(crate) type Wording = Rc<(WaitReason, String, u64)>;

impl Diagnosis {
    /// `None` if nothing blocks the job.
    pub(crate) fn of(session: &mut Session, job: JobId, options: &Options, protections: &Protections) -> Option<Self> {
        let failures = session.suppose(|session| failures(session, job, options));
        let first = failures.first()?;
        let is_job_wide =
            first.task.is_none() || first.progress.is_some() && !session.is_whole(&session.model.jobs[job]);
        let placed = |failure: PlacementFailure| {
            let place = failure.task.map(|task| {
                let class = session.model.task_class(&session.model.tasks[task]);
                let mut turns = session.model.jobs[job].waiting.get(&class).into_iter().flatten();
                (class, if is_job_wide { turns.position(|turn| turn.task == task).unwrap_or(0) } else { 0 })
            });
            (failure, place)
        };
        let first_release = protections.first_release;
        let protections = protections.pods.iter().map(|(why, pods)| (*pods, *why)).collect();
        Some(Self { failures: failures.into_iter().map(placed).collect(), is_job_wide, protections, first_release })
    }

    pub(crate) fn explanations(&self, session: &Session, job: JobId) -> impl Iterator<Item = Explanation> {
        self.failures.iter().map(move |(failure, _)| Explanation {
            task: failure.task,
            obstacle: failure.obstacle.clone(),
            progress: failure.progress,
            domain: failure.domain.clone(),
            reason: reason_of(failure),
            message: self.message(session, job, failure),
            curable: failure.curable,
            protections: self.protections.clone(),
            reserved_room: session.reservations.of(job).map(|reservation| reservation.summary()),
        })
    }

    pub(crate) fn failures(&self) -> impl Iterator<Item = &PlacementFailure> {
        self.failures.iter().map(|(failure, _)| failure)
    }

    /// What the job's group should say.
    pub(crate) fn headline(&self, session: &Session, job: JobId) -> String {
        self.failures.first().map(|(failure, _)| self.message(session, job, failure)).unwrap_or_default()
    }

    pub(crate) fn fingerprint(&self, session: &Session, job: JobId) -> u64 {
        let messages =
            self.failures.iter().map(|(failure, _)| (failure.is_hard(), self.message(session, job, failure)));
        messages.fold(0, |sum, message| fingerprint((sum, message)))
    }

    /// The wording for each of the job's waiting tasks.
    pub(crate) fn wordings(&self, session: &Session, id: JobId) -> Vec<(TaskId, Wording)> {
        let job = &session.model.jobs[id];
        let wording = |failure: &PlacementFailure, message: String| {
            Rc::new((reason_of(failure), message.clone(), fingerprint(message.as_str())))
        };
        let own = |failure: &PlacementFailure| wording(failure, self.message(session, id, failure));
        let Some((first, place)) = self.failures.first() else { return Vec::new() };
        if self.is_job_wide {
            let blocked = place.and_then(|(class, index)| Some(job.waiting.get(&class)?.iter().nth(index)?.task));
            let own = own(first);
            let others = blocked.map_or(own.clone(), |task| {
                wording(first, format!("waiting for gang member {}: {}", session.model.tasks[task].name, own.1))
            });
            return job
                .waiting_tasks()
                .map(|task| (task, if Some(task) == blocked { own.clone() } else { others.clone() }))
                .collect();
        }
        let (mut by_task, mut by_lot) = (FxHashMap::default(), FxHashMap::default());
        for (failure, place) in &self.failures {
            let wording = own(failure);
            by_lot.entry(place.map(|(class, _)| class)).or_insert_with(|| wording.clone());
            by_task.insert(failure.task, wording);
        }
        let mut wordings = Vec::new();
        for (class, turns) in &job.waiting {
            // A task that was passed over fails like the one before it.
            let mut last = by_lot.get(&Some(*class)).cloned().unwrap_or_else(|| own(first));
            for turn in turns {
                last = by_task.get(&Some(turn.task)).cloned().unwrap_or(last);
                wordings.push((turn.task, last.clone()));
            }
        }
        wordings
    }

    fn message(&self, session: &Session, job: JobId, failure: &PlacementFailure) -> String {
        let mut text = match (&failure.domain, failure.progress, &failure.obstacle) {
            (Some(domain), progress, _) => {
                let (placed, of) = progress.unwrap_or((0, 1));
                format!(
                    "no topology domain within the job's limit fits; the nearest, {domain}, takes {placed} of {of} pods: "
                )
            }
            (None, Some((placed, of @ 2..)), Obstacle::NoNode(_)) if failure.curable => {
                format!("{placed} of the {of} pods that must start together fit: ")
            }
            _ => String::new(),
        };
        if failure.effort != Effort::Complete {
            text.insert_str(0, "the search for a layout of the gang gave up, so there may be room; at best, ");
        }
        let _ = write!(text, "{}", failure.obstacle);
        for (index, (pods, why)) in self.protections.iter().filter(|_| failure.curable).enumerate() {
            let _ = write!(text, "{} {pods} pod(s) {why}", if index == 0 { "; eviction does not help:" } else { "," });
        }
        if failure.curable && failure.task.is_some_and(|task| session.has_had_its_victims(task)) {
            text += "; its bind failed after pods were evicted for it, so it evicts no more until that node changes";
        }
        if let Some(time) = self.first_release.filter(|_| failure.curable) {
            let _ = write!(text, "; the first may be evicted at {time}");
        }
        if let Some(reservation) = session.reservations.of(job) {
            text += &reservation.describe(session.model.now);
        }
        text
    }
}

fn reason_of(failure: &PlacementFailure) -> WaitReason {
    if failure.is_hard() { WaitReason::WaitingForQuota } else { WaitReason::Unschedulable }
}

/// A hard limit is the true blocker, then the nodes, and only then a share that more nodes would raise.
fn failures(session: &mut Session, job: JobId, options: &Options) -> Vec<PlacementFailure> {
    let refused = match admission::enqueue(session, job, options) {
        Err(failure) if failure.is_hard() || !failure.curable || session.model.jobs[job].counts.waiting == 0 => {
            return vec![*failure];
        }
        outcome => outcome.err(),
    };
    let mut turns = Turns::of(job);
    let turn = turns.next(session, &mut |session, claimant| {
        let soft = match admission::admit(session, claimant, options) {
            Err(failure) if failure.is_hard() || !failure.curable => return Err(failure),
            outcome => outcome.err().or_else(|| refused.clone()),
        };
        session.suppose(|session| Placer { explains: true, ..Placer::default() }.place(session, claimant))?;
        soft.map_or(Ok(()), Err)
    });
    if matches!(turn, Turn::Over) { turns.failures } else { Vec::new() }
}
