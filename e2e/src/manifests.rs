//! Small, valid objects to build on.

use serde_json::json;

use crate::kinds::{self, Kind};
use crate::{Json, text};

pub const GPU: &str = "nvidia.com/gpu";
pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";

#[derive(Clone, Debug)]
pub struct Manifest {
    pub kind: Kind,
    pub json: Json,
}

impl Manifest {
    pub fn new(kind: Kind, name: &str) -> Self {
        Self { kind, json: json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}}) }
    }

    pub fn name(&self) -> &str {
        text(&self.json, "/metadata/name")
    }

    /// Applies a JSON merge patch.
    pub fn merge(&mut self, patch: Json) {
        json_patch::merge(&mut self.json, &patch);
    }

    pub fn with(mut self, patch: Json) -> Self {
        self.merge(patch);
        self
    }

    pub fn spec(self, spec: Json) -> Self {
        self.with(json!({"spec": spec}))
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    /// Gives a node resources.
    pub fn offering(self, resources: Json) -> Self {
        self.with(json!({"status": {"capacity": resources, "allocatable": resources}}))
    }

    /// Makes a pod a member of a PodGroup.
    pub fn in_group(self, group: &str) -> Self {
        self.annotation("scheduling.k8s.io/group-name", group)
    }

    /// Has a pod mount a PersistentVolumeClaim, beside any others.
    pub fn mounting(mut self, claim: &str) -> Self {
        self.push_to_spec("volumes", json!({"name": claim, "persistentVolumeClaim": {"claimName": claim}}));
        self
    }

    /// Has a pod use a ResourceClaim, beside any others.
    pub fn claiming(mut self, claim: &str) -> Self {
        self.push_to_spec("resourceClaims", json!({"name": claim, "resourceClaimName": claim}));
        self
    }

    pub fn push_to_spec(&mut self, list: &str, item: Json) {
        match &mut self.json["spec"][list] {
            Json::Array(items) => items.push(item),
            absent => *absent = json!([item]),
        }
    }
}

pub fn node(name: &str, cpus: u32) -> Manifest {
    Manifest::new(kinds::NODE, name)
        .label(HOSTNAME, name)
        .offering(json!({"cpu": cpus.to_string(), "memory": "512Gi", "pods": "110"}))
        .with(json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}))
}

/// A node whose cards, of 16,000 MiB each, are shared through Volcano's vGPU device plugin.
pub fn node_with_shared_cards(name: &str, cpus: u32, cards: u32) -> Manifest {
    let register: String =
        (0..cards).map(|card| format!("GPU-{name}-{card},10,16000,NVIDIA-A10,true,hami-core:")).collect();
    let total = |each: u32| (each * cards).to_string();
    node(name, cpus).annotation("volcano.sh/node-vgpu-register", &register).offering(json!({
        "volcano.sh/vgpu-number": total(10), "volcano.sh/vgpu-memory": total(16_000), "volcano.sh/vgpu-cores": total(100),
    }))
}

/// A container whose limits equal its requests, as extended resources need.
pub fn container(name: &str, requests: Json) -> Json {
    json!({"name": name, "image": "worker", "resources": {"requests": requests, "limits": requests}})
}

pub fn pod(name: &str, cpus: u32) -> Manifest {
    pod_requesting(name, json!({"cpu": cpus.to_string()}))
}

pub fn pod_requesting(name: &str, requests: Json) -> Manifest {
    Manifest::new(kinds::POD, name)
        .spec(json!({"schedulerName": "basalt", "containers": [container("main", requests)]}))
}

pub fn group(name: &str, minimum: usize) -> Manifest {
    Manifest::new(kinds::POD_GROUP, name).spec(json!({"minMember": minimum, "queue": "default"}))
}

/// The pods `<group>-0`, `<group>-1` and so on.
pub fn members(group: &str, count: usize, cpus: u32) -> impl Iterator<Item = Manifest> {
    (0..count).map(move |index| pod(&format!("{group}-{index}"), cpus).in_group(group))
}

pub fn queue(name: &str) -> Manifest {
    Manifest::new(kinds::QUEUE, name).spec(json!({"weight": 1}))
}

pub fn priority_class(name: &str, value: i32) -> Manifest {
    Manifest::new(kinds::PRIORITY_CLASS, name).with(json!({"value": value}))
}

/// A node selector with one `In` requirement.
pub fn nodes_where(key: &str, value: &str) -> Json {
    json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]})
}

pub fn csi_node(node: &str, driver: &str, attach_limit: u32) -> Manifest {
    let driver = json!({"name": driver, "nodeID": node, "allocatable": {"count": attach_limit}});
    Manifest::new(kinds::CSI_NODE, node).spec(json!({"drivers": [driver]}))
}

/// A class whose claims wait for their first pod.
pub fn storage_class(name: &str, provisioner: &str) -> Manifest {
    Manifest::new(kinds::STORAGE_CLASS, name)
        .with(json!({"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}))
}

pub fn volume(name: &str, driver: &str, class: &str) -> Manifest {
    Manifest::new(kinds::VOLUME, name).spec(json!({
        "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "2Gi"}, "storageClassName": class,
        "csi": {"driver": driver, "volumeHandle": name},
    }))
}

pub fn claim(name: &str, class: &str) -> Manifest {
    Manifest::new(kinds::CLAIM, name).spec(
        json!({"accessModes": ["ReadWriteOnce"], "storageClassName": class, "resources": {"requests": {"storage": "2Gi"}}}),
    )
}

pub fn device_class(name: &str, driver: &str) -> Manifest {
    let selector = json!({"cel": {"expression": format!("device.driver == '{driver}'")}});
    Manifest::new(kinds::DEVICE_CLASS, name).spec(json!({"selectors": [selector]}))
}

/// A node's pool of devices, `gpu-0` and so on. The slice and the pool have the node's name.
pub fn device_slice(node: &str, driver: &str, count: usize) -> Manifest {
    let devices: Vec<_> = (0..count).map(|index| json!({"name": format!("gpu-{index}")})).collect();
    Manifest::new(kinds::RESOURCE_SLICE, node).spec(json!({
        "driver": driver, "nodeName": node, "devices": devices,
        "pool": {"name": node, "generation": 1, "resourceSliceCount": 1},
    }))
}

/// A claim for one device, whose request is named `gpu`.
pub fn device_claim(name: &str, class: &str) -> Manifest {
    let request = json!({"name": "gpu", "exactly": {"deviceClassName": class}});
    Manifest::new(kinds::RESOURCE_CLAIM, name).spec(json!({"devices": {"requests": [request]}}))
}

/// The status of a [`device_claim`] that `pod` holds.
pub fn device_allocation(pod: &Json, node: &str, driver: &str, device: usize) -> Json {
    let result = json!({"request": "gpu", "driver": driver, "pool": node, "device": format!("gpu-{device}")});
    let on_node = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
    json!({
        "allocation": {"devices": {"results": [result]}, "nodeSelector": {"nodeSelectorTerms": [on_node]}},
        "reservedFor": [{"resource": "pods", "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]}],
    })
}
