//! A cluster to try basalt on: a real control plane, and nodes that exist only as objects.

use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::json;

use crate::manifests::{GPU, ZONE, csi_node, node, storage_class};
use crate::{ControlPlane, Manifest, Scheduler, binary, programs, stand_ins};

const DISK_DRIVER: &str = "disk.example.com";

#[derive(clap::Args)]
pub struct Options {
    /// How many nodes to make. Each has 64 CPUs and 8 GPUs; four make a rack, and two racks a spine
    #[arg(long, default_value_t = 16)]
    nodes: usize,
    /// The basalt binary [default: build it]
    #[arg(long, value_name = "FILE")]
    basalt: Option<PathBuf>,
    /// The policy file, reloaded when it changes [default: the built-in policy]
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
    let default_class = "storageclass.kubernetes.io/is-default-class";
    plane.api.create(&storage_class("standard", DISK_DRIVER).annotation(default_class, "true"))?;
    let _stand_ins = (stand_ins::kubelet(&plane.api), stand_ins::provisioner(&plane.api));

    let mut command = Scheduler::command(&basalt, &plane);
    if let Some(policy) = options.scheduler_conf {
        command.arg("--scheduler-conf").arg(policy);
    }
    let mut scheduler = Scheduler::start(&plane, "basalt", &mut command)?;
    scheduler.wait_until_ready()?;

    println!("export KUBECONFIG={}\n", plane.kubeconfig.display());
    println!("kubectl  {}", programs::KUBECTL.path()?.display());
    println!("log      {}", plane.file("basalt.log").display());
    println!("metrics  http://{}/metrics\n", scheduler.metrics_address);
    println!("{} nodes wait for pods with `schedulerName: basalt`. Ctrl-C removes everything.", options.nodes);
    loop {
        if let Some(status) = scheduler.process.exit_status()? {
            bail!("basalt ended ({status})\n{}", plane.log_tail("basalt"));
        }
        sleep(Duration::from_secs(1));
    }
}

fn machine(index: usize) -> [Manifest; 2] {
    let (name, rack, spine) = (format!("node-{index}"), index / 4, index / 8);
    let node = node(&name, 64)
        .offering(json!({GPU: "8"}))
        .label(ZONE, &format!("zone-{spine}"))
        .label("volcano.sh/hypernodes", &format!("rack-{rack}_spine-{spine}_core"));
    [node, csi_node(&name, DISK_DRIVER, 16)]
}
