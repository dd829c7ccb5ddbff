//! What an autoscaler acts on: ProvisioningRequests, and pods that are `Unschedulable`.

use basalt_api::{Lane, Object, ObjectRef, Operation, Pod, WaitReason, Write};
use basalt_autoscaler::{CONSUMES_REQUEST, POD_TEMPLATE, PROVISIONING_REQUEST, PodTemplate, ProvisioningRequest};
use basalt_fake_cluster::FakeCluster;
use serde_json::json;

use super::estimate::{BerthState, Estimate};

const CHECK_ONLY: &str = "check-capacity.autoscaling.x-k8s.io";

/// Counts each open request in the estimate, whole or not at all. Returns the answers to write.
pub(super) fn count_requests(cluster: &FakeCluster, estimate: &mut Estimate<'_>) -> Vec<Write> {
    let mut requests: Vec<&Object> = cluster.server().of_kind(PROVISIONING_REQUEST).collect();
    requests.sort_by_key(|request| request.metadata().creation_timestamp);
    let mut answers = Vec::new();
    for object in requests {
        let Object::Custom(custom) = object else { continue };
        let Ok(request) = custom.read::<ProvisioningRequest>() else { continue };
        if request.status.conditions.iter().any(|it| matches!(it.r#type.as_str(), "Provisioned" | "Failed")) {
            continue;
        }
        let mut trial = estimate.clone();
        match place_all(cluster, &custom.metadata.namespace, &request, &mut trial) {
            Ok(state) => {
                *estimate = trial;
                if state == BerthState::Up {
                    answers.push(answer(object.reference(), "Provisioned", "the nodes are ready"));
                }
            }
            Err(cause) => answers.push(answer(object.reference(), "Failed", cause)),
        }
    }
    answers
}

/// [`BerthState::Up`] if all of the nodes are.
fn place_all(
    cluster: &FakeCluster,
    namespace: &str,
    request: &ProvisioningRequest,
    estimate: &mut Estimate<'_>,
) -> Result<BerthState, &'static str> {
    let mut slowest = BerthState::Up;
    for set in &request.spec.pod_sets {
        let name = ObjectRef::named(POD_TEMPLATE, namespace, set.pod_template_ref.name.clone());
        let Some(Object::Custom(template)) = cluster.object(&name) else { return Err("a PodTemplate is missing") };
        let template = template.read::<PodTemplate>().map_err(|_| "a PodTemplate cannot be read")?;
        let pod = Pod { spec: template.template.spec, ..Pod::default() };
        for _ in 0..set.count {
            match estimate.place(&pod).ok_or("no pool can grow that far")? {
                BerthState::Up => {}
                _ if request.spec.provisioning_class_name == CHECK_ONLY => return Err("the cluster has no such room"),
                state => slowest = state,
            }
        }
    }
    Ok(slowest)
}

fn answer(target: ObjectRef, condition: &str, message: &str) -> Write {
    let status = json!({"status": {"conditions": [{"type": condition, "status": "True", "message": message}]}});
    Write { target, operation: Operation::PatchStatus(status), lane: Lane::Status, ticket: None }
}

pub(super) fn count_unschedulable(cluster: &FakeCluster, estimate: &mut Estimate<'_>) {
    for waiting in cluster.waiting().iter().filter(|waiting| waiting.reason == WaitReason::Unschedulable.as_str()) {
        if let Some(pod) = cluster.server().pod(&waiting.pod)
            && !pod.metadata.annotations.contains_key(CONSUMES_REQUEST)
            && pod.status.nominated_node_name.is_empty()
        {
            estimate.place(&pod);
        }
    }
}
