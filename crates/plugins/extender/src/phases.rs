//! The hooks about jobs, queues and victims.

use std::cmp::Reverse;

use basalt_api::EvictionCause;
use basalt_model::{JobId, Model, Resources, TaskId, fingerprint};
use basalt_session::{
    Admission, Admit, Applicant, Classify, Enqueue, EvictionRequest, Horizon, Reason, Verdict, VictimPolicy, Vote,
};

use crate::NAME;
use crate::answers::Answer;
use crate::dialogue::{Question, Subject};
use crate::payload::Payload;
use crate::plugin::Extender;
use crate::settings::Hook;

const MOST_EVICTEES: usize = 2000;

impl Question {
    /// Why its subject waits, if the answer is missing or is no consent.
    pub(crate) fn obstacle(self, answer: Option<&Answer>) -> Reason {
        let reason = match answer {
            None => Reason::fixed(NAME, "waiting for the extender's answer"),
            Some(Answer::Failure(error)) => Reason::naming(NAME, "the extender gave no answer: {}", error.clone()),
            Some(_) if self.hook == Hook::QueueOverused => Reason::fixed(NAME, "the extender finds the queue overused"),
            Some(_) => Reason::fixed(NAME, "the extender does not admit the job"),
        };
        reason.woken_by(self.subject.hint())
    }
}

impl Enqueue for Extender {
    fn enqueue(&self, model: &Model, applicant: &Applicant<'_>) -> Admission {
        if !self.settings.has(Hook::JobEnqueueable) {
            return Admission::Abstain;
        }
        let question = Question::about(Subject::Job(applicant.job), Hook::JobEnqueueable);
        match self.ask(question, || Payload::job(model, applicant.job)).as_deref() {
            Some(Answer::Permit) => Admission::Permit,
            Some(Answer::Consent) => Admission::Abstain,
            // A rejection that is not hard would be waived for a job that may reclaim.
            other => Admission::Reject(question.obstacle(other).hard()),
        }
    }
}

impl Admit for Extender {
    fn admit(&self, model: &Model, job: JobId, _: &[TaskId], _: &Resources, _: Horizon) -> Verdict {
        let Some(queue) = model.jobs[job].spec.queue.filter(|_| self.settings.has(Hook::QueueOverused)) else {
            return Verdict::Fits;
        };
        let question = Question::about(Subject::Queue(queue), Hook::QueueOverused);
        match self.ask(question, || Payload::queue(model, queue)).as_deref() {
            Some(Answer::Consent) => Verdict::Fits,
            refusal @ Some(Answer::Refusal(_)) => Verdict::Never(question.obstacle(refusal).hard()),
            other => Verdict::NotYet(question.obstacle(other)),
        }
    }
}

impl Classify for Extender {
    fn class_of(&self, model: &Model, task: TaskId) -> Option<u64> {
        let is_asked_about =
            [Hook::Predicate, Hook::Prioritize, Hook::Preemptable, Hook::Reclaimable].map(|it| self.settings.has(it));
        (is_asked_about.contains(&true) && self.settings.manages(&model.tasks[task])).then(|| fingerprint(task))
    }

    fn class_of_job(&self, _: &Model, job: JobId) -> Option<u64> {
        self.settings.has(Hook::JobEnqueueable).then(|| fingerprint(job))
    }
}

impl VictimPolicy for Extender {
    fn vote(&self, model: &Model, request: &EvictionRequest<'_>, victims: &[TaskId]) -> Vote {
        let hook = match request.cause {
            EvictionCause::Preempt => Hook::Preemptable,
            EvictionCause::Reclaim => Hook::Reclaimable,
            _ => return Vote::Abstain,
        };
        let managed = request.tasks.iter().copied().find(|task| self.settings.manages(&model.tasks[*task]));
        let Some(evictor) = managed.filter(|_| self.settings.has(hook) && !request.admitting) else {
            return Vote::Abstain;
        };
        let payload = || Payload::eviction(model, evictor, &evictees(model, evictor, hook));
        // A plan that has not been bound yet gives way without an eviction.
        let mut bound = victims.iter().map(|victim| &model.tasks[*victim]).filter(|victim| victim.is_bound());
        match self.ask(Question::about(Subject::Task(evictor), hook), payload).as_deref() {
            Some(Answer::Consent) => Vote::Abstain,
            Some(Answer::Victims(allowed)) if bound.all(|victim| allowed.contains(&victim.uid)) => Vote::Abstain,
            Some(Answer::Victims(_)) => Vote::Veto("are protected by the extender"),
            _ => Vote::Veto("await the extender's consent"),
        }
    }
}

/// The pods that the action could take, the least important first.
fn evictees(model: &Model, evictor: TaskId, hook: Hook) -> Vec<TaskId> {
    let is_in_reach = |task: &TaskId| hook == Hook::Reclaimable || model.queue_of(*task) == model.queue_of(evictor);
    let bound = model.tasks.iter().filter(|(_, task)| task.job.is_some() && task.is_bound() && task.leaving.is_none());
    let mut evictees: Vec<TaskId> = bound.map(|(id, _)| id).filter(is_in_reach).collect();
    evictees
        .sort_by_key(|id| (model.job_of(*id).map(|job| job.spec.priority), Reverse(model.tasks[*id].running_since())));
    evictees.truncate(MOST_EVICTEES);
    evictees
}
