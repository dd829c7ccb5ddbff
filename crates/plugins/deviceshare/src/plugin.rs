//! The plugin's state.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;

use basalt_api::{CONFIG_MAP, PolicyError, Text, Time, Watch};
use basalt_model::{Interner, Model, NodeId, TaskId};
use basalt_session::{Classify, ConfiguredNeeds, Plugin, Setup};
use rustc_hash::FxHashMap;

use crate::ask::Ask;
use crate::card::CardSet;
use crate::choice::Chooser;
use crate::device_config::DeviceConfig;
use crate::grant::Grant;
use crate::learning::Learning;
use crate::node_cards::NodeCards;
use crate::placing::{Former, Situation};
use crate::pools::Pools;
use crate::settings::{Protocol, Settings};

#[derive(Clone)]
pub(crate) struct DeviceShare {
    pub(crate) settings: Settings,
    pub(crate) config: DeviceConfig,
    /// The nodes that report cards, or hold pods that ask for some.
    pub(crate) nodes: FxHashMap<NodeId, NodeCards>,
    pub(crate) pools: Pools,
    /// The pods that ask for cards.
    pub(crate) pods: FxHashMap<TaskId, Asker>,
    pub(crate) asks: Interner<Ask>,
    /// The pod that was removed last. A pod that changes is added again at once, and keeps what it had.
    pub(crate) just_removed: Option<(Text, Asker)>,
    /// The pods whose cost to their queue may be out of date.
    pub(crate) uncharged: BTreeSet<TaskId>,
    pub(crate) learning: Learning,
    /// The grants that were taken back in this cycle. A step that is undone meets the same situation again.
    pub(crate) undo: FxHashMap<Situation, Rc<Grant>>,
    /// Counts the cycles.
    pub(crate) cycle: u64,
    /// When the first of the binds that wait in this cycle may go at the latest.
    pub(crate) next_timeout: Cell<Option<Time>>,
}

#[derive(Clone)]
pub(crate) struct Asker {
    pub(crate) ask: Rc<Ask>,
    /// What it had when it was last unplaced.
    pub(crate) former: Option<Former>,
    pub(crate) sent: Option<Sent>,
}

/// What went out with the pod's bind. It counts, whatever the pod's annotations say.
#[derive(Clone)]
pub(crate) struct Sent {
    pub(crate) node: NodeId,
    pub(crate) grant: Rc<Grant>,
    /// The time that was written on the pod. Until the pod shows it, its annotations are from before the bind.
    pub(crate) stamp: Text,
}

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    Ok(Box::new(DeviceShare {
        settings: Settings::read(setup.arguments)?,
        config: DeviceConfig::default(),
        nodes: FxHashMap::default(),
        pools: Pools::default(),
        pods: FxHashMap::default(),
        asks: Interner::default(),
        just_removed: None,
        uncharged: BTreeSet::new(),
        learning: Learning::default(),
        undo: FxHashMap::default(),
        cycle: 0,
        next_timeout: Cell::new(None),
    }))
}

basalt_session::plugin!(DeviceShare);

impl DeviceShare {
    pub(crate) fn chooser<'a>(&'a self, node: &'a NodeCards, allowed: CardSet) -> Chooser<'a> {
        let outlook = node.pools.first().and_then(|pool| self.learning.outlook(*pool));
        Chooser { cards: &node.cards, allowed, preference: self.settings.preference, outlook }
    }
}

impl ConfiguredNeeds for DeviceShare {
    fn watches(&self) -> Vec<Watch> {
        let watch = Watch { kind: CONFIG_MAP, only: Some(self.settings.config_map.clone()), is_required: false };
        if self.settings.protocol == Some(Protocol::Vgpu) { vec![watch] } else { Vec::new() }
    }
}

impl Classify for DeviceShare {
    fn class_of(&self, _: &Model, task: TaskId) -> Option<u64> {
        self.pods.get(&task).map(|pod| pod.ask.key)
    }
}
