//! The parts of Kubernetes' own workloads that say which pods they want.

use basalt_api::{Condition, Kind, PersistentVolumeClaim, Pod, Text};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Flavour {
    #[default]
    Job,
    Deployment,
    ReplicaSet,
    StatefulSet,
    DaemonSet,
}

impl Flavour {
    pub(crate) fn of(api_version: &str, kind: &str) -> Option<Self> {
        match (api_version, kind) {
            ("batch/v1", "Job") => Some(Self::Job),
            ("apps/v1", "Deployment") => Some(Self::Deployment),
            ("apps/v1", "ReplicaSet") => Some(Self::ReplicaSet),
            ("apps/v1", "StatefulSet") => Some(Self::StatefulSet),
            ("apps/v1", "DaemonSet") => Some(Self::DaemonSet),
            _ => None,
        }
    }

    /// What owns the pods. A Deployment becomes its own ReplicaSet, which inherits its annotations.
    pub(crate) fn kind(self) -> Kind {
        match self {
            Self::Job => Kind::Job,
            Self::Deployment | Self::ReplicaSet => Kind::ReplicaSet,
            Self::StatefulSet => Kind::StatefulSet,
            Self::DaemonSet => Kind::DaemonSet,
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Recipe {
    #[serde(skip)]
    pub(crate) flavour: Flavour,
    pub(crate) spec: Option<Spec>,
    pub(crate) status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Spec {
    pub(crate) template: Option<Pod>,
    replicas: Option<u32>,
    parallelism: Option<u32>,
    completions: Option<u32>,
    pub(crate) completion_mode: Option<Text>,
    suspend: Option<bool>,
    pub(crate) volume_claim_templates: Option<Vec<PersistentVolumeClaim>>,
}

#[derive(Default, Deserialize)]
pub(crate) struct Status {
    succeeded: Option<u32>,
    conditions: Option<Vec<Condition>>,
}

impl Spec {
    /// How many pods it runs at once, and how many after those.
    pub(crate) fn counts(&self, flavour: Flavour, status: &Status) -> (u32, u32) {
        if flavour != Flavour::Job {
            return (self.replicas.unwrap_or(1), 0);
        }
        let ended = |c: &Condition| matches!(c.r#type.as_str(), "Complete" | "Failed") && c.status == "True";
        if self.suspend == Some(true) || status.conditions.iter().flatten().any(ended) {
            return (0, 0);
        }
        let parallelism = self.parallelism.unwrap_or(1);
        let left = self.completions.unwrap_or(parallelism).saturating_sub(status.succeeded.unwrap_or(0));
        (left.min(parallelism), if parallelism == 0 { 0 } else { left.saturating_sub(parallelism) })
    }
}

/// How many more pods the input's workloads may make.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    most: usize,
    left: usize,
}

impl Allowance {
    const MOST_AT_ONCE: usize = 100_000;

    pub(crate) fn of(most: usize) -> Self {
        Self { most, left: most }
    }

    /// Call it before the pods are made, so that a huge count is refused at once.
    pub(crate) fn take(&mut self, at_once: u64, later: u64) -> Result<(), String> {
        let most_at_once = Self::MOST_AT_ONCE.min(self.most);
        let left = usize::try_from(at_once.saturating_add(later)).ok().and_then(|pods| self.left.checked_sub(pods));
        self.left = left.filter(|_| at_once <= most_at_once as u64).ok_or_else(|| {
            format!(
                "it asks for too many pods: the limits are {most_at_once} at once for one workload, and {} in all",
                self.most
            )
        })?;
        Ok(())
    }
}
