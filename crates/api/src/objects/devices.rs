//! Dynamic Resource Allocation: `resource.k8s.io/v1`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{NodeSelector, ObjectMeta, Quantity, ResourceList, Text, Time};

wire! {
    struct DeviceClass {
        metadata: ObjectMeta,
        spec: DeviceClassSpec,
    }

    struct DeviceClassSpec {
        selectors: Vec<DeviceSelector>,
        config: Vec<DeviceClassConfiguration>,
        extended_resource_name: Text,
    }

    struct DeviceSelector {
        cel: Option<CelDeviceSelector>,
    }

    struct CelDeviceSelector {
        expression: Text,
    }

    struct DeviceClassConfiguration {
        opaque: Option<OpaqueDeviceConfiguration>,
    }

    struct OpaqueDeviceConfiguration {
        driver: Text,
        parameters: Value,
    }

    struct ResourceSlice {
        metadata: ObjectMeta,
        spec: ResourceSliceSpec,
    }

    struct ResourceSliceSpec {
        driver: Text,
        pool: ResourcePool,
        node_name: Text,
        node_selector: Option<NodeSelector>,
        all_nodes: bool,
        per_device_node_selection: bool,
        devices: Vec<Device>,
        shared_counters: Vec<CounterSet>,
    }

    struct ResourcePool {
        name: Text,
        generation: i64,
        resource_slice_count: i64,
    }

    struct Device {
        name: Text,
        attributes: BTreeMap<Text, DeviceAttribute>,
        capacity: BTreeMap<Text, DeviceCapacity>,
        consumes_counters: Vec<DeviceCounterConsumption>,
        node_name: Text,
        node_selector: Option<NodeSelector>,
        all_nodes: bool,
        taints: Vec<DeviceTaint>,
        binds_to_node: bool,
        binding_conditions: Vec<Text>,
        binding_failure_conditions: Vec<Text>,
        allow_multiple_allocations: bool,
    }

    /// Exactly one field is set.
    struct DeviceAttribute {
        bool: Option<bool>,
        int: Option<i64>,
        string: Option<Text>,
        version: Option<Text>,
    }

    struct DeviceCapacity {
        value: Quantity,
        request_policy: Option<Box<CapacityRequestPolicy>>,
    }

    struct CapacityRequestPolicy {
        default: Option<Quantity>,
        valid_values: Vec<Quantity>,
        valid_range: Option<CapacityRequestPolicyRange>,
    }

    struct CapacityRequestPolicyRange {
        min: Quantity,
        max: Option<Quantity>,
        step: Option<Quantity>,
    }

    struct CounterSet {
        name: Text,
        counters: BTreeMap<Text, Counter>,
    }

    struct Counter {
        value: Quantity,
    }

    struct DeviceCounterConsumption {
        counter_set: Text,
        counters: BTreeMap<Text, Counter>,
    }

    struct DeviceTaint {
        key: Text,
        value: Text,
        effect: Text,
        time_added: Option<Time>,
    }

    struct DeviceToleration {
        key: Text,
        operator: Text,
        value: Text,
        effect: Text,
        toleration_seconds: Option<i64>,
    }

    struct ResourceClaim {
        metadata: ObjectMeta,
        spec: ResourceClaimSpec,
        status: ResourceClaimStatus,
    }

    struct ResourceClaimSpec {
        devices: DeviceClaim,
    }

    struct DeviceClaim {
        requests: Vec<DeviceRequest>,
        constraints: Vec<DeviceConstraint>,
        config: Vec<DeviceClaimConfiguration>,
    }

    struct DeviceRequest {
        name: Text,
        exactly: Option<ExactDeviceRequest>,
        first_available: Vec<DeviceSubRequest>,
    }

    struct ExactDeviceRequest {
        device_class_name: Text,
        selectors: Vec<DeviceSelector>,
        allocation_mode: Text,
        count: Option<i64>,
        admin_access: bool,
        tolerations: Vec<DeviceToleration>,
        capacity: CapacityRequirements,
    }

    struct DeviceSubRequest {
        name: Text,
        device_class_name: Text,
        selectors: Vec<DeviceSelector>,
        allocation_mode: Text,
        count: Option<i64>,
        tolerations: Vec<DeviceToleration>,
        capacity: CapacityRequirements,
    }

    struct CapacityRequirements {
        requests: ResourceList,
    }

    struct DeviceConstraint {
        requests: Vec<Text>,
        match_attribute: Text,
        distinct_attribute: Text,
    }

    struct DeviceClaimConfiguration {
        requests: Vec<Text>,
        opaque: Option<OpaqueDeviceConfiguration>,
    }

    struct ResourceClaimStatus {
        allocation: Option<AllocationResult>,
        reserved_for: Vec<ResourceClaimConsumerReference>,
        devices: Vec<AllocatedDeviceStatus>,
    }

    struct AllocationResult {
        devices: DeviceAllocationResult,
        node_selector: Option<NodeSelector>,
        allocation_timestamp: Option<Time>,
    }

    struct DeviceAllocationResult {
        results: Vec<DeviceRequestAllocationResult>,
        config: Vec<DeviceAllocationConfiguration>,
    }

    struct DeviceRequestAllocationResult {
        request: Text,
        driver: Text,
        pool: Text,
        device: Text,
        admin_access: bool,
        tolerations: Vec<DeviceToleration>,
        binding_conditions: Vec<Text>,
        binding_failure_conditions: Vec<Text>,
        #[serde(rename = "shareID")]
        share_id: Text,
        consumed_capacity: ResourceList,
    }

    struct DeviceAllocationConfiguration {
        source: Text,
        requests: Vec<Text>,
        opaque: Option<OpaqueDeviceConfiguration>,
    }

    struct ResourceClaimConsumerReference {
        api_group: Text,
        resource: Text,
        name: Text,
        uid: Text,
    }

    struct AllocatedDeviceStatus {
        driver: Text,
        pool: Text,
        device: Text,
        #[serde(rename = "shareID")]
        share_id: Text,
        conditions: Vec<crate::Condition>,
    }

    struct ResourceClaimTemplate {
        metadata: ObjectMeta,
        spec: ResourceClaimTemplateSpec,
    }

    struct ResourceClaimTemplateSpec {
        metadata: ObjectMeta,
        spec: ResourceClaimSpec,
    }
}
