//! Holds back objects that their controller creates only once others have run.

use basalt_api::{Kind, Object, ObjectRef, Text};
use basalt_fake_cluster::key;
use basalt_manifests::{Milestone, Stage};
use rustc_hash::{FxHashMap, FxHashSet};

type Need = (ObjectRef, Milestone);

#[derive(Clone, Default)]
pub(crate) struct Stages {
    gates: Vec<Gate>,
    gate_of: FxHashMap<ObjectRef, usize>,
    /// The gates that wait for each need.
    watchers: FxHashMap<Need, Vec<usize>>,
    met: FxHashSet<Need>,
}

#[derive(Clone)]
struct Gate {
    needs: Vec<Need>,
    unmet: usize,
    held: Vec<Object>,
}

/// Stages know objects by name, as a pod that comes back has a new UID.
pub(crate) fn name_of(object: &ObjectRef) -> ObjectRef {
    ObjectRef { uid: Text::default(), ..object.clone() }
}

impl Stages {
    pub(crate) fn new(stages: &[Stage]) -> Self {
        let mut all = Self::default();
        for (number, stage) in stages.iter().enumerate() {
            all.gates.push(Gate { needs: stage.needs.clone(), unmet: stage.needs.len(), held: Vec::new() });
            all.gate_of.extend(stage.members.iter().map(|member| (member.clone(), number)));
            for need in &stage.needs {
                all.watchers.entry(need.clone()).or_default().push(number);
            }
        }
        all
    }

    /// Gives the object back if it may be created now, and otherwise keeps it.
    pub(crate) fn admit(&mut self, object: Object) -> Option<Object> {
        match self.gate_of.get(&key(&object)).map(|number| &mut self.gates[*number]) {
            Some(gate) if gate.unmet > 0 => {
                gate.held.push(object);
                None
            }
            _ => Some(object),
        }
    }

    /// Returns the objects that may now be created.
    pub(crate) fn reach(&mut self, object: &ObjectRef, milestone: Milestone) -> Vec<Object> {
        let (need, mut released) = ((name_of(object), milestone), Vec::new());
        let Some(watchers) = self.watchers.get(&need) else { return released };
        if self.met.insert(need) {
            for number in watchers {
                let gate = &mut self.gates[*number];
                gate.unmet -= 1;
                if gate.unmet == 0 {
                    released.append(&mut gate.held);
                }
            }
        }
        released
    }

    /// The pod no longer runs, so what it would create must wait until it runs again.
    pub(crate) fn retract(&mut self, pod: &ObjectRef) {
        let need = (name_of(pod), Milestone::Running);
        if self.met.remove(&need) {
            for number in self.watchers.get(&need).into_iter().flatten() {
                self.gates[*number].unmet += 1;
            }
        }
    }

    /// Tells of the pods that are still held.
    pub(crate) fn notes(&self) -> Vec<String> {
        let mut held = self.gates.iter().flat_map(|gate| {
            gate.held.iter().filter(|object| object.kind() == Kind::Pod).map(move |pod| (pod.reference(), gate))
        });
        let Some((first, gate)) = held.next() else { return Vec::new() };
        let cause = match gate.needs.iter().find(|need| !self.met.contains(need)) {
            Some((object, Milestone::Running)) => format!("is created only while {object} runs"),
            Some((object, Milestone::Finished)) => format!("is created only once {object} has finished"),
            None => "was held back".to_owned(),
        };
        vec![format!("{} of the pods were never created; the first, {first}, {cause}", held.count() + 1)]
    }
}
