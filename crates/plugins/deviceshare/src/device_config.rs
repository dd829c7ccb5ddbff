//! The ConfigMap that the scheduler shares with the device plugin: the names of resources, and MIG geometries.

use std::rc::Rc;

use basalt_api::{CONFIG_MAP, Limits, Object, Text, from_yaml, wire};
use basalt_model::{Model, Resource, VGPU_MEMORY_PERCENTAGE};

use crate::keys;

const KEY: &str = "device-config.yaml";
const LIMITS: Limits = Limits { bytes: 1 << 20, depth: 32, alias_expansion: 100_000 };
const MOST_INSTANCES: u64 = u64::BITS as u64;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DeviceConfig {
    pub(crate) number: Resource,
    pub(crate) memory: Resource,
    pub(crate) percentage: Resource,
    pub(crate) cores: Resource,
    /// The MiB in one unit of memory.
    pub(crate) memory_factor: u64,
    /// By substrings of a card's type.
    pub(crate) geometries: Vec<(Vec<Text>, Rc<[Geometry]>)>,
    /// The ConfigMap cannot be read, so a MIG card may have geometries that are not known.
    pub(crate) is_in_doubt: bool,
}

/// One way to cut a card into MIG instances.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Geometry {
    pub(crate) name: Text,
    /// The memory of each instance, in the units that pods ask for.
    pub(crate) instances: Vec<u64>,
}

mod file {
    use super::*;

    wire! {
        struct File {
            nvidia: Nvidia,
        }

        struct Nvidia {
            resource_count_name: Text,
            resource_memory_name: Text,
            resource_memory_percentage_name: Text,
            resource_core_name: Text,
            gpu_memory_factor: u64,
            known_mig_geometries: Vec<Models>,
        }

        struct Models {
            models: Vec<Text>,
            allowed_geometries: Vec<Group>,
        }

        struct Group {
            group: Text,
            geometries: Vec<Profile>,
        }

        struct Profile {
            memory: u64,
            count: u32,
        }
    }
}

impl Default for DeviceConfig {
    fn default() -> Self {
        Self::without_geometries(&file::Nvidia::default())
    }
}

impl DeviceConfig {
    /// A ConfigMap that does not exist means the defaults.
    pub(crate) fn read(model: &Model, (namespace, name): &(Text, Text)) -> Result<Self, String> {
        let Some(Object::Custom(config_map)) = model.objects.get(CONFIG_MAP, namespace, name) else {
            return model.objects.unlistable(CONFIG_MAP).map_or(Ok(Self::default()), |error| Err(error.to_owned()));
        };
        let text = config_map.body["data"][KEY].as_str().ok_or(format!("it has no key {KEY}"))?;
        let documents = from_yaml::<file::File>(KEY, text, &LIMITS).map_err(|problem| problem.to_string())?;
        let nvidia = documents.into_iter().next().unwrap_or_default().nvidia;
        let mut config = Self::without_geometries(&nvidia);
        for known in nvidia.known_mig_geometries {
            let groups = known.allowed_geometries.iter().map(|group| Geometry::read(group, config.memory_factor));
            config.geometries.push((known.models, groups.collect::<Result<_, _>>()?));
        }
        Ok(config)
    }

    fn without_geometries(nvidia: &file::Nvidia) -> Self {
        let named = |name: &Text, default| Resource::named(if name.is_empty() { default } else { name });
        Self {
            number: named(&nvidia.resource_count_name, keys::VGPU_NUMBER),
            memory: named(&nvidia.resource_memory_name, keys::VGPU_MEMORY),
            percentage: named(&nvidia.resource_memory_percentage_name, VGPU_MEMORY_PERCENTAGE),
            cores: named(&nvidia.resource_core_name, keys::VGPU_CORES),
            memory_factor: nvidia.gpu_memory_factor.max(1),
            geometries: Vec::new(),
            is_in_doubt: false,
        }
    }

    pub(crate) fn geometries_of(&self, card_type: &str) -> Option<Rc<[Geometry]>> {
        let is_known = |models: &[Text]| models.iter().any(|model| card_type.contains(model.as_str()));
        self.geometries.iter().find(|(models, _)| is_known(models)).map(|(_, geometries)| geometries.clone())
    }
}

impl Geometry {
    fn read(group: &file::Group, memory_factor: u64) -> Result<Self, String> {
        if group.geometries.iter().map(|profile| u64::from(profile.count)).sum::<u64>() > MOST_INSTANCES {
            return Err(format!("MIG group {:?} has more than {MOST_INSTANCES} instances", group.group));
        }
        let copies =
            |profile: &file::Profile| std::iter::repeat_n(profile.memory / memory_factor, profile.count as usize);
        Ok(Self { name: group.group.clone(), instances: group.geometries.iter().flat_map(copies).collect() })
    }
}
