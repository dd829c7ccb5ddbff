//! A replay as one page, with no scripts and nothing to fetch.

mod chart;
mod timeline;

use std::collections::BTreeMap;

use basalt_model::Resource;

use self::chart::Chart;
use crate::replay::{History, Slices, Stay, Summary};
use crate::report::{Figures, Run};
use basalt_terminal::printable;

/// Told apart under the common kinds of colour blindness.
const COLOURS: [&str; 7] = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7", "#b8a900"];
const GREY: &str = "#b3bac6";
const PAGE_WIDTH: f64 = 1200.0;
const SLICES: usize = 240;

pub(crate) fn page(runs: &[Run]) -> String {
    let replays = runs.iter().filter_map(|run| run.replay.as_ref().map(|it| (run.policy.as_str(), &it.0, &it.1)));
    let Some(page) = Page::new(replays.collect()) else { return String::new() };
    let sections = [page.utilisation(), page.backlog(), page.queue_shares(), page.figures(), page.timelines()].concat();
    format!(
        r#"<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>basalt replay</title><style>{}</style></head>
<body><h1>basalt replay</h1>
{sections}</body></html>
"#,
        include_str!("page.css")
    )
}

struct Page<'a> {
    replays: Vec<(&'a str, &'a History, &'a Summary)>,
    /// Shared by all charts, so that they can be compared by eye.
    slices: Slices,
    /// The resource by which shares and job sizes are shown.
    resource: Resource,
}

impl<'a> Page<'a> {
    fn new(replays: Vec<(&'a str, &'a History, &'a Summary)>) -> Option<Self> {
        let (_, history, summary) = replays.first()?;
        let to = replays
            .iter()
            .map(|(_, history, _)| history.end)
            .max()?
            .max(history.start + std::time::Duration::from_secs(1));
        let resource = summary.utilisation.first().map_or(Resource::Cpu, |first| Resource::named(&first.resource));
        Some(Self { slices: Slices { from: history.start, to, count: SLICES }, resource, replays })
    }

    fn section(&self, title: &str, legend: &str, chart: impl Fn(&History, f64) -> String) -> String {
        let width = PAGE_WIDTH / self.replays.len() as f64;
        let charts = self
            .replays
            .iter()
            .map(|(policy, history, _)| format!("<div><h3>{}</h3>{}</div>", escape(policy), chart(history, width)));
        let (title, charts) = (escape(title), charts.collect::<String>());
        format!("<section><h2>{title}</h2><p>{legend}</p><div class=\"beside\">{charts}</div></section>\n")
    }

    fn percent_chart(&self, width: f64) -> Chart {
        let mut chart = Chart::new(self.slices, width, 44.0, 110.0);
        chart.scale(|fraction| format!("{}%", fraction * 100.0));
        chart
    }

    fn utilisation(&self) -> String {
        let measured = self.replays.iter().take(1).flat_map(|(_, _, summary)| &summary.utilisation);
        let resources: Vec<_> = measured.map(|it| it.resource.as_str()).zip(COLOURS).collect();
        self.section("Utilisation", &legend(&resources), |history, width| {
            let mut chart = self.percent_chart(width);
            for (name, colour) in resources.iter().rev() {
                chart.line(&history.share(history.stays.iter(), &Resource::named(name), self.slices), colour, name);
            }
            chart.finish("The requested part of each resource over time")
        })
    }

    fn backlog(&self) -> String {
        let highest = self.replays.iter().flat_map(|(_, history, _)| history.backlog(self.slices)).fold(1.0, f64::max);
        let top = (highest / 4.0).ceil() * 4.0;
        self.section("Backlog", "Jobs that have arrived and not started.", |history, width| {
            let mut chart = Chart::new(self.slices, width, 44.0, 80.0);
            chart.scale(|fraction| format!("{}", fraction * top));
            let waiting: Vec<f64> = history.backlog(self.slices).iter().map(|jobs| jobs / top).collect();
            chart.area(&[0.0; SLICES], &waiting, COLOURS[1], "waiting jobs");
            chart.finish("The number of waiting jobs over time")
        })
    }

    fn queue_shares(&self) -> String {
        let mut sizes = BTreeMap::<&str, i128>::new();
        for job in self.replays.iter().flat_map(|(_, history, _)| &history.jobs) {
            *sizes.entry(&job.queue).or_default() += job.request.get(&self.resource);
        }
        let mut queues: Vec<&str> = sizes.keys().copied().collect();
        queues.sort_by_key(|queue| std::cmp::Reverse(sizes.get(queue)));
        let mut bands: Vec<(&str, &str)> = queues.into_iter().zip(COLOURS).collect();
        let named = bands.len();
        let band_of = |bands: &[(&str, &str)], history: &History, stay: &Stay| {
            let queue = stay.job.map(|job| history.jobs[job].queue.as_str());
            bands.iter().take(named).position(|(name, _)| Some(*name) == queue).unwrap_or(named)
        };
        if self.replays.iter().any(|(_, it, _)| it.stays.iter().any(|stay| band_of(&bands, it, stay) == named)) {
            bands.push(("other queues and schedulers", GREY));
        }
        self.section(&format!("Queue shares of {}", self.resource), &legend(&bands), |history, width| {
            let mut chart = self.percent_chart(width);
            let mut floor = vec![0.0; SLICES];
            for (band, (name, colour)) in bands.iter().enumerate() {
                let stays = history.stays.iter().filter(|stay| band_of(&bands, history, stay) == band);
                let shares = history.share(stays, &self.resource, self.slices);
                let ceiling: Vec<f64> = floor.iter().zip(shares).map(|(below, share)| below + share).collect();
                chart.area(&floor, &ceiling, colour, name);
                floor = ceiling;
            }
            chart.finish("Each queue's part of the cluster over time")
        })
    }

    fn timelines(&self) -> String {
        let all = self.replays.iter().all(|(_, history, _)| history.jobs.len() <= timeline::MAX_ROWS);
        let title = if all { "Jobs".to_owned() } else { format!("The {} largest jobs", timeline::MAX_ROWS) };
        self.section(&title, &legend(&timeline::STATES), |history, width| {
            timeline::timeline(history, &self.resource, self.slices, width)
        })
    }

    fn figures(&self) -> String {
        let summaries: Vec<_> = self.replays.iter().map(|(_, _, summary)| *summary).collect();
        let tables: String = Figures::of(&summaries).iter().map(|figures| self.table(figures)).collect();
        format!("<section class=\"beside\">{tables}</section>\n")
    }

    fn table(&self, figures: &Figures) -> String {
        let width = figures.columns.len();
        let span = if width > 1 { format!(" colspan=\"{width}\"") } else { String::new() };
        let policies: String = self.replays.iter().map(|it| format!("<th{span}>{}</th>", escape(it.0))).collect();
        let mut rows = format!("<tr><th></th>{policies}</tr>");
        if width > 1 {
            let headings: String = figures.columns.iter().map(|column| format!("<th>{column}</th>")).collect();
            rows += &format!("<tr><th></th>{}</tr>", headings.repeat(self.replays.len()));
        }
        for (label, cells) in &figures.rows {
            let cells: String =
                [label].into_iter().chain(cells).map(|cell| format!("<td>{}</td>", escape(cell))).collect();
            rows += &format!("<tr>{cells}</tr>");
        }
        format!("<div><h2>{}</h2><table>{rows}</table></div>", figures.title)
    }
}

fn legend(entries: &[(&str, &str)]) -> String {
    let key = |(name, colour): &(&str, &str)| {
        format!(r#"<span class="key"><i style="background:{colour}"></i>{}</span>"#, escape(name))
    };
    entries.iter().map(key).collect()
}

/// Safe in an element and in a quoted attribute.
fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
