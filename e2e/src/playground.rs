//! A cluster to try basalt on: a real control plane, and nodes that exist only as objects.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::json;

use crate::kinds::CONFIG_MAP;
use crate::manifests::{GPU, ZONE, csi_node, node, node_with_shared_cards, storage_class};
use crate::{
    ControlPlane, Json, Manifest, Scheduler, binary, eventually, free_address, http_get, in_repository, programs,
    stand_ins,
};

const DISK_DRIVER: &str = "disk.example.com";

#[derive(clap::Args)]
pub struct Options {
    /// How many nodes to make. Each has 64 CPUs and 8 GPUs; four make a rack, and two racks a spine
    #[arg(long, default_value_t = 16)]
    nodes: usize,
    /// How many more nodes to make whose 4 cards are shared, as Volcano's vGPU device plugin does it
    #[arg(long, default_value_t = 2)]
    shared_gpu_nodes: usize,
    /// The basalt binary [default: build it]
    #[arg(long, value_name = "FILE")]
    basalt: Option<PathBuf>,
    /// The policy file, reloaded when it changes [default: the built-in policy, with deviceshare]
    #[arg(long, value_name = "FILE")]
    scheduler_conf: Option<PathBuf>,
}

/// Runs until this process is ended, or basalt is.
pub fn run(options: Options) -> Result<()> {
    let basalt = options.basalt.map_or_else(binary::build, Ok)?;
    let mut plane = ControlPlane::start()?;
    plane.start_controllers(&["deployment", "replicaset", "statefulset", "garbagecollector", "namespace"])?;
    plane.install_crds(&ControlPlane::crds_of(&basalt)?)?;
    plane.api.create_all(&(0..options.nodes).flat_map(machine).collect::<Vec<_>>())?;
    let sharing = |index| node_with_shared_cards(&format!("shared-{index}"), 32, 4);
    plane.api.create_each((0..options.shared_gpu_nodes).map(sharing))?;
    let default_class = "storageclass.kubernetes.io/is-default-class";
    plane.api.create(&storage_class("standard", DISK_DRIVER).annotation(default_class, "true"))?;
    let _stand_ins = (stand_ins::kubelet(&plane.api), stand_ins::provisioner(&plane.api));

    let policy = options.scheduler_conf.map_or_else(|| plane.write("policy.yaml", &policy_with_shared_cards()?), Ok)?;
    let mut scheduler =
        Scheduler::start(&plane, "basalt", Scheduler::command(&basalt, &plane).arg("--scheduler-conf").arg(&policy))?;
    scheduler.wait_until_ready()?;

    // The console learns the policy from what the scheduler publishes.
    eventually(|| plane.api.get(CONFIG_MAP, "basalt-profile"))?;
    let console_address = free_address()?;
    let mut command = Command::new(&basalt);
    command.args(["console", "--listen-address", &console_address, "--kubeconfig"]).arg(&plane.kubeconfig);
    let mut console = plane.spawn("console", &mut command)?;
    console.wait_until(|| http_get(&console_address, "/readyz", &[]))?;

    println!("export KUBECONFIG={}\n", plane.kubeconfig.display());
    println!("kubectl  {}", programs::KUBECTL.path()?.display());
    println!("console  http://{console_address}");
    println!("policy   {}", policy.display());
    println!("log      {}", plane.file("basalt.log").display());
    println!("metrics  http://{}/metrics\n", scheduler.metrics_address);
    let nodes = options.nodes + options.shared_gpu_nodes;
    println!("{nodes} nodes wait for pods with `schedulerName: basalt`. Ctrl-C removes everything.");
    loop {
        if let Some(status) = scheduler.process.exit_status()? {
            bail!("basalt ended ({status})\n{}", plane.log_tail("basalt"));
        }
        sleep(Duration::from_secs(1));
    }
}

fn policy_with_shared_cards() -> Result<String> {
    let mut policy: Json = serde_saphyr::from_str(&fs::read_to_string(in_repository("config/scheduler.yaml"))?)?;
    let arguments = json!({"deviceshare.VGPUEnable": true, "deviceshare.SchedulePolicy": "fragmentation"});
    let tiers = policy["tiers"].as_array_mut().context("the built-in policy has no tiers")?;
    let plugins = tiers.last_mut().and_then(|tier| tier["plugins"].as_array_mut()).context("its last tier is empty")?;
    plugins.push(json!({"name": "deviceshare", "arguments": arguments}));
    Ok(serde_saphyr::to_string(&policy)?)
}

fn machine(index: usize) -> [Manifest; 2] {
    let (name, rack, spine) = (format!("node-{index}"), index / 4, index / 8);
    let node = node(&name, 64)
        .offering(json!({GPU: "8"}))
        .label(ZONE, &format!("zone-{spine}"))
        .label("volcano.sh/hypernodes", &format!("rack-{rack}_spine-{spine}_core"));
    [node, csi_node(&name, DISK_DRIVER, 16)]
}
