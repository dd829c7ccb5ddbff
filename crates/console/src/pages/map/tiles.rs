//! The tiles of the map, and their colours.

use basalt_model::Resource;
use basalt_terminal::{plural_unit, unit_name};
use basalt_views::{CardView, IdleCause, NodeView, Occupant};
use maud::{Markup, html};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::pages::parts::{count, job_address, job_colour, number, percent, queue_colour};
use crate::scene::Picture;

const MOST_COLOURS: usize = 12;
const MOST_CARDS: f64 = 16.0;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Colouring {
    #[default]
    Queue,
    Job,
}

/// Whatever has one colour: a queue's name, or a job's namespace and name. Empty for other schedulers' pods.
type Holder<'a> = (&'a str, &'a str);

pub(super) struct Painter<'a> {
    picture: &'a Picture,
    main: &'a Resource,
    colouring: Colouring,
}

impl<'a> Painter<'a> {
    pub(super) fn new(picture: &'a Picture, colouring: Colouring) -> Self {
        Self { picture, main: &picture.outlook.main_resource, colouring }
    }

    pub(super) fn legend(&self, nodes: impl Iterator<Item = &'a NodeView>) -> Markup {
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

    fn fill(&self, holder: Holder<'_>) -> String {
        let colour = match holder {
            (_, "") => "var(--faint)".to_owned(),
            ("", queue) => queue_colour(self.picture, queue),
            (namespace, job) => job_colour(namespace, job),
        };
        format!("--fill:{colour}")
    }

    pub(super) fn use_of(&self, nodes: impl Iterator<Item = &'a NodeView>) -> String {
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

    pub(super) fn rack_tile(&self, name: &str, nodes: &[&'a NodeView], address: &str) -> Markup {
        let nodes = || nodes.iter().copied();
        let holders = self.holders(nodes());
        let rest: f64 = holders.iter().skip(MOST_COLOURS).map(|(_, held)| held).sum();
        let free: f64 = nodes().map(|node| node.free.units(self.main)).sum();
        html! {
            a.tile.card data-row id={ "rack/" (name) } href=(address) {
                span.name { (name) }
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

    pub(super) fn node_tile(&self, node: &'a NodeView) -> Markup {
        let (class, note) = match (&node.closed, &node.reserved_for, node.idle) {
            (Some(closed), ..) => ("closed", html! { span.tag title=(closed.reason) { (closed.reason) } }),
            (_, Some(job), _) => {
                let target = job.split_once('/').map(|(namespace, name)| job_address(namespace, name));
                ("reserved", html! { a.tag href=[target] title={ "Reserved for " (job) } { "reserved" } })
            }
            (.., Some(IdleCause::Fragmented)) => ("fragmented", html! { span.tag { "fragmented" } }),
            _ => ("", html! {}),
        };
        html! {
            div class={ "tile " (class) } id={ "node/" (node.name) } {
                span.name title=(node.name) { (node.name) }
                @if node.cards.is_empty() { (self.whole_cards(node)) } @else {
                    span.cards.shared { @for card in &node.cards { (self.shared_card(node, card)) } }
                }
                (note)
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
pub(super) fn is_idle_for(node: &NodeView, cause: IdleCause) -> bool {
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
