//! `basalt queues` and `basalt topology`.

use anyhow::{Result, bail};
use basalt_explain::Sight;
use basalt_terminal::{queue_tree, quota_tree, topology_tree};
use basalt_views::Views;
use clap::Args;
use serde_json::{Value, json};

use super::output::{Format, announced_sandbox, print, print_json};
use crate::source::Inquiry;

#[derive(Args)]
pub(crate) struct Trees {
    /// The form of the answer
    #[arg(short, long, value_enum, default_value_t = Format::Table)]
    output: Format,
    #[command(flatten)]
    inquiry: Inquiry,
}

impl Trees {
    pub(super) async fn queues(self) -> Result<()> {
        let views = self.views().await?;
        let trees = [queue_tree(&views.queues), quota_tree(&views.quotas)];
        let if_empty = "No queues or quotas: the policy needs proportion, capacity or elasticquota.";
        self.print(&trees, if_empty, &json!({"queues": views.queues, "quotas": views.quotas}))
    }

    pub(super) async fn topology(self) -> Result<()> {
        let domains = self.views().await?.topology;
        let if_empty =
            "No network tree: it needs HyperNodes or node labels that describe them, and the network-topology plugin.";
        self.print(&[topology_tree(&domains)], if_empty, &json!({"topology": domains}))
    }

    async fn views(&self) -> Result<Views> {
        let situation = self.inquiry.read(None).await?.situation;
        if situation.sight != Sight::Whole {
            bail!("this needs the right to list nodes, queues and all pods; `basalt jobs` works without it");
        }
        Ok(announced_sandbox(&situation)?.views())
    }

    fn print(&self, trees: &[String], if_empty: &str, json: &Value) -> Result<()> {
        let trees: Vec<&str> = trees.iter().map(String::as_str).filter(|tree| !tree.is_empty()).collect();
        match self.output {
            Format::Table if trees.is_empty() => print(&format!("{if_empty}\n")),
            Format::Table => print(&trees.join("\n")),
            Format::Json => print_json(json),
        }
    }
}
