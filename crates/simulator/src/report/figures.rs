//! The figures of replays as tables, with the policies side by side.

use crate::replay::{Summary, Waits};

/// A table whose columns repeat for each policy.
pub(crate) struct Figures {
    pub(crate) title: &'static str,
    pub(crate) columns: &'static [&'static str],
    /// A label, and the cells of one policy after another.
    pub(crate) rows: Vec<(String, Vec<String>)>,
}

type Rows = Vec<(String, Vec<String>)>;

impl Figures {
    pub(crate) fn of(summaries: &[&Summary]) -> Vec<Figures> {
        const WAITS: &[&str] = &["jobs", "mean", "median", "95th", "longest"];
        let by_queue = |it: &Summary| it.waits_by_queue.iter().map(wait_row).collect();
        let by_quota = |it: &Summary| it.waits_by_quota.iter().map(wait_row).collect();
        let by_size = |it: &Summary| it.waits_by_size.iter().chain([&it.waits]).map(wait_row).collect();
        let all = [
            Self::join("Outcome", &[""], summaries, outcome),
            Self::join("Utilisation", &["during arrivals", "overall"], summaries, utilisation),
            Self::join("GPU-hours", &[""], summaries, accelerator_hours),
            Self::join("Node pool", &["node-hours", "bought", "lost", "most"], summaries, pools),
            Self::join("Wait by queue", WAITS, summaries, by_queue),
            Self::join("Wait by quota", WAITS, summaries, by_quota),
            Self::join("Wait by job size", WAITS, summaries, by_size),
        ];
        all.into_iter().filter(|figures| !figures.rows.is_empty()).collect()
    }

    fn join(
        title: &'static str,
        columns: &'static [&'static str],
        summaries: &[&Summary],
        rows_of: impl Fn(&Summary) -> Rows,
    ) -> Self {
        let mut rows = Rows::new();
        let mut positions = std::collections::BTreeMap::new();
        for (policy, summary) in summaries.iter().enumerate() {
            for (label, cells) in rows_of(summary) {
                let position = *positions.entry(label.clone()).or_insert_with(|| {
                    rows.push((label, vec!["-".to_owned(); columns.len() * summaries.len()]));
                    rows.len() - 1
                });
                for (slot, cell) in rows[position].1.iter_mut().skip(policy * columns.len()).zip(cells) {
                    *slot = cell;
                }
            }
        }
        Self { title, columns, rows }
    }
}

fn outcome(summary: &Summary) -> Rows {
    let mut rows = vec![
        ("simulated time".to_owned(), span(summary.duration_seconds)),
        ("jobs started".to_owned(), (summary.waits.jobs - summary.waits.never_started).to_string()),
        ("jobs never started".to_owned(), summary.waits.never_started.to_string()),
        ("evictions".to_owned(), summary.evictions_by_cause.values().sum::<usize>().to_string()),
        ("pod time lost to them".to_owned(), span(summary.lost_pod_seconds)),
    ];
    rows.extend(
        summary.evictions_by_cause.iter().map(|(cause, count)| (format!("evictions: {cause}"), count.to_string())),
    );
    for (label, count) in
        [("node faults", summary.node_faults), ("pods lost with a node or an owner", summary.lost_pods)]
    {
        if count > 0 {
            rows.push((label.to_owned(), count.to_string()));
        }
    }
    rows.into_iter().map(|(label, cell)| (label, vec![cell])).collect()
}

fn accelerator_hours(summary: &Summary) -> Rows {
    let hours = &summary.accelerator_hours;
    if hours.held == 0.0 && hours.idle.is_empty() {
        return Rows::new();
    }
    let mut rows = vec![
        ("held by pods".to_owned(), format!("{:.1}", hours.held)),
        (
            "useful".to_owned(),
            format!("{:.1} ({:.1}%)", hours.useful, 100.0 * hours.useful / hours.held.max(f64::MIN_POSITIVE)),
        ),
    ];
    for (label, causes) in [("idle while a job fitted", &hours.idle), ("lost to eviction", &hours.evicted)] {
        rows.push((label.to_owned(), format!("{:.1}", causes.values().fold(0.0, |sum, hours| sum + hours))));
        rows.extend(causes.iter().map(|(cause, hours)| (format!("{label}: {cause}"), format!("{hours:.1}"))));
    }
    rows.into_iter().map(|(label, cell)| (label, vec![cell])).collect()
}

fn pools(summary: &Summary) -> Rows {
    let rows = summary.pools.iter().map(|pool| {
        let counts = [pool.nodes_bought, pool.nodes_lost, pool.most_nodes].map(|count| count.to_string());
        (pool.name.to_string(), [format!("{:.1}", pool.node_hours)].into_iter().chain(counts).collect())
    });
    rows.collect()
}

fn utilisation(summary: &Summary) -> Rows {
    let percent = |share: Option<f64>| share.map_or("-".to_owned(), |share| format!("{:.1}%", share * 100.0));
    let rows = summary.utilisation.iter();
    rows.map(|it| (it.resource.clone(), [it.during_arrivals, Some(it.overall)].map(percent).to_vec())).collect()
}

fn wait_row(waits: &Waits) -> (String, Vec<String>) {
    let jobs = match waits.never_started {
        0 => waits.jobs.to_string(),
        never => format!("{} of {}", waits.jobs - never, waits.jobs),
    };
    let times = [waits.mean_seconds, waits.median_seconds, waits.p95_seconds, waits.longest_seconds];
    (waits.name.clone(), [jobs].into_iter().chain(times.map(|time| time.map_or("-".to_owned(), span))).collect())
}

/// The two largest units: `2d3h`, `5h12m`, `40s`.
pub(crate) fn span(seconds: f64) -> String {
    let seconds = seconds.round() as u64;
    let units = [(86_400, "d"), (3600, "h"), (60, "m"), (1, "s")];
    let pair = units.iter().zip(&units[1..]).find(|((size, _), _)| seconds >= *size);
    match pair {
        Some(((large, first), (small, second))) => match seconds % large / small {
            0 => format!("{}{first}", seconds / large),
            rest => format!("{}{first}{rest}{second}", seconds / large),
        },
        None => format!("{seconds}s"),
    }
}
