use std::ops::Range;

use basalt_api::{Kind, Text, Watch};
use futures::Stream;
use kube::core::ApiResource;
use kube::runtime::watcher;

use super::decode::Sighting;
use super::protobuf;

/// The server is asked to end each watch this soon, because that is how a dead connection is told from a quiet one.
const WATCH_SECONDS: Range<u32> = 20..30;

/// The objects of one kind that are to be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Selection {
    pub kind: Kind,
    /// Ignored for a kind without namespaces.
    pub namespace: Option<Text>,
    pub name: Option<Text>,
    /// A label selector, as kubectl takes it.
    pub labels: Option<Text>,
    /// Whether to wait, or to fail, while it is forbidden. Otherwise [`basalt_api::Event::Unlistable`] says so.
    pub is_required: bool,
}

impl From<Kind> for Selection {
    fn from(kind: Kind) -> Self {
        Self { kind, namespace: None, name: None, labels: None, is_required: false }
    }
}

impl From<Watch> for Selection {
    fn from(Watch { kind, only, is_required }: Watch) -> Self {
        let (namespace, name) = only.unzip();
        Self { kind, namespace, name, labels: None, is_required }
    }
}

impl Selection {
    /// Equal for selections of the same objects.
    pub(super) fn key(&self) -> Self {
        Self { is_required: false, ..self.clone() }
    }

    /// It must be polled within the scope of [`super::decode::KIND`].
    pub(super) fn watcher(
        &self,
        client: kube::Client,
        api_version: &str,
    ) -> impl Stream<Item = watcher::Result<watcher::Event<Sighting>>> + Send + use<> {
        let resource = ApiResource {
            group: self.kind.group().to_owned(),
            version: api_version.rsplit('/').next().unwrap_or_default().to_owned(),
            api_version: api_version.to_owned(),
            kind: self.kind.name().to_owned(),
            plural: self.kind.plural().to_owned(),
        };
        let client = protobuf::client_for(self.kind, client);
        let api = match &self.namespace {
            Some(namespace) if self.kind.namespaced() => kube::Api::namespaced_with(client, namespace, &resource),
            _ => kube::Api::all_with(client, &resource),
        };
        let config = watcher::Config {
            label_selector: self.labels.as_ref().map(Text::to_string),
            field_selector: self.name.as_ref().map(|name| format!("metadata.name={name}")),
            timeout: Some(fastrand::u32(WATCH_SECONDS)),
            ..watcher::Config::default()
        };
        watcher(api, config)
    }
}

/// As RBAC rules and kubectl spell it.
pub(crate) fn resource_name(kind: Kind) -> String {
    format!("{}.{}", kind.plural(), kind.group()).trim_end_matches('.').to_owned()
}
