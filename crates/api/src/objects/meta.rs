//! What every object carries.

use thin_vec::ThinVec;

use crate::{Labels, Text, Time};

wire! {
    struct ObjectMeta {
        name: Text,
        namespace: Text,
        uid: Text,
        resource_version: Text,
        generation: i64,
        labels: Labels,
        annotations: Labels,
        owner_references: ThinVec<OwnerReference>,
        finalizers: ThinVec<Text>,
        creation_timestamp: Option<Time>,
        deletion_timestamp: Option<Time>,
    }

    struct OwnerReference {
        api_version: Text,
        kind: Text,
        name: Text,
        uid: Text,
        controller: bool,
    }
}

impl ObjectMeta {
    /// The owner that manages the object.
    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }
}
