//! Tells waiting pods and their groups why. A new reason is told at once, and a new wording at a bounded rate.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Bound;
use std::time::Duration;

use basalt_api::{Time, WaitReason};
use basalt_model::{JobId, fingerprint};
use rustc_hash::FxHashMap;

use super::agenda::OrderKey;
use super::backlog::Backlog;
use super::diagnosis::Diagnosis;
use super::outlook::Outlook;
use super::wake_conditions::CohortId;
use crate::options::Options;
use crate::session::Session;

/// The bounds on one cycle's work, so that telling never holds up deciding.
const MOST_DIAGNOSES: usize = 64;
const MOST_PODS: usize = 5000;
const MOST_STEPS: usize = 20_000;
/// Each diagnosis may look at every node.
const NODES_PER_TICK: usize = 10_000;
const REWORDINGS_PER_SECOND: i64 = 10;
/// A round over more cohorts, or one that has looked at more nodes and pods, is repeated less often.
const COHORTS_PER_SECOND: usize = 4;
const STEPS_PER_SECOND: usize = 500;
const LONGEST_ROUND: Duration = Duration::from_secs(120);
const TICK: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Telling {
    #[default]
    Continually,
    /// Each reason is told once, and is not reworded. Nobody would read that in a fork.
    Once,
    Suspended,
}

#[derive(Default)]
pub(crate) struct Reporter {
    /// Jobs with pods that may have been told nothing, or the wrong reason.
    pub(crate) untold: BTreeSet<JobId>,
    /// Jobs whose group's status may be out of date.
    pub(crate) changed: BTreeSet<JobId>,
    /// Why each group that is below its minimums waits.
    pub(crate) headlines: FxHashMap<JobId, Box<str>>,
    /// The cohorts whose wording is being checked, each with how far that has come.
    round: VecDeque<(CohortId, Option<Progress>)>,
    /// The version of the cluster when the round began.
    round_version: Option<u64>,
    /// When it began, and the steps that it has taken.
    round_cost: (Time, usize),
    next_tick: Time,
    next_round: Time,
    pub(crate) telling: Telling,
}

/// A cohort that takes several ticks to reword.
struct Progress {
    last_told: OrderKey,
    diagnosis: Diagnosis,
    /// A costly diagnosis serves for several ticks.
    is_good_until: Time,
}

impl Reporter {
    pub(crate) fn next_wake(&self, backlog: &Backlog, version: u64) -> Option<Time> {
        let is_stale = !self.round.is_empty() || self.round_version != Some(version) && !backlog.cohorts.is_empty();
        let due = if self.round.is_empty() { self.next_tick.max(self.next_round) } else { self.next_tick };
        match self.telling {
            Telling::Suspended => None,
            _ if !self.untold.is_empty() => Some(Time::default()),
            Telling::Once => None,
            Telling::Continually => is_stale.then_some(due),
        }
    }

    pub(crate) fn forget(&mut self, job: JobId) {
        self.untold.remove(&job);
        self.headlines.remove(&job);
        self.changed.insert(job);
    }

    pub(crate) fn tell_untold(&mut self, session: &mut Session, backlog: &mut Backlog, options: &Options) {
        let (mut diagnoses, mut pods, mut later, last_step) = (0, 0, Vec::new(), session.steps + MOST_STEPS);
        while self.telling != Telling::Suspended
            && diagnoses < MOST_DIAGNOSES
            && session.steps < last_step
            && pods < MOST_PODS
            && let Some(first) = self.untold.pop_first()
        {
            let Some(cohort) = backlog.cohort_of(first) else {
                later.extend(backlog.fresh.contains_key(&first).then_some(first));
                continue;
            };
            diagnoses += 1;
            let Some(diagnosis) = diagnose(session, backlog, cohort, first, options) else {
                backlog.wake(cohort);
                continue;
            };
            for job in [first].into_iter().chain(self.untold_members(backlog, cohort)) {
                if pods < MOST_PODS {
                    pods += 1 + session.model.jobs[job].counts.waiting as usize;
                    self.untold.remove(&job);
                    self.tell(session, job, &diagnosis, false);
                }
            }
        }
        self.untold.extend(later);
    }

    /// Walks whichever of the two sets is smaller.
    fn untold_members(&self, backlog: &Backlog, id: CohortId) -> Vec<JobId> {
        match backlog.cohorts.get(&id).filter(|cohort| cohort.members.len() < self.untold.len()) {
            Some(cohort) => cohort.members.iter().map(|key| key.job).filter(|job| self.untold.contains(job)).collect(),
            None => self.untold.iter().copied().filter(|job| backlog.cohort_of(*job) == Some(id)).collect(),
        }
    }

    /// Goes round the cohorts after the cluster has changed, and rewords what is out of date.
    pub(crate) fn reword(&mut self, session: &mut Session, backlog: &mut Backlog, options: &Options, version: u64) {
        let now = session.model.now;
        if self.telling != Telling::Continually
            || now < self.next_tick
            || self.round.is_empty() && (self.round_version == Some(version) || now < self.next_round)
        {
            return;
        }
        if self.round.is_empty() {
            self.round = backlog.cohorts.keys().map(|cohort| (*cohort, None)).collect();
            self.next_round = now + (TICK * (self.round.len() / COHORTS_PER_SECOND) as u32).min(LONGEST_ROUND);
            (self.round_version, self.round_cost) = (Some(version), (now, 0));
        }
        let (mut reworded, mut visits, first_step) = (0, 0, session.steps);
        let diagnoses = (NODES_PER_TICK / session.model.nodes.len().max(1)).clamp(1, MOST_DIAGNOSES);
        for _ in 0..self.round.len().min(diagnoses) {
            let Some((id, progress)) =
                self.round.pop_front_if(|_| reworded < REWORDINGS_PER_SECOND && visits < MOST_PODS)
            else {
                break;
            };
            let Some(head) = backlog.head(id) else { continue };
            let after = progress.as_ref().map(|progress| progress.last_told.clone());
            let (diagnosis, is_good_until) = match progress.filter(|progress| progress.is_good_until > now) {
                Some(known) => (known.diagnosis, known.is_good_until),
                None => {
                    let before = session.steps;
                    let Some(diagnosis) = diagnose(session, backlog, id, head.job, options) else { continue };
                    (diagnosis, now + rest_after(session.steps - before))
                }
            };
            let words = diagnosis.fingerprint(session, head.job);
            let Some(cohort) =
                backlog.cohorts.get_mut(&id).filter(|cohort| after.is_some() || cohort.told != Some(words))
            else {
                continue;
            };
            cohort.told = after.is_none().then_some(words).or(cohort.told.filter(|told| *told == words));
            let mut members = cohort.members.range((after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded));
            let last = members.find(|key| {
                reworded += self.tell(session, key.job, &diagnosis, true);
                visits += 1 + session.model.jobs[key.job].counts.waiting as usize;
                reworded >= REWORDINGS_PER_SECOND || visits >= MOST_PODS
            });
            self.round
                .extend(last.map(|key| (id, Some(Progress { last_told: key.clone(), diagnosis, is_good_until }))));
        }
        let (began, steps) = &mut self.round_cost;
        *steps += session.steps - first_step + visits;
        self.next_round = self.next_round.max(*began + rest_after(*steps));
        // A large gang is reworded at once, and pays for it afterwards.
        self.next_tick = now + TICK.saturating_mul((reworded / REWORDINGS_PER_SECOND).max(1) as u32);
    }

    pub(crate) fn reword_all(&mut self, session: &mut Session, backlog: &mut Backlog, options: &Options) {
        let mut cohorts: Vec<CohortId> = backlog.cohorts.keys().copied().collect();
        cohorts.sort_unstable();
        for cohort in cohorts {
            let members = backlog.members(cohort);
            let diagnosis = members.first().and_then(|head| diagnose(session, backlog, cohort, *head, options));
            let Some(diagnosis) = diagnosis else { continue };
            for job in members {
                self.untold.remove(&job);
                self.tell(session, job, &diagnosis, true);
            }
        }
    }

    /// Returns how many pods it reworded.
    fn tell(&mut self, session: &mut Session, id: JobId, diagnosis: &Diagnosis, rewords: bool) -> i64 {
        let job = &session.model.jobs[id];
        if job.reference().is_some() && (!job.is_admitted() || !job.is_whole() || job.counts.standing() == 0) {
            let headline = diagnosis.headline(session, id).into_boxed_str();
            if self.headlines.get(&id).is_none_or(|known| rewords && *known != headline) {
                self.headlines.insert(id, headline);
                self.changed.insert(id);
            }
        }
        let mut reworded = 0;
        for (task, wording) in diagnosis.wordings(session, id) {
            let surplus =
                (wording.0 == WaitReason::Unschedulable).then(|| session.framework.surplus(&session.model, task));
            let beyond_limit = surplus.flatten().map(|reason| reason.to_string());
            let (reason, message, words) = match &beyond_limit {
                Some(message) => (WaitReason::WaitingForQuota, message, fingerprint(message.as_str())),
                None => (wording.0, &wording.1, wording.2),
            };
            let shown = session.model.tasks[task].shown;
            let is_rewording = shown.is_some_and(|(shown, _)| shown == reason);
            if shown != Some((reason, words)) && (rewords || !is_rewording) {
                reworded += i64::from(is_rewording);
                session.set_condition(task, reason, message);
            }
        }
        reworded
    }
}

fn rest_after(steps: usize) -> Duration {
    Duration::from_secs((steps / STEPS_PER_SECOND) as u64).min(LONGEST_ROUND)
}

/// A job may have met a limit, or lost the nodes that it needs, while it slept. So its outlook is brought up to date too.
fn diagnose(
    session: &mut Session,
    backlog: &mut Backlog,
    cohort: CohortId,
    job: JobId,
    options: &Options,
) -> Option<Diagnosis> {
    let diagnosis = Diagnosis::of(session, job, options, &backlog.cohorts.get(&cohort)?.protections())?;
    let outlook = Outlook::of(session, job, diagnosis.failures());
    backlog.set_outlook(session, cohort, outlook.unwrap_or_default());
    Some(diagnosis)
}
