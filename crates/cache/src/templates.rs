//! Reads a pod into its shared template and its own claims.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use basalt_api::{AnnotationKeys, Pod, PodSpec, PodStatus, Text, Volume, parse_duration};
use basalt_model::{
    Claims, DeviceClaim, HostPort, Interner, PeerRules, SchedulingGroup, Shape, Sizing, Template, VolumeClaim,
    effective_request, image_key, scoring_request,
};

use crate::{keys, membership, protections};

const DEFAULT_GRACE_SECONDS: i64 = 30;

#[derive(Clone, Default)]
pub(crate) struct Templates {
    shapes: Interner<Shape>,
    peers: Interner<PeerRules>,
    templates: Interner<Template>,
    shapes_seen: u64,
    /// The members of a gang mostly come one after the other, and need not be measured again.
    last: Option<(Arc<Pod>, Rc<Template>)>,
}

impl Templates {
    pub(crate) fn of(&mut self, pod: &Arc<Pod>, annotations: &AnnotationKeys) -> Rc<Template> {
        let (metadata, spec) = (&pod.metadata, &pod.spec);
        let annotation = |key| metadata.annotations.get(key);
        let seconds = |seconds: i64| Duration::from_secs(seconds.max(0).unsigned_abs());
        let priority = spec.priority.unwrap_or(0);
        let (shape, sizing) = match self.last.take().filter(|(last, _)| asks_the_same(last, pod)) {
            Some((_, like)) => (like.shape.clone(), like.sizing.clone()),
            None => (self.shape(pod), Sizing::of(pod)),
        };
        let mut template = Template {
            shape,
            sizing,
            namespace: metadata.namespace.clone(),
            labels: metadata.labels.clone(),
            annotations: annotations.pick(&metadata.annotations),
            owner: metadata.controller().cloned(),
            scheduling_group: scheduling_group(spec),
            peers: self.peers(pod),
            host_ports: host_ports(pod),
            images: spec.init_containers.iter().chain(&spec.containers).map(|each| image_key(&each.image)).collect(),
            role: annotation(keys::ROLE).or_else(|| metadata.labels.get(keys::ROLE)).unwrap_or_default().into(),
            priority,
            task_priority: annotation(keys::TASK_PRIORITY).and_then(|text| text.parse().ok()).unwrap_or(priority),
            priority_class: spec.priority_class_name.clone(),
            may_preempt: spec.preemption_policy != "Never",
            preemptable: protections::is_preemptable(metadata),
            cooldown: protections::cooldown(metadata),
            disruption_cost: protections::disruption_cost(&metadata.annotations),
            gated: !spec.scheduling_gates.is_empty(),
            gates: spec.scheduling_gates.iter().map(|gate| gate.name.clone()).collect(),
            active_deadline: spec.active_deadline_seconds.map(seconds),
            expected_runtime: annotation(keys::EXPECTED_RUNTIME).and_then(|text| parse_duration(text).ok()),
            grace_period: seconds(spec.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS)),
        };
        if let Some(role) = basalt_owners::member(&template).map(|member| Text::from(member.role))
            && (template.role.is_empty() || membership::explicit_group(&template, &metadata.uid).is_none())
        {
            template.role = role;
        }
        let template = self.templates.intern(template);
        self.last = Some((pod.clone(), template.clone()));
        template
    }

    fn shape(&mut self, pod: &Pod) -> Rc<Shape> {
        let affinity = pod.spec.affinity.as_ref().and_then(|affinity| affinity.node_affinity.clone());
        let shape = Shape {
            id: 0,
            request: effective_request(pod),
            scoring_request: scoring_request(pod),
            node_selector: pod.spec.node_selector.clone(),
            node_affinity: affinity.unwrap_or_default(),
            tolerations: pod.spec.tolerations.clone(),
            node_features: node_features(&pod.spec),
        };
        self.shapes.intern_with(shape, |shape| {
            self.shapes_seen += 1;
            shape.id = self.shapes_seen;
        })
    }

    fn peers(&mut self, pod: &Pod) -> Option<Rc<PeerRules>> {
        let affinity = pod.spec.affinity.as_ref();
        let rules = PeerRules {
            affinity: affinity.and_then(|rules| rules.pod_affinity.clone()).unwrap_or_default(),
            anti_affinity: affinity.and_then(|rules| rules.pod_anti_affinity.clone()).unwrap_or_default(),
            spread: pod.spec.topology_spread_constraints.clone(),
        };
        (rules != PeerRules::default()).then(|| self.peers.intern(rules))
    }
}

/// Whether the two have the same shape and sizing.
fn asks_the_same(a: &Pod, b: &Pod) -> bool {
    fn sizes(pod: &Pod) -> impl PartialEq {
        let PodSpec { containers, init_containers, overhead, resources, .. } = &pod.spec;
        let PodStatus { container_statuses, init_container_statuses, resources: actuated, allocated_resources, .. } =
            &pod.status;
        let status = (container_statuses, init_container_statuses, actuated, allocated_resources);
        (containers, init_containers, overhead, resources, status, pod.is_resize_infeasible())
    }
    fn node_rules(
        PodSpec { node_selector, affinity, tolerations, host_network, host_users, .. }: &PodSpec,
    ) -> impl PartialEq {
        (node_selector, affinity.as_ref().map(|it| &it.node_affinity), tolerations, host_network, host_users)
    }
    sizes(a) == sizes(b) && node_rules(&a.spec) == node_rules(&b.spec)
}

/// The features that kube-scheduler infers from a pod, under the names by which kubelets declare them.
fn node_features(spec: &PodSpec) -> Vec<&'static str> {
    let containers = || spec.init_containers.iter().chain(&spec.containers);
    let mut restart_rules = containers().flat_map(|container| &container.restart_policy_rules);
    let mut mounts = containers().flat_map(|container| &container.volume_mounts);
    let needs = [
        ("RestartAllContainersOnContainerExits", restart_rules.any(|rule| rule.action == "RestartAllContainers")),
        ("UserNamespacesHostNetworkSupport", spec.host_network && spec.host_users == Some(false)),
        ("VolumeBindMountOptions", mounts.any(|mount| !mount.bind_mount_options.is_empty())),
    ];
    needs.into_iter().filter(|(_, is_needed)| *is_needed).map(|(name, _)| name).collect()
}

fn scheduling_group(spec: &PodSpec) -> Option<Box<SchedulingGroup>> {
    if !spec.scheduling_group.pod_group_name.is_empty() {
        return Some(Box::new(SchedulingGroup::PodGroup(spec.scheduling_group.pod_group_name.clone())));
    }
    (!spec.workload_ref.name.is_empty()).then(|| Box::new(SchedulingGroup::Workload(spec.workload_ref.clone())))
}

fn host_ports(pod: &Pod) -> Vec<HostPort> {
    let or = |text: &Text, default: &str| if text.is_empty() { default.into() } else { text.clone() };
    let sidecars = pod.spec.init_containers.iter().filter(|container| container.restart_policy == "Always");
    let ports = sidecars.chain(&pod.spec.containers).flat_map(|container| &container.ports);
    ports
        .filter(|port| port.host_port > 0)
        .map(|port| HostPort {
            ip: or(&port.host_ip, "0.0.0.0"),
            protocol: or(&port.protocol, "TCP"),
            port: port.host_port,
        })
        .collect()
}

pub(crate) fn claims(pod: &Pod) -> Option<Box<Claims>> {
    let devices = pod.spec.resource_claims.iter().filter_map(|entry| {
        let generated = entry.resource_claim_name.is_empty();
        let status = pod.status.resource_claim_statuses.iter().find(|status| status.name == entry.name);
        let claim = match status {
            _ if !generated => Some(entry.resource_claim_name.clone()),
            Some(status) if status.resource_claim_name.is_empty() => return None,
            status => status.map(|status| status.resource_claim_name.clone()),
        };
        Some(DeviceClaim { entry: entry.name.clone(), claim, generated })
    });
    let mut claims = Claims { devices: devices.collect(), ..Claims::default() };
    let mut inline = Vec::new();
    for volume in &pod.spec.volumes {
        if let Some(source) = &volume.persistent_volume_claim {
            claims.volumes.push(VolumeClaim { name: source.claim_name.clone(), generated: false });
        } else if volume.ephemeral.is_some() {
            let name = format!("{}-{}", pod.metadata.name, volume.name).into();
            claims.volumes.push(VolumeClaim { name, generated: true });
        } else if *volume != (Volume { name: volume.name.clone(), ..Volume::default() }) {
            inline.push(volume.clone());
        }
    }
    claims.volumes.sort_by(|a, b| (&a.name, !a.generated).cmp(&(&b.name, !b.generated)));
    claims.volumes.dedup_by(|a, b| a.name == b.name);
    claims.inline_volumes = inline.into();
    (claims != Claims::default()).then(|| Box::new(claims))
}
