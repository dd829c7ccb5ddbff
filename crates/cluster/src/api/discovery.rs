//! Which kinds the server has, and in which version. Every account may ask.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use basalt_api::Kind;
use serde_json::Value;
use tokio::time::Instant;

use super::call::group_path;
use super::{Api, Call, Failure};

const GROUPS_PATH: &str = "/apis";
/// Most clusters lack a dozen of the kinds, and all of those are looked for again and again. They share the answers.
const FRESH_FOR: Duration = Duration::from_secs(2);

/// By path: when it was asked for, and the group versions or resources that it lists, if the answer had a list.
pub(super) type Catalogue = BTreeMap<String, (Instant, Option<BTreeSet<String>>)>;

impl Api {
    /// The first of the kind's versions that is served.
    pub(crate) async fn discover(&self, kind: Kind) -> Result<Option<&'static str>, Failure> {
        for api_version in kind.api_versions() {
            let has_group = kind.group().is_empty() || self.may_list(GROUPS_PATH, api_version).await?;
            if has_group && self.may_list(&group_path(api_version), kind.plural()).await? {
                return Ok(Some(api_version));
            }
        }
        Ok(None)
    }

    /// False only if the document at `path` surely lacks the entry.
    async fn may_list(&self, path: &str, entry: &str) -> Result<bool, Failure> {
        let mut catalogue = self.shared.catalogue.lock().await;
        if catalogue.get(path).is_none_or(|(asked, _)| asked.elapsed() >= FRESH_FOR) {
            let asked = Instant::now();
            let entries = match self.send(Call::get(path.to_owned())).await {
                Err(failure) if failure.status() == Some(404) && path != GROUPS_PATH => Some(BTreeSet::new()),
                answer => entries_of(&serde_json::from_slice(&answer?).unwrap_or_default()),
            };
            catalogue.insert(path.to_owned(), (asked, entries));
        }
        Ok(catalogue.get(path).and_then(|(_, entries)| entries.as_ref()).is_none_or(|entries| entries.contains(entry)))
    }

    /// False only if the server says that it lacks the kind.
    pub async fn serves(&self, kind: Kind) -> bool {
        self.discover(kind).await != Ok(None)
    }

    /// What a failed list of `kind` says about the kind itself. Authorization comes first, so an absent kind may read
    /// as forbidden.
    pub(crate) async fn diagnose(&self, kind: Kind, failure: &Failure) -> Diagnosis {
        let is_optional = kind.may_be_absent() || kind.group() == "resource.k8s.io";
        if !is_optional || !matches!(failure.status(), Some(403 | 404)) {
            return Diagnosis::Served;
        }
        match self.discover(kind).await {
            Ok(Some(api_version)) if api_version != self.version_of(kind) => Diagnosis::Moved(api_version),
            Ok(None) => Diagnosis::Absent,
            Ok(Some(_)) | Err(_) => Diagnosis::Served,
        }
    }
}

pub(crate) enum Diagnosis {
    /// The failure has another cause.
    Served,
    /// It is served in this other version.
    Moved(&'static str),
    Absent,
}

fn entries_of(document: &Value) -> Option<BTreeSet<String>> {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    if let Some(groups) = document["groups"].as_array() {
        let versions = groups.iter().filter_map(|group| group["versions"].as_array()).flatten();
        return Some(versions.filter_map(|version| text(&version["groupVersion"])).collect());
    }
    Some(document["resources"].as_array()?.iter().filter_map(|resource| text(&resource["name"])).collect())
}
