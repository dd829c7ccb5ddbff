//! SVG charts over simulated time.

use basalt_api::Time;
use basalt_terminal::printable;
use maud::{Markup, html};

use crate::replay::Slices;
use crate::report::span;

/// Told apart under the common kinds of colour blindness.
pub(super) const COLOURS: [&str; 7] = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7", "#b8a900"];
pub(super) const GREY: &str = "#b3bac6";
const TOP: f64 = 8.0;
const AXIS: f64 = 20.0;
const RIGHT: f64 = 14.0;

pub(super) struct Chart {
    slices: Slices,
    width: f64,
    left: f64,
    height: f64,
    marks: Vec<Markup>,
}

impl Chart {
    /// `left` is the room for labels, and `height` that of the plot.
    pub(super) fn new(slices: Slices, width: f64, left: f64, height: f64) -> Self {
        let mut chart = Self { slices, width, left, height, marks: Vec::new() };
        let seconds = slices.to.since(slices.from).as_secs();
        let round = [1, 5, 15, 60, 300, 900, 1800, 3600, 10_800, 21_600, 43_200, 86_400];
        let step = round.into_iter().find(|step| seconds / step < 10).unwrap_or(seconds.div_ceil(864_000) * 86_400);
        for tick in (0..=seconds / step).map(|count| count * step) {
            let (x, bottom) = (chart.x(slices.from + std::time::Duration::from_secs(tick)), TOP + height);
            chart.marks.push(html! { line x1=(short(x)) x2=(short(x)) y1=(TOP) y2=(bottom) {} });
            chart.text(x, bottom + 14.0, "middle", &span(tick as f64));
        }
        chart
    }

    fn x(&self, time: Time) -> f64 {
        let whole = self.slices.to.since(self.slices.from).as_secs_f64().max(0.001);
        self.across(time.since(self.slices.from).as_secs_f64() / whole)
    }

    fn across(&self, fraction: f64) -> f64 {
        self.left + fraction.min(1.0) * (self.width - self.left - RIGHT)
    }

    fn y(&self, fraction: f64) -> f64 {
        TOP + (1.0 - fraction.min(1.0)) * self.height
    }

    fn text(&mut self, x: f64, y: f64, anchor: &str, text: &str) {
        self.marks.push(html! { text x=(short(x)) y=(short(y)) text-anchor=(anchor) { (printable(text)) } });
    }

    /// Rules at each quarter of the height. `label` gets the fraction.
    pub(super) fn scale(&mut self, label: impl Fn(f64) -> String) {
        for fraction in [0.0, 0.25, 0.5, 0.75, 1.0] {
            let (left, right, y) = (self.across(0.0), self.across(1.0), self.y(fraction));
            self.marks.push(html! { line x1=(left) x2=(right) y1=(y) y2=(y) {} });
            self.text(left - 6.0, y + 4.0, "end", &label(fraction));
        }
    }

    /// One value a slice, as a fraction of the height. Each is level across its slice.
    fn points(&self, values: &[f64]) -> Vec<String> {
        let x = |edge: usize| self.across(edge as f64 / self.slices.count as f64);
        let corners = values.iter().enumerate().flat_map(|(slice, value)| [(slice, *value), (slice + 1, *value)]);
        corners.map(|(edge, value)| format!("{:.1},{:.1}", x(edge), self.y(value))).collect()
    }

    pub(super) fn line(&mut self, values: &[f64], colour: &str, name: &str) {
        let points = self.points(values).join(" ");
        self.marks.push(html! {
            polyline points=(points) fill="none" stroke=(colour) stroke-width="1.4" { title { (printable(name)) } }
        });
    }

    pub(super) fn area(&mut self, floor: &[f64], ceiling: &[f64], colour: &str, name: &str) {
        let outline: Vec<_> = self.points(ceiling).into_iter().chain(self.points(floor).into_iter().rev()).collect();
        self.marks.push(html! { polygon points=(outline.join(" ")) fill=(colour) { title { (printable(name)) } } });
    }

    pub(super) fn row_label(&mut self, top: f64, label: &str) {
        self.text(self.left - 6.0, TOP + top + 9.0, "end", label);
    }

    pub(super) fn bar(&mut self, top: f64, (from, to): (Time, Time), colour: &str, name: &str) {
        let (x, y) = (self.x(from), TOP + top);
        let width = (self.x(to) - x).max(1.0);
        self.marks.push(html! {
            rect x=(short(x)) y=(y) width=(short(width)) height="10" fill=(colour) { title { (printable(name)) } }
        });
    }

    pub(super) fn finish(self, description: &str) -> Markup {
        html! {
            svg viewBox={ "0 0 " (self.width) " " (TOP + self.height + AXIS) } role="img" aria-label=(description) {
                @for mark in self.marks { (mark) }
            }
        }
    }
}

fn short(coordinate: f64) -> String {
    format!("{coordinate:.1}")
}
