//! Which pods' claims are all bound. Most pods' are, and this spares them the work that the others need.

use basalt_api::Object;
use basalt_model::{Model, TaskId};
use basalt_storage::{ClaimName, spans_nodes, stock};

use crate::needs::{Need, Want};
use crate::{VolumeBinding, restrictions};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    /// A claim may be unbound.
    #[default]
    Open,
    /// All are bound, and some may limit where the pod can go.
    Bound,
    /// All are bound, and none does.
    Unconstrained,
}

impl VolumeBinding {
    pub(crate) fn progress(&self, task: TaskId) -> Progress {
        self.progress.get(task.index()).copied().unwrap_or_default()
    }

    pub(crate) fn reassess(&mut self, model: &Model, task: TaskId) {
        let of_claims = self.needs(model, task).map_or(Progress::Open, |needs| {
            needs.iter().map(|need| self.progress_of(need)).min().unwrap_or(Progress::Unconstrained)
        });
        let at_most = if restrictions::has_inline_disk(&model.tasks[task]) { Progress::Bound } else { of_claims };
        if self.progress.len() <= task.index() {
            self.progress.resize(model.tasks.span(), Progress::Open);
        }
        self.progress[task.index()] = of_claims.min(at_most);
    }

    /// The volume must name the claim, as that is how a change of the volume finds its pods.
    fn progress_of(&self, need: &Need<'_>) -> Progress {
        let Want::Bound(volume) = need.want else { return Progress::Open };
        if stock::claimant(volume).as_ref() != Some(&need.name) {
            return Progress::Open;
        }
        let has_mates =
            !spans_nodes(&need.claim.spec.access_modes) && self.users.get(&need.name.digest()).nth(1).is_some();
        if has_mates || stock::affinity(volume).is_some() || restrictions::is_for_one_pod(need.claim) {
            Progress::Bound
        } else {
            Progress::Unconstrained
        }
    }

    pub(crate) fn reassess_users(&mut self, model: &Model, claim: &ClaimName) {
        for task in self.users.get(&claim.digest()).copied().collect::<Vec<_>>() {
            self.reassess(model, task);
        }
    }

    /// For the old or the new version of an object that changed.
    pub(crate) fn reassess_for(&mut self, model: &Model, object: &Object) {
        let claim = match object {
            Object::PersistentVolumeClaim(claim) => Some(ClaimName::of(&claim.metadata)),
            Object::PersistentVolume(volume) => stock::claimant(volume),
            _ => None,
        };
        if let Some(claim) = claim {
            self.reassess_users(model, &claim);
        }
    }
}
