//! Pods that matter to a group or a node without being a task of it: another scheduler's, or members of another job.

use std::collections::BTreeMap;
use std::rc::Rc;

use basalt_api::Text;
use basalt_model::{JobKey, Template};
use rustc_hash::FxHashMap;

/// A namespace and a name.
type PodName = (Text, Text);

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Outsider {
    pub(crate) uid: Text,
    /// The groups that it names and is no task of.
    pub(crate) groups: Vec<JobKey>,
    /// The node that another scheduler has chosen for it.
    pub(crate) nomination: Option<(Text, Rc<Template>)>,
}

#[derive(Clone, Default)]
pub(crate) struct Outsiders {
    pods: FxHashMap<PodName, Outsider>,
    by_group: FxHashMap<JobKey, u32>,
    by_node: FxHashMap<Text, BTreeMap<PodName, Rc<Template>>>,
}

/// What a change of one outsider bears on.
#[derive(Default)]
pub(crate) struct Affected {
    pub(crate) groups: Vec<JobKey>,
    pub(crate) nodes: Vec<Text>,
}

impl Outsiders {
    pub(crate) fn are_in(&self, group: &JobKey) -> bool {
        self.by_group.contains_key(group)
    }

    pub(crate) fn nominees(&self, node: &str) -> Vec<Rc<Template>> {
        self.by_node.get(node).into_iter().flat_map(BTreeMap::values).cloned().collect()
    }

    pub(crate) fn uid_of(&self, namespace: &Text, name: &Text) -> Option<&Text> {
        self.pods.get(&(namespace.clone(), name.clone())).map(|outsider| &outsider.uid)
    }

    /// One that has neither a group nor a nomination is forgotten.
    pub(crate) fn set(&mut self, namespace: &Text, name: &Text, new: Outsider) -> Affected {
        let mut affected = Affected::default();
        let matters = !new.groups.is_empty() || new.nomination.is_some();
        if !matters && self.pods.is_empty() {
            return affected;
        }
        let pod = (namespace.clone(), name.clone());
        if self.pods.get(&pod) == Some(&new) {
            return affected;
        }
        if let Some(old) = self.pods.remove(&pod) {
            self.withdraw(&pod, old, &mut affected);
        }
        if matters {
            self.enter(pod, new, &mut affected);
        }
        affected
    }

    fn enter(&mut self, pod: PodName, outsider: Outsider, affected: &mut Affected) {
        for group in &outsider.groups {
            let count = self.by_group.entry(group.clone()).or_default();
            *count += 1;
            if *count == 1 {
                affected.groups.push(group.clone());
            }
        }
        if let Some((node, template)) = &outsider.nomination {
            self.by_node.entry(node.clone()).or_default().insert(pod.clone(), Rc::clone(template));
            affected.nodes.push(node.clone());
        }
        self.pods.insert(pod, outsider);
    }

    fn withdraw(&mut self, pod: &PodName, outsider: Outsider, affected: &mut Affected) {
        for group in outsider.groups {
            match self.by_group.get_mut(&group) {
                Some(count) if *count > 1 => *count -= 1,
                _ => {
                    self.by_group.remove(&group);
                    affected.groups.push(group);
                }
            }
        }
        let Some((node, _)) = outsider.nomination else { return };
        if let Some(nominees) = self.by_node.get_mut(&node) {
            nominees.remove(pod);
            if nominees.is_empty() {
                self.by_node.remove(&node);
            }
        }
        affected.nodes.push(node);
    }
}
