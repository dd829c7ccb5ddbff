//! The answer for people.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use basalt_api::{ResourceList, Time, format_duration};
use basalt_model::Resources;
use basalt_terminal::wrapped;

use crate::{Answer, Blocker, Cure, Place, State};

/// How many names or blockers are spelt out.
const SHOWN: usize = 6;

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(crate) fn listed(names: impl ExactSizeIterator<Item = impl Display>) -> String {
    let rest = names.len().saturating_sub(SHOWN);
    let text = names.take(SHOWN).map(|name| name.to_string()).collect::<Vec<_>>().join(", ");
    if rest == 0 { text } else { format!("{text} and {rest} more") }
}

fn amounts(list: &ResourceList) -> Resources {
    Resources::from_list(list)
}

impl Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&wrapped("", &format!("{} {}.", self.subject, self.summary)))?;
        for (label, lines) in self.sections() {
            for (index, line) in lines.iter().enumerate() {
                f.write_str(&wrapped(&format!("  {:16}", if index == 0 { label } else { "" }), line))?;
            }
        }
        Ok(())
    }
}

impl Answer {
    fn sections(&self) -> Vec<(&'static str, Vec<String>)> {
        let mut by_node = BTreeMap::<&str, usize>::new();
        self.placements.iter().for_each(|placement| *by_node.entry(&placement.node).or_default() += 1);
        let nodes = by_node.iter().map(|(node, pods)| format!("{node} ({})", counted(*pods, "pod")));
        let unless_empty = |line: String| if line.is_empty() { Vec::new() } else { vec![line] };
        let mut sections =
            vec![("On:", unless_empty(listed(nodes))), ("Evicting:", unless_empty(listed(self.victims.iter())))];
        sections.extend(self.blockers.iter().take(SHOWN).flat_map(Blocker::sections));
        if self.started_first > 0 {
            let note =
                format!("this counts {} that would start first as running", counted(self.started_first, "other pod"));
            sections.push(("Note:", vec![note]));
        }
        sections.push(("Queue:", self.queue.iter().map(Place::line).collect()));
        sections.push(("No eviction:", unless_empty(self.eviction.join("; "))));
        if matches!(self.state, State::Waiting | State::Starting) {
            sections.push(("Expected start:", vec![self.start()]));
        }
        if !self.blockers.is_empty() {
            let mut cures: Vec<String> = self.cures.iter().enumerate().map(|(index, cure)| cure.line(index)).collect();
            if cures.is_empty() {
                cures.push("none of the changes that were tried starts it".to_owned());
            }
            sections.push(("To start it:", cures));
        }
        sections
    }

    fn start(&self) -> String {
        let when = match self.expected_start {
            Some(start) => {
                let [now, start] = [self.now, start].map(|time| Time(time.0.div_euclid(1000).saturating_mul(1000)));
                format!("in {}, at {start}", format_duration(start.since(now)))
            }
            None => "unknown, as no pod's known end starts it".to_owned(),
        };
        if self.reserved_nodes == 0 {
            when
        } else {
            format!("{when}; room is reserved on {}", counted(self.reserved_nodes, "node"))
        }
    }
}

impl Blocker {
    fn sections(&self) -> [(&'static str, Vec<String>); 3] {
        let pod = self.pod.iter().filter(|_| !self.request.is_empty());
        let misses = self.nearest_misses.iter().map(|miss| format!("{} lacks {}", miss.node, amounts(&miss.lacks)));
        [
            ("Blocked by:", vec![self.message.clone()]),
            ("Pod:", pod.map(|pod| format!("{pod} asks for {}", amounts(&self.request))).collect()),
            ("Nearest misses:", misses.collect()),
        ]
    }
}

impl Place {
    fn line(&self) -> String {
        let place = format!("{}, place {} of {}", self.name, self.position, counted(self.waiting, "waiting job"));
        match self.position.saturating_sub(self.ahead.len() + 1) {
            _ if self.ahead.is_empty() => place,
            0 => format!("{place}, behind {}", self.ahead.join(", ")),
            more => format!("{place}, behind {} and {more} more", self.ahead.join(", ")),
        }
    }
}

impl Cure {
    fn line(&self, index: usize) -> String {
        let line = format!("{}{}", if index == 0 { "" } else { "or " }, self.steps.join(", and "));
        if self.evictions == 0 { line } else { format!("{line} (it then evicts {})", counted(self.evictions, "pod")) }
    }
}
