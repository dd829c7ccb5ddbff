//! The flags that say which pods and nodes a scheduler takes.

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
}

impl Scope {
    pub fn settings(&self) -> Settings {
        let mut scheduler_names = self.scheduler_name.clone();
        if scheduler_names.is_empty() {
            scheduler_names = default_scheduler_names();
        } else if scheduler_names.iter().any(|name| name == "default-scheduler") {
            scheduler_names.push(Text::default());
        }
        let defaults = Settings::default();
        Settings {
            scheduler_names,
            default_queue: self.default_queue.clone().unwrap_or_else(|| defaults.default_queue.clone()),
            node_selector: self.node_selector.clone(),
            ignored_provisioners: self.ignored_provisioners.clone(),
            ..defaults
        }
    }
}

fn label(text: &str) -> Result<(Text, Text), &'static str> {
    let (key, value) = text.split_once([':', '=']).ok_or("write it as key:value")?;
    Ok((key.trim().into(), value.trim().into()))
}

/// Whose pods are scheduled when the command line does not say. The empty name stands for pods that give none.
pub fn default_scheduler_names() -> Vec<Text> {
    ["basalt", "volcano", ""].map(Text::from).to_vec()
}
