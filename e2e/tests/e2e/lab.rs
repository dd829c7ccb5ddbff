//! What every test works with: a control plane of its own, and ways to look at it.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;
use std::sync::{Condvar, LazyLock, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, ensure};
use basalt_e2e::kinds::{Kind, POD};
use basalt_e2e::{Api, ControlPlane, Json, Manifest, Scheduler, Watch, binary, eventually, items, stand_ins, text};

pub(crate) struct Lab {
    pub(crate) api: Api,
    pub(crate) binary: &'static Path,
    stand_ins: Vec<Watch>,
    pub(crate) plane: ControlPlane,
}

/// Runs a test on a fresh control plane. A failure shows basalt's log, and why pods wait.
pub(crate) fn scenario(test: impl FnOnce(&mut Lab) -> Result<()>) -> Result<()> {
    let binary = basalt_binary()?;
    let _turn = Turn::wait();
    let plane = ControlPlane::start()?;
    let mut lab = Lab { api: plane.api.clone(), binary, stand_ins: Vec::new(), plane };
    test(&mut lab).inspect_err(|_| {
        eprintln!("{}\n--- waiting pods", lab.plane.log_tail("basalt"));
        for pod in lab.api.list(POD).unwrap_or_default().iter().filter(|pod| node_of(pod).is_none()).take(8) {
            eprintln!("{}: {}", text(pod, "/metadata/name"), scheduled_condition(pod));
        }
    })
}

pub(crate) fn basalt_binary() -> Result<&'static Path> {
    static BUILT: LazyLock<Result<PathBuf>> = LazyLock::new(binary::for_tests);
    BUILT.as_deref().map_err(|error| anyhow!("{error:#}"))
}

/// The value of an environment variable, or a default.
pub(crate) fn setting<T: FromStr>(name: &str, default: T) -> Result<T> {
    env::var(name).map_or(Ok(default), |value| value.parse().ok().with_context(|| format!("{name} must be a number")))
}

impl Lab {
    pub(crate) fn install_crds(&self) -> Result<()> {
        self.plane.install_crds(&ControlPlane::crds_of(self.binary)?)
    }

    pub(crate) fn start_kubelet(&mut self) {
        self.stand_ins.push(stand_ins::kubelet(&self.api));
    }

    /// Starts kube-controller-manager, and the provisioner that works with it.
    pub(crate) fn start_controllers(&mut self) -> Result<()> {
        self.stand_ins.push(stand_ins::provisioner(&self.api));
        self.plane.start_controllers(&[])
    }

    pub(crate) fn basalt_command(&self) -> Command {
        Scheduler::command(self.binary, &self.plane)
    }

    /// Starts basalt with its built-in policy.
    pub(crate) fn start_basalt(&self) -> Result<Scheduler> {
        self.start(&mut self.basalt_command())
    }

    pub(crate) fn start(&self, command: &mut Command) -> Result<Scheduler> {
        let mut scheduler = Scheduler::start(&self.plane, "basalt", command)?;
        scheduler.wait_until_ready()?;
        Ok(scheduler)
    }

    /// Creates an object that admission refuses until it has seen another, such as a pod's PriorityClass.
    pub(crate) fn create_once_admitted(&self, manifest: &Manifest) -> Result<Json> {
        eventually(|| self.api.create(manifest))
    }

    /// The node of each bound pod whose name starts with `prefix`.
    pub(crate) fn placements(&self, prefix: &str) -> Result<BTreeMap<String, String>> {
        let placement = |pod: &Json| Some((text(pod, "/metadata/name").to_owned(), node_of(pod)?.to_owned()));
        Ok(self.api.list(POD)?.iter().filter_map(placement).filter(|(name, _)| name.starts_with(prefix)).collect())
    }

    pub(crate) fn check_bound(&self, prefix: &str, count: usize) -> Result<()> {
        let placements = self.placements(prefix)?;
        ensure!(placements.len() == count, "expected {count} bound pods named {prefix}*, saw {placements:?}");
        Ok(())
    }

    pub(crate) fn check_waits(&self, pod: &str, reason: &str, mentioning: &str) -> Result<()> {
        let object = self.api.get(POD, pod)?;
        let condition = scheduled_condition(&object);
        let explained = text(condition, "/reason") == reason && text(condition, "/message").contains(mentioning);
        ensure!(explained, "expected {pod} to be {reason} because of `{mentioning}`, saw {condition}");
        Ok(())
    }

    pub(crate) fn check_field(&self, kind: Kind, name: &str, pointer: &str, expected: impl Into<Json>) -> Result<()> {
        let (object, expected) = (self.api.get(kind, name)?, expected.into());
        ensure!(object.pointer(pointer) == Some(&expected), "expected {pointer} to be {expected} in {object}");
        Ok(())
    }
}

pub(crate) fn node_of(pod: &Json) -> Option<&str> {
    pod["spec"]["nodeName"].as_str()
}

/// The pod's `PodScheduled` condition, or null.
pub(crate) fn scheduled_condition(pod: &Json) -> &Json {
    let conditions = items(pod, "/status/conditions");
    conditions.iter().find(|condition| condition["type"] == "PodScheduled").unwrap_or(&Json::Null)
}

/// Leave to run a control plane. More than two at once would starve each other on a small machine.
struct Turn;

static FREE_TURNS: Mutex<usize> = Mutex::new(2);
static TURN_ENDED: Condvar = Condvar::new();

impl Turn {
    fn wait() -> Self {
        let free = FREE_TURNS.lock().unwrap_or_else(PoisonError::into_inner);
        *TURN_ENDED.wait_while(free, |free| *free == 0).unwrap_or_else(PoisonError::into_inner) -= 1;
        Self
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *FREE_TURNS.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        TURN_ENDED.notify_one();
    }
}
