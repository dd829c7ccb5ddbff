//! Keeps each job's buckets, and scores a node by how much of the pod's bucket it could hold.

use std::collections::BTreeSet;

use basalt_api::{Notice, PolicyError};
use basalt_model::{Change, Job, JobId, Model, Node, NodeId, Resources, TaskId};
use basalt_session::{
    CycleHooks, EventHandler, Horizon, Outbox, Plugin, PreFilter, Probe, Probes, Role, Scoring, Setup, Verdict,
};
use rustc_hash::FxHashMap;

use crate::buckets::Buckets;
use crate::relations::{AFFINITY, ANTI_AFFINITY, Relations, RoleSet};

const FULL_MARKS: f64 = 100.0;

#[derive(Clone, Default)]
struct TaskTopology {
    weight: f64,
    jobs: FxHashMap<JobId, Buckets>,
    outdated: BTreeSet<JobId>,
    /// What each job with a bad annotation was last told.
    warnings: FxHashMap<JobId, String>,
}

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    let weight = setup.arguments.weight("task-topology.weight", 1)? as f64;
    Ok(Box::new(TaskTopology { weight, ..TaskTopology::default() }))
}

basalt_session::plugin!(TaskTopology);

impl EventHandler for TaskTopology {
    fn observe(&mut self, model: &Model, change: Change<'_>, _: &mut Outbox) {
        let Change::JobChanged(job) = change else { return };
        // A job's spec is emptied before the job is removed.
        let annotations = &model.jobs[job].spec.annotations;
        if annotations.contains_key(AFFINITY) || annotations.contains_key(ANTI_AFFINITY) {
            self.outdated.insert(job);
        } else if !(self.jobs.is_empty() && self.outdated.is_empty() && self.warnings.is_empty()) {
            self.jobs.remove(&job);
            self.outdated.remove(&job);
            self.warnings.remove(&job);
        }
    }
}

impl CycleHooks for TaskTopology {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        for id in std::mem::take(&mut self.outdated) {
            let job = &model.jobs[id];
            self.jobs.remove(&id);
            if job.counts.bound + job.counts.succeeded + job.counts.failed == job.tasks.len() as u32 {
                continue;
            }
            let warning = match Relations::read(&job.spec.annotations) {
                Ok(None) => None,
                Ok(Some(relations)) => {
                    let warning = absent_role(model, job, &relations);
                    self.jobs.insert(id, Buckets::fill(model, job, relations));
                    warning
                }
                Err(error) => Some(format!("{error}, so the job's task topology is ignored")),
            };
            let object = job.reference().or_else(|| Some(model.tasks[*job.tasks.first()?].reference()));
            if let (Some(warning), Some(object)) = (warning, object)
                && self.warnings.insert(id, warning.clone()).as_ref() != Some(&warning)
            {
                out.notice(Notice::warning(object, "InvalidAnnotation", warning));
            }
        }
    }
}

/// Until the job has its minimum of pods, those of a role may be still to come.
fn absent_role(model: &Model, job: &Job, relations: &Relations) -> Option<String> {
    let has_pods = |name| job.tasks.iter().any(|task| model.tasks[*task].template.role == name);
    let absent = relations.roles.iter().find(|role| !has_pods(role.name.as_str()))?;
    let message = format!("the job's task topology names the role {:.100?}, which none of its pods has", absent.name);
    (job.tasks.len() >= job.spec.min_member as usize).then_some(message)
}

impl PreFilter for TaskTopology {
    fn probe<'a>(&'a self, model: &'a Model, task: TaskId, _: Horizon, probes: &mut Probes<'a>) -> Verdict {
        let buckets = model.tasks[task].job.and_then(|job| self.jobs.get(&job));
        if let Some(company) = buckets.and_then(|buckets| Company::of(model, buckets, task, self.weight)) {
            probes.add(company);
        }
        Verdict::Fits
    }
}

/// One pod's bucket, and where the rest of its job stands.
struct Company<'a> {
    weight: f64,
    size: usize,
    /// The bucket's unplaced pods, this one first: each with its request, and the roles that it shuns.
    pending: Vec<(&'a Resources, RoleSet)>,
    nodes: FxHashMap<NodeId, Neighbours>,
}

#[derive(Clone, Copy, Default)]
struct Neighbours {
    /// Pods of the bucket.
    mates: u32,
    /// Pods that this one shuns.
    foes: u32,
    /// The roles of the other buckets that have begun to fill the node, with their pods that are still to come.
    rivals: RoleSet,
}

impl<'a> Company<'a> {
    fn of(model: &'a Model, job: &Buckets, task: TaskId, weight: f64) -> Option<Self> {
        let &(role, own) = job.members.get(&task)?;
        let shuns = |role: usize| job.relations.roles[role].anti_affine;
        let mut pending = vec![(model.tasks[task].request(), shuns(role))];
        let mut nodes: FxHashMap<NodeId, Neighbours> = FxHashMap::default();
        for (index, bucket) in job.buckets.iter().enumerate() {
            let pods = || bucket.iter().filter_map(|id| Some((*id, model.tasks.get(*id)?, job.members[id].0)));
            let roles = pods().fold(0, |roles, (.., role)| roles | 1 << role);
            for (id, pod, other) in pods() {
                match pod.node() {
                    Some(node) => {
                        let neighbours = nodes.entry(node).or_default();
                        neighbours.mates += u32::from(index == own);
                        neighbours.foes += u32::from(shuns(role) >> other & 1 == 1);
                        neighbours.rivals |= if index == own { 0 } else { roles };
                    }
                    None if index == own && id != task && pod.is_waiting() => {
                        pending.push((pod.request(), shuns(other)))
                    }
                    None => {}
                }
            }
        }
        Some(Self { weight, size: job.buckets[own].len(), pending, nodes })
    }
}

impl Probe for Company<'_> {
    fn key(&self) -> u64 {
        0
    }

    fn role(&self) -> Role {
        Role::Scores
    }

    /// A placement changes the score of other nodes too, so it cannot be cached.
    fn scoring(&self) -> Scoring {
        Scoring::Relative { weight: self.weight, normalise: |raw, _, _| raw }
    }

    fn score(&self, node: &Node) -> f64 {
        let Neighbours { mates, foes, rivals } = self.nodes.get(&node.id).copied().unwrap_or_default();
        let (mut room, mut joining) = (node.free.clone(), 0.0);
        for (request, _) in self.pending.iter().filter(|(_, shunned)| shunned & rivals == 0) {
            if !request.fits_in(&room) {
                break;
            }
            room -= request;
            joining += 1.0;
        }
        // A node that the bucket has not begun on counts half, so that a bucket is not abandoned for a roomier one.
        let together = if mates > 0 { f64::from(mates) + joining } else { joining / 2.0 } / self.size as f64;
        FULL_MARKS * (together - f64::from(foes))
    }
}
