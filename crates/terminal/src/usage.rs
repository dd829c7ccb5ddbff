//! Past use and budgets, as tables and as CSV.

use basalt_model::Resource;
use basalt_views::{BudgetView, UsageReport};

use crate::layout::columns;

const MONTHS: &str = "january february march april may june july august september october november december";

/// Bytes are counted in GiB-hours.
pub fn resource_hours(resource: &str, seconds: f64) -> f64 {
    let unit = if Resource::named(resource).is_bytes() { f64::from(1 << 30) } else { 1.0 };
    seconds / unit / 3600.0
}

fn resource_label(resource: &str) -> String {
    if Resource::named(resource).is_bytes() { format!("{resource} (Gi)") } else { resource.to_owned() }
}

pub fn usage_tables(report: &UsageReport) -> String {
    let rows = report.items.iter().map(|item| {
        let namespace = if item.namespace.is_empty() { "(others)" } else { &item.namespace };
        let hours = format!("{:.2}", resource_hours(&item.resource, item.seconds));
        vec![item.queue.to_string(), namespace.to_owned(), resource_label(&item.resource), hours]
    });
    let usage = table(&["QUEUE", "NAMESPACE", "RESOURCE", "HOURS"], rows);
    if report.budgets.is_empty() {
        return usage;
    }
    let headings = ["QUEUE", "RESOURCE", "BUDGET HOURS", "SPENT", "LEFT", "RENEWS"];
    format!("{usage}\n{}", table(&headings, report.budgets.iter().map(budget_row)))
}

fn budget_row(budget: &BudgetView) -> Vec<String> {
    let mut row = vec![budget.queue.to_string(), resource_label(&budget.resource)];
    let amounts = [budget.limit_seconds, budget.used_seconds, budget.left_seconds()];
    row.extend(amounts.map(|seconds| format!("{:.2}", resource_hours(&budget.resource, seconds))));
    row.push(budget.renews.map_or("never".to_owned(), |time| time.to_string()));
    row
}

fn table(headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    columns(std::iter::once(headings.iter().map(ToString::to_string).collect()).chain(rows))
}

/// Each row repeats its queue's budget for the resource, if it has one.
pub fn usage_csv(report: &UsageReport) -> csv::Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(["queue", "namespace", "resource", "seconds", "hours", "budget_hours", "budget_hours_left"])?;
    for item in &report.items {
        let hours = |seconds| format!("{:.4}", resource_hours(&item.resource, seconds));
        let budget = report.budgets.iter().find(|it| it.queue == item.queue && it.resource == item.resource);
        let of_budget = budget.map(|it| [it.limit_seconds, it.left_seconds()].map(hours)).unwrap_or_default();
        let names = [&item.queue, &item.namespace, &item.resource].map(|name| as_text(name));
        let figures = [format!("{:.0}", item.seconds), hours(item.seconds)];
        writer.write_record(names.into_iter().chain(figures).chain(of_budget))?;
    }
    writer.flush()?;
    Ok(String::from_utf8_lossy(writer.get_ref()).into_owned())
}

/// An apostrophe keeps a spreadsheet from reading a name as a formula, a number, a date or a truth value.
fn as_text(name: &str) -> String {
    let lower = name.to_lowercase();
    let stem = lower.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '-');
    let is_date = stem != lower && stem.len() >= 3 && MONTHS.split(' ').any(|month| month.starts_with(stem));
    let is_plain =
        name.chars().next().is_none_or(char::is_alphabetic) && !is_date && lower != "true" && lower != "false";
    if is_plain { name.to_owned() } else { format!("'{name}") }
}

#[cfg(test)]
mod tests {
    use basalt_views::UsageView;

    use super::*;

    #[test]
    fn names_in_csv_stay_text() {
        let names = ["=SUM(A1,A2)", "-1", "@a", "\t=1", "007", "1e5", "mar-1", "true", "marketing", "team-1"];
        let item = |name: &&str| UsageView {
            queue: (*name).into(),
            resource: "cpu".into(),
            seconds: 5400.0,
            ..UsageView::default()
        };
        let text =
            usage_csv(&UsageReport { items: names.iter().map(item).collect(), ..UsageReport::default() }).unwrap();
        let rows: Vec<_> = csv::Reader::from_reader(text.as_bytes()).into_records().map(Result::unwrap).collect();
        let queues: Vec<&str> = rows.iter().map(|row| &row[0]).collect();
        assert_eq!(
            queues,
            ["'=SUM(A1,A2)", "'-1", "'@a", "'\t=1", "'007", "'1e5", "'mar-1", "'true", "marketing", "team-1"]
        );
        assert_eq!((&rows[0][3], &rows[0][4]), ("5400", "1.5000"));
    }
}
