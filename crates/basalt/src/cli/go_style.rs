//! Reads a command line that was written for Volcano's scheduler.

use std::ffi::OsString;

/// Flags without effect here that take a value, after `=` or as the next argument.
const INERT_OPTIONS: &[&str] = &[
    "ca-cert-file",
    "cache-dump-dir",
    "gate-removal-worker-num",
    "log-backtrace-at",
    "log-dir",
    "log-file",
    "log-file-max-size",
    "log-flush-frequency",
    "minimum-feasible-nodes",
    "minimum-percentage-nodes-to-find",
    "node-worker-threads",
    "percentage-nodes-to-find",
    "plugins-dir",
    "resource-sync-timeout",
    "resync-period",
    "scheduler-sharding-name",
    "stderrthreshold",
    "tls-cert-file",
    "tls-private-key-file",
    "vmodule",
];

/// Flags without effect here that take a value only after `=`.
const INERT_SWITCHES: &[&str] = &[
    "add-dir-header",
    "alsologtostderr",
    "cache-dumper",
    "disable-default-scheduler-config",
    "enable-pprof",
    "logtostderr",
    "one-output",
    "skip-headers",
    "skip-log-headers",
];

/// Volcano's chart passes this to the program, where it was meant for a shell.
const STRAY_REDIRECTION: &str = "2>&1";

/// Spells flags with dashes where Go also takes underscores. Removes and returns the arguments without effect.
pub(super) fn translate(arguments: &mut Vec<OsString>) -> Vec<String> {
    let mut ignored = Vec::new();
    let mut words = std::mem::take(arguments).into_iter();
    while let Some(word) = words.next() {
        let Some(flag) = word.to_str().and_then(|word| word.strip_prefix("--")) else {
            if word == STRAY_REDIRECTION {
                ignored.push(STRAY_REDIRECTION.to_owned());
            } else {
                arguments.push(word);
            }
            continue;
        };
        let (name, value) = flag.split_at(flag.find('=').unwrap_or(flag.len()));
        let name = name.replace('_', "-");
        let takes_value = INERT_OPTIONS.contains(&name.as_str());
        if !takes_value && !INERT_SWITCHES.contains(&name.as_str()) {
            arguments.push(format!("--{name}{value}").into());
            continue;
        }
        if takes_value && value.is_empty() {
            words.next();
        }
        ignored.push(format!("--{name}"));
    }
    ignored
}
