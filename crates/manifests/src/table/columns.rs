//! Which column of a table holds what.

use std::collections::BTreeMap;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Column {
    Id,
    Name,
    User,
    Queue,
    Submit,
    Start,
    End,
    Runtime,
    Limit,
    Gpus,
    Cpus,
    Memory,
    Nodes,
    /// Slurm's list of resources, as in `cpu=8,gres/gpu=2,mem=64G,node=1`.
    Tres,
}

/// Each column's own name, and then the other headings that it goes by, best first.
const HEADINGS: [(Column, &[&str]); 14] = [
    (Column::Id, &["id", "jobid", "jobidraw", "job"]),
    (Column::Name, &["name", "jobname"]),
    (Column::User, &["user", "username", "namespace", "uid"]),
    (Column::Queue, &["queue"]),
    (Column::Submit, &["submit", "submittime", "submissiontime", "submitted", "submittedat", "arrival", "arrivaltime"]),
    (Column::Start, &["start", "starttime", "started", "startedat"]),
    (Column::End, &["end", "endtime", "ended", "endedat", "finished", "finishedat", "finishtime"]),
    (Column::Runtime, &["runtime", "duration", "elapsedraw", "elapsed"]),
    (Column::Limit, &["limit", "timelimit", "timelimitraw", "walltime", "requestedtime"]),
    (Column::Gpus, &["gpus", "gpu", "numgpu", "numgpus", "gpunum", "ngpus", "gpucount"]),
    (Column::Cpus, &["cpus", "cpu", "numcpu", "numcpus", "cpunum", "ncpus", "alloccpus", "reqcpus", "cores"]),
    (Column::Memory, &["memory", "mem"]),
    (Column::Nodes, &["nodes", "nnodes", "numnodes", "nodenum", "allocnodes", "reqnodes"]),
    (Column::Tres, &["tres", "alloctres", "reqtres"]),
];

/// What a heading may end in, and how many seconds or bytes that is.
const TIME_UNITS: &[(&str, f64)] = &[
    ("seconds", 1.0),
    ("secs", 1.0),
    ("sec", 1.0),
    ("minutes", 60.0),
    ("mins", 60.0),
    ("min", 60.0),
    ("hours", 3600.0),
    ("hrs", 3600.0),
    ("days", 86_400.0),
    ("ms", 0.001),
    ("h", 3600.0),
    ("s", 1.0),
];
const BYTE_UNITS: &[(&str, f64)] = &[("mb", MIB), ("mib", MIB), ("gb", 1024.0 * MIB), ("gib", 1024.0 * MIB)];
pub(super) const MIB: f64 = 1_048_576.0;

impl Column {
    pub(super) fn name(self) -> &'static str {
        HEADINGS.iter().find(|(column, _)| *column == self).map_or("", |(_, headings)| headings[0])
    }

    fn units(self) -> &'static [(&'static str, f64)] {
        match self {
            Self::Submit | Self::Start | Self::End | Self::Runtime | Self::Limit => TIME_UNITS,
            Self::Memory => BYTE_UNITS,
            _ => &[],
        }
    }
}

impl FromStr for Column {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = HEADINGS.iter().find(|(column, _)| column.name().eq_ignore_ascii_case(name.trim()));
        found
            .map(|(column, _)| *column)
            .ok_or_else(|| format!("the columns are {}", HEADINGS.map(|(column, _)| column.name()).join(", ")))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Heading {
    pub(super) position: usize,
    pub(super) text: String,
    /// The seconds or bytes that a bare 1 stands for, if the heading says.
    pub(super) unit: Option<f64>,
}

pub(super) type Header = BTreeMap<Column, Heading>;

/// Case, spaces and punctuation do not count.
fn plain(heading: &str) -> String {
    heading.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The columns that these cells name. A heading that the user has given replaces a column's usual ones.
pub(super) fn header(cells: &[String], given: &[(Column, String)]) -> Header {
    let plain_cells: Vec<String> = cells.iter().map(|cell| plain(cell)).collect();
    let mut header = Header::new();
    for (column, usual) in HEADINGS {
        let unit_in = |suffix: &str| column.units().iter().find(|(unit, _)| suffix == *unit).map(|(_, size)| *size);
        let found = match given.iter().rfind(|(other, _)| *other == column) {
            Some((_, heading)) => plain_cells.iter().position(|cell| *cell == plain(heading)).map(|position| {
                let last_word = cells[position].rsplit(|it: char| !it.is_alphanumeric()).find(|word| !word.is_empty());
                (position, unit_in(&plain(last_word.unwrap_or_default())))
            }),
            None => usual.iter().find_map(|usual| {
                let is_free = |cell: &String| !given.iter().any(|(_, heading)| plain(heading) == *cell);
                let mut free = plain_cells.iter().enumerate().filter(|(_, cell)| is_free(cell));
                free.find_map(|(position, cell)| match cell.strip_prefix(usual)? {
                    "" if *usual == "timelimitraw" => Some((position, Some(60.0))),
                    "" => Some((position, None)),
                    suffix => Some((position, Some(unit_in(suffix)?))),
                })
            }),
        };
        if let Some((position, unit)) = found {
            header.insert(column, Heading { position, text: cells[position].clone(), unit });
        }
    }
    header
}

/// What a header lacks before its table can be replayed.
pub(super) fn lack(header: &Header) -> Option<&'static str> {
    let has = |column| header.contains_key(&column);
    if !has(Column::Submit) {
        Some("submit")
    } else if !(has(Column::Runtime) || has(Column::Start) && has(Column::End)) {
        Some("runtime")
    } else if ![Column::Gpus, Column::Cpus, Column::Nodes, Column::Tres].into_iter().any(has) {
        Some("gpus")
    } else {
        None
    }
}
