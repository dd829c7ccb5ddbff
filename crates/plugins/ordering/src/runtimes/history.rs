//! How long finished jobs ran, in bounded memory.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::profile::Profile;

const VERSION: u64 = 1;
/// Work comes in campaigns, so the last few runs say the most about the next.
const RECENT_RUNS: u16 = 8;
/// The cluster's typical run time should outlast one campaign.
const TYPICAL_RUNS: u16 = 1000;
/// Three tables of twice this many means stay under the 256 KiB of a section of the store.
const GENERATION: usize = 800;
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

/// A mean, and how many samples it weighs. Beyond its window, older samples fade.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Mean(f32, u16);

impl Mean {
    fn add(&mut self, sample: f32, window: u16) {
        self.1 = self.1.saturating_add(1).min(window);
        self.0 += (sample - self.0) / f32::from(self.1);
    }
}

/// Forgets the keys that have had no sample for two generations.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Table {
    young: BTreeMap<u64, Mean>,
    old: BTreeMap<u64, Mean>,
}

impl Table {
    fn get(&self, key: u64) -> Option<f32> {
        self.young.get(&key).or_else(|| self.old.get(&key)).map(|mean| mean.0)
    }

    fn add(&mut self, key: u64, sample: f32) {
        let mut mean = self.young.remove(&key).or_else(|| self.old.remove(&key)).unwrap_or_default();
        mean.add(sample, RECENT_RUNS);
        if self.young.len() >= GENERATION {
            self.old = std::mem::take(&mut self.young);
        }
        self.young.insert(key, mean);
    }
}

/// The tables hold seconds or, for jobs that declare a time, multiples of it. So a tenant that declares too little is
/// soon taken at what it really uses.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct History {
    twins: Table,
    namesakes: Table,
    namespaces: Table,
    typical: Option<Mean>,
}

fn unit(profile: &Profile) -> f64 {
    profile.declared.map_or(1.0, |declared| declared.as_secs_f64())
}

fn duration(seconds: f64) -> Duration {
    Duration::from_secs(seconds.round() as u64).clamp(Duration::from_secs(1), LONGEST)
}

impl History {
    pub(super) fn learn(&mut self, profile: &Profile, ran: Duration) {
        let sample = (ran.as_secs_f64() / unit(profile)) as f32;
        self.twins.add(profile.twins, sample);
        self.namesakes.add(profile.namesakes, sample);
        self.namespaces.add(profile.namespace, sample);
        self.typical.get_or_insert_default().add(ran.as_secs_f32(), TYPICAL_RUNS);
    }

    /// From the jobs that are most like it. `None` if it declares nothing and no job has ended yet.
    pub(super) fn predict(&self, profile: &Profile) -> Option<Duration> {
        let learned = (self.twins.get(profile.twins))
            .or_else(|| self.namesakes.get(profile.namesakes))
            .or_else(|| self.namespaces.get(profile.namespace));
        learned.map(|mean| duration(f64::from(mean) * unit(profile))).or(profile.declared).or_else(|| self.typical())
    }

    pub(super) fn typical(&self) -> Option<Duration> {
        self.typical.map(|mean| duration(mean.0.into()))
    }

    pub(super) fn save(&self) -> Value {
        serde_json::json!({"version": VERSION, "history": self})
    }

    pub(super) fn load(saved: &Value) -> Result<Self, String> {
        if saved["version"] != VERSION {
            return Err(format!("it has version {}, and this release reads {VERSION}", saved["version"]));
        }
        Self::deserialize(&saved["history"]).map_err(|error| error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use basalt_model::fingerprint;

    use super::*;

    fn stranger(number: u32) -> Profile {
        let key = fingerprint(number);
        Profile { twins: key, namesakes: key, namespace: key, declared: Some(Duration::from_secs(7919)) }
    }

    #[test]
    fn the_history_stays_small_and_keeps_what_is_in_use() {
        let (mut history, regular) = (History::default(), stranger(0));
        for number in 1..10 * GENERATION as u32 {
            history.learn(&stranger(number), Duration::from_secs(number.into()));
            if number % 500 == 1 {
                history.learn(&regular, Duration::from_secs(60));
            }
            if number % 100 == 0 {
                assert!(history.save().to_string().len() < 256 << 10);
            }
        }
        let restored = History::load(&history.save()).unwrap();
        assert_eq!(restored.predict(&regular), Some(Duration::from_secs(60)));
        assert_eq!(restored.predict(&stranger(1)), stranger(1).declared);
    }
}
