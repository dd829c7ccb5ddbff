//! The VolumeAttachments, each with the disk that was booked for it.

use basalt_api::{Kind, Object, Text};
use basalt_model::Model;
use basalt_session::Outbox;
use basalt_storage::{Disk, Index};
use rustc_hash::FxHashMap;

use crate::catalog::Catalog;
use crate::slots::{Slots, User};

#[derive(Clone, PartialEq)]
struct Attached {
    node: Text,
    volume: Text,
    disk: Option<Disk>,
}

#[derive(Clone, Default)]
pub(crate) struct Attachments {
    booked: FxHashMap<Text, Attached>,
    by_volume: Index<Text, Text>,
}

impl Attachments {
    /// Brings the books in line with the attachment of that name, or with its absence.
    pub(crate) fn follow(
        &mut self,
        model: &Model,
        name: &Text,
        catalog: &Catalog,
        slots: &mut Slots,
        out: &mut Outbox,
    ) {
        let new = match model.objects.get(Kind::VolumeAttachment, "", name) {
            Some(Object::VolumeAttachment(attachment)) => Some(Attached {
                node: attachment.spec.node_name.clone(),
                volume: attachment.spec.source.persistent_volume_name.clone(),
                disk: catalog.attached(&model.objects, &attachment.spec),
            }),
            _ => None,
        };
        if self.booked.get(name) == new.as_ref() {
            return;
        }
        if let Some(Attached { node, volume, disk }) = self.booked.remove(name) {
            self.by_volume.remove(&volume, name);
            if let Some(disk) = disk {
                slots.revise(model, &node, out, |slots, out| slots.release(&node, &disk, User::Attachment, out));
            }
        }
        if let Some(new) = new {
            if let Some(disk) = &new.disk {
                slots.take(&new.node, disk, User::Attachment, out);
            }
            self.by_volume.insert(new.volume.clone(), name.clone());
            self.booked.insert(name.clone(), new);
        }
    }

    pub(crate) fn follow_volume(
        &mut self,
        model: &Model,
        volume: &str,
        catalog: &Catalog,
        slots: &mut Slots,
        out: &mut Outbox,
    ) {
        for name in self.by_volume.get(volume).cloned().collect::<Vec<_>>() {
            self.follow(model, &name, catalog, slots, out);
        }
    }
}
