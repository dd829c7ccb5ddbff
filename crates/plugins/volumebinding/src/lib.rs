//! Matches, provisions and awaits the volumes of a pod, and keeps pods off volumes that cannot be shared.

mod events;
mod fit;
mod needs;
mod plans;
mod pools;
mod prepare;
mod progress;
mod provisioner;
mod restrictions;
mod scores;
mod supply;

use std::time::Duration;

use basalt_api::{Kind, PolicyError, Right, Text, Ticket, WriteError};
use basalt_model::{Change, Model, NodeId, TaskId};
use basalt_session::{
    EventHandler, Horizon, Outbox, OutcomeHandler, Plugin, PreBind, PreFilter, Probes, QueueingHint, Readiness,
    Registration, Setup, Verdict,
};
use basalt_storage::{ClaimDigest, ClaimName, Index, mounts};

use crate::fit::Fit;
use crate::needs::Want;
use crate::plans::Plans;
use crate::prepare::Preparations;
use crate::progress::Progress;
use crate::restrictions::InlineDisks;
use crate::scores::Preferences;
use crate::supply::Supply;

const NAME: &str = "volumebinding";

pub const PLUGINS: &[Registration] = &[Registration {
    implied_by: Some(("predicates", "predicate.VolumeBindingEnable")),
    requires: &[Kind::PersistentVolume, Kind::PersistentVolumeClaim, Kind::CsiDriver],
    reads: &[Kind::StorageClass, Kind::CsiStorageCapacity],
    writes: &[Right::to("patch", Kind::PersistentVolume), Right::to("patch", Kind::PersistentVolumeClaim)],
    annotations: basalt_storage::ANNOTATIONS,
    ..Registration::new(&[NAME], build)
}];

fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    let key = "volumebinding.bindTimeoutSeconds";
    let timeout = u64::try_from(setup.arguments.integer(key, 600)?).ok().filter(|seconds| *seconds > 0);
    let timeout = timeout.ok_or_else(|| setup.arguments.problem(key, format!("{key} must be at least 1")))?;
    Ok(Box::new(VolumeBinding {
        users: Index::default(),
        progress: Vec::new(),
        supply: Supply::new(setup.settings.storage_capacity),
        plans: Plans::default(),
        preparations: Preparations::new(Duration::from_secs(timeout)),
        preferences: Preferences::new(setup.arguments)?,
        inline_disks: InlineDisks::default(),
    }))
}

#[derive(Clone)]
struct VolumeBinding {
    /// The tasks that mount each claim, placed or not.
    users: Index<ClaimDigest, TaskId>,
    /// By task index.
    progress: Vec<Progress>,
    supply: Supply,
    plans: Plans,
    preparations: Preparations,
    preferences: Preferences,
    inline_disks: InlineDisks,
}

/// Something other than the claim itself stopped deciding where its pods may go: a holder, a plan or a reserved volume.
fn released(claim: &ClaimName) -> QueueingHint {
    QueueingHint::new("ClaimReleased", claim)
}

/// A node of that name has registered.
fn registered(node: &str) -> QueueingHint {
    QueueingHint::new("Node", (NAME, node))
}

basalt_session::plugin!(VolumeBinding);

impl PreBind for VolumeBinding {
    fn concerns(&self, model: &Model, task: TaskId) -> bool {
        model.tasks[task].has_volumes()
    }

    fn prepare(&mut self, model: &Model, task: TaskId, out: &mut Outbox) -> Readiness {
        self.readiness(model, task, out)
    }

    fn abandon(&mut self, _: &Model, task: TaskId, _: &mut Outbox) {
        self.preparations.forget(task);
    }

    fn recover(&self, model: &Model, task: TaskId) -> Option<NodeId> {
        self.node_in_writes(model, task)
    }
}

impl EventHandler for VolumeBinding {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        match change {
            Change::TaskAdded(task) if model.tasks[task].has_volumes() => {
                for mount in mounts(&model.tasks[task]) {
                    // The claim's first pod now has company.
                    let first = self.users.get(&mount.claim.digest()).next().copied();
                    self.users.insert(mount.claim.digest(), task);
                    if let Some(first) = first {
                        self.reassess(model, first);
                    }
                }
                self.reassess(model, task);
            }
            Change::TaskRemoving(task) => {
                for mount in mounts(&model.tasks[task]) {
                    self.users.remove(&mount.claim.digest(), &task);
                }
                self.preparations.forget(task);
            }
            Change::Placed(task, node) if model.tasks[task].has_volumes() => {
                self.inline_disks.add(&model.tasks[task]);
                if !model.tasks[task].is_bound() && self.progress(task) == Progress::Open {
                    self.choose(model, task, &model.nodes[node], out);
                }
            }
            Change::Unplaced(task, node) if model.tasks[task].has_volumes() => {
                self.inline_disks.remove(&model.tasks[task]);
                for mount in mounts(&model.tasks[task]) {
                    if self.plans.leave(&mount.claim, task, node, &mut self.supply, out) {
                        self.redraw(model, &mount.claim, Some(node), out);
                    }
                    if restrictions::is_exclusive(model, &mount.claim) {
                        out.raise(released(&mount.claim));
                    }
                }
            }
            Change::NodeChanged { node, before } => {
                self.supply.nodes.follow(&model.nodes[node], &before.labels);
                if !before.exists {
                    out.raise(registered(&model.nodes[node].name));
                }
            }
            Change::Doubt(Kind::CsiDriver) => out.retry_all(),
            Change::Object { old, new } => {
                self.follow(model, old, new, out);
                for version in old.into_iter().chain(new) {
                    self.reassess_for(model, version);
                }
            }
            _ => {}
        }
    }
}

impl OutcomeHandler for VolumeBinding {
    fn written(&mut self, model: &Model, ticket: Ticket, result: &Result<Text, WriteError>, out: &mut Outbox) {
        if ticket.issuer == NAME {
            self.hear(model, ticket.number, result, out);
        }
    }
}

impl PreFilter for VolumeBinding {
    fn probe<'a>(&'a self, model: &'a Model, task: TaskId, horizon: Horizon, probes: &mut Probes<'a>) -> Verdict {
        if !model.tasks[task].has_volumes() || self.progress(task) == Progress::Unconstrained {
            return Verdict::Fits;
        }
        let needs = match self.needs(model, task) {
            Ok(needs) => needs,
            Err(reason) => return Verdict::Never(reason),
        };
        for need in &needs {
            if let Want::Settling(reason) = &need.want {
                return Verdict::Never(reason.clone());
            }
        }
        let verdict = restrictions::check_exclusive(model, task, &needs, &self.users, horizon);
        self.inline_disks.probe(model, task, horizon, probes);
        self.preferences.probe(model, task, &needs, &self.users, probes);
        if let Some(fit) = Fit::new(model, &self.supply, needs, self.preferences.shape()) {
            probes.add(fit);
        }
        verdict
    }
}
