//! From flags to a situation, once or as the cluster changes.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Result, ensure};
use basalt_api::{CONFIG_MAP, Event, Kind, Object, Text, Time};
use basalt_cluster::Feed;
use basalt_engine::Engine;
use basalt_explain::{PolicyText, Sight, Situation};
use basalt_manifests::{Manifests, latest_time, snapshot_kinds};
use basalt_terminal::listed;
use clap::Args;

use super::cluster::{ClusterFlags, Reader, select};
use super::mirror::{Contents, Mirror};
use super::scope::ScopeFlags;
use super::setup::{Provenance, Setup, read_policy};

/// How often a followed cluster is looked at for changes.
const GLANCE: Duration = Duration::from_millis(500);
/// Waits grow and timers run out while no object changes.
const LONGEST_STILLNESS: Duration = Duration::from_secs(15);

/// A cluster, or manifests that stand for one.
#[derive(Args)]
pub(crate) struct Source {
    /// Read manifests in place of a cluster: a file, a folder or -; may be repeated
    #[arg(short, long, visible_alias = "snapshot", value_name = "PATH")]
    #[arg(conflicts_with_all = ["kubeconfig", "context", "master"])]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    cluster: ClusterFlags,
    /// Where the scheduler keeps its policy and its state [default: wherever they are found]
    #[arg(long, value_name = "NAMESPACE")]
    state_namespace: Option<Text>,
}

/// The flags of the commands that ask the engine about a cluster.
#[derive(Args)]
pub(crate) struct Inquiry {
    #[command(flatten)]
    source: Source,
    /// The policy file [default: the running scheduler's, or else the built-in policy]
    #[arg(long, value_name = "FILE")]
    scheduler_conf: Option<PathBuf>,
    #[command(flatten)]
    scope: ScopeFlags,
}

pub(crate) struct Reading {
    pub(crate) situation: Situation,
    /// The one that was asked for, or else the context's. `None` for files, which have no context.
    pub(crate) namespace: Option<Text>,
}

impl Source {
    pub(crate) fn is_live(&self) -> bool {
        self.filename.is_empty()
    }

    /// Fails if pods may not be listed everywhere.
    pub(crate) async fn whole(&self) -> Result<Contents> {
        if !self.is_live() {
            return self.files();
        }
        let mut reader = self.reader(None, snapshot_kinds()).await?;
        for selection in &mut reader.selections {
            selection.is_required = matches!(selection.kind, Kind::Pod | Kind::Node);
        }
        Ok(Mirror::of(reader.list().await?).contents())
    }

    /// Only those that a scheduler has written, if it is a cluster.
    pub(crate) async fn config_maps(&self) -> Result<Vec<Object>> {
        if !self.is_live() {
            return Ok(self.files()?.objects);
        }
        let contents = Mirror::of(self.reader(None, []).await?.list().await?).contents();
        let place = self
            .state_namespace
            .as_ref()
            .map_or("everywhere; give the scheduler's --state-namespace".to_owned(), |it| format!("in namespace {it}"));
        ensure!(contents.unlistable.is_empty(), "you may not list ConfigMaps {place}");
        Ok(contents.objects)
    }

    fn files(&self) -> Result<Contents> {
        let mut objects = Manifests::read(&self.filename)?.objects;
        if let Some(namespace) = &self.state_namespace {
            objects.retain(|object| object.kind() != CONFIG_MAP || object.metadata().namespace == *namespace);
        }
        Ok(Contents { objects, ..Contents::default() })
    }

    async fn reader(&self, namespace: Option<&str>, kinds: impl IntoIterator<Item = Kind>) -> Result<Reader> {
        Reader::connect(&self.cluster, namespace, select(kinds, self.state_namespace.as_ref())).await
    }
}

/// The engine's own, and those that admit new pods.
fn kinds_for_trials() -> BTreeSet<Kind> {
    let mut kinds = basalt_engine::kinds();
    for kind in snapshot_kinds() {
        if !kinds.iter().any(|known| known.is_called(kind.api_version(), kind.name())) {
            kinds.insert(kind);
        }
    }
    kinds
}

impl Inquiry {
    pub(crate) fn is_live(&self) -> bool {
        self.source.is_live()
    }

    /// `namespace` is where to look if the user may not look everywhere.
    pub(crate) async fn read(&self, namespace: Option<&str>) -> Result<Reading> {
        let given = self.given_policy()?;
        if self.is_live() {
            let mut reader = self.source.reader(namespace, kinds_for_trials()).await?;
            let contents = Mirror::of(reader.list().await?).contents();
            return self.live_reading(&reader, contents, given);
        }
        let contents = self.source.files()?;
        let (provenance, now) = (Provenance::of_files(&contents.objects), latest_time(&contents.objects));
        Ok(Reading {
            situation: self.situation(contents, provenance, given, now),
            namespace: namespace.map(Text::from),
        })
    }

    /// Shows the cluster now, and again whenever it has changed, until `show` breaks off. Files are shown once.
    pub(crate) async fn follow(
        &self,
        namespace: Option<&str>,
        mut show: impl FnMut(Result<Reading>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        if !self.is_live() {
            return show(Ok(self.read(namespace).await?)).map(drop);
        }
        let given = self.given_policy()?;
        let mut reader = self.source.reader(namespace, kinds_for_trials()).await?;
        let first = Mirror::of(reader.list().await?).contents();
        if show(self.live_reading(&reader, first, given.clone()))?.is_break() {
            return Ok(());
        }
        let mirror = Arc::new(Mutex::new(Mirror::default()));
        let sink = mirror.clone();
        let feed = Feed::start(&reader.api, &reader.selections, move |events| {
            sink.lock().unwrap_or_else(PoisonError::into_inner).apply(events);
        });
        feed.synced().await;
        let (mut shown, mut shown_at) = (None, Instant::now());
        loop {
            let is_interrupted = feed.is_interrupted();
            let changed = {
                let mirror = mirror.lock().unwrap_or_else(PoisonError::into_inner);
                let state = Some((mirror.revision, is_interrupted));
                let is_due = std::mem::replace(&mut shown, state) != state || shown_at.elapsed() >= LONGEST_STILLNESS;
                is_due.then(|| mirror.contents())
            };
            if let Some(contents) = changed {
                let mut reading = self.live_reading(&reader, contents, given.clone());
                if let (Ok(reading), true) = (&mut reading, is_interrupted) {
                    let warning = "the API server does not answer, so this may be out of date";
                    reading.situation.warnings.insert(0, warning.to_owned());
                }
                if show(reading)?.is_break() {
                    return Ok(());
                }
                shown_at = Instant::now();
            }
            tokio::time::sleep(GLANCE).await;
        }
    }

    fn given_policy(&self) -> Result<Option<PolicyText>> {
        self.scheduler_conf.as_deref().map(read_policy).transpose()
    }

    fn live_reading(&self, reader: &Reader, contents: Contents, given: Option<PolicyText>) -> Result<Reading> {
        let now = Time::EPOCH + Duration::from_secs(UNIX_EPOCH.elapsed()?.as_secs());
        let unlistable = contents.unlistable.clone();
        let provenance =
            if unlistable.contains(&CONFIG_MAP) { Provenance::GuardedCluster } else { Provenance::Cluster };
        let mut situation = self.situation(contents, provenance, given, now);
        let watches = Engine::new(&situation.policy.parse()?, situation.settings.clone())?.needs().watches;
        let missing: Vec<_> =
            watches.iter().filter(|it| it.kind != CONFIG_MAP && unlistable.contains(&it.kind)).collect();
        let kinds = listed(missing.iter().map(|watch| watch.kind.plural()));
        let consequence = "so this is what the scheduler wrote on the pods, with no place in line, forecast or cure";
        if reader.is_confined {
            situation.sight = Sight::Partial { namespace: Some(reader.namespace.clone()) };
            situation.warnings = vec![format!("you may read only namespace {}, {consequence}", reader.namespace)];
        } else if missing.iter().any(|watch| watch.is_required) {
            situation.sight = Sight::Partial { namespace: None };
            situation.warnings = vec![format!("you may not list {kinds}, {consequence}")];
        } else if !missing.is_empty() {
            situation.warnings.push(format!("you may not list {kinds}, so their effects are left out"));
        }
        Ok(Reading { situation, namespace: Some(reader.namespace.clone()) })
    }

    fn situation(&self, contents: Contents, provenance: Provenance, given: Option<PolicyText>, now: Time) -> Situation {
        let Contents { objects, undecodable, evicted, .. } = contents;
        let Setup { policy, mut settings, mut warnings } = Setup::find(&objects, provenance, given, &self.scope);
        settings.state_namespace = settings.state_namespace.or_else(|| self.source.state_namespace.clone());
        for event in &undecodable {
            if let Event::Undecodable { object, error, .. } = event {
                warnings.push(format!("cannot read {} {object}: {error}", object.kind));
            }
        }
        Situation { objects, undecodable, evicted, policy, settings, now, sight: Sight::Whole, warnings }
    }
}
