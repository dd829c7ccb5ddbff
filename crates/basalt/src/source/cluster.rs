//! Reading a live cluster, as far as the user's rights allow.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use basalt_api::{CONFIG_MAP, Event, Kind, Text};
use basalt_cluster::{Access, Api, Destination, Rate, Selection, list};
use basalt_engine::STORE_LABEL;
use basalt_views::PROFILE_LABEL;
use clap::Args;

#[derive(Args)]
pub(crate) struct ClusterFlags {
    /// The kubeconfig file [default: KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<String>,
    /// The kubeconfig's context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The API server's URL, in place of the kubeconfig's
    #[arg(long, value_name = "URL")]
    master: Option<String>,
}

impl ClusterFlags {
    pub(crate) async fn access(&self) -> Result<Access> {
        let [kubeconfig, context, master] = [&self.kubeconfig, &self.context, &self.master]
            .map(|flag| flag.as_deref().filter(|value| !value.is_empty()));
        Ok(Access::to(Destination { kubeconfig: kubeconfig.map(Path::new), context, master }).await?)
    }
}

/// A connection that only reads, and what is to be read through it.
pub(super) struct Reader {
    pub(super) api: Api,
    pub(super) selections: Vec<Selection>,
    /// The one that was asked for, or else the context's.
    pub(super) namespace: Text,
    /// Whether pods may be listed only there.
    pub(super) is_confined: bool,
}

impl Reader {
    pub(super) async fn connect(
        flags: &ClusterFlags,
        namespace: Option<&str>,
        selections: Vec<Selection>,
    ) -> Result<Self> {
        let access = flags.access().await?;
        let namespace = namespace.unwrap_or(access.namespace()).into();
        Ok(Self { api: access.connect(Rate::UNLIMITED, Arc::new(()))?, selections, namespace, is_confined: false })
    }

    /// Lists everything. If pods may not be listed everywhere, it keeps to one namespace from then on.
    pub(super) async fn list(&mut self) -> Result<Vec<Event>> {
        let events = list(&self.api, &self.selections).await?;
        if !events.iter().any(|event| matches!(event, Event::Unlistable { kind: Kind::Pod, .. })) {
            return Ok(events);
        }
        self.is_confined = true;
        self.selections.retain(|selection| selection.kind.namespaced());
        for selection in &mut self.selections {
            selection.namespace.get_or_insert_with(|| self.namespace.clone());
            selection.is_required = selection.kind == Kind::Pod;
        }
        Ok(list(&self.api, &self.selections).await?)
    }
}

/// Every object of the kinds, but of ConfigMaps only those that a scheduler has written.
pub(super) fn select(kinds: impl IntoIterator<Item = Kind>, state_namespace: Option<&Text>) -> Vec<Selection> {
    let ours = [PROFILE_LABEL, STORE_LABEL].map(|label| Selection {
        labels: Some(label.into()),
        namespace: state_namespace.cloned(),
        ..CONFIG_MAP.into()
    });
    kinds.into_iter().filter(|kind| *kind != CONFIG_MAP).map(Selection::from).chain(ours).collect()
}
