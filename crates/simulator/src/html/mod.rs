//! A replay as one page, with no scripts and nothing to fetch.

mod chart;
mod timeline;

use std::collections::BTreeMap;

use basalt_model::Resource;
use basalt_terminal::printable;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use self::chart::{COLOURS, Chart, GREY};
use crate::replay::{History, Slices, Stay, Summary};
use crate::report::{Figures, Run};

const PAGE_WIDTH: f64 = 1200.0;
const SLICES: usize = 240;

pub(crate) fn page(runs: &[Run]) -> String {
    let replays = runs.iter().filter_map(|run| run.replay.as_ref().map(|it| (run.policy.as_str(), &it.0, &it.1)));
    let Some(page) = Page::new(replays.collect()) else { return String::new() };
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "basalt replay" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "basalt replay" }
                (page.utilisation()) (page.backlog()) (page.queue_shares()) (page.figures()) (page.timelines())
            }
        }
    };
    markup.into_string()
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

    fn section(&self, title: &str, legend: &Markup, chart: impl Fn(&History, f64) -> Markup) -> Markup {
        let width = PAGE_WIDTH / self.replays.len() as f64;
        html! {
            section {
                h2 { (printable(title)) }
                p { (legend) }
                .beside {
                    @for (policy, history, _) in &self.replays { div { h3 { (printable(policy)) } (chart(history, width)) } }
                }
            }
        }
    }

    fn percent_chart(&self, width: f64) -> Chart {
        let mut chart = Chart::new(self.slices, width, 44.0, 110.0);
        chart.scale(|fraction| format!("{}%", fraction * 100.0));
        chart
    }

    fn utilisation(&self) -> Markup {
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

    fn backlog(&self) -> Markup {
        let highest = self.replays.iter().flat_map(|(_, history, _)| history.backlog(self.slices)).fold(1.0, f64::max);
        let top = (highest / 4.0).ceil() * 4.0;
        self.section("Backlog", &html! { "Jobs that have arrived and not started." }, |history, width| {
            let mut chart = Chart::new(self.slices, width, 44.0, 80.0);
            chart.scale(|fraction| format!("{}", fraction * top));
            let waiting: Vec<f64> = history.backlog(self.slices).iter().map(|jobs| jobs / top).collect();
            chart.area(&[0.0; SLICES], &waiting, COLOURS[1], "waiting jobs");
            chart.finish("The number of waiting jobs over time")
        })
    }

    fn queue_shares(&self) -> Markup {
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

    fn timelines(&self) -> Markup {
        let all = self.replays.iter().all(|(_, history, _)| history.jobs.len() <= timeline::MAX_ROWS);
        let title = if all { "Jobs".to_owned() } else { format!("The {} largest jobs", timeline::MAX_ROWS) };
        self.section(&title, &legend(&timeline::STATES), |history, width| {
            timeline::timeline(history, &self.resource, self.slices, width)
        })
    }

    fn figures(&self) -> Markup {
        let summaries: Vec<_> = self.replays.iter().map(|(_, _, summary)| *summary).collect();
        html! { section.beside { @for figures in Figures::of(&summaries) { (self.table(&figures)) } } }
    }

    fn table(&self, figures: &Figures) -> Markup {
        let span = Some(figures.columns.len()).filter(|width| *width > 1);
        html! {
            div {
                h2 { (figures.title) }
                table {
                    tr { th {} @for (policy, ..) in &self.replays { th colspan=[span] { (printable(policy)) } } }
                    @if span.is_some() {
                        tr { th {} @for _ in &self.replays { @for column in figures.columns { th { (column) } } } }
                    }
                    @for (label, cells) in &figures.rows {
                        tr { td { (printable(label)) } @for cell in cells { td { (cell) } } }
                    }
                }
            }
        }
    }
}

fn legend(entries: &[(&str, &str)]) -> Markup {
    html! { @for (name, colour) in entries { span.key { i style={ "background:" (colour) } {} (printable(name)) } } }
}
