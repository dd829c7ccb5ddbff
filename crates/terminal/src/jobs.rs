//! The list of jobs as a table.

use std::time::Duration;

use basalt_api::Time;
use basalt_views::JobView;

use crate::layout::columns;
use crate::words::{amount, expected_start, job_size, rough_duration};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breadth {
    Brief,
    /// With priorities, every resource and whole messages.
    Wide,
}

#[derive(Clone, Copy, Debug)]
pub struct JobTable {
    pub breadth: Breadth,
    pub shows_namespace: bool,
    pub now: Time,
}

impl JobTable {
    /// The first line has the headings, and each further line one job.
    pub fn render<'a>(&self, jobs: impl IntoIterator<Item = &'a JobView>) -> String {
        let headings = self.row(&JobView::default()).into_iter().map(|(heading, _)| heading.to_owned()).collect();
        let rows = jobs.into_iter().map(|job| self.row(job).into_iter().map(|(_, cell)| cell).collect());
        columns(std::iter::once(headings).chain(rows))
    }

    fn row(&self, job: &JobView) -> Vec<(&'static str, String)> {
        let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".to_owned());
        let mut cells = Vec::new();
        if self.shows_namespace {
            cells.push(("NAMESPACE", job.namespace.to_string()));
        }
        cells.extend([
            ("NAME", job.name.to_string()),
            ("QUEUE", job.queue.as_deref().unwrap_or("-").to_owned()),
            ("STATE", job.state.as_str().to_owned()),
            ("PLACE", or_dash(job.position.map(|position| position.to_string()))),
            ("PODS", format!("{}/{}", job.running_pods, job.running_pods + job.waiting_pods)),
            ("SIZE", job_size(job)),
            ("WAITED", rough_duration(Duration::from_secs(job.waited_seconds))),
            ("START", expected_start(job, self.now)),
        ]);
        match self.breadth {
            Breadth::Brief => cells.push(("REASON", or_dash(job.wait.as_ref().map(|wait| wait.reason.to_string())))),
            Breadth::Wide => {
                let request =
                    job.request.iter().map(|(resource, size)| format!("{resource}={}", amount(resource, size)));
                cells.extend([
                    ("PRIORITY", job.priority.to_string()),
                    ("REQUEST", or_dash(request.reduce(|list, next| format!("{list},{next}")))),
                    ("MESSAGE", or_dash(job.wait.as_ref().map(|wait| wait.message.to_string()))),
                ]);
            }
        }
        cells
    }
}
