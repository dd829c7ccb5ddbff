//! The objects that every scheduler is given.

use std::fmt;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::kinds::{POD, QUEUE, RESOURCE_CLAIM};
use crate::manifests::{
    GPU, ZONE, device_allocation, device_claim, device_class, device_slice, group, node, pod_requesting, queue,
};
use crate::{Api, Json, Manifest, text};

const GANG_SIZE: usize = 10;
const DEVICES_PER_NODE: usize = 8;
const DEVICE_DRIVER: &str = "gpu.example.com";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum WorkloadKind {
    Gangs,
    Devices,
}

pub(super) struct Workload {
    kind: WorkloadKind,
    nodes: usize,
    pub(super) pods: usize,
    pub(super) probes: usize,
    seed: u64,
}

impl Workload {
    pub(super) fn new(
        kind: WorkloadKind,
        nodes: Option<usize>,
        pods: Option<usize>,
        probes: usize,
        seed: u64,
    ) -> Result<Self> {
        let (usual_nodes, usual_pods, pods_per_node) = match kind {
            WorkloadKind::Gangs => (2000, 10_000, 24),
            WorkloadKind::Devices => (1000, 8000, DEVICES_PER_NODE),
        };
        let (nodes, pods) = (nodes.unwrap_or(usual_nodes), pods.unwrap_or(usual_pods));
        ensure!(pods.div_ceil(pods_per_node) <= nodes, "{pods} pods need {} nodes", pods.div_ceil(pods_per_node));
        ensure!(probes.div_ceil(80) <= nodes, "{probes} probes need {} nodes", probes.div_ceil(80));
        Ok(Self { kind, nodes, pods, probes, seed })
    }

    pub(super) fn create(&self, api: &Api) -> Result<()> {
        open_default_queue(api)?;
        let devices = self.kind == WorkloadKind::Devices;
        let mut objects = if devices { vec![device_class("gpu", DEVICE_DRIVER)] } else { Vec::new() };
        for index in 0..self.nodes {
            let name = node_name(index);
            objects.push(node(&name, 64).offering(json!({GPU: "8"})).label(ZONE, &format!("zone-{}", index % 3)));
            if devices {
                objects.push(device_slice(&name, DEVICE_DRIVER, DEVICES_PER_NODE));
            }
        }
        let mut random = fastrand::Rng::with_seed(self.seed);
        for first in (0..self.pods).step_by(GANG_SIZE) {
            let (job, members) = (format!("job-{first}"), first..self.pods.min(first + GANG_SIZE));
            let size =
                json!({"cpu": format!("{}m", random.u32(5..25) * 100), "memory": format!("{}Gi", random.u32(1..8))});
            objects.push(group(&job, members.len()));
            for name in members.map(|index| format!("pod-{index}")) {
                let pod = pod_requesting(&name, size.clone()).in_group(&job);
                if devices {
                    objects.extend([device_claim(&name, "gpu"), pod.claiming(&name)]);
                } else {
                    objects.push(pod);
                }
            }
        }
        api.create_all(&objects)
    }

    /// A group, and its one small pod.
    pub(super) fn probe(index: usize) -> [Manifest; 2] {
        let name = format!("probe-{index}");
        [group(&name, 1), pod_requesting(&name, json!({"cpu": "10m", "memory": "10Mi"})).in_group(&name)]
    }

    /// Makes only the writes that binding the `index`th pod takes, dealing the pods out to the nodes in turn.
    pub(super) fn bind_blindly(&self, api: &Api, index: usize, pod: &Json) -> Result<()> {
        let (name, node) = (text(pod, "/metadata/name"), node_name(index % self.nodes));
        if self.kind == WorkloadKind::Devices {
            let protected = json!({"metadata": {"finalizers": ["resource.kubernetes.io/delete-protection"]}});
            api.patch(RESOURCE_CLAIM, name, protected)?;
            api.patch_status(RESOURCE_CLAIM, name, device_allocation(pod, &node, DEVICE_DRIVER, index / self.nodes))?;
        }
        api.post(POD, name, "binding", json!({"metadata": {"name": name}, "target": {"name": node}})).map(drop)
    }
}

pub(super) fn open_default_queue(api: &Api) -> Result<()> {
    api.create(&queue("default"))?;
    // vc-scheduler leaves this to a controller that does not run here.
    api.patch_status(QUEUE, "default", json!({"state": "Open"})).map(drop)
}

fn node_name(index: usize) -> String {
    format!("node-{index}")
}

impl fmt::Display for Workload {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { nodes, pods, seed, .. } = self;
        let each = if self.kind == WorkloadKind::Devices { ", one device each," } else { "" };
        write!(out, "{pods} pods in gangs of {GANG_SIZE}{each} on {nodes} nodes (seed {seed})")
    }
}
