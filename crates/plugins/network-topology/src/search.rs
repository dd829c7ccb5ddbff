//! Which domains a job or a sub-group may take, and in what order.

use std::cmp::Reverse;

use basalt_api::{Kind, NetworkTopologySpec, closest};
use basalt_model::Model;
use basalt_session::{Domain, DomainQuery, QueueingHint, Reason, rank_of_share};

use crate::room::{Room, Rooms};
use crate::tree::Tree;

pub(crate) const NAME: &str = "network-topology";

pub(crate) fn domains(
    tree: &Tree,
    rooms: &mut Rooms,
    model: &Model,
    query: &DomainQuery<'_>,
) -> Result<Vec<Domain>, Reason> {
    let scope = query.within.and_then(|domain| tree.find(&domain.name)).unwrap_or(tree.root());
    let soft = query.limit.is_soft();
    if !soft {
        check_tier_name(tree, query.limit)?;
    }
    // A pod on a deleted node is about to go, and ties nobody down.
    let anchor = query.anchors.iter().filter_map(|node| tree.home(*node)).reduce(|one, other| tree.meet(one, other));

    let mut found: Vec<usize> = match anchor {
        Some(_) => tree.upwards(anchor).take_while(|index| tree.meet(*index, scope) == scope).collect(),
        None if scope == tree.root() => (0..scope).collect(),
        None => tree.downwards(scope).map(|(index, _)| index).collect(),
    };
    found.retain(|index| {
        let is_allowed = *index != tree.root() && (soft || is_within(tree, *index, query.limit));
        is_allowed && !(soft && *index == scope) && adds_nodes(tree, *index)
    });
    if found.is_empty() && !soft {
        return Err(no_domain(query, anchor));
    }

    let room = rooms.measure(tree, model, query);
    if query.needs_free_room {
        found.retain(|index| room.slots[*index].most >= room.needed && query.request.fits_in(&room.free[*index]));
        if anchor.is_none() {
            found.sort_by_cached_key(|index| tightness(tree, model, &room, *index));
        }
    } else {
        found.sort_unstable_by_key(|index| (tree.switches[*index].tier, Reverse(room.slots[*index].likely), *index));
    }
    if soft {
        found.push(scope);
    }
    Ok(found.into_iter().map(|index| tree.domain(index)).collect())
}

/// False for an empty switch, and for one that only repeats a child, which is tried before it.
fn adds_nodes(tree: &Tree, index: usize) -> bool {
    let size = |index: usize| tree.switches[index].size;
    size(index) > 0 && tree.switches[index].children.iter().all(|child| size(*child) < size(index))
}

/// Lower is better: the lowest and tightest of the domains that can take all the job's pods, those that its
/// `minResources` announce included, and then the roomiest of the others. A used domain goes before an
/// empty one, and of equal fits the one in the fuller parent, so that what is whole stays whole.
fn tightness(tree: &Tree, model: &Model, room: &Room<'_>, index: usize) -> impl Ord + use<> {
    let (switch, slots, free) = (&tree.switches[index], room.slots[index].likely, &room.free[index]);
    let lacking = room.announced.beyond(free).dominant_share(&room.announced);
    let shortfall = (rank_of_share(lacking), room.wanted.saturating_sub(slots));
    let around = switch.parent.map(|parent| room.slots[parent].likely);
    let unused = rank_of_share(model.total.iter().map(|(resource, all)| free.approximate(resource) / all as f64).sum());
    (shortfall, switch.tier, room.used_nodes[index] == 0, slots, Reverse(switch.size), around, unused, index)
}

/// Trees differ in depth, so a tier's name is looked for on the switch itself and on those above it.
fn is_within(tree: &Tree, index: usize, limit: &NetworkTopologySpec) -> bool {
    let name = &limit.highest_tier_name;
    limit.highest_tier_allowed.is_none_or(|highest| tree.switches[index].tier <= highest)
        && (name.is_empty() || tree.upwards(Some(index)).any(|above| tree.switches[above].tier_name == *name))
}

fn check_tier_name(tree: &Tree, limit: &NetworkTopologySpec) -> Result<(), Reason> {
    let name = &limit.highest_tier_name;
    if name.is_empty() || tree.has_tier_named(name) {
        return Ok(());
    }
    let mut known: Vec<&str> = tree.hypernodes().iter().map(|switch| switch.tier_name.as_str()).collect();
    known.dedup();
    let advice = closest(name, &known).map(|near| format!("; did you mean {near:?}?")).unwrap_or_default();
    Err(waiting(format!("no HyperNode has the tier name {name:?}{advice}")))
}

/// `anchor` is the lowest switch above the pods that have a node.
fn no_domain(query: &DomainQuery<'_>, anchor: Option<usize>) -> Reason {
    let NetworkTopologySpec { highest_tier_allowed, highest_tier_name, .. } = query.limit;
    let tier = highest_tier_allowed.map(|tier| format!(" of tier {tier} or lower")).unwrap_or_default();
    let named = if highest_tier_name.is_empty() { String::new() } else { format!(" within one {highest_tier_name:?}") };
    let within = query.within.map(|domain| format!(" inside {}", domain.name)).unwrap_or_default();
    let what = if anchor.is_some() { "all the pods that already have a node" } else { "any node" };
    waiting(format!("no HyperNode{tier}{named}{within} holds {what}"))
}

pub(crate) fn no_tree(model: &Model, limit: &NetworkTopologySpec) -> Reason {
    waiting(match (model.objects.unlistable(Kind::HyperNode), limit.highest_tier_name.as_str()) {
        (Some(error), _) => format!("the topology limit is hard, and basalt may not list hypernodes: {error}"),
        (None, "") => "the topology limit is hard, and there is no HyperNode".to_owned(),
        (None, name) => format!("no HyperNode has the tier name {name:?}, as there is no HyperNode at all"),
    })
}

fn waiting(text: String) -> Reason {
    Reason::text(NAME, text).woken_by(QueueingHint::DOMAINS)
}
