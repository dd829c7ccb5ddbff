//! The names that Volcano's device plugins use.

pub(crate) const VGPU_RESOURCES: &str = "volcano.sh/vgpu-";
pub(crate) const VGPU_NUMBER: &str = "volcano.sh/vgpu-number";
pub(crate) const VGPU_MEMORY: &str = "volcano.sh/vgpu-memory";
pub(crate) const VGPU_CORES: &str = "volcano.sh/vgpu-cores";

pub(crate) const REGISTER: &str = "volcano.sh/node-vgpu-register";
pub(crate) const USE_TYPE: &str = "nvidia.com/use-gputype";
pub(crate) const AVOID_TYPE: &str = "nvidia.com/nouse-gputype";
pub(crate) const USE_UUID: &str = "volcano.sh/vgpu-use-gpuuuid";
pub(crate) const AVOID_UUID: &str = "volcano.sh/vgpu-nouse-gpuuuid";
pub(crate) const MODE: &str = "volcano.sh/vgpu-mode";
pub(crate) const GROUP_POLICY: &str = "volcano.sh/vgpu-podgroup-policy";

pub(crate) const RECORD: &str = "volcano.sh/vgpu-ids-new";
pub(crate) const TO_ALLOCATE: &str = "volcano.sh/devices-to-allocate";
pub(crate) const NODE: &str = "volcano.sh/vgpu-node";
/// The device plugin serves the pod for which this is least.
pub(crate) const TURN: &str = "volcano.sh/vgpu-time";
pub(crate) const BIND_TIME: &str = "volcano.sh/bind-time";
pub(crate) const BIND_PHASE: &str = "volcano.sh/bind-phase";
pub(crate) const ALLOCATING: &str = "allocating";

// The older device plugin, which knows cards by their index.
pub(crate) const INDEXED_RESOURCES: &str = "volcano.sh/gpu-";
pub(crate) const GPU_MEMORY: &str = "volcano.sh/gpu-memory";
pub(crate) const GPU_NUMBER: &str = "volcano.sh/gpu-number";
pub(crate) const UNHEALTHY: &str = "volcano.sh/gpu-unhealthy-ids";
pub(crate) const INDEX: &str = "volcano.sh/gpu-index";
pub(crate) const PREDICATE_TIME: &str = "volcano.sh/predicate-time";
pub(crate) const ASSIGNED: &str = "volcano.sh/gpu-assigned";

/// Those that are read.
pub(crate) const ANNOTATIONS: &[&str] = &[
    REGISTER,
    USE_TYPE,
    AVOID_TYPE,
    USE_UUID,
    AVOID_UUID,
    MODE,
    GROUP_POLICY,
    RECORD,
    NODE,
    TURN,
    BIND_TIME,
    BIND_PHASE,
    UNHEALTHY,
    INDEX,
    PREDICATE_TIME,
    ASSIGNED,
];
