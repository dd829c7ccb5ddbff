//! The flags that say which pods and nodes a scheduler takes.

use basalt_api::Text;
use basalt_engine::Settings;
use clap::Args;

/// Whose pods count when nothing says. The empty name stands for pods that give none.
const USUAL_NAMES: [&str; 3] = ["basalt", "volcano", ""];

#[derive(Args)]
#[command(next_help_heading = "In place of the running scheduler's settings")]
pub(crate) struct ScopeFlags {
    /// Schedule the pods with this schedulerName; may be repeated [default: basalt, volcano, and pods with none]
    #[arg(long, value_name = "NAME")]
    pub(super) scheduler_name: Vec<Text>,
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

impl ScopeFlags {
    /// Each flag that is given replaces that setting.
    pub(super) fn settings_over(&self, published: Option<Settings>) -> Settings {
        let usual = || Settings { scheduler_names: USUAL_NAMES.map(Text::from).to_vec(), ..Settings::default() };
        let mut settings = published.unwrap_or_else(usual);
        if !self.scheduler_name.is_empty() {
            settings.scheduler_names.clone_from(&self.scheduler_name);
        }
        if settings.scheduler_names.iter().any(|name| name == "default-scheduler") {
            settings.scheduler_names.push(Text::default());
        }
        if let Some(queue) = &self.default_queue {
            settings.default_queue = queue.clone();
        }
        if !self.node_selector.is_empty() {
            settings.node_selector.clone_from(&self.node_selector);
        }
        if !self.ignored_provisioners.is_empty() {
            settings.ignored_provisioners.clone_from(&self.ignored_provisioners);
        }
        for (gate, is_on) in &self.feature_gates {
            settings.feature_gates.retain(|known| known != gate);
            if *is_on {
                settings.feature_gates.push(gate.clone());
            }
        }
        settings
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
