//! The policy and the settings under which to look at a cluster: the flags', or else its scheduler's own.

use std::path::Path;

use anyhow::Result;
use basalt_api::{Object, Policy, Text, TextFile};
use basalt_engine::{Engine, Settings};
use basalt_explain::PolicyText;
use basalt_views::Profile;

use super::scope::ScopeFlags;

pub(crate) struct Setup {
    pub(crate) policy: PolicyText,
    pub(crate) settings: Settings,
    pub(crate) warnings: Vec<String>,
}

/// Whether the objects are a real cluster's, which then has a scheduler whose policy matters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Provenance {
    Cluster,
    /// A cluster whose ConfigMaps may not be listed.
    GuardedCluster,
    Handwritten,
}

impl Provenance {
    /// Only an API server gives versions.
    pub(crate) fn of_files(objects: &[Object]) -> Self {
        let is_saved = objects.iter().any(|object| !object.metadata().resource_version.is_empty());
        if is_saved { Self::Cluster } else { Self::Handwritten }
    }
}

impl Setup {
    pub(crate) fn find(
        objects: &[Object],
        provenance: Provenance,
        given: Option<PolicyText>,
        scope: &ScopeFlags,
    ) -> Self {
        let found = Profile::find(objects, &scope.scheduler_name);
        let mut warnings = found.warnings;
        let (published_policy, published_settings) = match found.profile {
            Some((place, profile)) => {
                (Some(PolicyText { origin: profile.describe(&place), text: profile.policy }), Some(profile.settings))
            }
            None => (None, None),
        };
        let policy = given.or(published_policy).unwrap_or_else(|| {
            let advice = match provenance {
                Provenance::Cluster => Some("none has published one; give its file with --scheduler-conf"),
                Provenance::GuardedCluster => {
                    Some("you may not list ConfigMaps; give its --state-namespace, or its file with --scheduler-conf")
                }
                Provenance::Handwritten => None,
            };
            if let Some(advice) = advice {
                warnings.push(format!("this may be wrong, as the running scheduler's policy was not found: {advice}"));
            }
            PolicyText::built_in()
        });
        Self { policy, settings: scope.settings_over(published_settings), warnings }
    }
}

/// Checks it too, so that a fault shows before a large cluster has been read.
pub(crate) fn read_policy(path: &Path) -> Result<PolicyText> {
    let file = TextFile::read(path, &Policy::LIMITS)?;
    let policy = PolicyText { origin: file.origin.to_string(), text: file.text };
    Engine::new(&policy.parse()?, Settings::default())?;
    Ok(policy)
}

/// Says which policy and which names an answer rests on.
pub(crate) fn describe(policy: &str, settings: &Settings) -> String {
    let names: Vec<&str> = settings.scheduler_names.iter().map(Text::as_str).filter(|name| !name.is_empty()).collect();
    format!("using {policy}, for the pods of {}", names.join(", "))
}
