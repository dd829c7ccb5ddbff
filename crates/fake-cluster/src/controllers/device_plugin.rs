//! Stands in for Volcano's device plugins, which take each assignment as soon as its pod starts.

use basalt_api::{Kind, Object, ObjectRef};

use crate::server::{ApiServer, Update};

const PHASE: &str = "volcano.sh/bind-phase";
const UNTAKEN_CARDS: &str = "volcano.sh/devices-to-allocate";
const ASSIGNED_AT: &str = "volcano.sh/vgpu-time";
const ASSIGNED: &str = "volcano.sh/gpu-assigned";
const NODE_LOCKS: [&str; 2] = ["hamivgpu", "gpu"];

#[derive(Clone, Default)]
pub(super) struct DevicePlugin {
    allocating: Vec<ObjectRef>,
}

impl DevicePlugin {
    pub(super) fn observe(&mut self, update: &Update) {
        if let Some(Object::Pod(pod)) = &update.after
            && !pod.spec.node_name.is_empty()
            && (pod.metadata.annotations.get(PHASE) == Some("allocating")
                || pod.metadata.annotations.get(ASSIGNED) == Some("false"))
        {
            self.allocating.push(ObjectRef::of(Kind::Pod, &pod.metadata));
        }
    }

    pub(super) fn reconcile(&mut self, server: &mut ApiServer) {
        for reference in self.allocating.drain(..) {
            let Some(pod) = server.pod(&reference) else { continue };
            server.update_pod(&reference, |pod| {
                let annotations = &mut pod.metadata.annotations;
                if annotations.contains_key(PHASE) {
                    annotations.insert(PHASE, "success");
                    annotations.insert(UNTAKEN_CARDS, "");
                    annotations.insert(ASSIGNED_AT, u64::MAX.to_string());
                }
                if annotations.contains_key(ASSIGNED) {
                    annotations.insert(ASSIGNED, "true");
                }
            });
            unlock(server, &pod.spec.node_name);
        }
    }
}

fn unlock(server: &mut ApiServer, node: &str) {
    let Some(node) = server.get(&ObjectRef::named(Kind::Node, "", node)) else { return };
    if let Some(lock) = NODE_LOCKS.iter().find(|lock| node.metadata().annotations.contains_key(lock)) {
        let mut node = node.clone();
        node.metadata_mut().annotations.remove(lock);
        server.put(node);
    }
}
