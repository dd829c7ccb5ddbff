//! Starting schedulers against a control plane.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::json;

use crate::control_plane::FEATURE_GATES;
use crate::{ControlPlane, Process, free_address, http_get, programs};

/// Every scheduler gets this request limit, which none of them reaches.
const REQUESTS_PER_SECOND: u32 = 5000;

/// basalt, or vc-scheduler, which takes the same flags.
pub struct Scheduler {
    pub process: Process,
    pub metrics_address: String,
    pub health_address: String,
}

impl Scheduler {
    /// The usual flags: the administrator's credentials, the name `basalt` and no election.
    pub fn command(binary: &Path, plane: &ControlPlane) -> Command {
        let mut command = Command::new(binary);
        command.arg("--kubeconfig").arg(&plane.kubeconfig);
        command.args(["--scheduler-name=basalt", "--leader-elect=false"]);
        command.args(["--enable-metrics=true", "--enable-healthz=true"]);
        command.args(["qps", "burst"].map(|limit| format!("--kube-api-{limit}={REQUESTS_PER_SECOND}")));
        command
    }

    /// Runs `command` with its servers on loopback.
    pub fn start(plane: &ControlPlane, name: &str, command: &mut Command) -> Result<Self> {
        let (metrics_address, health_address) = (free_address()?, free_address()?);
        command.arg(format!("--listen-address={metrics_address}")).arg(format!("--healthz-address={health_address}"));
        Ok(Self { process: plane.spawn(name, command)?, metrics_address, health_address })
    }

    pub fn wait_until_ready(&mut self) -> Result<()> {
        self.process.wait_until(|| http_get(&self.health_address, "/readyz", &[])).map(drop)
    }

    pub fn metrics(&self) -> Result<String> {
        http_get(&self.metrics_address, "/metrics", &[])
    }
}

/// Starts kube-scheduler for the pods whose `schedulerName` is `answers_to`.
pub fn start_kube_scheduler(plane: &ControlPlane, answers_to: &str) -> Result<Process> {
    let config = json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": plane.kubeconfig, "qps": REQUESTS_PER_SECOND, "burst": REQUESTS_PER_SECOND},
        "leaderElection": {"leaderElect": false},
        "profiles": [{"schedulerName": answers_to}],
    });
    let config = plane.write("kube-scheduler.json", &config.to_string())?;
    plane.spawn(
        "kube-scheduler",
        programs::KUBE_SCHEDULER.command()?.args([FEATURE_GATES, "--secure-port=0", "--config"]).arg(config),
    )
}
