//! Racks, nodes and cards, coloured by who holds them.

use std::collections::BTreeMap;

use basalt_api::Text;
use basalt_model::{Resource, fingerprint};
use basalt_terminal::{counted, unit_name};
use basalt_views::{CardView, IdleCause, NodeView, Occupant};
use maud::{Markup, html};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::parts::*;
use crate::paging::Paged;
use crate::scene::Picture;

/// With more nodes than this, each rack is one tile.
const MOST_NODES: usize = 300;
const MOST_RACKS: usize = 400;
/// Nodes with neither a rack nor a zone are shown in runs of this length.
const RUN: usize = 64;
const MOST_COLOURS: usize = 12;
const MOST_CARDS: f64 = 16.0;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct MapQuery {
    colour: Option<Colouring>,
    rack: Option<Text>,
    idle: Option<IdleCause>,
    /// As `namespace/name`.
    job: Option<String>,
    offset: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Colouring {
    #[default]
    Queue,
    Job,
}

struct Rack<'a> {
    name: Text,
    nodes: Vec<&'a NodeView>,
}

struct Map<'a> {
    picture: &'a Picture,
    query: &'a MapQuery,
    main: &'a Resource,
    colouring: Colouring,
}

/// Whatever has one colour: a queue's name, or a job's namespace and name. Empty for other schedulers' pods.
type Holder<'a> = (&'a str, &'a str);

pub(super) fn page(picture: &Picture, query: &MapQuery) -> Markup {
    let map = Map { picture, query, main: &picture.outlook.main_resource, colouring: query.colour.unwrap_or_default() };
    let racks = map.racks();
    let nodes: Vec<(&Text, &NodeView)> =
        racks.iter().flat_map(|it| it.nodes.iter().map(|node| (&it.name, *node))).collect();
    let (offset, link) = (query.offset.unwrap_or(0), |offset| address("/map", &MapQuery { offset, ..query.clone() }));
    html! {
        h1 { "Map " span.faint { (counted(nodes.len(), "node")) } }
        (map.controls())
        (map.legend(nodes.iter().map(|(_, node)| *node)))
        @if picture.outlook.nodes.is_empty() {
            p.card.empty { "The cluster has no nodes." }
        } @else if nodes.is_empty() {
            p.card.empty { "No node matches. " a href="/map" { "Show all nodes" } }
        } @else if nodes.len() > MOST_NODES && racks.len() > 1 {
            @let page = Paged::of(&racks, offset, MOST_RACKS);
            div.tiles #racks { @for rack in &page.items { (map.rack_tile(rack)) } }
            (pager(&page, link))
        } @else {
            @let page = Paged::of(nodes, offset, MOST_NODES);
            div.racks #nodes {
                @for rack in page.items.chunk_by(|a, b| a.0 == b.0) {
                    @let name = rack.first().map_or("", |(name, _)| name.as_str());
                    section.card.rack id={ "rack/" (name) } {
                        h2 { (name) span.aside.faint { (map.use_of(rack.iter().map(|(_, node)| *node))) } }
                        div.tiles { @for (_, node) in rack { (map.node_tile(node)) } }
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

    fn legend(&self, nodes: impl Iterator<Item = &'a NodeView>) -> Markup {
        let holders = self.holders(nodes);
        html! {
            p.legend #legend {
                @for (holder, _) in holders.iter().take(MOST_COLOURS) { span { span.swatch style=(self.fill(*holder)) {} (label(*holder)) } }
                @if holders.len() > MOST_COLOURS { span.faint { "and " (count(holders.len() - MOST_COLOURS)) " more" } }
                span { span.swatch style="--fill:var(--track)" {} "Free" }
            }
        }
    }

    fn holder(&self, occupant: &'a Occupant) -> Holder<'a> {
        match self.colouring {
            Colouring::Queue => ("", &occupant.queue),
            Colouring::Job => (&occupant.namespace, &occupant.job),
        }
    }

    /// With how much of the main resource each holds, most first.
    fn holders(&self, nodes: impl Iterator<Item = &'a NodeView>) -> Vec<(Holder<'a>, f64)> {
        let mut held: FxHashMap<Holder, f64> = FxHashMap::default();
        for occupant in nodes.flat_map(|node| &node.occupants) {
            *held.entry(self.holder(occupant)).or_default() += occupant.used.units(self.main);
        }
        let mut holders: Vec<_> = held.into_iter().collect();
        holders.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        holders
    }

    /// Queues are few, so their hues are spread evenly. A job's follows from its name, so that it stays the same.
    fn fill(&self, holder: Holder<'_>) -> String {
        const GOLDEN_ANGLE: u64 = 137;
        let queues = &self.picture.outlook.views.queues;
        let hue = match (holder, self.colouring) {
            ((_, ""), _) => return "--fill:var(--faint)".to_owned(),
            (_, Colouring::Queue) if queues.len() <= MOST_COLOURS * 4 => {
                queues.iter().take_while(|queue| queue.name != holder.1).count() as u64 * GOLDEN_ANGLE
            }
            _ => fingerprint(holder) >> 32,
        };
        format!("--fill:oklch(var(--tone) {})", hue % 360)
    }

    fn use_of(&self, nodes: impl Iterator<Item = &'a NodeView>) -> String {
        let (mut all, mut free) = (0.0, 0.0);
        for node in nodes {
            all += node.allocatable.units(self.main);
            free += node.free.units(self.main);
        }
        if all > 0.0 {
            format!("{} of {} {}", number(all - free), number(all), plural_unit(self.main))
        } else {
            String::new()
        }
    }

    fn rack_tile(&self, rack: &Rack<'a>) -> Markup {
        let nodes = || rack.nodes.iter().copied();
        let holders = self.holders(nodes());
        let rest: f64 = holders.iter().skip(MOST_COLOURS).map(|(_, held)| held).sum();
        let free: f64 = nodes().map(|node| node.free.units(self.main)).sum();
        let target = MapQuery { rack: Some(rack.name.clone()), offset: None, ..self.query.clone() };
        html! {
            a.tile.card data-row id={ "rack/" (rack.name) } href=(address("/map", &target)) {
                span.name { (rack.name) }
                span.cards {
                    @for (holder, held) in holders.iter().take(MOST_COLOURS) { span style={ (self.fill(*holder)) ";flex:" (held) } {} }
                    span style={ "--fill:var(--faint);flex:" (rest.abs()) } {}
                    span style={ "flex:" (free) } {}
                }
                small { (self.use_of(nodes())) }
                span.tags {
                    @for (cause, name) in [(IdleCause::Reserved, "reserved"), (IdleCause::Fragmented, "fragmented"), (IdleCause::Closed, "closed")] {
                        @if let nodes @ 1.. = nodes().filter(|node| is_idle_for(node, cause)).count() {
                            span class={ "tag " (name) } { (nodes) " " (name) }
                        }
                    }
                }
            }
        }
    }

    fn node_tile(&self, node: &'a NodeView) -> Markup {
        let (class, note) = match (&node.closed, &node.reserved_for, node.idle) {
            (Some(closed), ..) => ("closed", closed.reason.clone()),
            (_, Some(job), _) => ("reserved", format!("reserved for {job}")),
            (.., Some(IdleCause::Fragmented)) => ("fragmented", "fragmented".to_owned()),
            _ => ("", String::new()),
        };
        html! {
            div class={ "tile " (class) } id={ "node/" (node.name) } {
                span.name title=(node.name) { (node.name) }
                @if node.cards.is_empty() { (self.whole_cards(node)) } @else {
                    span.cards.shared { @for card in &node.cards { (self.shared_card(node, card)) } }
                }
                @if !note.is_empty() { span class={ "tag " (class) } title=(note) { (note) } }
            }
        }
    }

    /// A node without the main resource shows its CPUs.
    fn whole_cards(&self, node: &'a NodeView) -> Markup {
        let resource = if node.allocatable.units(self.main) > 0.0 { self.main } else { &Resource::Cpu };
        let (all, free, unit) = (node.allocatable.units(resource), node.free.units(resource), unit_name(resource));
        let cards = if *resource != Resource::Cpu && all <= MOST_CARDS { all } else { 1.0 };
        html! {
            span.cards.thin[resource != self.main] style={ "--cards:" (cards) } {
                @for occupant in node.occupants.iter().filter(|it| it.used.units(resource) > 0.0) {
                    @let held = occupant.used.units(resource);
                    @let words = format!("{}: {} {unit}", label((&occupant.namespace, &occupant.job)), number(held));
                    @let target = (!occupant.job.is_empty()).then(|| job_address(&occupant.namespace, &occupant.job));
                    a href=[target] title=(words) aria-label=(words) style={ (self.fill(self.holder(occupant))) ";flex:" (held) } {}
                }
                span title={ (number(free)) " " (unit) " free" } style={ "flex:" (free) } {}
            }
        }
    }

    /// It has the colour of the first job on it.
    fn shared_card(&self, node: &'a NodeView, card: &CardView) -> Markup {
        let first = card.pods.first().and_then(|pod| pod.split_once('/'));
        let has_first_pod = |it: &&Occupant| {
            let mut pods = self.picture.job(&it.namespace, &it.job).into_iter().flat_map(|job| &job.pods);
            pods.any(|pod| first == Some((it.namespace.as_str(), pod.name.as_str())))
        };
        let holder = node.occupants.iter().find(has_first_pod).map_or(("", ""), |occupant| self.holder(occupant));
        let used = percent(card.used, 1.0);
        html! { span title={ (card.name) ": " (used) "% used " (card.pods.join(", ")) } style={ (self.fill(holder)) ";--used:" (used) "%" } {} }
    }
}

/// A node that is closed or reserved counts even while it is full.
fn is_idle_for(node: &NodeView, cause: IdleCause) -> bool {
    match cause {
        IdleCause::Closed => node.closed.is_some(),
        IdleCause::Reserved => node.reserved_for.is_some(),
        _ => node.idle == Some(cause),
    }
}

fn label(holder: Holder<'_>) -> String {
    match holder {
        (_, "") => "Other schedulers".to_owned(),
        ("", queue) => queue.to_owned(),
        (namespace, job) => format!("{namespace}/{job}"),
    }
}
