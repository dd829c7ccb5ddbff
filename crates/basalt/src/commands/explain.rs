//! `basalt explain`.

use std::time::Duration;

use anyhow::Result;
use basalt_explain::{Subject, explain};
use clap::Args;

use super::output::{Format, announced_sandbox, print, print_json};
use crate::source::{Inquiry, Reading};

/// For the forecast and the search for cures together.
const TIME_LIMIT: Duration = Duration::from_secs(40);

#[derive(Args)]
pub(crate) struct Explain {
    /// A job's name, or KIND/NAME: a pod, a podgroup, a job or another owner of pods
    subject: Subject,
    /// Its namespace [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// The form of the answer
    #[arg(short, long, value_enum, default_value_t = Format::Table)]
    output: Format,
    #[command(flatten)]
    inquiry: Inquiry,
}

impl Explain {
    pub(super) async fn run(self) -> Result<()> {
        let Reading { situation, namespace } = self.inquiry.read(self.namespace.as_deref()).await?;
        let sandbox = announced_sandbox(&situation)?.within(TIME_LIMIT);
        let answer = explain(&sandbox, namespace.as_deref().unwrap_or("default"), &self.subject)?;
        match self.output {
            Format::Table => print(&answer.to_string()),
            Format::Json => print_json(&answer),
        }
    }
}
