//! Charts over time, as SVG that takes its colours from the style sheet.

use std::time::Duration;

use basalt_api::Time;
use maud::{Markup, PreEscaped, html};
use plotters::prelude::*;

const SIZE: (u32, u32) = (1100, 220);
/// plotters knows only RGB, so these stand in for the style sheet's colours until the text is done.
const INK: RGBColor = RGBColor(1, 0, 0);
const GRID: RGBColor = RGBColor(2, 0, 0);

pub(crate) struct Series {
    /// A CSS colour. It must hold no user's text.
    pub(crate) colour: String,
    pub(crate) shape: Shape,
    pub(crate) points: Vec<(Time, f64)>,
}

pub(crate) enum Shape {
    Area,
    Line,
}

/// Later series are drawn over earlier ones. `description` is for those who cannot see it.
pub(crate) fn over_time(description: &str, series: &[Series]) -> Markup {
    let mut svg = String::new();
    if draw(&mut svg, series).is_none() {
        return html! { p.empty { "The chart cannot be drawn." } };
    }
    let theme = [(INK, "var(--faint)"), (GRID, "var(--line)")].into_iter();
    let of_series = series.iter().enumerate().map(|(index, series)| (stand_in(index), series.colour.as_str()));
    for (RGBColor(red, green, blue), colour) in theme.chain(of_series) {
        svg = svg.replace(&format!("#{red:02X}{green:02X}{blue:02X}"), colour);
    }
    html! { div.chart role="img" aria-label=(description) { (PreEscaped(svg)) } }
}

fn stand_in(index: usize) -> RGBColor {
    RGBColor(0, 1, u8::try_from(index).unwrap_or(u8::MAX))
}

fn draw(svg: &mut String, series: &[Series]) -> Option<()> {
    let points = || series.iter().flat_map(|series| &series.points);
    let (first, last) = (points().map(|(at, _)| *at).min()?, points().map(|(at, _)| *at).max()?);
    let top = points().map(|(_, value)| *value).fold(1.0, f64::max) * 1.08;
    // The axis counts days or minutes, so that its ticks fall on round times. RFC 3339 has both at fixed places.
    let (unit, label) =
        if last.since(first) >= Duration::from_hours(48) { (86_400_000, 5..10) } else { (60_000, 11..16) };
    let position = |at: Time| at.millis().div_euclid(unit);
    let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
    let mut chart = ChartBuilder::on(&area)
        .margin_top(8)
        .margin_right(24)
        .x_label_area_size(26)
        .y_label_area_size(52)
        .build_cartesian_2d(position(first)..position(last).max(position(first) + 1), 0.0..top)
        .ok()?;
    chart
        .configure_mesh()
        .disable_x_mesh()
        .max_light_lines(1)
        .light_line_style(TRANSPARENT)
        .bold_line_style(GRID)
        .axis_style(GRID)
        .label_style(("sans-serif", 15).into_font().color(&INK))
        .x_labels(8)
        .y_labels(5)
        .x_label_formatter(&|at| {
            Time::from_millis(at * unit).to_string().get(label.clone()).unwrap_or_default().to_owned()
        })
        .y_label_formatter(&|value| format!("{}", (value * 10.0).round() / 10.0))
        .draw()
        .ok()?;
    for (index, series) in series.iter().enumerate() {
        let (colour, points) = (stand_in(index), series.points.iter().map(|(at, value)| (position(*at), *value)));
        match series.shape {
            Shape::Area => chart.draw_series(AreaSeries::new(points, 0.0, colour)).ok()?,
            Shape::Line => chart.draw_series(LineSeries::new(points, colour.stroke_width(2))).ok()?,
        };
    }
    area.present().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_span_and_height_is_drawn_in_the_themes_colours() {
        for (minutes, value, label) in
            [(0, 0.0, "00:00"), (1, 8.0, "00:01"), (1_440, 4e4, "00:00"), (43_200, 1e15, "01-")]
        {
            let points = vec![(Time::EPOCH, 0.0), (Time::EPOCH + Duration::from_mins(minutes), value)];
            let series = Series { colour: "var(--accent)".to_owned(), shape: Shape::Area, points };
            let svg = over_time("use", &[series]).into_string();
            assert!(svg.contains(label) && svg.contains("var(--accent)") && svg.contains("var(--faint)"), "{svg}");
        }
    }
}
