//! One job's request for nodes, from its first write until the job starts or the request fails.

use std::time::Duration;

use basalt_api::{Object, ResourceList, Text, Time, WriteError};
use basalt_model::{Job, Model, TaskId};
use basalt_session::Outbox;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::kinds::{CONSUMES_REQUEST, PROVISIONING_REQUEST, ProvisioningRequest};
use crate::manifests::{self, Author, Names, PREFIX};
use crate::settings::Settings;
use crate::shortfall::Shortfall;

/// How long provisioned nodes are held. The autoscaler's own booking lasts as long.
const HOLD: Duration = Duration::from_secs(600);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Stage {
    /// Nothing is written yet, as the job may still get its room in this cycle.
    Due,
    /// The templates go first, as the autoscaler fails a request that lacks one.
    WritingTemplates {
        unanswered: usize,
    },
    WritingRequest,
    Requested,
    Provisioned,
    Failed(String),
    /// The cluster has no such kind.
    NotServed,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Order {
    pub(crate) names: Names,
    pub(crate) stage: Stage,
    pub(crate) made: Time,
    pub(crate) deadline: Time,
    /// The room that it asks for.
    pub(crate) sum: ResourceList,
    /// Of each pod set.
    counts: Vec<u32>,
    /// The new nodes that are held for the job.
    pub(crate) nodes: Vec<Text>,
    /// The pods to which the request's name has been sent.
    #[serde(skip)]
    marked: FxHashSet<TaskId>,
}

impl Order {
    pub(crate) fn new(job: &Job, shortfall: &Shortfall, settings: &Settings, now: Time) -> Self {
        Self {
            names: Names::new(job, shortfall.0.len(), now),
            stage: Stage::Due,
            made: now,
            deadline: now + settings.timeout,
            sum: shortfall.sum().to_list(),
            counts: Vec::new(),
            nodes: Vec::new(),
            marked: FxHashSet::default(),
        }
    }

    /// Whether the autoscaler has it.
    pub(crate) fn is_placed(&self) -> bool {
        matches!(self.stage, Stage::Requested | Stage::Provisioned)
    }

    /// Takes in the answer to a creation.
    pub(crate) fn hear(&mut self, result: &Result<Text, WriteError>) {
        let error = result.as_ref().err().filter(|error| error.status != Some(409));
        self.stage = match (&self.stage, error) {
            (Stage::WritingTemplates { unanswered }, None) => {
                Stage::WritingTemplates { unanswered: unanswered.saturating_sub(1) }
            }
            (Stage::WritingRequest, None) => Stage::Requested,
            (Stage::WritingRequest, Some(error)) if error.status == Some(404) => Stage::NotServed,
            (Stage::WritingTemplates { .. } | Stage::WritingRequest, Some(error)) => {
                Stage::Failed(format!("could not be created: {}", error.message))
            }
            _ => return,
        };
    }

    /// Takes the next step that the answers, the request's status and the clock call for.
    pub(crate) fn advance(&mut self, model: &Model, job: &Job, settings: &Settings, out: &mut Outbox) {
        let author = |names| Author { names, settings, owner: manifests::subject(model, job) };
        match self.stage {
            Stage::Due => {
                let Some(Shortfall(sets)) = Shortfall::of(model, job) else { return };
                self.names.templates = sets.len();
                self.counts = sets.iter().map(|set| set.count).collect();
                self.stage = Stage::WritingTemplates { unanswered: sets.len() };
                for (index, set) in sets.iter().enumerate() {
                    out.write(author(&self.names).template(index, set));
                }
                out.wake_at(self.deadline);
            }
            Stage::WritingTemplates { unanswered: 0 } => {
                self.stage = Stage::WritingRequest;
                out.write(author(&self.names).request(&self.counts));
            }
            Stage::Requested | Stage::Provisioned => {
                self.read_status(model, out);
                self.mark_pods(model, job, settings, out);
            }
            _ => {}
        }
        if self.deadline <= model.now {
            match self.stage {
                Stage::Provisioned => self.stage = Stage::Failed("expired before the job started".into()),
                Stage::Failed(_) | Stage::NotServed => {}
                _ => self.stage = Stage::Failed("was not provisioned in time".into()),
            }
        }
    }

    fn read_status(&mut self, model: &Model, out: &mut Outbox) {
        let stored = model.objects.get(PROVISIONING_REQUEST, &self.names.namespace, &self.names.request);
        let Some(Object::Custom(stored)) = stored else { return };
        let conditions = stored.read::<ProvisioningRequest>().unwrap_or_default().status.conditions;
        let holding = |name: &str| conditions.iter().find(|it| it.r#type == name && it.status == "True");
        if let Some(end) = ["Failed", "CapacityRevoked", "BookingExpired"].into_iter().find_map(holding) {
            self.stage = Stage::Failed(format!("ended with {}: {}", end.r#type, end.message));
        } else if self.stage == Stage::Requested && holding("Provisioned").is_some() {
            (self.stage, self.deadline) = (Stage::Provisioned, model.now + HOLD);
            out.wake_at(self.deadline);
            // Admission now lets the job through.
            out.retry_all();
        }
    }

    /// Otherwise the autoscaler would buy nodes for the pods too.
    fn mark_pods(&mut self, model: &Model, job: &Job, settings: &Settings, out: &mut Outbox) {
        let Some(class) = settings.class.as_ref().filter(|_| self.stage == Stage::Requested) else { return };
        for id in job.waiting_tasks() {
            let task = &model.tasks[id];
            if task.template.annotations.get(CONSUMES_REQUEST) != Some(&self.names.request) && self.marked.insert(id) {
                out.write(manifests::mark(task, Some((&self.names.request, class))));
            }
        }
    }

    /// Deletes its objects, and hands the pods that still wait back to ordinary scale-up.
    pub(crate) fn withdraw(&self, model: &Model, job: &Job, out: &mut Outbox) {
        if self.stage == Stage::Due {
            return;
        }
        for object in self.names.objects() {
            out.write(manifests::deletion(object));
        }
        for id in job.waiting_tasks() {
            let named = model.tasks[id].template.annotations.get(CONSUMES_REQUEST);
            if self.marked.contains(&id) || named.is_some_and(|name| name.starts_with(PREFIX)) {
                out.write(manifests::mark(&model.tasks[id], None));
            }
        }
    }
}
