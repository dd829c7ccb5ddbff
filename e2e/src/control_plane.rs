//! etcd, kube-apiserver and kube-controller-manager, on loopback and in a temporary folder.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result};
use serde_json::json;
use tempfile::TempDir;

use crate::kinds::{CRD, NAMESPACE};
use crate::process::{Watchdog, log_tail};
use crate::{Api, Json, Manifest, Process, eventually, items, output_of, programs, text};

pub(crate) const FEATURE_GATES: &str = "--feature-gates=DRAConsumableCapacity=true,DRAPartitionableDevices=true";

/// An unused loopback address. Its port is below the range from which outgoing connections take theirs, so that it
/// stays free while a server restarts.
pub fn free_address() -> Result<String> {
    const FIRST: u32 = 12_000;
    const COUNT: u32 = 20_000;
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| AtomicU32::new(fastrand::u32(..COUNT)));
    (0..COUNT)
        .map(|_| format!("127.0.0.1:{}", FIRST + NEXT.fetch_add(1, Ordering::Relaxed) % COUNT))
        .find(|address| TcpListener::bind(address).is_ok())
        .context("no port is free")
}

pub struct ControlPlane {
    /// A client with every permission.
    pub api: Api,
    pub kubeconfig: PathBuf,
    url: String,
    token: String,
    api_server_command: Command,
    // Dropped in this order: clients before their servers, and the folder last.
    controllers: Option<Process>,
    api_server: Process,
    etcd: Process,
    folder: TempDir,
    _folder_watchdog: Watchdog,
}

impl ControlPlane {
    /// Starts etcd and the API server.
    pub fn start() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("basalt-e2e-").tempdir()?;
        let folder_watchdog = Watchdog::start(r#"sleep 1; rm -rf "$1""#, folder.path())?;
        let root = folder.path();
        let token: String = std::iter::repeat_with(fastrand::alphanumeric).take(32).collect();
        fs::write(root.join("tokens"), format!("{token},admin,admin,system:masters\n"))?;
        let audited = json!({"level": "Metadata", "userGroups": ["system:serviceaccounts"]});
        let audit_policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [audited]});
        fs::write(root.join("audit-policy"), audit_policy.to_string())?;

        let (etcd_address, address) = (free_address()?, free_address()?);
        let etcd = Process::start(&mut etcd_command(root, &etcd_address)?, &root.join("etcd.log"))?;
        let mut api_server_command = api_server_command(root, &etcd_address, &address)?;
        let mut api_server = Process::start(&mut api_server_command, &root.join("kube-apiserver.log"))?;
        let url = format!("https://{address}");
        let api = api_server.wait_until(|| {
            let api = Api::new(&url, &fs::read(root.join("apiserver.crt"))?, &token)?;
            check_ready(&api).map(|()| api)
        })?;

        let mut plane = Self {
            api,
            kubeconfig: PathBuf::new(),
            url,
            token,
            api_server_command,
            controllers: None,
            api_server,
            etcd,
            folder,
            _folder_watchdog: folder_watchdog,
        };
        plane.kubeconfig = plane.kubeconfig_for("admin", &plane.token)?;
        Ok(plane)
    }

    /// Starts the controllers of volumes, device claims, Jobs and disruption budgets, and any others named.
    pub fn start_controllers(&mut self, others: &[&str]) -> Result<()> {
        let usual = ["persistentvolume-binder", "ephemeral-volume", "resource-claim-controller", "job", "disruption"];
        let mut command = programs::CONTROLLER_MANAGER.command()?;
        command.arg("--kubeconfig").arg(&self.kubeconfig);
        command.arg(format!("--controllers={}", [&usual, others].concat().join(",")));
        command.args(["--leader-elect=false", "--secure-port=0", "--pvclaimbinder-sync-period=5s"]);
        command.args(["--kube-api-qps=500", "--kube-api-burst=500"]);
        self.controllers = Some(self.spawn("kube-controller-manager", &mut command)?);
        Ok(())
    }

    /// The process ids of the API server and etcd.
    pub fn server_ids(&self) -> [u32; 2] {
        [self.api_server.id(), self.etcd.id()]
    }

    pub fn kill_api_server(&mut self) {
        self.api_server.kill();
    }

    pub fn start_api_server(&mut self) -> Result<()> {
        let log = self.file("kube-apiserver.log");
        self.api_server = Process::start(&mut self.api_server_command, &log)?;
        self.api_server.wait_until(|| check_ready(&self.api))
    }

    /// The CRDs that a basalt binary prints.
    pub fn crds_of(basalt: &Path) -> Result<Vec<Json>> {
        Ok(serde_saphyr::from_multiple(&output_of(Command::new(basalt).arg("crds"))?)?)
    }

    /// Creates CRDs, and waits until they are served.
    pub fn install_crds(&self, crds: &[Json]) -> Result<()> {
        self.api.create_each(crds.iter().map(|crd| Manifest { kind: CRD, json: crd.clone() }))?;
        for crd in crds {
            let (group, plural) = (text(crd, "/spec/group"), text(crd, "/spec/names/plural"));
            for version in items(crd, "/spec/versions").iter().filter(|version| version["served"] == true) {
                let path = format!("/apis/{group}/{}/{plural}", text(version, "/name"));
                eventually(|| self.api.call("GET", &path, None))?;
            }
        }
        Ok(())
    }

    /// Writes a kubeconfig for another user.
    pub fn kubeconfig_for(&self, name: &str, token: &str) -> Result<PathBuf> {
        let cluster = json!({"server": self.url, "certificate-authority": self.file("apiserver.crt")});
        self.write_kubeconfig(name, cluster, token)
    }

    /// Writes the administrator's kubeconfig for a plain HTTP proxy in front of the API server.
    pub fn kubeconfig_through(&self, proxy_address: &str) -> Result<PathBuf> {
        self.write_kubeconfig("proxy", json!({"server": format!("http://{proxy_address}")}), &self.token)
    }

    fn write_kubeconfig(&self, name: &str, cluster: Json, token: &str) -> Result<PathBuf> {
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "local",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": name}}],
        });
        self.write(&format!("{name}.kubeconfig"), &config.to_string())
    }

    /// The audit record of every request that a service account has made.
    pub fn service_account_requests(&self) -> Result<Vec<Json>> {
        let log = fs::read_to_string(self.file("audit"))?;
        let whole_lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole_lines.map(|line| Ok(serde_json::from_str(line)?)).collect()
    }

    /// How many requests to change an object the API server has served, apart from those for leases.
    pub fn writes_served(&self) -> Result<u64> {
        let verbs = ["POST", "PUT", "PATCH", "APPLY", "DELETE"].map(|verb| format!("verb=\"{verb}\""));
        let metrics = self.api.call_for_text("GET", "/metrics", None)?;
        let counters = metrics.lines().filter(|line| line.starts_with("apiserver_request_total{"));
        let writes =
            counters.filter(|line| verbs.iter().any(|verb| line.contains(verb)) && !line.contains("\"leases\""));
        Ok(writes.filter_map(|line| line.rsplit_once(' ')?.1.parse::<f64>().ok()).sum::<f64>() as u64)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: &str) -> Result<PathBuf> {
        let path = self.file(name);
        fs::write(&path, content)?;
        Ok(path)
    }

    /// Starts a program that logs to `<name>.log` in this control plane's folder.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Result<Process> {
        Process::start(command, &self.file(&format!("{name}.log")))
    }

    pub fn log_tail(&self, name: &str) -> String {
        log_tail(&self.file(&format!("{name}.log")))
    }
}

fn check_ready(api: &Api) -> Result<()> {
    api.call_for_text("GET", "/readyz", None)?;
    api.get(NAMESPACE, "default").map(drop)
}

fn etcd_command(folder: &Path, address: &str) -> Result<Command> {
    let (url, peer) = (format!("http://{address}"), format!("http://{}", free_address()?));
    let mut command = programs::ETCD.command()?;
    command.arg("--data-dir").arg(folder.join("etcd")).arg("--unsafe-no-fsync");
    command.args(["--listen-client-urls", &url, "--advertise-client-urls", &url]);
    command.args(["--listen-peer-urls", &peer, "--initial-advertise-peer-urls", &peer]);
    command.arg(format!("--initial-cluster=default={peer}"));
    Ok(command)
}

fn api_server_command(folder: &Path, etcd_address: &str, address: &str) -> Result<Command> {
    let (host, port) = address.split_once(':').context("an address has no port")?;
    let mut command = programs::API_SERVER.command()?;
    command.arg(format!("--etcd-servers=http://{etcd_address}"));
    command.args(["--bind-address", host, "--advertise-address", host, "--secure-port", port]);
    command.args(["--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"]);
    command.args([FEATURE_GATES, "--authorization-mode=RBAC", "--service-account-issuer=https://127.0.0.1"]);
    // No controller runs that would serve these.
    command.arg("--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection");
    for (flag, file) in [
        ("--cert-dir", ""),
        ("--token-auth-file", "tokens"),
        ("--audit-policy-file", "audit-policy"),
        ("--audit-log-path", "audit"),
        // The server makes this key for TLS before it reads these flags.
        ("--service-account-key-file", "apiserver.key"),
        ("--service-account-signing-key-file", "apiserver.key"),
    ] {
        command.arg(flag).arg(folder.join(file));
    }
    Ok(command)
}
