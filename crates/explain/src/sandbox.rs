//! An engine that knows the cluster, and forks of it to try things on.

use std::time::{Duration, Instant};

use basalt_api::{Kind, Named, Object, Place, Policy, Problem, Time};
use basalt_engine::Engine;
use basalt_fake_cluster::FakeCluster;
use basalt_model::Model;
use basalt_views::Views;

use crate::change::Change;
use crate::error::Error;
use crate::situation::Situation;

pub struct Sandbox<'a> {
    pub(crate) situation: &'a Situation,
    pub(crate) policy: Policy,
    /// Every pod is where it was found.
    pub(crate) present: FakeCluster,
    pub(crate) deadline: Deadline,
}

/// When searches and forecasts give up, and answer with what they have.
#[derive(Clone, Copy, Default)]
pub(crate) struct Deadline(Option<Instant>);

impl Deadline {
    pub(crate) fn has_passed(self) -> bool {
        self.0.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// For the first of two pieces of work.
    pub(crate) fn halved(self) -> Self {
        let now = Instant::now();
        Self(self.0.map(|deadline| now + deadline.saturating_duration_since(now) / 2))
    }
}

impl<'a> Sandbox<'a> {
    pub fn new(situation: &'a Situation) -> Result<Self, Error> {
        let policy = situation.policy.parse()?;
        let engine = || Engine::new(&policy, situation.settings.clone());
        let switches = network_tree(engine()?, situation.objects.iter(), situation.now)?;
        let others = situation.objects.iter().filter(|object| object.kind() != Kind::HyperNode).cloned();
        let mut present = FakeCluster::new(engine()?, switches.into_iter().chain(others), situation.now);
        for event in &situation.undecodable {
            present.apply_event(event.clone());
        }
        present.take_stock();
        Ok(Self { situation, policy, present, deadline: Deadline::default() })
    }

    /// Limits the real time that all further questions take together.
    pub fn within(self, limit: Duration) -> Self {
        Self { deadline: Deadline(Instant::now().checked_add(limit)), ..self }
    }

    /// What is doubtful about the policy.
    pub fn warnings(&self) -> &[Problem] {
        self.present.engine().warnings()
    }

    pub fn views(&self) -> Views {
        self.present.engine().views()
    }

    pub(crate) fn model(&self) -> &Model {
        self.present.engine().model()
    }

    /// What the engine makes of the cluster at this instant.
    pub(crate) fn settled(&self) -> Result<FakeCluster, Error> {
        self.trial(&[])
    }

    /// The same after the changes.
    pub(crate) fn trial(&self, changes: &[Change]) -> Result<FakeCluster, Error> {
        let mut policy = self.policy.clone();
        for change in changes {
            if let Change::AddAction(name) = change {
                policy.actions.push(Named { name: name.clone(), place: Place::default() });
            }
        }
        let mut cluster = self.present.fork(&policy)?;
        apply_all(&mut cluster, &policy, changes)?;
        cluster.settle()?;
        Ok(cluster)
    }
}

/// New nodes are in their racks before any pod is placed on them.
pub(crate) fn apply_all(cluster: &mut FakeCluster, policy: &Policy, changes: &[Change]) -> Result<(), Error> {
    for change in changes {
        change.apply(cluster)?;
    }
    if changes.iter().any(|change| matches!(change, Change::Create(it) if it["kind"] == Kind::Node.name())) {
        let engine = Engine::new(policy, cluster.engine().settings().clone())?;
        cluster.apply_all(network_tree(engine, cluster.objects(), cluster.now())?);
    }
    Ok(())
}

/// The HyperNodes, with those that the nodes' labels describe. They are built apart, where no pod can be placed meanwhile.
fn network_tree<'a>(
    engine: Engine,
    objects: impl Iterator<Item = &'a Object>,
    now: Time,
) -> Result<Vec<Object>, Error> {
    let network = objects.filter(|object| matches!(object.kind(), Kind::Node | Kind::HyperNode));
    let mut cluster = FakeCluster::new(engine, network.cloned(), now);
    cluster.settle()?;
    Ok(cluster.objects().filter(|object| object.kind() == Kind::HyperNode).cloned().collect())
}
