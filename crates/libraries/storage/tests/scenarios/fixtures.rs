//! Storage objects, and the controllers' parts in binding them.

use basalt_api::{Decision, Kind, Write};
use basalt_testkit::{HOST, Lab, Manifest, PLACE, ZONE, node, object, policy};
use serde_json::{Value, json};

pub(crate) const DRIVER: &str = "disk.example.com";
pub(crate) const SELECTED: &str = "volume.kubernetes.io/selected-node";
pub(crate) const CLAIM: Kind = Kind::PersistentVolumeClaim;
pub(crate) const VOLUME: Kind = Kind::PersistentVolume;

pub(crate) fn lab() -> Lab {
    Lab::new(&policy(PLACE, &[]))
}

/// A lab whose `predicates` has these arguments, in YAML's flow style.
pub(crate) fn lab_with(arguments: &str) -> Lab {
    Lab::new(&with_arguments(arguments))
}

pub(crate) fn with_arguments(arguments: &str) -> String {
    policy(PLACE, &[]).replace("{name: predicates}", &format!("{{name: predicates, arguments: {{{arguments}}}}}"))
}

pub(crate) fn csi_node(name: &str, drivers: &[(&str, Option<u32>)]) -> Manifest {
    let entry =
        |(name, count): &(&str, _)| json!({"name": name, "topologyKeys": [ZONE], "allocatable": {"count": count}});
    object(Kind::CsiNode, name).spec(json!({"drivers": drivers.iter().map(entry).collect::<Vec<_>>()}))
}

pub(crate) fn class(name: &str) -> Manifest {
    object(Kind::StorageClass, name).with(json!({"provisioner": DRIVER, "volumeBindingMode": "WaitForFirstConsumer"}))
}

pub(crate) fn static_class(name: &str) -> Manifest {
    class(name).with(json!({"provisioner": "kubernetes.io/no-provisioner"}))
}

pub(crate) fn claim(name: &str, class: &str) -> Manifest {
    let requests = json!({"requests": {"storage": "1Gi"}});
    object(CLAIM, name)
        .spec(json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": requests}))
}

/// Bound to the volume `pv-<name>`.
pub(crate) fn bound_claim(name: &str) -> Manifest {
    claim(name, "").with(bound_to(&format!("pv-{name}")))
}

pub(crate) fn bound_to(volume: &str) -> Value {
    json!({"metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}, "spec": {"volumeName": volume}})
}

pub(crate) fn volume(name: &str) -> Manifest {
    let csi = json!({"driver": DRIVER, "volumeHandle": name});
    let spec = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "csi": csi});
    object(VOLUME, name).spec(spec).with(json!({"status": {"phase": "Available"}}))
}

/// Of the class `local`.
pub(crate) fn local(name: &str, node: &str, size: &str) -> Manifest {
    volume(name)
        .spec(json!({"storageClassName": "local", "csi": null, "capacity": {"storage": size}}))
        .spec(near(HOST, node))
}

/// A patch for a volume's spec.
pub(crate) fn near(key: &str, value: &str) -> Value {
    let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
    json!({"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}})
}

/// A patch for a class.
pub(crate) fn allowing(zone: &str) -> Value {
    json!({"allowedTopologies": [{"matchLabelExpressions": [{"key": ZONE, "values": [zone]}]}]})
}

/// Of the volume `pv-<name>`.
pub(crate) fn attachment(name: &str, node: &str) -> Manifest {
    let source = json!({"persistentVolumeName": format!("pv-{name}")});
    object(Kind::VolumeAttachment, name).spec(json!({"attacher": DRIVER, "nodeName": node, "source": source}))
}

pub(crate) fn writes(decisions: &[Decision]) -> Vec<&Write> {
    let writes = decisions.iter().filter_map(|decision| match decision {
        Decision::Write(write) if matches!(write.target.kind, CLAIM | VOLUME) => Some(write),
        _ => None,
    });
    writes.collect()
}

pub(crate) trait Storage {
    fn limited_node(&mut self, name: &str, limit: u32);
    fn zonal_node(&mut self, name: &str, zone: &str);
    /// Adds each claim with its volume `pv-<name>`.
    fn disks(&mut self, names: &[&str]);
    fn selected(&self, claim: &str) -> Option<&str>;
    fn claimant(&self, volume: &str) -> Option<&str>;
    /// Plays the provisioner and the volume controller for one claim.
    fn provision(&mut self, claim: &str, spec: Value);
    /// Plays the volume controller for all volumes that name a claim.
    fn complete_bindings(&mut self);
    fn slots(&self, state: &str) -> u32;
    #[track_caller]
    fn assert_waits(&mut self, pod: &str, why: &str);
}

impl Storage for Lab {
    fn limited_node(&mut self, name: &str, limit: u32) {
        self.add(node(name).cpu(16));
        self.add(csi_node(name, &[(DRIVER, Some(limit))]));
    }

    fn zonal_node(&mut self, name: &str, zone: &str) {
        self.add(node(name).label(ZONE, zone));
        self.add(csi_node(name, &[(DRIVER, None)]));
    }

    fn disks(&mut self, names: &[&str]) {
        for name in names {
            self.add(volume(&format!("pv-{name}")).with(json!({"status": {"phase": "Bound"}})));
            self.add(bound_claim(name));
        }
    }

    fn selected(&self, claim: &str) -> Option<&str> {
        self.get(CLAIM, claim)["metadata"]["annotations"][SELECTED].as_str()
    }

    fn claimant(&self, volume: &str) -> Option<&str> {
        self.get(VOLUME, volume)["spec"]["claimRef"]["name"].as_str()
    }

    fn provision(&mut self, claim: &str, spec: Value) {
        let name = format!("pv-{claim}");
        self.add(volume(&name).spec(spec).with(json!({"status": {"phase": "Bound"}})));
        self.patch(CLAIM, claim, bound_to(&name));
    }

    fn complete_bindings(&mut self) {
        let pairs = self.all(VOLUME).filter_map(|(name, _)| Some((name.to_owned(), self.claimant(name)?.to_owned())));
        for (volume, claim) in pairs.collect::<Vec<_>>() {
            self.patch(CLAIM, &claim, bound_to(&volume));
        }
        self.settle();
    }

    fn slots(&self, state: &str) -> u32 {
        self.sample("basalt_attach_slots", &[("state", state)]).unwrap_or_default() as u32
    }

    fn assert_waits(&mut self, pod: &str, why: &str) {
        self.advance(3);
        assert_eq!(self.node_of(pod), None);
        assert!(self.why(pod).contains(why), "{pod} says {:?}", self.why(pod));
    }
}
