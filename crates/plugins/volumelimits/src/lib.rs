//! Keeps nodes within their volume attach limits, and a `ReadWriteOnce` disk on one node.

mod attachments;
mod catalog;
mod holders;
mod probe;
mod samples;
mod shelves;
mod single_node;
mod slots;

use basalt_api::{Kind, Object, Sample, Text};
use basalt_model::{Change, Model, TaskId};
use basalt_session::{
    CycleHooks, EventHandler, Horizon, Outbox, PreFilter, Probes, QueueingHint, Registration, Report, Verdict,
};
use basalt_storage::{ClaimName, Disk, Zones, hint, stock};
use rustc_hash::FxHashSet;

use crate::attachments::Attachments;
use crate::catalog::Catalog;
use crate::holders::Holders;
use crate::probe::FreeSlots;
use crate::single_node::SameNode;
use crate::slots::Slots;

const NAME: &str = "volumelimits";

pub const PLUGINS: &[Registration] = &[Registration {
    implied_by: Some(("predicates", "predicate.NodeVolumeLimitsEnable")),
    requires: &[
        Kind::PersistentVolume,
        Kind::PersistentVolumeClaim,
        Kind::CsiDriver,
        Kind::CsiNode,
        Kind::VolumeAttachment,
    ],
    reads: &[Kind::StorageClass],
    annotations: basalt_storage::ANNOTATIONS,
    ..Registration::new(&[NAME], |setup| {
        Ok(Box::new(VolumeLimits {
            catalog: Catalog::new(&setup.settings.ignored_provisioners),
            slots: Slots::default(),
            holders: Holders::default(),
            attachments: Attachments::default(),
            registered: FxHashSet::default(),
            unreadable_attachments: 0,
            doubts: 0,
        }))
    })
}];

#[derive(Clone)]
struct VolumeLimits {
    catalog: Catalog,
    slots: Slots,
    holders: Holders,
    attachments: Attachments,
    /// The drivers that any node has listed. None is forgotten, as a driver's restart removes it from its nodes.
    registered: FxHashSet<Text>,
    unreadable_attachments: u32,
    /// Rises when an object that bears on limits becomes unreadable, or stops being so.
    doubts: u64,
}

basalt_session::plugin!(VolumeLimits);

impl EventHandler for VolumeLimits {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        let Self { catalog, slots, holders, .. } = self;
        match change {
            Change::Placed(task, node) if model.tasks[task].has_volumes() => {
                holders.add(model, task, node, catalog, slots, out);
            }
            Change::Unplaced(task, _) if model.tasks[task].has_volumes() => {
                holders.remove(model, task, catalog, slots, out);
            }
            Change::NodeChanged { node, .. } => {
                for driver in model.nodes[node].spec.csi.iter().flat_map(|csi| &csi.spec.drivers) {
                    self.registered.insert(driver.name.clone());
                }
            }
            Change::Doubt(Kind::VolumeAttachment | Kind::CsiNode | Kind::CsiDriver) => {
                self.unreadable_attachments = model.objects.undecodable(Kind::VolumeAttachment).count() as u32;
                self.doubts += 1;
                out.retry_all();
            }
            // Objects are followed as they arrive, so what is left to do is to say whether some are still missing.
            Change::NodeRetried(node) => holders.report(node, out),
            Change::Object { old, new } => self.follow(model, old, new, out),
            _ => {}
        }
    }
}

impl CycleHooks for VolumeLimits {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        self.holders.report_new_gaps(out);
        self.slots.age(model.now, out);
    }
}

impl PreFilter for VolumeLimits {
    fn probe<'a>(&'a self, model: &'a Model, task: TaskId, horizon: Horizon, probes: &mut Probes<'a>) -> Verdict {
        let task = &model.tasks[task];
        if !task.has_volumes() {
            return Verdict::Fits;
        }
        let volumes = self.catalog.resolve(&model.objects, task);
        if let Some(gap) = volumes.gap {
            return Verdict::Never(*gap);
        }
        if let Some(same_node) = SameNode::new(model, self, &volumes.single_node, horizon) {
            probes.add(same_node);
        }
        if !volumes.disks.is_empty() || !volumes.unmatched.is_empty() {
            let has_slot = |disk: &Disk| self.slots.places(disk).next().is_some();
            let is_attached = !volumes.unmatched.is_empty() || volumes.disks.iter().any(has_slot);
            probes.add(FreeSlots { model, plugin: self, horizon, volumes, nominated: &task.nominated, is_attached });
        }
        Verdict::Fits
    }
}

impl Report for VolumeLimits {
    fn samples(&self, model: &Model, samples: &mut Vec<Sample>) {
        samples::collect(model, &self.slots, samples);
    }
}

impl VolumeLimits {
    fn follow(&mut self, model: &Model, old: Option<&Object>, new: Option<&Object>, out: &mut Outbox) {
        let Some(object) = new.or(old) else { return };
        let name = &object.metadata().name;
        match object.kind() {
            Kind::PersistentVolumeClaim => self.recount(model, ClaimName::of(object.metadata()).hint(), out),
            Kind::PersistentVolume => {
                let [old, new] = [old, new].map(|object| match object {
                    Some(Object::PersistentVolume(volume)) => Some(volume),
                    _ => None,
                });
                for class in self.catalog.shelves.follow(old, new, out) {
                    self.announce(model, hint(NAME, Kind::StorageClass, class), out);
                }
                // A pod sleeps with those whose volumes are like its own. The plugins that would tell it of a new limit
                // on its volume do not yet know of it.
                let limits = |volume| [stock::affinity(volume).is_some(), Zones::of(volume).is_some()];
                let [before, after] = [old, new].map(|volume| volume.map(|it| limits(it)).unwrap_or_default());
                if before.into_iter().zip(after).any(|(had, has)| has && !had) {
                    out.raise(hint(NAME, Kind::PersistentVolume, name));
                }
                if let Some(claim) = old.and_then(|old| stock::claimant(old)) {
                    self.recount(model, claim.hint(), out);
                }
                let [before, after] = [old, new]
                    .map(|it| it.map(|it| (Disk::of_volume(&it.spec, &it.metadata.labels), &it.spec.access_modes)));
                if before != after {
                    self.announce(model, hint(NAME, Kind::PersistentVolume, name), out);
                    self.attachments.follow_volume(model, name, &self.catalog, &mut self.slots, out);
                }
            }
            Kind::StorageClass => {
                let [before, after] = [old, new].map(|object| match object {
                    Some(Object::StorageClass(class)) => Some((
                        &class.provisioner,
                        &class.parameters,
                        &class.volume_binding_mode,
                        &class.allowed_topologies,
                    )),
                    _ => None,
                });
                if before != after {
                    self.announce(model, hint(NAME, Kind::StorageClass, name), out);
                }
            }
            Kind::VolumeAttachment => self.attachments.follow(model, name, &self.catalog, &mut self.slots, out),
            _ => {}
        }
    }

    fn announce(&mut self, model: &Model, change: QueueingHint, out: &mut Outbox) {
        out.raise(change);
        self.recount(model, change, out);
    }

    fn recount(&mut self, model: &Model, change: QueueingHint, out: &mut Outbox) {
        self.holders.recount(model, change, &mut self.catalog, &mut self.slots, out);
    }
}
