//! The figures of all runs, as a Markdown table of medians with their ranges.

pub(super) struct Figure {
    heading: &'static str,
    decimals: usize,
    value: f64,
}

impl Figure {
    pub(super) fn new(heading: &'static str, decimals: usize, value: f64) -> Self {
        Self { heading, decimals, value }
    }
}

/// One scheduler's figures, from all its runs.
pub(super) struct Row {
    pub(super) name: &'static str,
    pub(super) figures: Vec<Figure>,
}

/// The value that `percent` of the values do not exceed.
pub(super) fn percentile(values: &[f64], percent: usize) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get((sorted.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

pub(super) fn render(rows: &[Row]) -> String {
    let mut headings = Vec::new();
    for figure in rows.iter().flat_map(|row| &row.figures) {
        if !headings.contains(&figure.heading) {
            headings.push(figure.heading);
        }
    }
    let mut table = format!("| | {} |\n|---|{}\n", headings.join(" | "), "--:|".repeat(headings.len()));
    for row in rows {
        let cells: Vec<String> = headings.iter().map(|heading| cell(row, heading)).collect();
        table += &format!("| {} | {} |\n", row.name, cells.join(" | "));
    }
    table
}

fn cell(row: &Row, heading: &str) -> String {
    let figures: Vec<&Figure> = row.figures.iter().filter(|figure| figure.heading == heading).collect();
    let Some(&&Figure { decimals, .. }) = figures.first() else { return String::new() };
    let values: Vec<f64> = figures.iter().map(|figure| figure.value).collect();
    let [least, median, most] = [0, 50, 100].map(|percent| format!("{:.decimals$}", percentile(&values, percent)));
    if least == most { median } else { format!("{median} ({least} to {most})") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_has_the_median_and_the_range_of_its_runs() {
        let rates = [30.0, 10.0, 90.0, 20.0, 40.0].map(|rate| Figure::new("Rate", 0, rate));
        let rows =
            [Row { name: "a", figures: rates.into() }, Row { name: "b", figures: vec![Figure::new("CPU", 1, 2.0)] }];
        assert_eq!(render(&rows), "| | Rate | CPU |\n|---|--:|--:|\n| a | 30 (10 to 90) |  |\n| b |  | 2.0 |\n");
    }
}
