//! What a pod asks of cards.

use basalt_api::{Labels, Text};
use basalt_model::{ContainerRole, Resource, Resources, Template, fingerprint};

use crate::card::{ALL_CORES, CardModel};
use crate::device_config::DeviceConfig;
use crate::keys;
use crate::settings::{Protocol, Settings};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Ask {
    /// Stands for all the rest.
    pub(crate) key: u64,
    /// One for each ordinary container, or under the older protocols one for the pod.
    pub(crate) needs: Vec<Need>,
    types: Selection,
    uuids: Selection,
    mode: Option<Text>,
    /// It takes no card that a pod of its job is on.
    pub(crate) avoids_own_job: bool,
    /// A bit for each exclusive rule that it matches.
    pub(crate) rules: u64,
}

/// What one container needs of each of `cards` distinct cards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Need {
    /// Zero for a container with no GPU.
    pub(crate) cards: u32,
    memory: Memory,
    pub(crate) cores: u64,
    /// The kubelet calls the device plugin only for a container that asks for a number of cards.
    pub(crate) reaches_device_plugin: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Memory {
    Units(u64),
    Percent(u64),
}

const ALL_MEMORY: Memory = Memory::Percent(100);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Selection {
    /// Empty for any.
    wanted: Vec<Text>,
    unwanted: Vec<Text>,
}

impl Ask {
    /// `None` if the pod asks for no card.
    pub(crate) fn of(pod: &Template, settings: &Settings, config: &DeviceConfig) -> Option<Self> {
        pod.shape.request.extended().next()?;
        let protocol = settings.protocol?;
        let mut ask = match protocol {
            Protocol::Vgpu => {
                let containers = pod.sizing.containers.iter().filter(|it| it.role == ContainerRole::Main);
                let needs = containers.map(|container| Need::of_container(&container.request, config));
                Self::selecting(needs.collect(), &pod.annotations)
            }
            Protocol::GpuMemory => Self { needs: vec![Need::of_gpu_memory(&pod.shape.request)], ..Self::default() },
            Protocol::GpuNumber => Self { needs: vec![Need::of_gpu_number(&pod.shape.request)], ..Self::default() },
        };
        if ask.cards() == 0 {
            return None;
        }
        for (index, rule) in settings.exclusive_rules.iter().enumerate() {
            ask.rules |= u64::from(pod.labels.includes(rule)) << index;
        }
        Some(Self { key: fingerprint(&ask), ..ask })
    }

    fn selecting(needs: Vec<Need>, annotations: &Labels) -> Self {
        let list = |key| {
            let items = annotations.get(key).unwrap_or_default().split(',').map(str::trim);
            items.filter(|item| !item.is_empty())
        };
        let types = |key| list(key).map(|item| item.to_uppercase().into()).collect::<Vec<Text>>();
        let wanted = types(keys::USE_TYPE);
        let unwanted = if wanted.is_empty() { types(keys::AVOID_TYPE) } else { Vec::new() };
        let uuids = |key| list(key).map(Text::from).collect();
        Self {
            needs,
            types: Selection { wanted, unwanted },
            uuids: Selection { wanted: uuids(keys::USE_UUID), unwanted: uuids(keys::AVOID_UUID) },
            mode: annotations.get(keys::MODE).map(|mode| mode.trim().into()),
            avoids_own_job: annotations.get(keys::GROUP_POLICY) == Some("spread"),
            ..Self::default()
        }
    }

    /// Counts a card once for each container that is on it.
    pub(crate) fn cards(&self) -> u32 {
        self.needs.iter().fold(0, |sum, need| sum.saturating_add(need.cards))
    }

    pub(crate) fn reaches_device_plugin(&self) -> bool {
        self.needs.iter().any(|need| need.reaches_device_plugin)
    }

    pub(crate) fn accepts_model(&self, model: &CardModel) -> bool {
        self.types.accepts(|name| model.name.contains(name))
            && self.mode.as_ref().is_none_or(|mode| mode == model.mode())
    }

    pub(crate) fn accepts_uuid(&self, uuid: &str) -> bool {
        self.uuids.accepts(|listed| listed == uuid)
    }
}

impl Selection {
    fn accepts(&self, matches: impl Fn(&str) -> bool) -> bool {
        let is_among = |list: &[Text]| list.iter().any(|item| matches(item));
        (self.wanted.is_empty() || is_among(&self.wanted)) && !is_among(&self.unwanted)
    }
}

impl Need {
    fn of_container(request: &Resources, config: &DeviceConfig) -> Self {
        let (number, units) = (amount(request, &config.number), amount(request, &config.memory));
        let memory = match (amount(request, &config.percentage), units) {
            (0, 0) => ALL_MEMORY,
            (0, units) => Memory::Units(units.into()),
            (percent, _) => Memory::Percent(percent.into()),
        };
        let cards = if number == 0 { u32::from(units > 0) } else { number };
        Self { cards, memory, cores: amount(request, &config.cores).into(), reaches_device_plugin: number > 0 }
    }

    fn of_gpu_memory(request: &Resources) -> Self {
        let units = amount(request, &Resource::named(keys::GPU_MEMORY));
        Self { cards: u32::from(units > 0), memory: Memory::Units(units.into()), cores: 0, reaches_device_plugin: true }
    }

    fn of_gpu_number(request: &Resources) -> Self {
        let cards = amount(request, &Resource::named(keys::GPU_NUMBER));
        Self { cards, memory: ALL_MEMORY, cores: ALL_CORES, reaches_device_plugin: true }
    }

    pub(crate) fn memory_on(&self, model: &CardModel) -> u64 {
        match (self.memory, &model.geometries) {
            (Memory::Units(units), _) => units,
            // Even the largest MIG instance has a little less than its card.
            (ALL_MEMORY, Some(geometries)) => {
                geometries.iter().flat_map(|it| &it.instances).copied().max().unwrap_or(model.memory)
            }
            (Memory::Percent(percent), _) => model.memory.saturating_mul(percent) / 100,
        }
    }

    /// How much of a card it takes, by memory or by cores.
    pub(crate) fn part_of(&self, model: &CardModel) -> f64 {
        (self.memory_on(model) as f64 / model.memory as f64).max(self.cores as f64 / ALL_CORES as f64)
    }
}

fn amount(request: &Resources, resource: &Resource) -> u32 {
    u32::try_from(request.get(resource)).unwrap_or(u32::MAX)
}
