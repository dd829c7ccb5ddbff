//! What a pod's use weighs.

use basalt_model::{Resource, Resources};

/// So that CPUs order those who use no accelerator, and hardly anybody else.
const CORES_PER_ACCELERATOR: f64 = 1000.0;
/// A MIG profile such as `3g.20gb` has so many sevenths of its card.
const MIG_SLICES: f64 = 7.0;

#[derive(Clone)]
pub(super) enum Weighing {
    /// Of all kinds, with fractions of cards as fractions.
    Accelerators,
    Only(Resource),
}

impl Weighing {
    /// In millionths of a whole unit. `total` is the cluster's.
    pub(super) fn weigh(&self, charge: &Resources, total: &Resources) -> i128 {
        let cores = charge.approximate(&Resource::Cpu) / 1000.0;
        let units = match self {
            Self::Only(Resource::Cpu) => cores,
            Self::Only(resource) if resource.is_bytes() => charge.approximate(resource) / f64::from(1 << 30),
            Self::Only(resource) => charge.approximate(resource),
            Self::Accelerators => {
                let held = charge.iter().filter(|(resource, _)| resource.is_accelerator());
                let cards = held.map(|(resource, _)| cards(resource, charge, total));
                cards.sum::<f64>() + cores / CORES_PER_ACCELERATOR
            }
        };
        (units * 1e6) as i128
    }
}

/// How many whole cards the pod's amount of the accelerator is.
fn cards(resource: &Resource, charge: &Resources, total: &Resources) -> f64 {
    let count = charge.approximate(resource);
    if let Some(profile) = resource.name().strip_prefix("nvidia.com/mig-") {
        let slices = profile.split_once("g.").and_then(|(slices, _)| slices.parse::<u8>().ok());
        return count * slices.map_or(1.0, |slices| f64::from(slices) / MIG_SLICES);
    }
    if resource.name() != "volcano.sh/vgpu-number" {
        return count;
    }
    // A whole card has 100 cores. Its memory is taken to be that of the cluster's mean card.
    let [cores, memory] = ["volcano.sh/vgpu-cores", "volcano.sh/vgpu-memory"].map(Resource::named);
    let by_memory = charge.approximate(&memory) / total.approximate(&memory).max(1.0) * total.approximate(&cores);
    Some(charge.approximate(&cores).max(by_memory) / 100.0)
        .filter(|part| *part > 0.0)
        .map_or(count, |part| part.min(count))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(amounts: &[(&str, i128)]) -> Resources {
        amounts.iter().map(|(name, amount)| (Resource::named(name), *amount)).collect()
    }

    #[test]
    fn fractions_and_devices_weigh_their_part_of_a_card() {
        let total = of(&[("volcano.sh/vgpu-cores", 400), ("volcano.sh/vgpu-memory", 64_000)]);
        let weigh = |amounts: &[(&str, i128)]| Weighing::Accelerators.weigh(&of(amounts), &total);
        assert_eq!(weigh(&[("nvidia.com/gpu", 1), ("deviceclass/gpu.nvidia.com", 2)]), 3_000_000);
        assert_eq!(weigh(&[("nvidia.com/mig-1g.10gb", 7)]), 1_000_000);
        assert_eq!(weigh(&[("volcano.sh/vgpu-number", 1), ("volcano.sh/vgpu-memory", 4000)]), 250_000);
        assert_eq!(weigh(&[("volcano.sh/vgpu-number", 1), ("volcano.sh/vgpu-cores", 50)]), 500_000);
        assert_eq!(weigh(&[("volcano.sh/vgpu-number", 2)]), 2_000_000);
    }
}
