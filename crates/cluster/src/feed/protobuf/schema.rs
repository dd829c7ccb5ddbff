//! The field numbers of what basalt reads, from Kubernetes' `generated.proto` files, with the fields' JSON names.

use Type::{Bool, Inline, List, Map, Message, Number, Quantity, Text, Time};

pub(super) type Fields = &'static [(u32, &'static str, Type)];

pub(super) enum Type {
    Text,
    Number,
    Bool,
    Time,
    Quantity,
    Message(Fields),
    /// A message whose fields JSON shows among those of its parent.
    Inline(Fields),
    List(&'static Type),
    Map(&'static Type),
}

const TEXTS: Type = List(&Text);
const LABELS: Type = Map(&Text);
const AMOUNTS: Type = Map(&Quantity);

pub(super) const TYPE_META: Fields = &[(1, "apiVersion", Text), (2, "kind", Text)];
pub(super) const LIST_META: Type = Message(&[(2, "resourceVersion", Text), (3, "continue", Text)]);
pub(super) const STATUS: Fields = &[
    (2, "status", Text),
    (3, "message", Text),
    (4, "reason", Text),
    (5, "details", Message(&[(5, "retryAfterSeconds", Number)])),
    (6, "code", Number),
];

const OBJECT_META: Type = Message(&[
    (1, "name", Text),
    (3, "namespace", Text),
    (5, "uid", Text),
    (6, "resourceVersion", Text),
    (7, "generation", Number),
    (8, "creationTimestamp", Time),
    (9, "deletionTimestamp", Time),
    (11, "labels", LABELS),
    (12, "annotations", LABELS),
    (13, "ownerReferences", List(&Message(OWNER_REFERENCE))),
    (14, "finalizers", TEXTS),
]);
const OWNER_REFERENCE: Fields =
    &[(1, "kind", Text), (3, "name", Text), (4, "uid", Text), (5, "apiVersion", Text), (6, "controller", Bool)];

const REQUIREMENTS: Type = List(&Message(&[(1, "key", Text), (2, "operator", Text), (3, "values", TEXTS)]));
const LABEL_SELECTOR: Type = Message(&[(1, "matchLabels", LABELS), (2, "matchExpressions", REQUIREMENTS)]);

pub(super) const NODE: Fields = &[
    (1, "metadata", OBJECT_META),
    (2, "spec", Message(&[(4, "unschedulable", Bool), (5, "taints", List(&Message(TAINT)))])),
    (3, "status", Message(NODE_STATUS)),
];
const TAINT: Fields = &[(1, "key", Text), (2, "value", Text), (3, "effect", Text), (4, "timeAdded", Time)];
const NODE_STATUS: Fields = &[
    (1, "capacity", AMOUNTS),
    (2, "allocatable", AMOUNTS),
    (4, "conditions", List(&Message(&[(1, "type", Text), (2, "status", Text)]))),
    (8, "images", List(&Message(&[(1, "names", TEXTS), (2, "sizeBytes", Number)]))),
    (14, "declaredFeatures", TEXTS),
];

pub(super) const POD: Fields =
    &[(1, "metadata", OBJECT_META), (2, "spec", Message(POD_SPEC)), (3, "status", Message(POD_STATUS))];
const POD_SPEC: Fields = &[
    (1, "volumes", List(&Message(&[(1, "name", Text), (2, "", Inline(VOLUME_SOURCE))]))),
    (2, "containers", List(&Message(CONTAINER))),
    (4, "terminationGracePeriodSeconds", Number),
    (5, "activeDeadlineSeconds", Number),
    (7, "nodeSelector", LABELS),
    (10, "nodeName", Text),
    (11, "hostNetwork", Bool),
    (18, "affinity", Message(AFFINITY)),
    (19, "schedulerName", Text),
    (20, "initContainers", List(&Message(CONTAINER))),
    (22, "tolerations", List(&Message(TOLERATION))),
    (24, "priorityClassName", Text),
    (25, "priority", Number),
    (31, "preemptionPolicy", Text),
    (32, "overhead", AMOUNTS),
    (33, "topologySpreadConstraints", List(&Message(SPREAD_CONSTRAINT))),
    (37, "hostUsers", Bool),
    (38, "schedulingGates", List(&Message(&[(1, "name", Text)]))),
    (39, "resourceClaims", List(&Message(RESOURCE_CLAIM))),
    (40, "resources", RESOURCES),
    (42, "workloadRef", Message(&[(1, "name", Text), (2, "podGroup", Text), (3, "podGroupReplicaKey", Text)])),
    (43, "schedulingGroup", Message(&[(1, "podGroupName", Text)])),
];
const TOLERATION: Fields = &[(1, "key", Text), (2, "operator", Text), (3, "value", Text), (4, "effect", Text)];
const RESOURCE_CLAIM: Fields =
    &[(1, "name", Text), (3, "resourceClaimName", Text), (4, "resourceClaimTemplateName", Text)];
const RESOURCES: Type = Message(&[(1, "limits", AMOUNTS), (2, "requests", AMOUNTS)]);
const CONTAINER: Fields = &[
    (1, "name", Text),
    (2, "image", Text),
    (6, "ports", List(&Message(PORT))),
    (8, "resources", RESOURCES),
    (9, "volumeMounts", List(&Message(&[(1, "name", Text), (8, "bindMountOptions", TEXTS)]))),
    (24, "restartPolicy", Text),
    (25, "restartPolicyRules", List(&Message(&[(1, "action", Text)]))),
];
const PORT: Fields =
    &[(2, "hostPort", Number), (3, "containerPort", Number), (4, "protocol", Text), (5, "hostIP", Text)];

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const AFFINITY: Fields =
    &[(1, "nodeAffinity", NODE_AFFINITY), (2, "podAffinity", POD_AFFINITY), (3, "podAntiAffinity", POD_AFFINITY)];
const NODE_AFFINITY: Type = Message(&[
    (1, REQUIRED, Message(&[(1, "nodeSelectorTerms", List(&NODE_TERM))])),
    (2, PREFERRED, List(&Message(&[(1, "weight", Number), (2, "preference", NODE_TERM)]))),
]);
const NODE_TERM: Type = Message(&[(1, "matchExpressions", REQUIREMENTS), (2, "matchFields", REQUIREMENTS)]);
const POD_AFFINITY: Type = Message(&[
    (1, REQUIRED, List(&POD_TERM)),
    (2, PREFERRED, List(&Message(&[(1, "weight", Number), (2, "podAffinityTerm", POD_TERM)]))),
]);
const POD_TERM: Type = Message(&[
    (1, "labelSelector", LABEL_SELECTOR),
    (2, "namespaces", TEXTS),
    (3, "topologyKey", Text),
    (4, "namespaceSelector", LABEL_SELECTOR),
    (5, "matchLabelKeys", TEXTS),
    (6, "mismatchLabelKeys", TEXTS),
]);
const SPREAD_CONSTRAINT: Fields = &[
    (1, "maxSkew", Number),
    (2, "topologyKey", Text),
    (3, "whenUnsatisfiable", Text),
    (4, "labelSelector", LABEL_SELECTOR),
    (5, "minDomains", Number),
    (6, "nodeAffinityPolicy", Text),
    (7, "nodeTaintsPolicy", Text),
    (8, "matchLabelKeys", TEXTS),
];

const VOLUME_SOURCE: Fields = &[
    (3, "gcePersistentDisk", Message(&[(1, "pdName", Text), (4, "readOnly", Bool)])),
    (4, "awsElasticBlockStore", Message(&[(1, "volumeID", Text), (4, "readOnly", Bool)])),
    (8, "iscsi", Message(&[(2, "iqn", Text), (6, "readOnly", Bool)])),
    (10, "persistentVolumeClaim", Message(&[(1, "claimName", Text), (2, "readOnly", Bool)])),
    (11, "rbd", Message(&[(1, "monitors", TEXTS), (2, "image", Text), (4, "pool", Text), (8, "readOnly", Bool)])),
    (13, "cinder", Message(&[(1, "volumeID", Text)])),
    (22, "azureDisk", Message(&[(1, "diskName", Text), (2, "diskURI", Text)])),
    (24, "portworxVolume", Message(&[(1, "volumeID", Text)])),
    (28, "csi", Message(&[(1, "driver", Text)])),
    (29, "ephemeral", Message(&[(1, "volumeClaimTemplate", Message(CLAIM_TEMPLATE))])),
];
const CLAIM_TEMPLATE: Fields = &[(1, "metadata", OBJECT_META), (2, "spec", Message(CLAIM_SPEC))];
const CLAIM_SPEC: Fields = &[
    (1, "accessModes", TEXTS),
    (2, "resources", Message(&[(2, "requests", AMOUNTS)])),
    (3, "volumeName", Text),
    (4, "selector", LABEL_SELECTOR),
    (5, "storageClassName", Text),
    (6, "volumeMode", Text),
    (9, "volumeAttributesClassName", Text),
];

const POD_STATUS: Fields = &[
    (1, "phase", Text),
    (2, "conditions", List(&Message(POD_CONDITION))),
    (4, "reason", Text),
    (7, "startTime", Time),
    (8, "containerStatuses", CONTAINER_STATUSES),
    (10, "initContainerStatuses", CONTAINER_STATUSES),
    (11, "nominatedNodeName", Text),
    (15, "resourceClaimStatuses", List(&Message(&[(1, "name", Text), (2, "resourceClaimName", Text)]))),
    (19, "allocatedResources", AMOUNTS),
    (20, "resources", RESOURCES),
];
const POD_CONDITION: Fields = &[
    (1, "type", Text),
    (2, "status", Text),
    (4, "lastTransitionTime", Time),
    (5, "reason", Text),
    (6, "message", Text),
];
const CONTAINER_STATUSES: Type =
    List(&Message(&[(1, "name", Text), (10, "allocatedResources", AMOUNTS), (11, "resources", RESOURCES)]));
