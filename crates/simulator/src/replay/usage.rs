//! Averages over time.

use basalt_api::Time;
use basalt_model::Resource;

use super::history::{History, Stay};

/// A span of time cut into equal slices.
#[derive(Clone, Copy)]
pub(crate) struct Slices {
    pub(crate) from: Time,
    pub(crate) to: Time,
    pub(crate) count: usize,
}

impl Slices {
    /// Each slice's mean of the summed amounts. An amount holds from one time until another, or for good.
    pub(crate) fn mean(self, spells: impl Iterator<Item = (Time, Option<Time>, f64)>) -> Vec<f64> {
        let width = self.to.since(self.from).as_secs_f64().max(0.001) / self.count as f64;
        let position = |time: Time| (time.since(self.from).as_secs_f64() / width).min(self.count as f64);
        // Each edge changes its own slice in part and all later ones in full, so a running sum gives the levels.
        let mut steps = vec![0.0; self.count + 2];
        for (from, until, amount) in spells {
            for (edge, change) in [(position(from), amount), (until.map_or(self.count as f64, position), -amount)] {
                steps[edge as usize] += change * (1.0 - edge.fract());
                steps[edge as usize + 1] += change * edge.fract();
            }
        }
        let levels = steps.iter().take(self.count).scan(0.0, |level: &mut f64, step| {
            *level += step;
            Some(level.max(0.0))
        });
        levels.collect()
    }
}

impl History {
    /// The part of the cluster's resource that the stays hold in each slice.
    pub(crate) fn share<'a>(
        &self,
        stays: impl Iterator<Item = &'a Stay>,
        resource: &Resource,
        slices: Slices,
    ) -> Vec<f64> {
        let held = stays.filter_map(|stay| Some((stay.started?, stay.ended, stay.charge.approximate(resource))));
        let ends = self.capacity.iter().skip(1).map(|(time, _)| Some(*time)).chain([None]);
        let totals = self.capacity.iter().zip(ends).map(|((from, total), to)| (*from, to, total.approximate(resource)));
        let ratio = |(held, total): (f64, f64)| if total > 0.0 { held / total } else { 0.0 };
        slices.mean(held).into_iter().zip(slices.mean(totals)).map(ratio).collect()
    }

    /// The mean number of jobs that have not started yet, in each slice.
    pub(crate) fn backlog(&self, slices: Slices) -> Vec<f64> {
        slices.mean(self.jobs.iter().map(|job| (job.arrived, job.started, 1.0)))
    }

    pub(crate) fn last_arrival(&self) -> Time {
        self.jobs.iter().map(|job| job.arrived).max().unwrap_or(self.start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spell_counts_for_the_part_of_each_slice_that_it_covers() {
        let slices = Slices { from: Time::EPOCH, to: Time::from_millis(4000), count: 4 };
        let spells = [
            (Time::from_millis(500), Some(Time::from_millis(2250)), 4.0),
            (Time::from_millis(3000), None, 1.0),
            (Time::from_millis(9000), None, 7.0),
        ];
        assert_eq!(slices.mean(spells.into_iter()), [2.0, 4.0, 1.0, 1.0]);
    }
}
