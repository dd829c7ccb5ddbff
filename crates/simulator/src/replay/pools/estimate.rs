//! How an autoscaler judges which nodes waiting pods need: first fit, by size, labels, taints and volumes.

use basalt_api::{Kind, Labels, NodeSelector, Object, ObjectRef, Pod, Taint, Text};
use basalt_fake_cluster::FakeCluster;
use basalt_model::{Resources, effective_request};

use super::spec::PoolSpec;

#[derive(Clone)]
pub(super) struct Berth<'a> {
    /// Empty for a node that is not ordered yet.
    pub(super) name: Text,
    pub(super) state: BerthState,
    /// Whether a waiting pod counts on it.
    pub(super) is_wanted: bool,
    labels: &'a Labels,
    taints: &'a [Taint],
    free: Resources,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum BerthState {
    Up,
    Starting,
    /// It should be bought from the pool with this number.
    Missing(usize),
}

#[derive(Clone)]
pub(super) struct Estimate<'a> {
    pub(super) berths: Vec<Berth<'a>>,
    cluster: &'a FakeCluster,
    /// Each pool, and how many more nodes it may have.
    pools: Vec<(&'a PoolSpec, usize)>,
}

impl<'a> Estimate<'a> {
    pub(super) fn new(cluster: &'a FakeCluster, pools: Vec<(&'a PoolSpec, usize)>) -> Self {
        let nodes = cluster.engine().model().nodes.values().filter(|node| node.spec.is_usable());
        let berths = nodes.map(|node| Berth {
            name: node.name.clone(),
            state: BerthState::Up,
            is_wanted: false,
            labels: &node.spec.labels,
            taints: &node.spec.taints,
            free: node.free.clone(),
        });
        Self { berths: berths.collect(), cluster, pools }
    }

    pub(super) fn add_starting(&mut self, name: Text, pool: &'a PoolSpec) {
        self.berths.push(Berth { name, ..Berth::of(pool, BerthState::Starting) });
    }

    /// Counts the pod on the first node that takes it, or on a new one of the first pool that does.
    pub(super) fn place(&mut self, pod: &Pod) -> Option<BerthState> {
        let (request, volumes) = (effective_request(pod), self.volume_places(pod));
        let takes = |berth: &Berth<'_>| request.fits_in(&berth.free) && berth.suits(pod, &volumes);
        let position = self.berths.iter().position(takes).or_else(|| {
            let open = self.pools.iter().enumerate().filter(|(_, (_, headroom))| *headroom > 0);
            let mut offers = open.map(|(number, (pool, _))| (number, Berth::of(pool, BerthState::Missing(number))));
            let (number, berth) = offers.find(|(_, berth)| takes(berth))?;
            self.pools[number].1 -= 1;
            self.berths.push(berth);
            Some(self.berths.len() - 1)
        })?;
        let berth = &mut self.berths[position];
        berth.free -= &request;
        berth.is_wanted = true;
        Some(berth.state)
    }

    /// Where the pod's bound volumes can be reached.
    fn volume_places(&self, pod: &Pod) -> Vec<&'a NodeSelector> {
        let get = |kind, namespace: &Text, name: &Text| {
            self.cluster.object(&ObjectRef::named(kind, namespace.clone(), name.clone()))
        };
        let claims = pod.spec.volumes.iter().filter_map(|volume| volume.persistent_volume_claim.as_ref());
        let places = claims.filter_map(|source| {
            let claim = get(Kind::PersistentVolumeClaim, &pod.metadata.namespace, &source.claim_name)?;
            let Object::PersistentVolumeClaim(claim) = claim else { return None };
            let volume = get(Kind::PersistentVolume, &Text::default(), &claim.spec.volume_name)?;
            let Object::PersistentVolume(volume) = volume else { return None };
            volume.spec.node_affinity.as_ref()?.required.as_ref()
        });
        places.collect()
    }
}

impl<'a> Berth<'a> {
    fn of(pool: &'a PoolSpec, state: BerthState) -> Self {
        let (labels, taints) = (&pool.node.metadata.labels, &pool.node.spec.taints);
        Self { name: Text::default(), state, is_wanted: false, labels, taints, free: pool.room() }
    }

    fn suits(&self, pod: &Pod, volumes: &[&NodeSelector]) -> bool {
        let affinity = pod.spec.affinity.as_ref().and_then(|all| all.node_affinity.as_ref()?.required.as_ref());
        let mut barriers = self.taints.iter().filter(|taint| taint.effect != "PreferNoSchedule");
        self.labels.includes(&pod.spec.node_selector)
            && volumes.iter().copied().chain(affinity).all(|selector| selector.matches(&self.name, self.labels))
            && barriers.all(|taint| pod.spec.tolerations.iter().any(|toleration| toleration.tolerates(taint)))
    }
}
