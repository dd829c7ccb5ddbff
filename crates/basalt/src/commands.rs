//! The small commands.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::Result;
use basalt_api::{Object, to_yaml};
use basalt_engine::{Engine, Settings};
use basalt_explain::Subject;
use basalt_simulator::{Output, tree_json, tree_text};
use serde_json::Value;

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
    trees(inquiry, &["queues", "quotas"], "No queues or quotas: the policy needs proportion, capacity or elasticquota.")
}

pub(crate) fn topology(inquiry: &Inquiry) -> Result<()> {
    let hint =
        "No network tree: it needs HyperNodes or node labels that describe them, and the network-topology plugin.";
    trees(inquiry, &["topology"], hint)
}

fn trees(inquiry: &Inquiry, names: &[&str], if_empty: &str) -> Result<()> {
    let tables = inquiry.situation()?.tables()?;
    let named = |name: &str| tables.iter().find(|table| table.name == name && !table.rows.is_empty());
    print(&match inquiry.output {
        Output::Table => {
            let trees: Vec<String> = names.iter().filter_map(|name| named(name)).map(tree_text).collect();
            if trees.is_empty() { format!("{if_empty}\n") } else { trees.join("\n") }
        }
        Output::Json => {
            let trees = names.iter().map(|name| (*name, named(name).map(tree_json).unwrap_or_default()));
            format!("{:#}\n", trees.collect::<Value>())
        }
    })
}

/// A reader that stops early, as `head` does, is no error.
pub(crate) fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
