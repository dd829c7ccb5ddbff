//! Keeps pods in the zones of their volumes.

use std::hash::{Hash, Hasher};

use basalt_api::{Kind, Object};
use basalt_model::{Change, Model, Node, TaskId, fingerprint};
use basalt_session::{
    EventHandler, Horizon, Outbox, PreFilter, Probe, Probes, QueueingHint, Reason, Registration, Role, Verdict,
};
use basalt_storage::{Binding, ClaimName, Zones, binding, hint, mounts};
use smallvec::SmallVec;

const NAME: &str = "volumezone";

pub const PLUGINS: &[Registration] = &[Registration {
    implied_by: Some(("predicates", "predicate.VolumeZoneEnable")),
    requires: &[Kind::PersistentVolume, Kind::PersistentVolumeClaim],
    reads: &[Kind::StorageClass],
    annotations: basalt_storage::ANNOTATIONS,
    ..Registration::new(&[NAME], |_| Ok(Box::new(VolumeZone)))
}];

#[derive(Clone)]
struct VolumeZone;

basalt_session::plugin!(VolumeZone);

impl EventHandler for VolumeZone {
    fn observe(&mut self, _: &Model, change: Change<'_>, out: &mut Outbox) {
        let Change::Object { old, new: Some(new) } = change else { return };
        let matters = match (old, new) {
            (Some(Object::PersistentVolume(old)), Object::PersistentVolume(new)) => Zones::of(old) != Zones::of(new),
            (Some(Object::StorageClass(old)), Object::StorageClass(new)) => {
                old.volume_binding_mode != new.volume_binding_mode
            }
            (None, Object::PersistentVolume(_) | Object::StorageClass(_)) => true,
            _ => false,
        };
        if matters {
            out.raise(hint(NAME, new.kind(), &new.metadata().name));
        }
    }
}

impl PreFilter for VolumeZone {
    fn probe<'a>(&'a self, model: &'a Model, task: TaskId, _: Horizon, probes: &mut Probes<'a>) -> Verdict {
        let mut confined = SmallVec::new();
        for mount in mounts(&model.tasks[task]) {
            match mount.find(NAME, &model.objects).and_then(|claim| binding(NAME, &model.objects, claim)) {
                Ok(Binding::Volume(volume)) => {
                    if let Some(zones) = Zones::of(volume) {
                        confined.push(Confined { claim: mount.claim, volume: &volume.metadata.name, zones });
                    }
                }
                Ok(Binding::Delayed(_)) => {}
                Err(reason) => return Verdict::Never(reason),
            }
        }
        if !confined.is_empty() {
            probes.add(InZones(confined));
        }
        Verdict::Fits
    }
}

struct Confined<'a> {
    claim: ClaimName,
    volume: &'a str,
    zones: Zones<'a>,
}

/// The names are left out, so that pods with volumes in the same zones share a key.
impl Hash for Confined<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.zones.hash(state);
    }
}

struct InZones<'a>(SmallVec<[Confined<'a>; 1]>);

impl Probe for InZones<'_> {
    fn key(&self) -> u64 {
        fingerprint(&self.0)
    }

    fn anonymous_key(&self) -> Option<u64> {
        Some(self.key())
    }

    fn role(&self) -> Role {
        Role::Local
    }

    fn check(&self, node: &Node) -> Verdict {
        if self.0.iter().all(|confined| confined.zones.admit(&node.spec.labels)) {
            Verdict::Fits
        } else {
            Verdict::Never(Reason::fixed(NAME, "node(s) had no available volume zone"))
        }
    }

    fn hints(&self, hints: &mut Vec<QueueingHint>) {
        for Confined { claim, volume, .. } in &self.0 {
            hints.extend([claim.hint(), hint(NAME, Kind::PersistentVolume, volume)]);
        }
    }
}
