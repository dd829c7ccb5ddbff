use std::path::Path;

use anyhow::Result;

use crate::{ControlPlane, Process, Scheduler, start_kube_scheduler};

pub(super) enum Contender<'a> {
    Bare,
    KubeScheduler,
    /// basalt or vc-scheduler.
    WithPolicy {
        binary: &'a Path,
        policy: &'a str,
    },
}

impl Contender<'_> {
    /// The bare client has no process of its own.
    pub(super) fn start(&self, plane: &ControlPlane) -> Result<Option<Process>> {
        Ok(match self {
            Self::Bare => None,
            Self::KubeScheduler => Some(start_kube_scheduler(plane, "basalt")?),
            Self::WithPolicy { binary, policy } => {
                let mut command = Scheduler::command(binary, plane);
                command.arg("--scheduler-conf").arg(plane.write("policy.yaml", policy)?);
                Some(Scheduler::start(plane, "scheduler", &mut command)?.process)
            }
        })
    }

    pub(super) fn log_tail(&self, plane: &ControlPlane) -> String {
        plane.log_tail(if matches!(self, Self::KubeScheduler) { "kube-scheduler" } else { "scheduler" })
    }
}
