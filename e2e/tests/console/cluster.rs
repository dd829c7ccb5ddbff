//! The cluster that every test looks at.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow};
use basalt_e2e::manifests::{GPU, ZONE, group, node, pod_requesting, queue};
use basalt_e2e::{Api, ControlPlane, Manifest, Process, binary, free_address, http_get};
use serde_json::json;

pub(crate) struct Cluster {
    pub(crate) api: Api,
    pub(crate) binary: &'static Path,
    pub(crate) plane: ControlPlane,
    _turn: MutexGuard<'static, ()>,
}

pub(crate) fn gpu_pod(name: &str, gpus: u32) -> Manifest {
    pod_requesting(name, json!({GPU: gpus.to_string()}))
}

impl Cluster {
    /// Two nodes of 4 GPUs, one of them cordoned. `old` holds 3 GPUs of the other for an hour. `large` waits for 4, and
    /// `capped` for its queue's capability.
    pub(crate) fn start() -> Result<Self> {
        static BUILT: LazyLock<Result<PathBuf>> = LazyLock::new(binary::for_tests);
        // A browser beside a control plane is enough for a small machine.
        static TURN: Mutex<()> = Mutex::new(());
        let binary = BUILT.as_deref().map_err(|error| anyhow!("{error:#}"))?;
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let plane = ControlPlane::start()?;
        plane.install_crds(&ControlPlane::crds_of(binary)?)?;
        let gpu_node = |name| node(name, 64).offering(json!({GPU: "4"})).label(ZONE, "east");
        let secret = json!([{"name": "TOKEN", "value": "SECRET"}]);
        let mut large = gpu_pod("large-0", 4).in_group("large").annotation("example.com/key", "SECRET");
        large.json["spec"]["containers"][0]["env"] = secret;
        plane.api.create_each([
            gpu_node("n1"),
            gpu_node("n2").spec(json!({"unschedulable": true})),
            queue("default"),
            queue("small").spec(json!({"capability": {GPU: "0"}})),
            gpu_pod("old", 3).spec(json!({"nodeName": "n1", "activeDeadlineSeconds": 3600})),
            group("large", 1),
            large,
            group("capped", 1).spec(json!({"queue": "small"})),
            gpu_pod("capped-0", 1).in_group("capped"),
        ])?;
        Ok(Self { api: plane.api.clone(), binary, plane, _turn: turn })
    }

    /// With the administrator's credentials.
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.binary);
        command.args(arguments).env("KUBECONFIG", &self.plane.kubeconfig);
        command
    }

    /// Returns its address too.
    pub(crate) fn start_console(&self) -> Result<(Process, String)> {
        let address = free_address()?;
        let mut console = self.plane.spawn("console", &mut self.command(&["console", "--listen-address", &address]))?;
        console.wait_until(|| http_get(&address, "/readyz", &[]))?;
        Ok((console, address))
    }
}
