//! Keeps nodes within their volume attach limits.

mod attachments;
mod catalog;
mod holders;
mod probe;
mod samples;
mod slots;

use basalt_api::{Kind, Object, Sample};
use basalt_model::{Change, Model, TaskId};
use basalt_session::{
    CycleHooks, EventHandler, Horizon, Outbox, PreFilter, Probes, QueueingHint, Registration, Report, Verdict,
};
use basalt_storage::{ClaimName, Disk, topic};

use crate::attachments::Attachments;
use crate::catalog::Catalog;
use crate::holders::Holders;
use crate::probe::FreeSlots;
use crate::slots::Slots;

const NAME: &str = "volumelimits";

pub const PLUGINS: &[Registration] = &[Registration {
    implied_by: Some(("predicates", "predicate.NodeVolumeLimitsEnable")),
    requires: &[Kind::PersistentVolume, Kind::PersistentVolumeClaim, Kind::CsiDriver, Kind::VolumeAttachment],
    reads: &[Kind::StorageClass],
    ..Registration::new(&[NAME], |setup| {
        Ok(Box::new(VolumeLimits {
            catalog: Catalog::new(&setup.settings.ignored_provisioners),
            slots: Slots::default(),
            holders: Holders::default(),
            attachments: Attachments::default(),
        }))
    })
}];

struct VolumeLimits {
    catalog: Catalog,
    slots: Slots,
    holders: Holders,
    attachments: Attachments,
}

basalt_session::plugin!(VolumeLimits);

impl EventHandler for VolumeLimits {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        let Self { catalog, slots, holders, .. } = self;
        match change {
            Change::Placed(task, node) if !model.tasks[task].volumes().is_empty() => {
                holders.add(model, task, node, catalog.resolve(&model.objects, &model.tasks[task]), slots, out);
            }
            Change::Unplaced(task, _) if !model.tasks[task].volumes().is_empty() => holders.remove(model, task, slots),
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
        if task.volumes().is_empty() {
            return Verdict::Fits;
        }
        let volumes = self.catalog.resolve(&model.objects, task);
        if let Some(gap) = volumes.gap {
            return Verdict::Never(*gap);
        }
        if !volumes.disks.is_empty() {
            probes.add(FreeSlots { model, slots: &self.slots, holders: &self.holders, horizon, volumes });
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
            Kind::PersistentVolumeClaim => self.recount(model, ClaimName::of(object.metadata()).topic(), out),
            Kind::PersistentVolume => {
                let [old, new] = [old, new].map(|object| match object {
                    Some(Object::PersistentVolume(volume)) => Some(&**volume),
                    _ => None,
                });
                for class in self.catalog.follow_volume(old, new) {
                    self.announce(model, topic(NAME, Kind::StorageClass, class), out);
                }
                let [before, after] = [old, new].map(|it| it.map(|it| Disk::of_volume(&it.spec, &it.metadata.labels)));
                if before != after {
                    self.announce(model, topic(NAME, Kind::PersistentVolume, name), out);
                    self.attachments.follow_volume(model, name, &self.catalog, &mut self.slots, out);
                }
            }
            Kind::StorageClass => {
                let [before, after] = [old, new].map(|object| match object {
                    Some(Object::StorageClass(class)) => Some((&class.provisioner, &class.parameters)),
                    _ => None,
                });
                if before != after {
                    self.announce(model, topic(NAME, Kind::StorageClass, name), out);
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
        self.holders.recount(model, change, &self.catalog, &mut self.slots, out);
    }
}
