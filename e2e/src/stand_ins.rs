//! What stands in for the parts of a cluster that need real machines.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::json;

use crate::kinds::{CLAIM, POD};
use crate::manifests::{HOSTNAME, nodes_where, volume};
use crate::{Api, Json, Refusal, Watch, text};

/// A pod with this annotation succeeds after that many seconds. Any other runs until it is deleted.
pub const RUN_SECONDS: &str = "e2e.basalt.sh/run-seconds";
const BIND_PHASE: &str = "volcano.sh/bind-phase";

/// The kubelet of every node: it reports bound pods as running, and lets deleted ones go.
pub fn kubelet(api: &Api) -> Watch {
    let client = api.clone();
    Watch::start(api, POD, move |pod, _| {
        // After a conflict or a deletion, a newer event is on its way.
        Refusal::allow(404, Refusal::allow(409, tend(&client, pod)))
    })
}

fn tend(api: &Api, pod: &Json) -> Result<()> {
    let (path, metadata) = (Api::path_of(POD, pod), &pod["metadata"]);
    if text(pod, "/spec/nodeName").is_empty() {
        return Ok(());
    }
    if !metadata["deletionTimestamp"].is_null() {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}});
        return api.call("DELETE", &path, Some(&options)).map(drop);
    }
    if text(pod, "/status/phase") != "Pending" {
        return Ok(());
    }
    // The vGPU device plugin's part. The change brings the pod here again.
    if metadata["annotations"][BIND_PHASE] == "allocating" {
        let served = json!({BIND_PHASE: "success", "volcano.sh/devices-to-allocate": ""});
        return api.call("PATCH", &path, Some(&json!({"metadata": {"annotations": served}}))).map(drop);
    }
    let status_path = format!("{path}/status");
    let now = Timestamp::now().to_string();
    let conditions =
        ["PodScheduled", "Ready"].map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": now}));
    let running = json!({
        "metadata": {"resourceVersion": metadata["resourceVersion"]},
        "status": {"phase": "Running", "startTime": now, "conditions": conditions},
    });
    api.call("PATCH", &status_path, Some(&running))?;

    if let Some(seconds) = metadata["annotations"][RUN_SECONDS].as_str().and_then(|seconds| seconds.parse().ok()) {
        let succeeded = json!({"metadata": {"uid": metadata["uid"]}, "status": {"phase": "Succeeded"}});
        let api = api.clone();
        thread::spawn(move || {
            thread::sleep(Duration::from_secs(seconds));
            // This fails if the pod was deleted first, which is as good.
            let _ = api.call("PATCH", &status_path, Some(&succeeded));
        });
    }
    Ok(())
}

/// The provisioner of every CSI driver: it makes a volume on the node that a scheduler selected for a claim.
pub fn provisioner(api: &Api) -> Watch {
    let client = api.clone();
    Watch::start(api, CLAIM, move |claim, _| {
        let (metadata, spec) = (&claim["metadata"], &claim["spec"]);
        let note = |key: &str| metadata["annotations"][format!("volume.kubernetes.io/{key}")].as_str();
        let (Some(node), Some(driver), "") =
            (note("selected-node"), note("storage-provisioner"), text(spec, "/volumeName"))
        else {
            return Ok(());
        };
        let name = format!("pvc-{}", text(metadata, "/uid"));
        let volume = volume(&name, driver, text(spec, "/storageClassName")).spec(json!({
            "accessModes": spec["accessModes"],
            "capacity": spec["resources"]["requests"],
            "claimRef": {"namespace": metadata["namespace"], "name": metadata["name"], "uid": metadata["uid"]},
            "nodeAffinity": {"required": nodes_where(HOSTNAME, node)},
        }));
        Refusal::allow(409, client.create(&volume))
    })
}
