//! Turns a policy into plugins and options, and finds all that is wrong with it at load.

use std::time::Duration;

use basalt_api::{Place, PluginEntry, Policy, PolicyError, Problem, Settings};
use basalt_model::fingerprint;
use basalt_session::{Action, LoadedPlugin, Options, Registration, Setup};

use crate::registry::{self, ACTIONS, IDLE_ACTION_ARGUMENTS, UNSUPPORTED_ACTIONS, UNSUPPORTED_PLUGINS};

const GANG_REPAIR_TIMEOUT: Duration = Duration::from_secs(300);

pub(crate) struct Assembly {
    pub(crate) members: Vec<LoadedPlugin>,
    pub(crate) options: Options,
    pub(crate) warnings: Vec<Problem>,
}

pub(crate) fn assemble(policy: &Policy, settings: &Settings) -> Result<Assembly, PolicyError> {
    let mut warnings = policy.warnings.clone();
    let options = options(policy, &mut warnings)?;
    let entries =
        policy.tiers.iter().enumerate().flat_map(|(tier, entries)| entries.iter().map(move |entry| (tier, entry)));
    let mut listed: Vec<(usize, &PluginEntry, &'static Registration)> = Vec::new();
    for (tier, entry) in entries {
        let registration = plugin_named(&entry.name, &entry.place)?;
        match listed.iter().find(|(.., other)| other.names == registration.names) {
            Some((_, first, _)) => {
                let message =
                    format!("plugin \"{}\" is listed already, at {}; this entry is ignored", entry.name, first.place);
                warnings.push(Problem::new(&entry.place, message));
            }
            None => listed.push((tier, entry, registration)),
        }
    }
    let mut members = Vec::new();
    for (tier, entry, registration) in &listed {
        let mut turned_on = vec![*registration];
        for implied in registry::plugins() {
            let Some((_, switch)) = implied.implied_by.filter(|(by, _)| registration.names.contains(by)) else {
                continue;
            };
            let is_listed = listed.iter().any(|(.., other)| other.names == implied.names);
            turned_on.extend((entry.arguments.boolean(switch, true)? && !is_listed).then_some(implied));
        }
        let built = turned_on.into_iter().map(|registration| build(registration, entry, *tier, policy, settings));
        let built = built.collect::<Result<Vec<LoadedPlugin>, PolicyError>>()?;
        warnings.extend(entry.arguments.unused());
        let terms = terms(entry);
        members.extend(
            built.into_iter().map(|member| LoadedPlugin { fingerprint: fingerprint((member.name(), terms)), ..member }),
        );
    }
    if let Some(first) = policy.actions.first().filter(|_| members.iter().all(|member| member.name() != "predicates")) {
        warnings.push(Problem::new(
            &first.place,
            "no tier lists predicates, so pods' selectors, tolerations and affinities are ignored",
        ));
    }
    Ok(Assembly { members, options, warnings })
}

fn build(
    registration: &'static Registration,
    entry: &PluginEntry,
    tier: usize,
    policy: &Policy,
    settings: &Settings,
) -> Result<LoadedPlugin, PolicyError> {
    let plugin =
        (registration.build)(&Setup { arguments: &entry.arguments, switches: entry.switches, policy, settings })?;
    Ok(LoadedPlugin { registration, tier, switches: entry.switches, fingerprint: 0, plugin })
}

/// Equal for entries that say the same, wherever they stand. It reads every argument, so ask for the unused first.
fn terms(entry: &PluginEntry) -> u64 {
    let value = |key| (key, entry.arguments.structured::<serde_json::Value>(key).ok());
    fingerprint((format!("{:?}", entry.switches), entry.arguments.keys().map(value).collect::<Vec<_>>()))
}

fn plugin_named(name: &str, place: &Place) -> Result<&'static Registration, PolicyError> {
    registry::plugins().find(|registration| registration.names.contains(&name)).ok_or_else(|| {
        let known: Vec<&str> = registry::plugins().flat_map(|registration| registration.names).copied().collect();
        refuse("plugin", name, place, &known, UNSUPPORTED_PLUGINS)
    })
}

fn action_named(name: &str, place: &Place) -> Result<Action, PolicyError> {
    ACTIONS.iter().find(|(known, _)| *known == name).map(|(_, action)| *action).ok_or_else(|| {
        let known: Vec<&str> = ACTIONS.iter().map(|(known, _)| *known).collect();
        refuse("action", name, place, &known, UNSUPPORTED_ACTIONS)
    })
}

fn refuse(what: &str, name: &str, place: &Place, known: &[&str], unsupported: &[&str]) -> Problem {
    if unsupported.contains(&name) {
        Problem::new(
            place,
            format!("Volcano's {what} \"{name}\" is not supported; remove it if no workload relies on it"),
        )
    } else {
        Problem::unknown(place, what, name, known)
    }
}

fn options(policy: &Policy, warnings: &mut Vec<Problem>) -> Result<Options, PolicyError> {
    let mut options = Options {
        registry: registry::plugins().collect(),
        actions: Vec::new(),
        spares_gangs: Vec::new(),
        gang_repair_timeout: GANG_REPAIR_TIMEOUT,
    };
    for named in &policy.actions {
        let action = action_named(&named.name, &named.place)?;
        options.actions.extend((!options.actions.contains(&action)).then_some(action));
    }
    for (index, entry) in policy.configurations.iter().enumerate() {
        let (action, arguments) = (action_named(&entry.name, &entry.place)?, &entry.arguments);
        if policy.configurations[..index].iter().any(|earlier| earlier.name == entry.name) {
            warnings.push(Problem::new(
                &entry.place,
                format!("action \"{}\" is configured already; this entry is ignored", entry.name),
            ));
            continue;
        }
        match action {
            Action::Allocate => {
                options.gang_repair_timeout = arguments.duration("gangRepairTimeout", GANG_REPAIR_TIMEOUT)?
            }
            Action::Preempt | Action::Reclaim if !arguments.boolean("allowWholeBundle", true)? => {
                options.spares_gangs.push(action)
            }
            _ => {}
        }
        for key in IDLE_ACTION_ARGUMENTS {
            arguments.structured::<serde_json::Value>(key)?;
        }
        warnings.extend(arguments.unused());
    }
    Ok(options)
}
