//! A `ReadWriteOnce` disk attaches to one node, so its pods must share that node.

use basalt_api::Kind;
use basalt_model::{Model, Node, NodeId, TaskId, fingerprint};
use basalt_session::{Horizon, Probe, QueueingHint, Reason, Role, Verdict};
use basalt_storage::Disk;

use crate::holders::Holders;
use crate::slots::{Slots, Tenure, moved};
use crate::{NAME, VolumeLimits};

pub(crate) struct SameNode<'a> {
    model: &'a Model,
    holders: &'a Holders,
    horizon: Horizon,
    /// The pod's disks that other pods use, each with the nodes of those pods.
    in_use: Vec<(Disk, Vec<NodeId>)>,
}

/// An attachment with no pod does not count: Kubernetes moves it to the next pod's node.
fn nodes_using(model: &Model, slots: &Slots, disk: &Disk) -> Vec<NodeId> {
    let used = slots.places(disk).filter(|node| slots.tenure(node, disk).is_some_and(Tenure::has_pod));
    used.filter_map(|node| model.node_named(node)).collect()
}

impl<'a> SameNode<'a> {
    /// `None` if none of the disks ties the pod to a node.
    pub(crate) fn new(model: &'a Model, plugin: &'a VolumeLimits, disks: &[Disk], horizon: Horizon) -> Option<Self> {
        let attaches = |disk: &Disk| {
            model.objects.csi_driver(&disk.driver).is_none_or(|driver| driver.spec.attach_required != Some(false))
        };
        let mut in_use = Vec::new();
        for disk in disks {
            let nodes = nodes_using(model, &plugin.slots, disk);
            if !nodes.is_empty() && attaches(disk) {
                in_use.push((disk.clone(), nodes));
            }
        }
        (!in_use.is_empty()).then_some(Self { model, holders: &plugin.holders, horizon, in_use })
    }
}

impl Probe for SameNode<'_> {
    fn key(&self) -> u64 {
        fingerprint((&self.in_use, self.horizon))
    }

    fn role(&self) -> Role {
        Role::Global
    }

    fn check(&self, node: &Node) -> Verdict {
        let elsewhere = || self.in_use.iter().filter(|(_, nodes)| !nodes.contains(&node.id));
        let Some(first) = elsewhere().flat_map(|(_, nodes)| nodes).next() else { return Verdict::Fits };
        let text = "node(s) could not attach a ReadWriteOnce volume that is in use on node {}";
        Verdict::full(Reason::naming(NAME, text, self.model.nodes[*first].name.clone()), self.horizon, || {
            let mut holders: Vec<TaskId> = Vec::new();
            for (disk, nodes) in elsewhere() {
                let tasks = nodes.iter().flat_map(|node| &self.model.nodes[*node].tasks);
                holders.extend(tasks.filter(|task| self.holders.disks(**task).contains(disk)));
            }
            holders.sort_unstable();
            holders.dedup();
            holders
        })
    }

    fn hints(&self, hints: &mut Vec<QueueingHint>) {
        for (disk, _) in &self.in_use {
            hints.extend([moved(disk), QueueingHint::object(Kind::CsiDriver, "", &disk.driver)]);
        }
    }
}
