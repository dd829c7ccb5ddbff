//! Finds out what blocks a job, by trying it once more with care, and puts that into words.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::rc::Rc;

use basalt_api::{Text, Time, WaitReason};
use basalt_model::{JobId, Lot, TaskId, fingerprint};
use rustc_hash::FxHashMap;

use super::Obstacle;
use crate::actions::{self, Options};
use crate::placement::{Miss, Placer, Turn, Turns};
use crate::session::Session;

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
    /// On how many nodes room is reserved for the job, and its expected start.
    pub reservation: Option<(usize, Option<Time>)>,
}

/// It holds for every member of the cohort of the job that it was made for.
pub(crate) struct Diagnosis {
    /// Each with the lot of its task, and the task's place in that lot.
    misses: Vec<(Miss, Option<(Lot, usize)>)>,
    /// Whether the one miss holds up all the job's pods.
    is_job_wide: bool,
    protections: Vec<(u32, &'static str)>,
}

/// What a pod's condition should say.
pub(crate) type Wording = Rc<(WaitReason, String, u64)>;

impl Diagnosis {
    /// `None` if nothing blocks the job.
    pub(crate) fn of(
        session: &mut Session,
        job: JobId,
        options: &Options,
        protections: &BTreeMap<&'static str, u32>,
    ) -> Option<Self> {
        let misses = session.suppose(|session| misses(session, job, options));
        let first = misses.first()?;
        let is_job_wide =
            first.task.is_none() || first.progress.is_some() && !session.is_whole(&session.model.jobs[job]);
        let placed = |miss: Miss| {
            let place = miss.task.map(|task| {
                let lot = session.model.lot_of(&session.model.tasks[task]);
                let mut turns = session.model.jobs[job].waiting.get(&lot).into_iter().flatten();
                (lot, if is_job_wide { turns.position(|turn| turn.task == task).unwrap_or(0) } else { 0 })
            });
            (miss, place)
        };
        let protections = protections.iter().map(|(why, pods)| (*pods, *why)).collect();
        Some(Self { misses: misses.into_iter().map(placed).collect(), is_job_wide, protections })
    }

    pub(crate) fn explanations(&self, session: &Session, job: JobId) -> impl Iterator<Item = Explanation> {
        self.misses.iter().map(move |(miss, _)| Explanation {
            task: miss.task,
            obstacle: miss.obstacle.clone(),
            progress: miss.progress,
            domain: miss.domain.clone(),
            reason: reason_of(miss),
            message: self.message(session, job, miss),
            curable: miss.curable,
            protections: self.protections.clone(),
            reservation: session.reservations.of(job).map(|reservation| (reservation.room.len(), reservation.start)),
        })
    }

    /// What the job's group should say.
    pub(crate) fn headline(&self, session: &Session, job: JobId) -> String {
        self.misses.first().map(|(miss, _)| self.message(session, job, miss)).unwrap_or_default()
    }

    pub(crate) fn fingerprint(&self, session: &Session, job: JobId) -> u64 {
        let messages = self.misses.iter().map(|(miss, _)| (miss.is_hard(), self.message(session, job, miss)));
        messages.fold(0, |sum, message| fingerprint((sum, message)))
    }

    /// The wording for each of the job's waiting tasks.
    pub(crate) fn wordings(&self, session: &Session, id: JobId) -> Vec<(TaskId, Wording)> {
        let job = &session.model.jobs[id];
        let wording =
            |miss: &Miss, message: String| Rc::new((reason_of(miss), message.clone(), fingerprint(message.as_str())));
        let own = |miss: &Miss| wording(miss, self.message(session, id, miss));
        let Some((first, place)) = self.misses.first() else { return Vec::new() };
        if self.is_job_wide {
            let blocked = place.and_then(|(lot, index)| Some(job.waiting.get(&lot)?.iter().nth(index)?.task));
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
        for (miss, place) in &self.misses {
            let wording = own(miss);
            by_lot.entry(place.map(|(lot, _)| lot)).or_insert_with(|| wording.clone());
            by_task.insert(miss.task, wording);
        }
        let mut wordings = Vec::new();
        for (lot, turns) in &job.waiting {
            // A task that was passed over fails like the one before it.
            let mut last = by_lot.get(&Some(*lot)).cloned().unwrap_or_else(|| own(first));
            for turn in turns {
                last = by_task.get(&Some(turn.task)).cloned().unwrap_or(last);
                wordings.push((turn.task, last.clone()));
            }
        }
        wordings
    }

    fn message(&self, session: &Session, job: JobId, miss: &Miss) -> String {
        let mut text = match (&miss.domain, miss.progress, &miss.obstacle) {
            (Some(domain), progress, _) => {
                let (placed, of) = progress.unwrap_or((0, 1));
                format!(
                    "no topology domain within the job's limit fits; the nearest, {domain}, takes {placed} of {of} pods: "
                )
            }
            (None, Some((placed, of @ 2..)), Obstacle::NoNode(_)) if miss.curable => {
                format!("{placed} of the {of} pods that must start together fit: ")
            }
            _ => String::new(),
        };
        let _ = write!(text, "{}", miss.obstacle);
        for (index, (pods, why)) in self.protections.iter().filter(|_| miss.curable).enumerate() {
            let _ = write!(text, "{} {pods} pod(s) {why}", if index == 0 { "; eviction does not help:" } else { "," });
        }
        if let Some(reservation) = session.reservations.of(job) {
            let _ = match reservation.room.len() {
                0 => write!(text, "; its minResources are reserved"),
                nodes => write!(text, "; room is reserved on {nodes} node(s)"),
            };
            if let Some(start) = reservation.start.filter(|start| *start > session.model.now) {
                let _ = write!(text, ", expected start {start}");
            }
        }
        text
    }
}

fn reason_of(miss: &Miss) -> WaitReason {
    if miss.is_hard() { WaitReason::WaitingForQuota } else { WaitReason::Unschedulable }
}

/// A hard limit is the true blocker, then the nodes, and only then a share that more nodes would raise.
fn misses(session: &mut Session, job: JobId, options: &Options) -> Vec<Miss> {
    let refused = match actions::enqueue(session, job, options) {
        Err(miss) if miss.is_hard() || !miss.curable || session.model.jobs[job].counts.waiting == 0 => {
            return vec![*miss];
        }
        outcome => outcome.err(),
    };
    let mut turns = Turns::of(job);
    let turn = turns.next(session, &mut |session, claimant| {
        let soft = match actions::admit(session, claimant, options) {
            Err(miss) if miss.is_hard() || !miss.curable => return Err(miss),
            outcome => outcome.err().or_else(|| refused.clone()),
        };
        session.suppose(|session| Placer { explains: true, ..Placer::default() }.place(session, claimant))?;
        soft.map_or(Ok(()), Err)
    });
    if matches!(turn, Turn::Over) { turns.misses } else { Vec::new() }
}
