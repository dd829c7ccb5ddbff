//! The flags that say which pods and nodes a scheduler takes.

use std::collections::BTreeMap;

use basalt_api::Text;
use basalt_engine::Settings;

#[derive(Clone, Debug, clap::Args)]
pub struct Scope {
    /// Schedule the pods with this schedulerName; repeat for several [default: basalt, volcano, and pods with none]
    #[arg(long, value_name = "NAME")]
    scheduler_name: Vec<Text>,

    /// The queue of pods that name none [default: default]
    #[arg(long, value_name = "NAME")]
    default_queue: Option<Text>,

    /// Use only the nodes with this label
    #[arg(long, value_name = "KEY:VALUE", value_delimiter = ',', value_parser = label)]
    node_selector: Vec<(Text, Text)>,

    /// Provisioners whose volumes take no attach slot
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    ignored_provisioners: Vec<Text>,

    /// Turn feature gates on or off
    #[arg(long, value_name = "NAME=true", value_delimiter = ',', value_parser = gate)]
    feature_gates: Vec<(Text, bool)>,
}

impl Scope {
    pub fn settings(&self) -> Settings {
        let mut scheduler_names = self.scheduler_name.clone();
        if scheduler_names.is_empty() {
            scheduler_names = default_scheduler_names();
        } else if scheduler_names.iter().any(|name| name == "default-scheduler") {
            scheduler_names.push(Text::default());
        }
        let gates: BTreeMap<Text, bool> = self.feature_gates.iter().cloned().collect();
        let defaults = Settings::default();
        Settings {
            scheduler_names,
            default_queue: self.default_queue.clone().unwrap_or_else(|| defaults.default_queue.clone()),
            node_selector: self.node_selector.clone(),
            ignored_provisioners: self.ignored_provisioners.clone(),
            feature_gates: gates.into_iter().filter(|(_, is_on)| *is_on).map(|(name, _)| name).collect(),
            ..defaults
        }
    }
}

fn label(text: &str) -> Result<(Text, Text), &'static str> {
    let (key, value) = text.split_once([':', '=']).ok_or("write it as key:value")?;
    Ok((key.trim().into(), value.trim().into()))
}

fn gate(text: &str) -> Result<(Text, bool), &'static str> {
    const FORM: &str = "write it as Name=true or Name=false";
    let (name, value) = text.split_once('=').ok_or(FORM)?;
    Ok((name.trim().into(), value.trim().to_lowercase().parse().map_err(|_| FORM)?))
}

/// Whose pods are scheduled when the command line does not say. The empty name stands for pods that give none.
pub fn default_scheduler_names() -> Vec<Text> {
    ["basalt", "volcano", ""].map(Text::from).to_vec()
}
