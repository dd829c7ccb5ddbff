//! What the command line decides about scheduling.

use jiff::tz::TimeZone;

use crate::Text;

#[derive(Clone, Debug)]
pub struct Settings {
    pub scheduler_names: Vec<Text>,
    pub default_queue: Text,
    /// A node is in the pool if it has any of these labels, or if there are none.
    pub node_selector: Vec<(Text, Text)>,
    pub ignored_provisioners: Vec<Text>,
    pub priority_classes: bool,
    pub storage_capacity: bool,
    /// The names of the feature gates that are on.
    pub feature_gates: Vec<Text>,
    /// Where the engine's state is stored, unless the policy says otherwise. With `None` it is kept in memory only.
    pub state_namespace: Option<Text>,
    /// For the times of day in the policy.
    pub time_zone: TimeZone,
    /// How many times a search for victims may change a node before it gives way. The default takes about 10 ms.
    pub search_slice: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            scheduler_names: vec!["basalt".into()],
            default_queue: "default".into(),
            node_selector: Vec::new(),
            ignored_provisioners: Vec::new(),
            priority_classes: true,
            storage_capacity: true,
            feature_gates: Vec::new(),
            state_namespace: None,
            time_zone: TimeZone::UTC,
            search_slice: 4000,
        }
    }
}
