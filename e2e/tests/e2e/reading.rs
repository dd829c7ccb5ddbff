//! Pods and nodes come as protobuf, and each field must mean what it does in JSON.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use basalt_e2e::kinds::{NODE, POD};
use basalt_e2e::{Json, Manifest, output_of, text};
use serde_json::json;

use crate::lab::scenario;

const THEN: &str = "2025-01-31T12:00:00Z";

fn pod_spec() -> Json {
    let selector =
        json!({"matchLabels": {"a": "b"}, "matchExpressions": [{"key": "c", "operator": "In", "values": ["d"]}]});
    let node_term = json!({
        "matchExpressions": [{"key": "e", "operator": "NotIn", "values": ["f"]}],
        "matchFields": [{"key": "metadata.name", "operator": "In", "values": ["g"]}],
    });
    let pod_term = |key: &str| {
        json!({"labelSelector": selector, "namespaces": ["h"], "namespaceSelector": selector,
        "topologyKey": key, "matchLabelKeys": ["i"], "mismatchLabelKeys": ["j"]})
    };
    let rules = |required: Json, preferred: Json| {
        json!({
            "requiredDuringSchedulingIgnoredDuringExecution": required,
            "preferredDuringSchedulingIgnoredDuringExecution": [preferred],
        })
    };
    let peers = |key: &str| rules(json!([pod_term(key)]), json!({"weight": 7, "podAffinityTerm": pod_term("k")}));
    let resources = json!({"requests": {"cpu": "1"}, "limits": {"cpu": "2"}});
    let claim = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "", "volumeMode": "Block", "volumeName": "l",
        "volumeAttributesClassName": "m", "selector": selector, "resources": {"requests": {"storage": "1Gi"}}});
    json!({
        "schedulerName": "basalt", "activeDeadlineSeconds": 60, "terminationGracePeriodSeconds": 5, "hostNetwork": true,
        "hostUsers": true, "nodeSelector": {"n": "o"}, "schedulingGates": [{"name": "p"}],
        "priorityClassName": "system-node-critical", "priority": 2_000_001_000, "preemptionPolicy": "PreemptLowerPriority",
        "resources": {"requests": {"cpu": "3"}, "limits": {"cpu": "4"}},
        "initContainers": [{"name": "sidecar", "image": "q", "restartPolicy": "Always"}],
        "containers": [{"name": "main", "image": "r", "resources": resources, "volumeMounts": [{"name": "pvc", "mountPath": "/"}],
            "ports": [{"containerPort": 53, "hostPort": 53, "hostIP": "127.0.0.1", "protocol": "UDP"}]}],
        "tolerations": [{"key": "s", "operator": "Equal", "value": "t", "effect": "NoSchedule"}],
        "affinity": {
            "nodeAffinity": rules(json!({"nodeSelectorTerms": [node_term]}), json!({"weight": 3, "preference": node_term})),
            "podAffinity": peers("near"), "podAntiAffinity": peers("apart"),
        },
        "topologySpreadConstraints": [{"maxSkew": 2, "topologyKey": "u", "whenUnsatisfiable": "DoNotSchedule", "minDomains": 3,
            "labelSelector": selector, "nodeAffinityPolicy": "Ignore", "nodeTaintsPolicy": "Honor", "matchLabelKeys": ["v"]}],
        "resourceClaims": [{"name": "own", "resourceClaimTemplateName": "w"}, {"name": "shared", "resourceClaimName": "x"}],
        "volumes": [
            {"name": "pvc", "persistentVolumeClaim": {"claimName": "y", "readOnly": true}},
            {"name": "ephemeral", "ephemeral": {"volumeClaimTemplate": {"metadata": {"labels": {"z": "z"}}, "spec": claim}}},
            {"name": "csi", "csi": {"driver": "disk.example.com"}},
            {"name": "aws", "awsElasticBlockStore": {"volumeID": "vol-1", "readOnly": true}},
            {"name": "gce", "gcePersistentDisk": {"pdName": "pd-1", "readOnly": true}},
            {"name": "azure", "azureDisk": {"diskName": "disk-1", "diskURI": "https://disk-1"}},
            {"name": "cinder", "cinder": {"volumeID": "cinder-1"}},
            {"name": "portworx", "portworxVolume": {"volumeID": "portworx-1"}},
            {"name": "iscsi", "iscsi": {"iqn": "iqn.2001-04.com.example:disk", "readOnly": true, "targetPortal": "portal"}},
            {"name": "rbd", "rbd": {"monitors": ["monitor"], "pool": "pool-1", "image": "image-1", "readOnly": true}},
        ],
    })
}

fn pod_status() -> Json {
    let sized = |name: &str| json!([{"name": name, "allocatedResources": {"cpu": "5"}, "resources": {"requests": {"cpu": "6"}}}]);
    json!({
        "phase": "Failed", "reason": "Evicted", "startTime": THEN, "nominatedNodeName": "rich",
        "conditions": [{"type": "Ready", "status": "False", "reason": "Why", "message": "so", "lastTransitionTime": THEN}],
        "containerStatuses": sized("main"), "initContainerStatuses": sized("sidecar"),
        "resourceClaimStatuses": [{"name": "own", "resourceClaimName": "generated"}],
    })
}

/// Collects the paths of the values that `read` lacks.
fn compare(path: &str, written: &Json, read: &Json, lacking: &mut Vec<String>) {
    match written {
        Json::Object(fields) => {
            for (name, value) in fields {
                compare(&format!("{path}.{name}"), value, &read[name], lacking);
            }
        }
        Json::Array(items) => {
            for (index, value) in items.iter().enumerate() {
                compare(path, value, &read[index], lacking);
            }
        }
        _ if written != read => lacking.push(path.to_owned()),
        _ => {}
    }
}

#[test]
fn a_snapshot_has_what_was_written_to_a_pod_and_a_node() -> Result<()> {
    scenario(|lab| {
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "owner", "uid": "1", "controller": true});
        let metadata = json!({"ownerReferences": [owner], "finalizers": ["example.com/keep"]});
        let pod = Manifest::new(POD, "rich").label("app", "web");
        let pod = pod.in_group("gang").with(json!({"metadata": metadata})).spec(pod_spec());
        let taints = json!([{"key": "a", "value": "b", "effect": "NoExecute", "timeAdded": THEN}]);
        let node = Manifest::new(NODE, "rich").spec(json!({"unschedulable": true, "taints": taints})).with(json!({"status": {
            "capacity": {"cpu": "8"}, "allocatable": {"cpu": "7500m"}, "conditions": [{"type": "Ready", "status": "True"}],
            "images": [{"names": ["image"], "sizeBytes": 5_000_000_000_u64}],
        }}));
        lab.create_once_admitted(&pod)?;
        lab.api.create(&node)?;
        lab.api.patch_status(POD, "rich", pod_status())?;

        let mut command = Command::new(lab.binary);
        let snapshot = output_of(command.arg("snapshot").arg("--kubeconfig").arg(&lab.plane.kubeconfig))?;
        let objects: Vec<Json> = serde_saphyr::from_multiple(&snapshot)?;
        let mut lacking = Vec::new();
        for written in [pod.with(json!({"status": pod_status()})), node] {
            let read = objects
                .iter()
                .find(|it| text(it, "/kind") == text(&written.json, "/kind"))
                .context("an object is missing")?;
            compare(text(&written.json, "/kind"), &written.json, read, &mut lacking);
        }
        let unread = ["Pod.spec.containers.volumeMounts.mountPath", "Pod.spec.volumes.iscsi.targetPortal"];
        ensure!(lacking == unread, "{lacking:?} in {snapshot}");
        Ok(())
    })
}
