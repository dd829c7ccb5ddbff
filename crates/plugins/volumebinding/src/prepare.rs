//! From a planned pod to bound claims: the writes, their answers and the timeout.

use std::time::Duration;

use basalt_api::{
    Kind, Lane, ObjectMeta, ObjectRef, Operation, Text, Ticket, Time, Write, WriteError, format_duration,
};
use basalt_model::{Model, Node, NodeId, TaskId, fingerprint};
use basalt_session::{Horizon, Outbox, Readiness, Reason};
use basalt_storage::{ClaimName, SELECTED_NODE, stock};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use smallvec::SmallVec;

use crate::fit::assign;
use crate::needs::{Need, Want};
use crate::plans::Request;
use crate::progress::Progress;
use crate::{NAME, VolumeBinding, restrictions};

const BOUND_BY_CONTROLLER: &str = "pv.kubernetes.io/bound-by-controller";

/// Between a write that may yet succeed and its next try.
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
struct Preparation {
    deadline: Time,
    setback: Option<Setback>,
    next_write: Time,
}

#[derive(Clone)]
enum Setback {
    Passing,
    Final(Reason),
}

/// The tasks that wait for their claims.
#[derive(Clone)]
pub(crate) struct Preparations {
    tasks: FxHashMap<TaskId, Preparation>,
    timeout: Duration,
    /// The earliest timer that is running. Each task asks again in the cycle that it starts.
    alarm: Time,
}

impl Preparations {
    pub(crate) fn new(timeout: Duration) -> Self {
        Self { tasks: FxHashMap::default(), timeout, alarm: Time::default() }
    }

    pub(crate) fn forget(&mut self, task: TaskId) {
        self.tasks.remove(&task);
    }

    fn wake_by(&mut self, time: Time, now: Time, out: &mut Outbox) {
        if self.alarm <= now || time < self.alarm {
            self.alarm = time;
            out.wake_at(time);
        }
    }
}

struct Outstanding {
    /// The first claim that is not bound.
    claim: Text,
    writes: SmallVec<[(ClaimName, Request, Write); 1]>,
}

impl VolumeBinding {
    pub(crate) fn readiness(&mut self, model: &Model, task: TaskId, out: &mut Outbox) -> Readiness {
        let Some(node) = model.tasks[task].assigned.map(|node| &model.nodes[node]) else { return Readiness::Ready };
        let outstanding = match self.progress(task) {
            Progress::Unconstrained => Ok(None),
            Progress::Bound => self.outstanding(model, task, node),
            Progress::Open => {
                // The choice made at placement may have been overtaken since.
                self.choose(model, task, node, out);
                self.outstanding(model, task, node)
            }
        };
        let readiness = match outstanding {
            Ok(Some(outstanding)) => self.pursue(model.now, task, outstanding, out),
            Ok(None) => Readiness::Ready,
            Err(reason) => Readiness::Failed(reason),
        };
        if !matches!(readiness, Readiness::Waiting(_)) {
            self.preparations.forget(task);
        }
        readiness
    }

    /// The node that the task's unbound claims were written for. A nomination on the pod says it better, as a claim
    /// may serve several nodes.
    pub(crate) fn node_in_writes(&self, model: &Model, task: TaskId) -> Option<NodeId> {
        if !model.tasks[task].has_volumes() || !model.tasks[task].nominated.is_empty() {
            return None;
        }
        self.needs(model, task).ok()?.iter().find_map(|need| match &need.want {
            Want::Provisioned(site, _) => model.node_named(&site.node),
            Want::Matched(volume) => match self.supply.nodes.few(&stock::anchors(volume))?[..] {
                [only] => Some(only),
                _ => None,
            },
            _ => None,
        })
    }

    fn outstanding(&self, model: &Model, task: TaskId, node: &Node) -> Result<Option<Outstanding>, Reason> {
        let needs = self.needs(model, task)?;
        let exclusive = restrictions::check_exclusive(model, task, &needs, &self.users, Horizon::Now);
        if let Some(reason) = exclusive.into_reason().or_else(|| restrictions::inline_clash(model, task, node)) {
            return Err(reason);
        }
        assign(&needs, node).map_err(|(need, _)| {
            Reason::text(
                NAME,
                format!("persistentvolumeclaim \"{}\" has no volume for node {}", need.name.name, node.name),
            )
        })?;
        let Some(first) = needs.iter().find(|need| !matches!(need.want, Want::Bound(_))) else { return Ok(None) };
        let unwritten = needs.iter().filter(|need| !self.plans.is_writing(&need.name));
        let writes = unwritten.filter_map(|need| write_for(need, node)).collect();
        Ok(Some(Outstanding { claim: first.name.name.clone(), writes }))
    }

    fn pursue(&mut self, now: Time, task: TaskId, outstanding: Outstanding, out: &mut Outbox) -> Readiness {
        let Outstanding { claim, writes } = outstanding;
        let timeout = self.preparations.timeout;
        let start = || Preparation { deadline: now + timeout, setback: None, next_write: now };
        let preparation = self.preparations.tasks.entry(task).or_insert_with(start);
        match preparation.setback.take() {
            Some(Setback::Final(reason)) => return Readiness::Failed(reason),
            Some(Setback::Passing) => preparation.next_write = now + PAUSE,
            None => {}
        }
        let Preparation { deadline, next_write, .. } = *preparation;
        if deadline <= now {
            let text = format!("persistentvolumeclaim \"{claim}\" was not bound within {}", format_duration(timeout));
            return Readiness::Failed(Reason::text(NAME, text));
        }
        if next_write <= now {
            for (claim, request, write) in writes {
                self.plans.send(claim, request);
                out.write(write);
            }
        }
        self.preparations.wake_by(if next_write > now { next_write.min(deadline) } else { deadline }, now, out);
        Readiness::Waiting(Reason::naming(NAME, "waiting for persistentvolumeclaim \"{}\" to be bound", claim))
    }

    pub(crate) fn hear(&mut self, model: &Model, ticket: u64, result: &Result<Text, WriteError>, out: &mut Outbox) {
        let Some(claim) = self.plans.answer(ticket, result.is_ok()) else { return };
        match result {
            Ok(_) => {}
            // Sending it again is safe even if it did land, as it names a resource version.
            Err(WriteError { status: None | Some(401 | 408 | 409 | 429 | 500..), .. }) => {
                self.set_back(&claim, &Setback::Passing);
            }
            Err(error) => self.fail(&claim, &error.message),
        }
        self.review(model, &claim, out);
    }

    pub(crate) fn review(&mut self, model: &Model, claim: &ClaimName, out: &mut Outbox) {
        if self.plans.review(model, claim, &mut self.supply, out) {
            self.fail(claim, "its provisioner or the volume controller undid the choice");
        }
        self.redraw(model, claim, None, out);
    }

    /// Ends the plans of the tasks that wait for the claim.
    pub(crate) fn fail(&mut self, claim: &ClaimName, why: &str) {
        let text = format!("cannot bind persistentvolumeclaim \"{}\": {why}", claim.name);
        self.set_back(claim, &Setback::Final(Reason::text(NAME, text)));
    }

    fn set_back(&mut self, claim: &ClaimName, setback: &Setback) {
        for task in self.users.get(&claim.digest()) {
            if let Some(preparation) = self.preparations.tasks.get_mut(task)
                && !matches!(preparation.setback, Some(Setback::Final(_)))
            {
                preparation.setback = Some(setback.clone());
            }
        }
    }
}

/// `None` if the objects already say all that the scheduler has to say about the claim.
fn write_for(need: &Need<'_>, node: &Node) -> Option<(ClaimName, Request, Write)> {
    let claim = &need.claim.metadata;
    let (kind, target, patch, node): (_, &ObjectMeta, Value, _) = match &need.want {
        Want::Matched(volume) if volume.spec.claim_ref.as_ref().is_none_or(|to| to.uid != claim.uid) => {
            let mut patch = json!({"spec": {"claimRef": {
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                "namespace": claim.namespace,
                "name": claim.name,
                "uid": claim.uid,
            }}});
            if volume.spec.claim_ref.is_none() {
                patch["metadata"] = json!({"annotations": {BOUND_BY_CONTROLLER: "yes"}});
            }
            (Kind::PersistentVolume, &volume.metadata, patch, &node.name)
        }
        Want::Provisioned(site, _) if need.is_planned => (
            Kind::PersistentVolumeClaim,
            claim,
            json!({"metadata": {"annotations": {SELECTED_NODE: site.node}}}),
            &site.node,
        ),
        _ => return None,
    };
    let (mut patch, version) = (patch, target.resource_version.clone());
    if !version.is_empty() {
        patch["metadata"]["resourceVersion"] = version.as_str().into();
    }
    // Not a counter, which would start again on a reload and claim the answers to earlier writes.
    let number = fingerprint((&need.name, &target.name, &version, node));
    let volume = (kind == Kind::PersistentVolume).then(|| target.name.clone());
    let write = Write {
        target: ObjectRef::of(kind, target),
        operation: Operation::Patch(patch),
        lane: Lane::Urgent,
        ticket: Some(Ticket { issuer: NAME, number }),
    };
    Some((need.name.clone(), Request { ticket: number, volume, version, node: node.clone(), landed: false }, write))
}
