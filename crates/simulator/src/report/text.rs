//! The report for people.

use std::collections::BTreeMap;
use std::iter;

use basalt_api::{Bind, Object, ObjectRef};
use basalt_fake_cluster::Waiting;
use basalt_model::{Resource, effective_request};
use basalt_terminal::{columns, printable, queue_tree, quota_tree, topology_tree, wrapped};
use basalt_views::QueueView;

use super::figures::Figures;
use super::run::Run;

/// How many pods are named beside one message.
const NAMED_PODS: usize = 8;
/// How many messages follow a replay's figures.
const REPLAY_MESSAGES: usize = 10;

pub(crate) fn text(runs: &[Run]) -> String {
    let mut sections = match runs {
        [run] if run.replay.is_none() => settled(run),
        runs => replayed(runs),
    };
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

fn settled(run: &Run) -> Vec<String> {
    let cluster = &run.cluster;
    let mut bindings: Vec<&Bind> = run.bindings().map(|(bind, _)| bind).collect();
    bindings.sort_by_key(|bind| name_order(&bind.pod));
    let placed = bindings
        .iter()
        .map(|bind| vec![bind.pod.to_string(), bind.node.to_string(), bind.queue.to_string(), request(run, bind)]);
    let evicted = cluster.evictions().iter().map(|it| {
        let claimant = it.decision.claimant.clone().unwrap_or_else(|| "-".to_owned());
        vec![it.decision.pod.to_string(), it.node.to_string(), it.decision.cause.as_str().to_owned(), claimant]
    });
    let mut waiting = run.waiting();
    waiting.sort_by(|a, b| name_order(&a.pod).cmp(&name_order(&b.pod)));
    let mut sections = vec![
        table(&["placed", "node", "queue", "request"], placed.collect()),
        table(&["evicted", "node", "cause", "for"], evicted.collect()),
    ];
    let mut views = cluster.engine().views();
    views.queues.retain(is_busy);
    sections.extend([queue_tree(&views.queues), quota_tree(&views.quotas), topology_tree(&views.topology)]);
    sections.push(why("WAITING", &waiting, usize::MAX));
    let (placed, evicted) = (bindings.len(), cluster.evictions().len());
    sections.push(format!("Pods: {placed} placed, {evicted} evicted, {} waiting.\n", waiting.len()));
    sections
}

fn is_busy(queue: &QueueView) -> bool {
    !queue.used.is_empty() || queue.waiting > 0 || !matches!(queue.state.as_str(), "open" | "closed")
}

/// `worker-9` comes before `worker-10`.
fn name_order(pod: &ObjectRef) -> impl Ord {
    (&pod.namespace, pod.name.trim_end_matches(|c: char| c.is_ascii_digit()), pod.name.len(), &pod.name)
}

fn request(run: &Run, bind: &Bind) -> String {
    let Some(Object::Pod(pod)) = run.cluster.object(&bind.pod) else { return String::new() };
    let mut request = effective_request(pod);
    request.set(&Resource::Pods, 0);
    request.to_string()
}

fn table(headings: &[&str], rows: Vec<Vec<String>>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    columns(iter::once(headings.iter().map(|heading| heading.to_uppercase()).collect()).chain(rows))
}

/// Pods that wait for the same thing share an entry.
fn why(title: &str, waiting: &[Waiting], most: usize) -> String {
    if waiting.is_empty() {
        return String::new();
    }
    let mut alike = BTreeMap::<_, Vec<&Waiting>>::new();
    for pod in waiting {
        alike.entry((&pod.reason, &pod.message)).or_default().push(pod);
    }
    let mut entries: Vec<_> = alike.into_iter().collect();
    entries.sort_by_key(|(_, pods)| pods.first().map(|first| &first.pod));
    let mut text = format!("{}\n", printable(title));
    for ((reason, message), pods) in entries.iter().take(most) {
        let mut names = pods.iter().take(NAMED_PODS).map(|it| it.pod.to_string()).collect::<Vec<_>>().join(", ");
        if pods.len() > NAMED_PODS {
            names += &format!(" and {} more", pods.len() - NAMED_PODS);
        }
        text += &wrapped("", &names);
        text += &wrapped("    ", &format!("{reason}: {message}"));
    }
    if entries.len() > most {
        text += &format!("{} more messages are in `-o json`.\n", entries.len() - most);
    }
    text
}

fn replayed(runs: &[Run]) -> Vec<String> {
    let labels: &[&str] = if runs.len() > 1 { &["A", "B"] } else { &[""] };
    let summaries: Vec<_> = runs.iter().filter_map(|run| Some(&run.replay.as_ref()?.1)).collect();
    let legend = runs
        .iter()
        .zip(labels)
        .map(|(run, label)| vec![format!("{}:", format!("Policy {label}").trim_end()), run.policy.clone()]);
    let mut sections = vec![columns(legend)];
    for figures in Figures::of(&summaries) {
        let repeated = labels
            .iter()
            .flat_map(|label| figures.columns.iter().map(move |column| format!("{label} {column}").trim().to_owned()));
        let repeated: Vec<String> = repeated.collect();
        let headings: Vec<&str> = iter::once(figures.title).chain(repeated.iter().map(String::as_str)).collect();
        let rows = figures.rows.into_iter().map(|(label, cells)| iter::once(label).chain(cells).collect());
        sections.push(table(&headings, rows.collect()));
    }
    for (run, label) in runs.iter().zip(labels) {
        let title = if label.is_empty() { "STILL WAITING".to_owned() } else { format!("STILL WAITING UNDER {label}") };
        sections.push(why(&title, &run.waiting(), REPLAY_MESSAGES));
    }
    sections
}
