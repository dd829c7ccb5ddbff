//! Which domains a job or a sub-group may take, and in what order.

use std::cmp::Reverse;

use basalt_api::{NetworkTopologySpec, closest};
use basalt_model::Model;
use basalt_session::{Domain, DomainQuery, QueueingHint, Reason};

use crate::NAME;
use crate::room::{Room, Rooms};
use crate::tree::Tree;

pub(crate) fn is_soft(limit: &NetworkTopologySpec) -> bool {
    limit.mode == "soft"
}

pub(crate) fn domains(
    tree: &Tree,
    rooms: &mut Rooms,
    model: &Model,
    query: &DomainQuery<'_>,
) -> Result<Vec<Domain>, Reason> {
    let scope = query.within.map_or(tree.root(), |domain| tree.find(domain));
    let soft = is_soft(query.limit);
    let highest = if soft { None } else { highest_tier(tree, query.limit)? };
    // A pod on a deleted node is about to go, and ties nobody down.
    let anchor = query.anchors.iter().filter_map(|node| tree.home(*node)).reduce(|one, other| tree.meet(one, other));

    let mut found: Vec<usize> = match anchor {
        Some(_) => tree.upwards(anchor).take_while(|index| tree.meet(*index, scope) == scope).collect(),
        None if scope == tree.root() => (0..scope).collect(),
        None => tree.downwards(scope).map(|(index, _)| index).collect(),
    };
    found.retain(|index| {
        let switch = &tree.switches[*index];
        let is_allowed = *index != tree.root() && highest.is_none_or(|highest| switch.tier <= highest);
        is_allowed && !(soft && *index == scope) && adds_nodes(tree, *index)
    });
    if found.is_empty() && !soft {
        return Err(no_domain(highest, query, anchor.is_some()));
    }

    let room = rooms.measure(tree, model, query);
    if query.needs_free_room {
        found.retain(|index| room.slots[*index].most >= room.needed && query.request.fits_in(&room.free[*index]));
        if anchor.is_none() {
            found.sort_by_cached_key(|index| tightness(tree, &room, *index));
        }
    } else {
        found.sort_unstable_by_key(|index| (tree.switches[*index].tier, Reverse(room.slots[*index].likely), *index));
    }
    found.extend(soft.then_some(scope));
    Ok(found.into_iter().map(|index| tree.switches[index].domain()).collect())
}

/// False for an empty switch, and for one that only repeats a child, which is tried before it.
fn adds_nodes(tree: &Tree, index: usize) -> bool {
    let size = |index: usize| tree.switches[index].nodes.nodes().len();
    size(index) > 0 && tree.switches[index].children.iter().all(|child| size(*child) < size(index))
}

/// Lower is better: the lowest and tightest of the domains that can take all the job's pods, and then the roomiest of
/// the others. Of equal fits the more used goes first, and then the one in the fuller parent, so that what is whole
/// stays whole.
fn tightness(tree: &Tree, room: &Room<'_>, index: usize) -> impl Ord + use<> {
    let (switch, slots) = (&tree.switches[index], room.slots[index].likely);
    let around = switch.parent.map(|parent| room.slots[parent].likely);
    (room.wanted.saturating_sub(slots), switch.tier, slots, Reverse(switch.nodes.nodes().len()), around, index)
}

/// The stricter of the number and the name. `None` allows any HyperNode.
fn highest_tier(tree: &Tree, limit: &NetworkTopologySpec) -> Result<Option<i64>, Reason> {
    let name = &limit.highest_tier_name;
    if name.is_empty() {
        return Ok(limit.highest_tier_allowed);
    }
    match tree.hypernodes().iter().find(|switch| switch.tier_name == *name) {
        Some(lowest) => Ok(Some(limit.highest_tier_allowed.map_or(lowest.tier, |number| number.min(lowest.tier)))),
        None => {
            let mut known: Vec<&str> = tree.hypernodes().iter().map(|switch| switch.tier_name.as_str()).collect();
            known.dedup();
            let advice = closest(name, &known).map(|near| format!("; did you mean {near:?}?")).unwrap_or_default();
            Err(waiting(format!("no HyperNode has the tier name {name:?}{advice}")))
        }
    }
}

fn no_domain(highest: Option<i64>, query: &DomainQuery<'_>, anchored: bool) -> Reason {
    let tier = highest.map(|tier| format!(" of tier {tier} or lower")).unwrap_or_default();
    let within = query.within.map(|domain| format!(" inside {}", domain.name)).unwrap_or_default();
    let what = if anchored { "all the pods that already have a node" } else { "any node" };
    waiting(format!("no HyperNode{tier}{within} holds {what}"))
}

pub(crate) fn no_tree(limit: &NetworkTopologySpec) -> Reason {
    waiting(match limit.highest_tier_name.as_str() {
        "" => "the topology limit is hard, and there is no HyperNode".to_owned(),
        name => format!("no HyperNode has the tier name {name:?}, as there is no HyperNode at all"),
    })
}

fn waiting(text: String) -> Reason {
    Reason::text(NAME, text).woken_by(QueueingHint::DOMAINS)
}
