//! Where objects come from.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use basalt_api::{Event, Object, Time};
use basalt_cluster::{Access, Rate, list_all};
use basalt_engine::Engine;
use basalt_explain::Situation;
use basalt_simulator::{Output, Scope, latest_time, read_manifests, read_policy};
use basalt_terminal::printable;
use clap::Args;

/// A cluster, or manifests that stand for one.
#[derive(Args)]
pub(crate) struct Source {
    /// Read manifests in place of a cluster: a file, a folder or -; may be repeated
    #[arg(short, long, visible_alias = "snapshot", value_name = "PATH", conflicts_with_all = ["kubeconfig", "master"])]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Source {
    pub(crate) fn objects(&self) -> Result<Vec<Object>> {
        if self.filename.is_empty() { self.cluster.objects() } else { Ok(read_manifests(&self.filename)?) }
    }
}

/// The flags of the commands that ask the engine about a cluster.
#[derive(Args)]
pub(crate) struct Inquiry {
    #[command(flatten)]
    source: Source,
    /// The policy file [default: the built-in policy]
    #[arg(long, value_name = "FILE")]
    scheduler_conf: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
    /// The form of the answer
    #[arg(short, long, value_enum, default_value_t = Output::Table)]
    pub(crate) output: Output,
}

impl Inquiry {
    pub(crate) fn situation(&self) -> Result<Situation> {
        let (policy, settings) = (read_policy(self.scheduler_conf.as_deref())?, self.scope.settings());
        for warning in Engine::new(&policy, settings.clone())?.warnings() {
            eprintln!("warning: {}", printable(&warning.to_string()));
        }
        let objects = self.source.objects()?;
        let now = if self.source.filename.is_empty() {
            Time(0) + Duration::from_secs(UNIX_EPOCH.elapsed()?.as_secs())
        } else {
            latest_time(&objects)
        };
        Ok(Situation { objects, policy, settings, now })
    }
}

#[derive(Args)]
pub(crate) struct ClusterFlags {
    /// The kubeconfig file [default: KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<String>,
    /// The API server's URL, in place of the kubeconfig's
    #[arg(long, value_name = "URL")]
    master: Option<String>,
}

impl ClusterFlags {
    pub(crate) async fn access(&self) -> Result<Access> {
        let [kubeconfig, master] =
            [&self.kubeconfig, &self.master].map(|flag| flag.as_deref().filter(|value| !value.is_empty()));
        Ok(Access::find(kubeconfig.map(Path::new), master).await?)
    }

    /// Everything that scheduling reads, without writing anything. Undecodable objects are logged and left out.
    fn objects(&self) -> Result<Vec<Object>> {
        let list = async { Ok(list_all(&self.access().await?.connect(Rate::UNLIMITED, Arc::new(()))?).await?) };
        let mut objects = Vec::new();
        for event in crate::block_on(list)? {
            match event {
                Event::Applied(object) => objects.push(object),
                Event::Undecodable { object, error, .. } => {
                    tracing::warn!(kind = %object.kind, name = object.to_string(), error, "cannot decode an object");
                }
                Event::Deleted(_) | Event::Unlistable { .. } | Event::Listed(_) => {}
            }
        }
        Ok(objects)
    }
}
