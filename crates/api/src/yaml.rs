//! How YAML is read and written.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{
    Budget, DuplicateKeyPolicy, Error, MessageFormatter, Options, SerializeError, UserMessageFormatter,
};

use crate::{Place, Problem};

const FREE_EXPANSION: usize = 100_000;
const EXPANSION_PER_BYTE: usize = 20;

/// The most that one file may hold.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub bytes: usize,
    pub depth: usize,
    /// How many values its aliases may expand to.
    pub alias_expansion: usize,
}

impl Limits {
    pub fn check_size(&self, origin: &str, bytes: usize) -> Result<(), Problem> {
        if bytes <= self.bytes {
            return Ok(());
        }
        Err(Problem::new(
            &Place::file(origin),
            format!("the file is larger than the limit of {} MiB", self.bytes >> 20),
        ))
    }

    /// A small file may not expand as far as a large one, so that reading takes time in step with its size.
    fn expansion(&self, text: &str) -> usize {
        self.alias_expansion.min(FREE_EXPANSION + EXPANSION_PER_BYTE * text.len())
    }

    fn options(&self, text: &str) -> Options {
        let mut budget = Budget::default();
        budget.max_depth = self.depth;
        budget.max_recorded_anchor_events = self.expansion(text);
        budget.max_total_scalar_bytes = self.bytes.saturating_mul(2);
        budget.max_merge_keys = most_merges(text);
        // The file's size and the limit on expansion already bound these.
        budget.max_total_comment_bytes = usize::MAX;
        budget.max_events = usize::MAX;
        budget.max_nodes = usize::MAX;
        budget.max_aliases = usize::MAX;
        budget.max_anchors = usize::MAX;
        budget.max_documents = usize::MAX;
        budget.enforce_alias_anchor_ratio = false;
        let mut options = Options::default();
        options.budget = Some(budget);
        options.alias_limits.max_total_replayed_events = self.expansion(text);
        options.duplicate_keys = DuplicateKeyPolicy::LastWins;
        options.legacy_octal_numbers = true;
        options.emit_comments = false;
        options.with_snippet = false;
        options
    }

    fn describe(&self, text: &str, error: &Error) -> String {
        match error {
            Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => {
                format!("the nesting is deeper than the limit of {} levels", self.depth)
            }
            Error::Budget { breach: BudgetBreach::MergeKeys { .. }, .. } => {
                format!("aliases and merge keys (`<<`) expand past the limit of {} merges", most_merges(text))
            }
            Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => format!(
                "aliases expand past the limit of {} values or {} MiB",
                self.expansion(text),
                self.bytes.saturating_mul(2) >> 20
            ),
            Error::AliasError { error, .. } => self.describe(text, error),
            other => UserMessageFormatter.format_message(other).into_owned(),
        }
    }
}

/// Merging a map also repeats the merges inside it, which is the costliest way to expand.
fn most_merges(text: &str) -> usize {
    1000 + 20 * text.matches("<<").count() + 5 * text.matches('*').count()
}

/// Reads every document that is not empty, as Kubernetes' tools do: YAML 1.1 booleans, and the last of equal keys.
pub fn from_yaml<T: DeserializeOwned>(origin: &str, text: &str, limits: &Limits) -> Result<Vec<T>, Problem> {
    limits.check_size(origin, text.len())?;
    serde_saphyr::from_multiple_with_options(text, limits.options(text)).map_err(|error| {
        let file = Place::file(origin);
        let place = error.location().map_or_else(|| file.clone(), |location| file.at(location));
        Problem::new(&place, limits.describe(text, &error) + &invisible_cause(text, place.line).unwrap_or_default())
    })
}

/// White space that looks right and is not YAML's. The parser often trips only on the line after it.
fn invisible_cause(text: &str, line: u64) -> Option<String> {
    let line = usize::try_from(line).ok()?;
    text.lines().zip(1..=line).skip(line.saturating_sub(2)).find_map(|(text, number)| {
        if text.contains('\u{a0}') {
            Some(format!("; line {number} has a no-break space"))
        } else {
            text.trim_start_matches(' ').starts_with('\t').then(|| format!("; line {number} is indented with a tab"))
        }
    })
}

/// Writes a stream of documents that YAML 1.1 and 1.2 readers take the same way.
pub fn to_yaml(documents: impl IntoIterator<Item = Value>) -> Result<String, SerializeError> {
    let mut options = serde_saphyr::SerializerOptions::default();
    options.prefer_block_scalars = false;
    let mut stream = String::new();
    for document in documents {
        stream.push_str("---\n");
        serde_saphyr::to_fmt_writer_with_options(&mut stream, &document, options.clone())?;
    }
    Ok(stream)
}
