//! Which kinds the server has, and in which version. Every account may ask.

use basalt_api::Kind;
use serde_json::Value;

use super::call::group_path;
use super::{Api, Call, Failure};

impl Api {
    /// The first of the kind's versions that is served.
    pub(crate) async fn discover(&self, kind: Kind) -> Result<Option<&'static str>, Failure> {
        for api_version in kind.api_versions() {
            let group: Value = match self.send(Call::get(group_path(api_version))).await {
                Err(failure) if failure.status() == Some(404) => continue,
                answer => serde_json::from_slice(&answer?).unwrap_or_default(),
            };
            let resources = group["resources"].as_array();
            if resources.is_none_or(|served| served.iter().any(|resource| resource["name"] == kind.plural())) {
                return Ok(Some(api_version));
            }
        }
        Ok(None)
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
