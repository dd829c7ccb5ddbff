//! What makes one job like another.

use std::time::Duration;

use basalt_model::{Job, Task, fingerprint};

/// A job as the history knows it. Every key includes the namespace, so a name that is borrowed from another tenant
/// brings no history with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Profile {
    /// The same name, size and declared time.
    pub(super) twins: u64,
    /// The same name.
    pub(super) namesakes: u64,
    pub(super) namespace: u64,
    pub(super) declared: Option<Duration>,
}

impl Profile {
    pub(super) fn of(job: &Job, task: &Task) -> Self {
        let template = &task.template;
        let declared = [template.expected_runtime, template.active_deadline].into_iter().flatten().min();
        let name = match (job.reference(), &template.owner) {
            (_, Some(owner)) => &owner.name,
            (Some(_), None) => &job.key.name,
            (None, None) => &task.name,
        };
        let namespace = fingerprint((job.key.namespace.as_str(), declared.is_some()));
        let namesakes = fingerprint((namespace, stem(name)));
        let twins = fingerprint((namesakes, job.spec.min_member, task.request(), declared));
        Self { twins, namesakes, namespace, declared: declared.map(|time| time.max(Duration::from_secs(1))) }
    }
}

/// The name without the counters, dates and random suffixes that end it.
fn stem(mut name: &str) -> &str {
    // Kubernetes makes its suffixes of five letters and digits, with no vowel.
    let is_generated = |part: &str| {
        part.chars().all(|letter| letter.is_ascii_hexdigit()) && part.contains(|letter: char| letter.is_ascii_digit())
            || part.len() >= 5 && !part.contains(['a', 'e', 'i', 'o', 'u'])
    };
    while let Some((front, _)) = name.rsplit_once('-').filter(|(_, last)| is_generated(last)) {
        name = front;
    }
    name.trim_end_matches(|letter: char| letter.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::stem;

    #[test]
    fn runs_of_one_job_share_a_stem() {
        for name in
            ["bert-eval", "bert-eval-17", "bert-eval-x7k2p", "bert-eval-bcdfg", "bert-eval-2025-01-31", "bert-eval3"]
        {
            assert_eq!(stem(name), "bert-eval", "{name}");
        }
        assert_eq!(stem("bert-train"), "bert-train");
    }
}
