//! The autoscaler's ProvisioningRequest, and the PodTemplates that it names.

use basalt_api::{Condition, CustomKind, Kind, ObjectMeta, PodSpec, Text, fields_of, wire};

static REQUEST: CustomKind = CustomKind {
    api_versions: &["autoscaling.x-k8s.io/v1"],
    name: "ProvisioningRequest",
    plural: "provisioningrequests",
    namespaced: true,
    fields: fields_of::<ProvisioningRequest>,
};
pub const PROVISIONING_REQUEST: Kind = Kind::Custom(&REQUEST);

static TEMPLATE: CustomKind = CustomKind {
    api_versions: &["v1"],
    name: "PodTemplate",
    plural: "podtemplates",
    namespaced: true,
    fields: fields_of::<PodTemplate>,
};
pub const POD_TEMPLATE: Kind = Kind::Custom(&TEMPLATE);

/// Names the request that a pod waits for. The autoscaler buys no further node for such a pod.
pub const CONSUMES_REQUEST: &str = "autoscaling.x-k8s.io/consume-provisioning-request";

wire! {
    struct ProvisioningRequest {
        spec: ProvisioningRequestSpec,
        status: ProvisioningRequestStatus,
    }

    struct ProvisioningRequestSpec {
        provisioning_class_name: Text,
        pod_sets: Vec<PodSet>,
    }

    struct PodSet {
        pod_template_ref: Reference,
        count: u32,
    }

    struct Reference {
        name: Text,
    }

    struct ProvisioningRequestStatus {
        conditions: Vec<Condition>,
    }

    struct PodTemplate {
        template: PodTemplateBody,
    }

    struct PodTemplateBody {
        metadata: ObjectMeta,
        spec: PodSpec,
    }
}
