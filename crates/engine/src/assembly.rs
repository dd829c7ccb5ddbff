//! Turns a policy into plugins and options, and finds all that is wrong with it at load.

use basalt_api::{ActionEntry, Arguments, Place, PluginEntry, Policy, PolicyError, Problem, Settings};
use basalt_model::fingerprint;
use basalt_session::{ACTIONS, ActionRegistration, LoadedPlugin, Options, Registration, Setup};

use crate::registry::{self, IDLE_ACTION_ARGUMENTS};

pub(crate) struct Assembly {
    pub(crate) plugins: Vec<LoadedPlugin>,
    pub(crate) options: Options,
    pub(crate) warnings: Vec<Problem>,
    /// If there is any, the rest is of no use.
    pub(crate) errors: Vec<PolicyError>,
}

/// A plugin that the policy turns on, with the entry from which it takes its arguments.
#[derive(Clone, Copy)]
struct Chosen<'a> {
    registration: &'static Registration,
    entry: &'a PluginEntry,
    tier: usize,
}

impl Assembly {
    pub(crate) fn of(policy: &Policy, settings: &Settings) -> Self {
        let options = Options::new(registry::plugins().collect(), settings.search_slice);
        let mut assembly = Self { plugins: Vec::new(), options, warnings: policy.warnings.clone(), errors: Vec::new() };
        let configured = assembly.list_actions(policy);
        let mut listed = assembly.listed_plugins(policy);
        let unlisted = unlisted_plugins(policy, &listed, &configured);
        let tier = policy.tiers.len().saturating_sub(1);
        let entries: Vec<&PluginEntry> = listed.iter().map(|chosen| chosen.entry).collect();
        listed = assembly.with_implied(listed);
        listed.extend(unlisted.iter().map(|(registration, entry)| Chosen { registration, entry, tier }));
        assembly.build(&listed, &entries, policy, settings);
        assembly.warn_of_unread_arguments(&configured, &unlisted);
        if let Some(first) = policy.actions.first().filter(|_| !assembly.filters_nodes()) {
            let message = "no tier lists predicates, so pods' selectors, tolerations and affinities are ignored";
            assembly.warnings.push(Problem::new(&first.place, message));
        }
        assembly
    }

    /// Fails with the first error.
    pub(crate) fn checked(mut self) -> Result<Self, PolicyError> {
        if self.errors.is_empty() { Ok(self) } else { Err(self.errors.swap_remove(0)) }
    }

    fn note<T>(&mut self, result: Result<T, PolicyError>) -> Option<T> {
        result.map_err(|error| self.errors.push(error)).ok()
    }

    /// Returns the entry of `configurations` that counts for each action.
    fn list_actions<'a>(&mut self, policy: &'a Policy) -> Vec<(&'static ActionRegistration, &'a ActionEntry)> {
        let named = policy.actions.iter().filter_map(|named| self.note(action_named(&named.name, &named.place)));
        let listed: Vec<&ActionRegistration> = named.collect();
        let mut configured: Vec<(&'static ActionRegistration, &ActionEntry)> = Vec::new();
        for entry in &policy.configurations {
            let Some(action) = self.note(action_named(&entry.name, &entry.place)) else { continue };
            if configured.iter().any(|(other, _)| other.names == action.names) {
                let message = format!("action \"{}\" is configured already; this entry is ignored", entry.name);
                self.warnings.push(Problem::new(&entry.place, message));
            } else {
                configured.push((action, entry));
            }
        }
        let no_arguments = Arguments::default();
        for action in &listed {
            let entry = configured.iter().find(|(other, _)| other.names == action.names);
            let result = action.list(entry.map_or(&no_arguments, |(_, entry)| &entry.arguments), &mut self.options);
            self.note(result);
        }
        // The arguments of an action that is not listed are checked all the same.
        for (action, entry) in configured.iter().filter(|(action, _)| listed.iter().all(|it| it.names != action.names))
        {
            self.note(action.list(&entry.arguments, &mut Options::new(Vec::new(), 0)));
        }
        configured
    }

    fn listed_plugins<'a>(&mut self, policy: &'a Policy) -> Vec<Chosen<'a>> {
        let mut listed: Vec<Chosen<'a>> = Vec::new();
        for (tier, entries) in policy.tiers.iter().enumerate() {
            for entry in entries {
                let Some(registration) = self.note(plugin_named(&entry.name, &entry.place)) else { continue };
                if let Some(first) = listed.iter().find(|other| other.registration.names == registration.names) {
                    let (name, place) = (&entry.name, &first.entry.place);
                    let message = format!("plugin \"{name}\" is listed already, at {place}; this entry is ignored");
                    self.warnings.push(Problem::new(&entry.place, message));
                } else {
                    listed.push(Chosen { registration, entry, tier });
                }
            }
        }
        listed
    }

    /// Each listed plugin, followed by those that it turns on.
    fn with_implied<'a>(&mut self, listed: Vec<Chosen<'a>>) -> Vec<Chosen<'a>> {
        let names: Vec<&str> = listed.iter().map(|chosen| chosen.registration.name()).collect();
        let mut all = Vec::new();
        for chosen @ Chosen { registration: leader, entry, tier } in listed {
            all.push(chosen);
            for registration in registry::plugins() {
                let Some((_, switch)) = registration.implied_by.filter(|(by, _)| leader.names.contains(by)) else {
                    continue;
                };
                let is_on = self.note(entry.arguments.boolean(switch, true)).unwrap_or(false);
                if is_on && !names.contains(&registration.name()) {
                    all.push(Chosen { registration, entry, tier });
                }
            }
        }
        all
    }

    fn build(&mut self, chosen: &[Chosen<'_>], entries: &[&PluginEntry], policy: &Policy, settings: &Settings) {
        let mut built = Vec::new();
        for one @ Chosen { registration, entry, .. } in chosen {
            let setup = Setup { arguments: &entry.arguments, switches: entry.switches, policy, settings };
            built.extend(self.note((registration.build)(&setup)).map(|plugin| (one, plugin)));
        }
        // Taking a fingerprint reads every argument, so the unread ones are collected first.
        if self.errors.is_empty() {
            self.warnings.extend(entries.iter().flat_map(|entry| entry.arguments.unused()));
            self.warnings.extend(policy.metrics.unused());
        }
        let of_entry = |entry: &PluginEntry| (format!("{:?}", entry.switches), terms(&entry.arguments));
        let listed: Vec<_> = entries.iter().map(|entry| (&entry.name, of_entry(entry))).collect();
        let actions: Vec<_> = policy.actions.iter().map(|action| &action.name).collect();
        let of_policy = fingerprint((listed, actions, terms(&policy.metrics)));
        for (&Chosen { registration, entry, tier }, plugin) in built {
            let fingerprint =
                fingerprint((registration.name(), of_entry(entry), registration.reads_policy.then_some(of_policy)));
            self.plugins.push(LoadedPlugin { registration, tier, switches: entry.switches, fingerprint, plugin });
        }
    }

    fn warn_of_unread_arguments(
        &mut self,
        configured: &[(&ActionRegistration, &ActionEntry)],
        unlisted: &[(&'static Registration, PluginEntry)],
    ) {
        for (action, entry) in configured {
            let of_plugins =
                unlisted.iter().filter(|(it, _)| it.configured_by.is_some_and(|(by, _)| by == action.name()));
            let read_by_plugins = of_plugins.flat_map(|(_, entry)| entry.arguments.keys());
            for key in IDLE_ACTION_ARGUMENTS.iter().copied().chain(read_by_plugins) {
                self.note(entry.arguments.structured::<serde_json::Value>(key));
            }
            self.warnings.extend(entry.arguments.unused());
        }
    }

    fn filters_nodes(&self) -> bool {
        self.plugins.iter().any(|loaded| registry::NODE_RULES.iter().any(|it| it.name() == loaded.name()))
    }
}

/// The plugins that the policy turns on without listing them, each with an entry made up for it.
fn unlisted_plugins(
    policy: &Policy,
    listed: &[Chosen<'_>],
    configured: &[(&ActionRegistration, &ActionEntry)],
) -> Vec<(&'static Registration, PluginEntry)> {
    let arguments = |registration: &Registration| {
        let of_action = registration.configured_by.and_then(|(action, keys)| {
            let (_, entry) = configured.iter().find(|(other, _)| other.name() == action)?;
            entry.arguments.keys().any(|key| keys.contains(&key)).then(|| entry.arguments.clone())
        });
        of_action.or_else(|| (registration.is_implied)(policy).then(Arguments::default))
    };
    let unlisted = registry::plugins().filter(|it| listed.iter().all(|chosen| chosen.registration.names != it.names));
    unlisted.filter_map(|it| Some((it, PluginEntry { arguments: arguments(it)?, ..PluginEntry::default() }))).collect()
}

/// Equal for arguments that say the same, wherever they stand.
fn terms(arguments: &Arguments) -> u64 {
    let value = |key| (key, arguments.structured::<serde_json::Value>(key).ok());
    fingerprint(arguments.keys().map(value).collect::<Vec<_>>())
}

fn plugin_named(name: &str, place: &Place) -> Result<&'static Registration, PolicyError> {
    registry::plugins().find(|registration| registration.names.contains(&name)).ok_or_else(|| {
        let known: Vec<&str> = registry::plugins().flat_map(|registration| registration.names).copied().collect();
        Problem::unknown(place, "plugin", name, &known)
    })
}

fn action_named(name: &str, place: &Place) -> Result<&'static ActionRegistration, PolicyError> {
    ACTIONS.iter().find(|action| action.names.contains(&name)).ok_or_else(|| {
        let known: Vec<&str> = ACTIONS.iter().flat_map(|action| action.names).copied().collect();
        Problem::unknown(place, "action", name, &known)
    })
}
