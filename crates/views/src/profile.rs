//! How a running scheduler is set up. It publishes this in a ConfigMap, so that commands answer as it would.

use std::cmp::Reverse;

use basalt_api::{Object, ObjectRef, Settings, Text, Time};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::credentials::without_credentials;

/// The label that marks a ConfigMap as a profile. Its value is the version of the layout.
pub const PROFILE_LABEL: &str = "basalt.sh/profile";
const LAYOUT: &str = "1";

#[derive(Clone, Debug)]
pub struct Profile {
    /// The text of the policy in force.
    pub policy: String,
    pub settings: Settings,
    pub published: Time,
}

/// The outcome of [`Profile::find`].
#[derive(Debug, Default)]
pub struct FoundProfile {
    /// With the ConfigMap that holds it.
    pub profile: Option<(ObjectRef, Profile)>,
    pub warnings: Vec<String>,
}

/// The `settings` entry of the ConfigMap.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredSettings {
    scheduler_names: Vec<Text>,
    default_queue: Text,
    node_selector: Vec<(Text, Text)>,
    ignored_provisioners: Vec<Text>,
    priority_classes: bool,
    storage_capacity: bool,
    feature_gates: Vec<Text>,
    published: Time,
}

impl Profile {
    /// The name of its ConfigMap.
    pub fn name(&self) -> Text {
        format!("{}-profile", self.settings.scheduler_names.first().map_or("basalt", Text::as_str)).into()
    }

    /// The whole ConfigMap, which also serves as a merge patch. It leaves out the policy's credentials.
    pub fn manifest(&self, namespace: &str) -> Value {
        let settings = self.settings.clone();
        let stored = StoredSettings {
            scheduler_names: settings.scheduler_names,
            default_queue: settings.default_queue,
            node_selector: settings.node_selector,
            ignored_provisioners: settings.ignored_provisioners,
            priority_classes: settings.priority_classes,
            storage_capacity: settings.storage_capacity,
            feature_gates: settings.feature_gates,
            published: self.published,
        };
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"namespace": namespace, "name": self.name(), "labels": {PROFILE_LABEL: LAYOUT}},
            "data": {"policy": without_credentials(&self.policy), "settings": json!(stored).to_string()},
        })
    }

    /// `None` if the object is not marked as a profile.
    pub fn read(object: &Object) -> Option<Result<Self, String>> {
        let Object::Custom(config_map) = object else { return None };
        let layout = config_map.metadata.labels.get(PROFILE_LABEL)?;
        if layout != LAYOUT {
            return Some(Err(format!("its layout has version {layout:?}, and this release reads {LAYOUT:?}")));
        }
        Some(Self::from_data(&config_map.body["data"], &config_map.metadata.namespace))
    }

    fn from_data(data: &Value, namespace: &Text) -> Result<Self, String> {
        let entry = |key: &str| data[key].as_str().ok_or_else(|| format!("it has no entry {key:?}"));
        let stored: StoredSettings =
            serde_json::from_str(entry("settings")?).map_err(|error| format!("in its settings, {error}"))?;
        let mut settings = Settings { state_namespace: Some(namespace.clone()), ..Settings::default() };
        settings.scheduler_names = stored.scheduler_names;
        settings.default_queue = stored.default_queue;
        settings.node_selector = stored.node_selector;
        settings.ignored_provisioners = stored.ignored_provisioners;
        settings.priority_classes = stored.priority_classes;
        settings.storage_capacity = stored.storage_capacity;
        settings.feature_gates = stored.feature_gates;
        Ok(Self { policy: entry("policy")?.to_owned(), settings, published: stored.published })
    }

    /// The profile of a scheduler that answers to one of `names`, or to any name if there are none. Of several, it is
    /// the one with the most pods, and then the latest.
    pub fn find(objects: &[Object], names: &[Text]) -> FoundProfile {
        let (mut candidates, mut warnings) = (Vec::new(), Vec::new());
        for object in objects {
            match Self::read(object) {
                Some(Ok(profile)) if names.is_empty() || names.iter().any(|name| profile.answers_to(name)) => {
                    candidates.push((object.reference(), profile));
                }
                Some(Err(error)) => {
                    warnings.push(format!("cannot read the scheduler's ConfigMap {}: {error}", object.reference()));
                }
                Some(Ok(_)) | None => {}
            }
        }
        candidates.sort_by_cached_key(|(place, profile)| {
            let is_its_pod =
                |it: &&Object| matches!(it, Object::Pod(pod) if profile.answers_to(&pod.spec.scheduler_name));
            (Reverse((objects.iter().filter(is_its_pod).count(), profile.published)), place.clone())
        });
        let mut candidates = candidates.into_iter();
        let profile = candidates.next();
        for (place, other) in candidates {
            let names = other.settings.scheduler_names.join(", ");
            warnings.push(format!("left out the scheduler of ConfigMap {place}, which answers to {names}"));
        }
        FoundProfile { profile, warnings }
    }

    /// It follows "using" in a sentence.
    pub fn describe(&self, place: &ObjectRef) -> String {
        format!("the policy of scheduler {}, from ConfigMap {place}", self.settings.scheduler_names.join(", "))
    }

    fn answers_to(&self, name: &Text) -> bool {
        self.settings.scheduler_names.contains(name)
    }
}
