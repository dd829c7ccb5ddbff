//! The answer for people.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use basalt_api::{Time, format_duration};
use basalt_terminal::{counted, listed, wrapped};

use crate::answer::{Answer, Blocker, ConfiningVolume, Cure, Place, State};

/// How many blockers are spelt out.
const SHOWN: usize = 6;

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
        for placement in &self.placements {
            *by_node.entry(&placement.node).or_default() += 1;
        }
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
        if let Some(cures) = &self.cures {
            let mut cures: Vec<String> = cures.iter().enumerate().map(|(index, cure)| cure.line(index)).collect();
            if cures.is_empty() {
                cures.push("none of the changes that were tried starts it".to_owned());
            }
            sections.push(("To start it:", cures));
        }
        if self.cut_short {
            sections
                .push(("Note:", vec!["time ran out, so there may be a start or a cure that is not shown".to_owned()]));
        }
        sections
    }

    /// The expected start in words.
    pub fn start(&self) -> String {
        let when = match self.expected_start {
            Some(start) if start <= self.now => "at any moment".to_owned(),
            Some(start) => {
                let [now, start] = [self.now, start].map(Time::whole_seconds);
                let basis = if self.predicted { " (a prediction from earlier jobs' run times)" } else { "" };
                format!("in {}, at {start}{basis}", format_duration(start.since(now)))
            }
            None if self.state == State::Waiting && self.cures.is_none() => "unknown".to_owned(),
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
    fn sections(&self) -> [(&'static str, Vec<String>); 4] {
        let pod = self.pod.iter().filter(|_| !self.request.is_empty());
        let misses = self.nearest_misses.iter().map(|miss| format!("{} lacks {}", miss.node, miss.lacks));
        [
            ("Blocked by:", vec![self.message.clone()]),
            ("Pod:", pod.map(|pod| format!("{pod} asks for {}", self.request)).collect()),
            ("Volume:", self.volumes.iter().map(ToString::to_string).collect()),
            ("Nearest misses:", misses.collect()),
        ]
    }
}

impl Display for ConfiningVolume {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "claim {} is bound to volume {} {}, ", self.claim, self.volume, self.place)?;
        match self.nodes {
            0 => f.write_str("where no node is left"),
            nodes => write!(f, "within reach of {}", counted(nodes, "node")),
        }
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
