//! The cards that a node reports.

use std::rc::Rc;

use basalt_api::Text;
use basalt_model::{NodeSpec, Resource};

use crate::device_config::{DeviceConfig, Geometry};
use crate::keys;
use crate::settings::Protocol;

pub(crate) const ALL_CORES: u64 = 100;

/// Some of one node's cards, as a bit for each index.
pub(crate) type CardSet = u64;
const MOST_CARDS: usize = CardSet::BITS as usize;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Card {
    /// Its UUID, or under the older protocols its index.
    pub(crate) id: Text,
    /// How many containers may use it at once.
    pub(crate) slots: u32,
    pub(crate) is_healthy: bool,
    pub(crate) model: CardModel,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct CardModel {
    /// Its type, in upper case.
    pub(crate) name: Text,
    pub(crate) memory: u64,
    /// `None` unless it is shared through MIG.
    pub(crate) geometries: Option<Rc<[Geometry]>>,
}

impl CardModel {
    /// As pods name it in [`keys::MODE`].
    pub(crate) fn mode(&self) -> &'static str {
        if self.geometries.is_some() { "mig" } else { "hami-core" }
    }
}

/// The error completes "the node's cards cannot be used: ".
pub(crate) fn cards_of(node: &NodeSpec, protocol: Protocol, config: &DeviceConfig) -> Result<Vec<Card>, String> {
    match protocol {
        Protocol::Vgpu => registered(node.annotations.get(keys::REGISTER).unwrap_or_default(), config),
        Protocol::GpuMemory | Protocol::GpuNumber => indexed(node),
    }
}

fn registered(register: &str, config: &DeviceConfig) -> Result<Vec<Card>, String> {
    let mut cards: Vec<Card> = Vec::new();
    for entry in register.split(':').map(str::trim).filter(|entry| !entry.is_empty()) {
        let card = registered_card(entry, config)?;
        if cards.iter().any(|other| other.id == card.id) {
            return Err(format!("{} lists {:?} twice", keys::REGISTER, card.id));
        }
        if cards.len() == MOST_CARDS {
            return Err(format!("{} lists more than {MOST_CARDS} cards", keys::REGISTER));
        }
        cards.push(card);
    }
    Ok(cards)
}

fn registered_card(entry: &str, config: &DeviceConfig) -> Result<Card, String> {
    let garbled = || format!("{} has {entry:.100?}, which is not uuid,slots,memory,type,healthy,mode", keys::REGISTER);
    let fields: Vec<&str> = entry.split(',').map(str::trim).collect();
    let [id, slots, memory, card_type, healthy, mode, ..] = fields[..] else { return Err(garbled()) };
    let is_healthy = healthy.to_ascii_lowercase().parse();
    let (Ok(slots), Ok(memory @ 1..), Ok(is_healthy)) = (slots.parse(), memory.parse::<u32>(), is_healthy) else {
        return Err(garbled());
    };
    if id.is_empty() || id.contains([';', '[']) {
        return Err(garbled());
    }
    let geometries = match (mode, config.geometries_of(card_type)) {
        ("mig", None) if config.is_in_doubt => {
            return Err("the ConfigMap with their MIG geometries cannot be read".into());
        }
        ("mig", geometries) => geometries,
        _ => None,
    };
    let model = CardModel { name: card_type.to_uppercase().into(), memory: memory.into(), geometries };
    Ok(Card { id: id.into(), slots, is_healthy, model })
}

fn indexed(node: &NodeSpec) -> Result<Vec<Card>, String> {
    // A sick card leaves the allocatable, and keeps its index.
    let installed = |name| {
        let resource = Resource::named(name);
        u64::try_from(node.capacity.get(&resource).max(node.allocatable.get(&resource))).unwrap_or(u64::MAX)
    };
    let (count, memory) = (installed(keys::GPU_NUMBER), installed(keys::GPU_MEMORY));
    if count > MOST_CARDS as u64 {
        return Err(format!("{} is more than {MOST_CARDS}", keys::GPU_NUMBER));
    }
    let listed = node.annotations.get(keys::UNHEALTHY).unwrap_or_default();
    let sick = listed.split(',').map(str::trim).filter(|index| !index.is_empty()).map(str::parse);
    let sick: Vec<u64> = sick
        .collect::<Result<_, _>>()
        .map_err(|_| format!("{} is {listed:.100?}, which is no list of indices", keys::UNHEALTHY))?;
    let card = |index: u64| Card {
        id: index.to_string().into(),
        slots: u32::MAX,
        is_healthy: !sick.contains(&index),
        model: CardModel { memory: (memory / count).max(1), ..CardModel::default() },
    };
    Ok((0..count).map(card).collect())
}
