//! Finds the control plane's programs, or installs them.

use std::env;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};

use crate::in_repository;

#[derive(Clone, Copy)]
pub struct Program {
    name: &'static str,
    /// The conda-forge package and version that hold it.
    package: &'static str,
}

const KUBERNETES: &str = "kubernetes-server=1.34.3";

pub const API_SERVER: Program = Program { name: "kube-apiserver", package: KUBERNETES };
pub const CONTROLLER_MANAGER: Program = Program { name: "kube-controller-manager", package: KUBERNETES };
pub const KUBE_SCHEDULER: Program = Program { name: "kube-scheduler", package: KUBERNETES };
pub const KUBECTL: Program = Program { name: "kubectl", package: "kubernetes-client=1.34.3" };
pub const ETCD: Program = Program { name: "etcd", package: "etcd=3.4.16" };
pub const HELM: Program = Program { name: "helm", package: "kubernetes-helm=4.2.0" };
pub const PROMETHEUS: Program = Program { name: "prometheus", package: "prometheus=2.34.0" };

impl Program {
    pub fn command(self) -> Result<Command> {
        self.path().map(Command::new)
    }

    pub fn path(self) -> Result<PathBuf> {
        let assets = env::var_os("KUBEBUILDER_ASSETS").filter(|folder| !folder.is_empty());
        if let Some(given) = assets.map(|folder| Path::new(&folder).join(self.name)).filter(|path| path.is_file()) {
            return Ok(given);
        }
        let root = in_repository("target/control-plane");
        fs::create_dir_all(&root)?;
        let lock = File::create(root.join("lock"))?;
        lock.lock()?;
        let prefix = root.join(self.package.replace('=', "-"));
        let complete = prefix.join("complete");
        if !complete.exists() {
            self.install(&prefix)?;
            File::create(complete)?;
        }
        Ok(prefix.join("bin").join(self.name))
    }

    fn install(self, prefix: &Path) -> Result<()> {
        let Self { name, package } = self;
        if prefix.exists() {
            fs::remove_dir_all(prefix)?;
        }
        for installer in ["micromamba", "mamba", "conda"] {
            let mut command = Command::new(installer);
            command.args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"]);
            eprintln!("looking for {installer}, to install {package} in {}", prefix.display());
            let output = match command.arg(prefix).arg(package).output() {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                output => output?,
            };
            let complaint = String::from_utf8_lossy(&output.stderr);
            ensure!(output.status.success(), "{installer} could not install {package}:\n{complaint}");
            return Ok(());
        }
        bail!(
            "{name} is missing. Install micromamba, mamba or conda, and {package} will be fetched from conda-forge; \
             or set KUBEBUILDER_ASSETS to a folder that holds {name}"
        )
    }
}
