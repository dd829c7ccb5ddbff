//! Racks, nodes and cards, coloured by who holds them.

mod tiles;

use std::collections::BTreeMap;

use basalt_api::Text;
use basalt_terminal::counted;
use basalt_views::{IdleCause, NodeView};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use tiles::{Colouring, Painter, is_idle_for};

use super::parts::{address, idle_cause, pager};
use crate::paging::Paged;
use crate::scene::Picture;

/// With more nodes than this, each rack is one tile.
const MOST_NODES: usize = 300;
const MOST_RACKS: usize = 400;
/// Nodes with neither a rack nor a zone are shown in runs of this length.
const RUN: usize = 64;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct MapQuery {
    colour: Option<Colouring>,
    rack: Option<Text>,
    idle: Option<IdleCause>,
    /// As `namespace/name`.
    job: Option<String>,
    offset: Option<usize>,
}

struct Rack<'a> {
    name: Text,
    nodes: Vec<&'a NodeView>,
}

struct Map<'a> {
    picture: &'a Picture,
    query: &'a MapQuery,
    colouring: Colouring,
}

pub(super) fn page(picture: &Picture, query: &MapQuery) -> Markup {
    let map = Map { picture, query, colouring: query.colour.unwrap_or_default() };
    let (racks, painter) = (map.racks(), Painter::new(picture, map.colouring));
    let opened =
        |rack: &Rack| address("/map", &MapQuery { rack: Some(rack.name.clone()), offset: None, ..query.clone() });
    let nodes: Vec<(&Text, &NodeView)> =
        racks.iter().flat_map(|it| it.nodes.iter().map(|node| (&it.name, *node))).collect();
    let (offset, link) = (query.offset.unwrap_or(0), |offset| address("/map", &MapQuery { offset, ..query.clone() }));
    html! {
        h1 { "Map " span.faint { (counted(nodes.len(), "node")) } }
        (map.controls())
        (painter.legend(nodes.iter().map(|(_, node)| *node)))
        @if picture.outlook.nodes.is_empty() {
            p.card.empty { "The cluster has no nodes." }
        } @else if nodes.is_empty() {
            p.card.empty { "No node matches. " a href="/map" { "Show all nodes" } }
        } @else if nodes.len() > MOST_NODES && racks.len() > 1 {
            @let page = Paged::of(&racks, offset, MOST_RACKS);
            div.tiles #racks { @for rack in &page.items { (painter.rack_tile(&rack.name, &rack.nodes, &opened(rack))) } }
            (pager(&page, link))
        } @else {
            @let page = Paged::of(nodes, offset, MOST_NODES);
            div.racks #nodes {
                @for rack in page.items.chunk_by(|a, b| a.0 == b.0) {
                    @let name = rack.first().map_or("", |(name, _)| name.as_str());
                    section.card.rack id={ "rack/" (name) } {
                        h2 { (name) span.aside.faint { (painter.use_of(rack.iter().map(|(_, node)| *node))) } }
                        div.tiles { @for (_, node) in rack { (painter.node_tile(node)) } }
                    }
                }
            }
            (pager(&page, link))
        }
    }
}

impl<'a> Map<'a> {
    fn racks(&self) -> Vec<Rack<'a>> {
        let mut named: BTreeMap<(usize, &Text), Vec<&NodeView>> = BTreeMap::new();
        let mut loose = Vec::new();
        for node in &self.picture.outlook.nodes {
            match node.domain.as_ref().or(node.zone.as_ref()) {
                Some(name) => named.entry((name.len(), name)).or_default().push(node),
                None => loose.push(node),
            }
        }
        let mut racks: Vec<Rack> =
            named.into_iter().map(|((_, name), nodes)| Rack { name: name.clone(), nodes }).collect();
        let only_run = if racks.is_empty() { "All nodes" } else { "Other nodes" };
        for run in loose.chunks(RUN) {
            let name = match run {
                [first, .., last] if loose.len() > RUN => format!("{} to {}", first.name, last.name).into(),
                _ => only_run.into(),
            };
            racks.push(Rack { name, nodes: run.to_vec() });
        }
        let job = self.query.job.as_deref().and_then(|job| job.split_once('/'));
        let is_shown = |node: &&NodeView| {
            self.query.idle.is_none_or(|cause| is_idle_for(node, cause))
                && job.is_none_or(|job| node.occupants.iter().any(|it| (it.namespace.as_str(), it.job.as_str()) == job))
        };
        for rack in &mut racks {
            rack.nodes.retain(is_shown);
        }
        racks.retain(|rack| !rack.nodes.is_empty() && self.query.rack.as_ref().is_none_or(|name| *name == rack.name));
        racks
    }

    fn controls(&self) -> Markup {
        let query = &MapQuery { offset: None, ..self.query.clone() };
        let tab = |name: &str, is_current: bool, target: MapQuery| {
            html! { a href=(address("/map", &target)) aria-current=[is_current.then_some("true")] { (name) } }
        };
        let causes = [IdleCause::Reserved, IdleCause::Fragmented, IdleCause::Closed];
        let filters = [
            (query.rack.as_deref(), MapQuery { rack: None, ..query.clone() }),
            (query.job.as_deref(), MapQuery { job: None, ..query.clone() }),
            (
                query.idle.filter(|it| !causes.contains(it)).map(|it| idle_cause(it).1),
                MapQuery { idle: None, ..query.clone() },
            ),
        ];
        html! {
            div.filters {
                nav.tabs aria-label="Colour" {
                    (tab("By queue", self.colouring == Colouring::Queue, MapQuery { colour: None, ..query.clone() }))
                    (tab("By job", self.colouring == Colouring::Job, MapQuery { colour: Some(Colouring::Job), ..query.clone() }))
                }
                nav.tabs aria-label="Nodes to show" {
                    (tab("All", query.idle.is_none(), MapQuery { idle: None, ..query.clone() }))
                    @for (cause, name) in causes.into_iter().zip(["Reserved", "Fragmented", "Closed"]) {
                        (tab(name, query.idle == Some(cause), MapQuery { idle: Some(cause), ..query.clone() }))
                    }
                }
                @for (name, without) in filters {
                    @if let Some(name) = name { a.chip href=(address("/map", &without)) title="Remove this filter" { (name) " ×" } }
                }
            }
        }
    }
}
