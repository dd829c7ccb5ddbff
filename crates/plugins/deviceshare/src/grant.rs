//! The shares of cards that a pod has, and how they are written on it.

use std::fmt::Write;

use basalt_api::{Labels, Text};

use crate::ask::{Ask, Need};
use crate::card::ALL_CORES;
use crate::keys;
use crate::settings::Protocol;

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub(crate) struct Grant {
    pub(crate) shares: Vec<Share>,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) struct Share {
    /// An index into [`Ask::needs`].
    pub(crate) container: usize,
    pub(crate) card: Text,
    /// The name of the MIG geometry, and the instance's position in it.
    pub(crate) instance: Option<(Text, usize)>,
    pub(crate) memory: u64,
    pub(crate) cores: u64,
}

impl Grant {
    /// `Ok(None)` if the pod has no record.
    pub(crate) fn recorded(annotations: &Labels, protocol: Protocol, ask: &Ask) -> Result<Option<Self>, String> {
        let key = if protocol == Protocol::Vgpu { keys::RECORD } else { keys::INDEX };
        let Some(record) = annotations.get(key) else { return Ok(None) };
        let shares = if protocol == Protocol::Vgpu { vgpu_shares(record) } else { indexed_shares(record, ask) };
        match shares {
            Some(shares) if shares.is_empty() => Ok(None),
            Some(shares) => Ok(Some(Self { shares })),
            None => Err(format!("{key} is {record:.100?}, which cannot be read")),
        }
    }

    /// The device plugin takes segment *i* for container *i*, so a container that is left out gets an empty one.
    pub(crate) fn vgpu_record(&self, ask: &Ask, includes: impl Fn(&Need) -> bool) -> String {
        let mut segments = vec![String::new(); ask.needs.len()];
        for share in self.shares.iter().filter(|share| includes(&ask.needs[share.container])) {
            let Share { container, card, instance, memory, cores } = share;
            let instance = instance.as_ref().map(|(name, position)| format!("[{name}-{position}]")).unwrap_or_default();
            let _ = write!(segments[*container], "{card}{instance},NVIDIA,{memory},{cores}:");
        }
        segments.join(";")
    }

    pub(crate) fn indices(&self) -> String {
        self.shares.iter().map(|share| share.card.as_str()).collect::<Vec<_>>().join(",")
    }
}

fn vgpu_shares(record: &str) -> Option<Vec<Share>> {
    let mut shares = Vec::new();
    for (container, segment) in record.split(';').enumerate() {
        for entry in segment.split(':').map(str::trim).filter(|entry| !entry.is_empty()) {
            let fields: Vec<&str> = entry.split(',').map(str::trim).collect();
            let [device, _, memory, cores, ..] = fields[..] else { return None };
            let (card, instance) = match device.split_once('[') {
                None => (device, None),
                Some((card, rest)) => {
                    let (name, position) = rest.strip_suffix(']')?.rsplit_once('-')?;
                    (card, Some((name.into(), position.parse().ok()?)))
                }
            };
            let (memory, cores) = (memory.parse::<u32>().ok()?.into(), cores.parse::<u32>().ok()?.into());
            shares.push(Share { container, card: card.into(), instance, memory, cores });
        }
    }
    Some(shares)
}

fn indexed_shares(record: &str, ask: &Ask) -> Option<Vec<Share>> {
    let need = ask.needs.first()?;
    // A whole card is marked by its cores, as the record does not tell its size.
    let memory = if need.cores == ALL_CORES { 0 } else { need.memory_on(&Default::default()) };
    let share = |index: &str| {
        let card = index.trim().parse::<u32>().ok()?.to_string().into();
        Some(Share { container: 0, card, instance: None, memory, cores: need.cores })
    };
    record.split(',').map(share).collect()
}
