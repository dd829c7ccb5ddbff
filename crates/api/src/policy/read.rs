//! From the YAML tree to a policy.

use std::collections::BTreeSet;

use super::tree::Tree;
use super::{ActionEntry, Arguments, Named, PluginEntry, Policy, Switches, TopologyDiscovery, TopologyType};
use crate::{Place, Problem, from_yaml};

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
        let Some(actions) = actions else { return Err(self.missing_actions(root)) };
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

    fn missing_actions(&self, root: &Tree) -> Problem {
        if root.to_value(false)["kind"] == "ConfigMap" {
            return Problem::new(&root.place, "this is a ConfigMap; the policy is the text under its `data`");
        }
        self.missing(root, &format!("the policy needs actions, such as {ACTIONS_EXAMPLE}"))
    }

    /// A key is often missing because it is misspelt, so the latest warning inside the map comes along.
    fn missing(&self, map: &Tree, message: &str) -> Problem {
        match self.warnings.iter().rfind(|warning| warning.place.line >= map.place.line) {
            Some(warning) => Problem::new(&warning.place, format!("{message}: {}", warning.message)),
            None => Problem::new(&map.place, message),
        }
    }

    fn named(&self, map: &Tree, value: Option<&Tree>, what: &str, key: &str) -> Result<Named, Problem> {
        let value = value.ok_or_else(|| self.missing(map, &format!("{what} needs a `{key}`")))?;
        Ok(Named { name: value.text(key)?, place: value.place.clone() })
    }

    /// The values of a map's known keys. The others get a warning.
    fn pick<'a, const N: usize>(
        &mut self,
        map: &'a Tree,
        what: &str,
        keys: [&str; N],
    ) -> Result<[Option<&'a Tree>; N], Problem> {
        let fields = map.fields(what)?;
        let unknown = fields.iter().filter(|field| !keys.contains(&field.key.as_str()));
        self.warnings.extend(unknown.map(|field| Problem::unknown(&field.place, "key", &field.key, &keys)));
        Ok(keys.map(|key| fields.iter().find(|field| field.key == key).map(|field| &field.value)))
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
        self.each(plugins, "plugins", Self::plugin)
    }

    fn plugin(&mut self, plugin: &Tree) -> Result<PluginEntry, Problem> {
        let (mut name, mut arguments, mut switches) = (None, None, Switches::default());
        for field in plugin.fields("a plugin").map_err(|_| plugin.mistyped("a plugin", "a map such as `name: gang`"))? {
            match (field.key.as_str(), switches.by_key(&field.key)) {
                ("name", _) => name = Some(&field.value),
                ("arguments", _) => arguments = Some(&field.value),
                (key, Some(switch)) => *switch = field.value.boolean(key)?,
                (key, None) => {
                    let known = [&["name", "arguments"], Switches::KEYS].concat();
                    self.warnings.push(Problem::unknown(&field.place, "key", key, &known));
                }
            }
        }
        let Named { name, place } = self.named(plugin, name, "a plugin", "name")?;
        Ok(PluginEntry { arguments: Arguments::new(&place, "arguments", arguments)?, name, place, switches })
    }

    fn configuration(&mut self, entry: &Tree) -> Result<ActionEntry, Problem> {
        let [name, arguments] = self.pick(entry, "a configuration", ["name", "arguments"])?;
        let Named { name, place } = self.named(entry, name, "a configuration", "name")?;
        Ok(ActionEntry { arguments: Arguments::new(&place, "arguments", arguments)?, name, place })
    }

    fn discovery(&mut self, entry: &Tree) -> Result<TopologyDiscovery, Problem> {
        let what = "a discovery entry";
        let [source, enabled, config, ..] =
            self.pick(entry, what, ["source", "enabled", "config", "interval", "credentials"])?;
        let Named { name: source, place } = self.named(entry, source, what, "source")?;
        let enabled = enabled.map_or(Ok(false), |enabled| enabled.boolean("enabled"))?;
        let mut types = Vec::new();
        if source == "label"
            && let Some(config) = config
            && let [Some(listed)] = self.pick(config, "config", ["networkTopologyTypes"])?
        {
            for field in listed.fields("networkTopologyTypes")? {
                let node_labels = self.each(Some(&field.value), "a topology type", |reader, tier| {
                    let [label] = reader.pick(tier, "a topology tier", ["nodeLabel"])?;
                    Ok(reader.named(tier, label, "a topology tier", "nodeLabel")?.name)
                })?;
                types.push(TopologyType { name: field.key.clone(), place: field.place.clone(), node_labels });
            }
        }
        Ok(TopologyDiscovery { source, place, enabled, types })
    }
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
