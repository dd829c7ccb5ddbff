//! Whether a node can give every claim of a pod its volume.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use basalt_api::{Kind, PersistentVolume, Quantity, Text};
use basalt_model::{Model, Node, NodeId, fingerprint};
use basalt_session::{Probe, QueueingHint, Reason, Role, Scoring, Verdict};
use basalt_storage::{FewNodes, Zones, claim_class, hint, provisions, stock};
use smallvec::SmallVec;

use crate::needs::{Need, Needs, Want};
use crate::scores::Shape;
use crate::supply::{Supply, growth};
use crate::{NAME, released, restrictions};

const WRONG_AFFINITY: &str = "node(s) didn't match PersistentVolume's node affinity";
const NO_VOLUME: &str = "node(s) didn't find available persistent volumes to bind";
const NO_CAPACITY: &str = "node(s) did not have enough free storage";

/// For each need in turn, the volume that it takes from the stock.
pub(crate) type Picks<'a> = SmallVec<[Option<&'a Arc<PersistentVolume>>; 2]>;

/// Fails with the need that the node cannot meet, and why.
pub(crate) fn assign<'n, 'a>(needs: &'n [Need<'a>], node: &Node) -> Result<Picks<'a>, (&'n Need<'a>, &'static str)> {
    let mut picks = Picks::new();
    for need in needs {
        let is_taken = |name: &Text| picks.iter().flatten().any(|picked| picked.metadata.name == *name);
        let pick = match &need.want {
            Want::Bound(volume) if !stock::has_affinity_for(volume, node) => Err(WRONG_AFFINITY),
            Want::Matched(volume) if !stock::reaches(volume, node) => Err(NO_VOLUME),
            Want::Provisioned(site, provisioner) if !(site.contains(node) && provisioner.serves(node)) => {
                Err(NO_VOLUME)
            }
            Want::Open(search, provisioner) => match search.best(node, is_taken) {
                None if !provisioner.serves(node) => Err(NO_VOLUME),
                None if !provisioner
                    .has_room(node, stock::request(need.claim), || drawn_before(need, needs, &picks)) =>
                {
                    Err(NO_CAPACITY)
                }
                pick => Ok(pick),
            },
            _ => Ok(None),
        };
        picks.push(pick.map_err(|why| (need, why))?);
    }
    Ok(picks)
}

/// What the pod's earlier claims take from the pool of the need's class.
fn drawn_before(need: &Need<'_>, needs: &[Need<'_>], picks: &Picks<'_>) -> Quantity {
    let new =
        needs.iter().zip(picks).filter(|(earlier, pick)| matches!(earlier.want, Want::Open(..)) && pick.is_none());
    let of_class = new.map(|(earlier, _)| earlier.claim).filter(|claim| claim_class(claim) == claim_class(need.claim));
    of_class.map(stock::request).fold(Quantity::ZERO, Quantity::saturating_add)
}

pub(crate) struct Fit<'a> {
    supply: &'a Supply,
    needs: Needs<'a>,
    shape: Option<&'a Shape>,
    /// The few nodes that a volume, a small stock or a selected node leaves.
    only: Option<FewNodes>,
}

impl<'a> Fit<'a> {
    /// `None` if all nodes are alike to the pod's claims.
    pub(crate) fn new(
        model: &Model,
        supply: &'a Supply,
        mut needs: Needs<'a>,
        shape: Option<&'a Shape>,
    ) -> Option<Self> {
        needs.retain(|need| match &need.want {
            Want::Bound(volume) => stock::affinity(volume).is_some(),
            Want::Open(_, provisioner) => shape.is_some() || !provisioner.is_unlimited(),
            _ => true,
        });
        let shape = shape.filter(|_| needs.iter().any(|need| matches!(need.want, Want::Open(..))));
        let only = needs.iter().find_map(|need| match &need.want {
            Want::Bound(volume) | Want::Matched(volume) => supply.nodes.few(&stock::anchors(volume)),
            Want::Provisioned(site, _) if site.segment.is_none() => {
                Some(model.node_named(&site.node).into_iter().collect())
            }
            Want::Open(search, provisioner) if !provisions(provisioner.class) => supply.nodes.few_for(search.places()),
            _ => None,
        });
        (!needs.is_empty()).then_some(Self { supply, needs, shape, only })
    }

    fn is_settled(&self) -> bool {
        self.needs.iter().all(|need| matches!(need.want, Want::Bound(_)))
    }
}

/// What the need asks of a node, without the claim's name.
impl Hash for Need<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(&self.want).hash(state);
        let spec = &self.claim.spec;
        match &self.want {
            Want::Bound(volume) => stock::affinity_key(volume).hash(state),
            Want::Settling(_) => {}
            Want::Matched(volume) => (stock::affinity_key(volume), Zones::of(volume)).hash(state),
            Want::Provisioned(site, _) => (site, claim_class(self.claim)).hash(state),
            Want::Open(search, provisioner) if search.is_empty() && !provisioner.is_metered => {
                claim_class(self.claim).hash(state);
            }
            Want::Open(_, provisioner) => {
                (claim_class(self.claim), provisioner.is_metered, stock::request(self.claim)).hash(state);
                (&spec.access_modes, &spec.selector, &spec.volume_mode, &spec.volume_attributes_class_name).hash(state);
            }
        }
    }
}

impl Probe for Fit<'_> {
    fn key(&self) -> u64 {
        fingerprint((&self.needs, (!self.is_settled()).then_some(self.supply.epoch)))
    }

    fn anonymous_key(&self) -> Option<u64> {
        let mut key = fingerprint(&self.needs);
        for Need { claim, want, is_planned, .. } in &self.needs {
            if *is_planned || restrictions::is_for_one_pod(claim) {
                return None;
            }
            // A volume may yet appear that suits only some claims of the class.
            if matches!(want, Want::Open(..)) {
                key = fingerprint((key, &claim.spec));
            }
        }
        Some(key)
    }

    fn role(&self) -> Role {
        if self.is_settled() { Role::Local } else { Role::Global }
    }

    fn only(&self) -> Option<&[NodeId]> {
        self.only.as_deref()
    }

    fn check(&self, node: &Node) -> Verdict {
        let Err((need, why)) = assign(&self.needs, node) else { return Verdict::Fits };
        let reason = Reason::fixed(NAME, why);
        // Another placement of other pods might help, but no eviction does: a volume stays with its claim.
        let is_contested = match &need.want {
            Want::Open(_, provisioner) => self.supply.is_planned_on() || provisioner.is_drawn_on(),
            _ => need.is_planned,
        };
        if is_contested { Verdict::Full { reason, holders: Vec::new() } } else { Verdict::Never(reason) }
    }

    fn hints(&self, hints: &mut Vec<QueueingHint>) {
        for Need { name, claim, want, .. } in &self.needs {
            let class = claim_class(claim);
            hints.push(name.hint());
            if let Want::Bound(volume) | Want::Matched(volume) = want {
                hints.push(hint(NAME, Kind::PersistentVolume, &volume.metadata.name));
            }
            if !matches!(want, Want::Bound(_)) {
                hints.extend([released(name), hint(NAME, Kind::StorageClass, class)]);
            }
            if let Want::Open(_, provisioner) = want {
                hints.push(growth(Kind::PersistentVolume, class));
                if provisioner.is_metered {
                    let driver = hint(NAME, Kind::CsiDriver, &provisioner.class.provisioner);
                    hints.extend([growth(Kind::CsiStorageCapacity, class), driver]);
                }
            }
        }
    }

    fn scoring(&self) -> Scoring {
        self.shape.map_or(Scoring::None, |shape| Scoring::Relative { weight: shape.weight, normalise: |raw, _, _| raw })
    }

    fn score(&self, node: &Node) -> f64 {
        let (Some(shape), Ok(picks)) = (self.shape, assign(&self.needs, node)) else { return 0.0 };
        let matched = self.needs.iter().zip(picks).filter_map(|(need, pick)| Some((need.claim, pick?)));
        let (asked, given) = matched.fold((0.0, 0.0), |(asked, given), (claim, volume)| {
            (asked + stock::request(claim).whole() as f64, given + stock::capacity(volume).whole() as f64)
        });
        if given > 0.0 { shape.score(100.0 * asked / given) } else { 0.0 }
    }
}
