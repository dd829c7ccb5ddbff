//! From the YAML tree to a policy.

use std::collections::BTreeSet;

use super::tree::{Field, Tree};
use super::{ActionEntry, Arguments, Named, PluginEntry, Policy, Switches, TopologyDiscovery, TopologyType};
use crate::{Place, Problem, closest, from_yaml};

/// Keys that hold other settings, which would all be lost if one stood in the wrong place.
const STRUCTURE: &[&str] = &["actions", "tiers", "plugins", "name", "arguments", "configurations"];
const ACTIONS_EXAMPLE: &str = r#"`actions: "enqueue, allocate, backfill"`"#;

pub(super) fn policy(origin: &str, text: &str) -> Result<Policy, Problem> {
    let mut documents: Vec<Tree> = from_yaml(origin, text, &Policy::LIMITS)?;
    documents.retain(|document| !document.is_null());
    documents.iter_mut().for_each(|document| document.name_file(&origin.into()));
    match documents.as_slice() {
        [] => Err(Problem::new(&Place::file(origin), format!("the policy is empty; it needs {ACTIONS_EXAMPLE}"))),
        [document] => Reader::default().policy(document),
        [_, second, ..] => Err(Problem::new(&second.place, "a policy is one YAML document, and this is a second")),
    }
}

#[derive(Default)]
struct Reader {
    warnings: Vec<Problem>,
}

impl Reader {
    fn policy(mut self, root: &Tree) -> Result<Policy, Problem> {
        let [actions, tiers, configurations, discovery, metrics] = self.pick(
            root,
            "the policy",
            ["actions", "tiers", "configurations", "networkTopologyDiscovery", "metrics"],
        )?;
        let Some(actions) = actions else { return Err(missing_actions(root)) };
        let metrics = Arguments::new(&metrics.unwrap_or(root).place, "metrics", metrics)?;
        let actions = action_names(actions)?;
        let tiers = self.each(tiers, "tiers", Self::tier)?;
        let mut configurations = self.each(configurations, "configurations", Self::configuration)?;
        let mut configured = BTreeSet::new();
        configurations.retain(|entry| {
            let first = configured.insert(entry.name.clone());
            if !first {
                let message = format!("{:?} is configured twice, and only the first entry counts", entry.name);
                self.warnings.push(Problem::new(&entry.place, message));
            }
            first
        });
        let topology_discovery = self.each(discovery, "networkTopologyDiscovery", Self::discovery)?;
        Ok(Policy { actions, tiers, configurations, topology_discovery, metrics, warnings: self.warnings })
    }

    /// The values of a map's known keys. Any other key gets a warning, unless it is a slip for one of them.
    fn pick<'a, const N: usize>(
        &mut self,
        map: &'a Tree,
        what: &str,
        keys: [&str; N],
    ) -> Result<[Option<&'a Tree>; N], Problem> {
        let fields = map.fields(what)?;
        for field in fields.iter().filter(|field| !keys.contains(&field.key.as_str())) {
            self.unknown_key(field, &keys)?;
        }
        Ok(keys.map(|key| fields.iter().find(|field| field.key == key).map(|field| &field.value)))
    }

    fn unknown_key(&mut self, field: &Field, known: &[&str]) -> Result<(), Problem> {
        let problem = Problem::unknown(&field.place, "key", &field.key, known);
        if STRUCTURE.contains(&field.key.as_str()) {
            let message = format!("{:?} does not belong here; check its indentation", field.key);
            return Err(Problem::new(&field.place, message));
        }
        match closest(&field.key, known) {
            Some(meant) if !is_volcano_s_spelling(&field.key, meant) => return Err(problem),
            _ => self.warnings.push(problem),
        }
        Ok(())
    }

    fn each<T>(
        &mut self,
        list: Option<&Tree>,
        name: &str,
        read: impl Fn(&mut Self, &Tree) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        let items = list.map(|list| list.list(name)).transpose()?.unwrap_or_default();
        items.iter().filter(|item| !item.is_null()).map(|item| read(self, item)).collect()
    }

    fn tier(&mut self, tier: &Tree) -> Result<Vec<PluginEntry>, Problem> {
        let [plugins] = self.pick(tier, "a tier", ["plugins"])?;
        if let (None, Some(field)) = (plugins, tier.fields("a tier")?.first()) {
            return Err(Problem::unknown(&field.place, "key", &field.key, &["plugins"]));
        }
        self.each(plugins, "plugins", Self::plugin)
    }

    fn plugin(&mut self, plugin: &Tree) -> Result<PluginEntry, Problem> {
        let (mut name, mut arguments, mut switches) = (None, None, Switches::default());
        for field in plugin.fields("a plugin").map_err(|_| plugin.mistyped("a plugin", "a map such as `name: gang`"))? {
            match (field.key.as_str(), switches.by_key(&field.key)) {
                ("name", _) => name = Some(&field.value),
                ("arguments", _) => arguments = Some(&field.value),
                (key, Some(switch)) => *switch = field.value.boolean(key)?,
                (_, None) => self.unknown_key(field, &[&["name", "arguments"], Switches::KEYS].concat())?,
            }
        }
        let Named { name, place } = named(plugin, name, "a plugin", "name")?;
        Ok(PluginEntry { arguments: Arguments::new(&place, "arguments", arguments)?, name, place, switches })
    }

    fn configuration(&mut self, entry: &Tree) -> Result<ActionEntry, Problem> {
        let [name, arguments] = self.pick(entry, "a configuration", ["name", "arguments"])?;
        let Named { name, place } = named(entry, name, "a configuration", "name")?;
        Ok(ActionEntry { arguments: Arguments::new(&place, "arguments", arguments)?, name, place })
    }

    fn discovery(&mut self, entry: &Tree) -> Result<TopologyDiscovery, Problem> {
        let what = "a discovery entry";
        let [source, enabled, config, ..] =
            self.pick(entry, what, ["source", "enabled", "config", "interval", "credentials"])?;
        let Named { name: source, place } = named(entry, source, what, "source")?;
        let enabled = enabled.map_or(Ok(false), |enabled| enabled.boolean("enabled"))?;
        let mut types = Vec::new();
        if source == "label"
            && let Some(config) = config
            && let [Some(listed)] = self.pick(config, "config", ["networkTopologyTypes"])?
        {
            for field in listed.fields("networkTopologyTypes")? {
                let node_labels = self.each(Some(&field.value), "a topology type", |reader, tier| {
                    let [label] = reader.pick(tier, "a topology tier", ["nodeLabel"])?;
                    Ok(named(tier, label, "a topology tier", "nodeLabel")?.name)
                })?;
                types.push(TopologyType { name: field.key.clone(), place: field.place.clone(), node_labels });
            }
        }
        Ok(TopologyDiscovery { source, place, enabled, types })
    }
}

fn missing_actions(root: &Tree) -> Problem {
    if root.to_value(false)["kind"] == "ConfigMap" {
        return Problem::new(&root.place, "this is a ConfigMap; the policy is the text under its `data`");
    }
    Problem::new(&root.place, format!("the policy needs actions, such as {ACTIONS_EXAMPLE}"))
}

fn action_names(actions: &Tree) -> Result<Vec<Named>, Problem> {
    let wanted = format!("names with commas between them, as in {ACTIONS_EXAMPLE}");
    let text = actions.scalar().ok_or_else(|| actions.mistyped("actions", &wanted))?;
    let named = |name: &str| match name.trim() {
        "" => Err(Problem::new(&actions.place, format!("actions has an empty name; write {wanted}"))),
        name => Ok(Named { name: name.into(), place: actions.place.clone() }),
    };
    text.split(',').map(named).collect()
}

fn named(map: &Tree, value: Option<&Tree>, what: &str, key: &str) -> Result<Named, Problem> {
    let value = value.ok_or_else(|| Problem::new(&map.place, format!("{what} needs a `{key}`")))?;
    Ok(Named { name: value.text(key)?, place: value.place.clone() })
}

/// Volcano begins some switches with `enable`, some with `enabled` and once did with `disable`. Its own examples mix
/// them up, and it ignores those that are wrong.
fn is_volcano_s_spelling(key: &str, meant: &str) -> bool {
    let hook = |key: &str| {
        ["enabled", "enable", "disable"].iter().find_map(|prefix| key.strip_prefix(prefix)).map(str::to_owned)
    };
    hook(key).is_some_and(|name| hook(meant) == Some(name))
}
