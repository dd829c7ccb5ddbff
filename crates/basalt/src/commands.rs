//! The small commands.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::Result;
use basalt_api::{Object, to_yaml};
use basalt_engine::{Engine, Settings};
use basalt_explain::Subject;
use basalt_simulator::Output;
use basalt_terminal::{queue_tree, quota_tree, topology_tree};
use serde_json::{Value, json};

use crate::policy_file;
use crate::source::{Inquiry, Source};

pub(crate) fn check(file: &Path) -> Result<()> {
    let policy = policy_file::parse(file, &policy_file::read(file)?)?;
    for warning in Engine::new(&policy, Settings::default())?.warnings() {
        eprintln!("warning: {warning}");
    }
    print(&format!("{} is valid\n", file.display()))
}

pub(crate) fn crds() -> Result<()> {
    print(&to_yaml(basalt_api::crds())?)
}

pub(crate) fn snapshot(source: &Source) -> Result<()> {
    print(&to_yaml(source.objects()?.iter().map(Object::to_value))?)
}

pub(crate) fn explain(subject: &Subject, namespace: &str, inquiry: &Inquiry) -> Result<()> {
    let answer = basalt_explain::explain(&inquiry.situation()?, namespace, subject)?;
    print(&match inquiry.output {
        Output::Table => answer.to_string(),
        Output::Json => format!("{}\n", serde_json::to_string_pretty(&answer)?),
    })
}

pub(crate) fn queues(inquiry: &Inquiry) -> Result<()> {
    let views = inquiry.situation()?.views()?;
    let trees = [queue_tree(&views.queues), quota_tree(&views.quotas)];
    let if_empty = "No queues or quotas: the policy needs proportion, capacity or elasticquota.";
    print_trees(inquiry.output, &trees, if_empty, &json!({"queues": views.queues, "quotas": views.quotas}))
}

pub(crate) fn topology(inquiry: &Inquiry) -> Result<()> {
    let domains = inquiry.situation()?.views()?.topology;
    let if_empty =
        "No network tree: it needs HyperNodes or node labels that describe them, and the network-topology plugin.";
    print_trees(inquiry.output, &[topology_tree(&domains)], if_empty, &json!({"topology": domains}))
}

fn print_trees(output: Output, trees: &[String], if_empty: &str, json: &Value) -> Result<()> {
    let trees: Vec<&str> = trees.iter().map(String::as_str).filter(|tree| !tree.is_empty()).collect();
    print(&match output {
        Output::Table if trees.is_empty() => format!("{if_empty}\n"),
        Output::Table => trees.join("\n"),
        Output::Json => format!("{json:#}\n"),
    })
}

/// A reader that stops early, as `head` does, is no error.
pub(crate) fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
