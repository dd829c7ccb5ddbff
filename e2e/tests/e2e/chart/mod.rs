//! The Helm chart, with the real `helm`.

mod installed;
mod rendered;

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use basalt_e2e::{in_repository, programs};

const HOME: &str = "basalt-system";
const IMAGE: &str = "--set=image.repository=registry.example.com/basalt";

/// A helm command on the chart that leaves the user's own helm folders alone.
fn helm(folder: &Path, verb: &str) -> Result<Command> {
    helm_on(&in_repository("charts/basalt"), folder, verb)
}

fn helm_on(chart: &Path, folder: &Path, verb: &str) -> Result<Command> {
    let mut helm = programs::HELM.command()?;
    helm.envs(["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR"].map(|name| (name, folder)));
    helm.env("KUBECONFIG", folder.join("none"));
    helm.args([verb, "basalt"]).arg(chart).args(["--namespace", HOME]);
    Ok(helm)
}
