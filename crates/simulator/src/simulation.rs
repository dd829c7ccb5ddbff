//! One simulation, from its input to its report.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};

use basalt_api::{Kind, Object, Policy, Settings};
use basalt_engine::Engine;
use basalt_manifests::Manifests;
use basalt_terminal::printable;

use crate::flags::{Format, Simulation};
use crate::replay::{Script, Summary, is_scripted, replay};
use crate::report::{self, Run};
use crate::settle::settle;
use crate::{Error, html};

/// Where the report, the notes and a replay's progress go.
pub struct Streams<'a> {
    pub report: &'a mut dyn Write,
    /// Failing to write here does not stop the work.
    pub notes: &'a mut dyn Write,
    /// A terminal, on which a line can be overwritten.
    pub progress: &'a mut dyn Write,
}

impl Simulation {
    /// Prints the report, with notes and progress on standard error. Each policy comes with its name for the report.
    pub fn run(&self, input: Manifests, policies: &[(String, Policy)], settings: &Settings) -> Result<(), Error> {
        let progress: &mut dyn Write = if io::stderr().is_terminal() { &mut io::stderr() } else { &mut io::sink() };
        let streams = Streams { report: &mut io::stdout().lock(), notes: &mut io::stderr(), progress };
        self.run_on(input, policies, settings, streams)
    }

    pub fn run_on(
        &self,
        input: Manifests,
        policies: &[(String, Policy)],
        settings: &Settings,
        mut streams: Streams<'_>,
    ) -> Result<(), Error> {
        if policies.len() > 2 {
            return Err(Error::Usage("--scheduler-conf may be given at most twice".to_owned()));
        }
        let mut engines = Vec::new();
        for (name, policy) in policies {
            let engine = Engine::new(policy, settings.clone())?;
            for warning in engine.warnings() {
                streams.say("warning", &warning.to_string());
            }
            engines.push((name.clone(), engine));
        }
        for note in input.notes.iter().chain(&advice(&input.objects, settings)) {
            streams.say("note", note);
        }
        let has_faults = self.faults.log.is_some() || self.faults.rate.is_some();
        let is_replay = self.replay || self.html.is_some() || has_faults || engines.len() > 1;
        let forbidden = input.forbidden.clone();
        let mut runs = if is_replay || is_scripted(&input.objects) {
            let script = Script::new(input, &self.faults)?;
            for note in &script.notes {
                streams.say("note", note);
            }
            let scripts = std::iter::repeat_n(script, engines.len());
            engines
                .into_iter()
                .zip(scripts)
                .map(|((name, engine), script)| streams.replay(name, engine, script))
                .collect()
        } else {
            engines.into_iter().map(|(name, engine)| settle(name, engine, &input)).collect::<Result<Vec<Run>, Error>>()
        }?;
        for run in &mut runs {
            run.forbidden.clone_from(&forbidden);
            for note in &run.notes {
                streams.say("note", note);
            }
            for warning in run.cluster.warnings() {
                streams.say("warning", &warning);
            }
        }
        self.write_report(&runs, streams.report)
    }

    fn write_report(&self, runs: &[Run], out: &mut dyn Write) -> Result<(), Error> {
        let report = match self.output {
            Format::Table => report::text(runs),
            Format::Json => report::json(runs),
        };
        if let Err(cause) = out.write_all(report.as_bytes()).and_then(|()| out.flush())
            && cause.kind() != io::ErrorKind::BrokenPipe
        {
            return Err(Error::Output { target: "the report".to_owned(), cause });
        }
        let Some(path) = &self.html else { return Ok(()) };
        std::fs::write(path, html::page(runs))
            .map_err(|cause| Error::Output { target: path.display().to_string(), cause })
    }
}

/// Why the report may hold less than its reader expects.
fn advice(objects: &[Object], settings: &Settings) -> Vec<String> {
    let mut foreign = BTreeMap::<&str, usize>::new();
    for object in objects {
        if let Object::Pod(pod) = object
            && pod.spec.node_name.is_empty()
            && !pod.is_finished()
            && !settings.scheduler_names.contains(&pod.spec.scheduler_name)
        {
            let name = Some(pod.spec.scheduler_name.as_str()).filter(|name| !name.is_empty());
            *foreign.entry(name.unwrap_or("default-scheduler")).or_default() += 1;
        }
    }
    let left_out = foreign.iter().map(|(name, count)| {
        format!("left out {count} of the waiting pods, which belong to scheduler {name}; see --scheduler-name")
    });
    let no_nodes = !objects.iter().any(|object| object.kind() == Kind::Node);
    left_out
        .chain(no_nodes.then(|| "the input has no nodes; add those of `kubectl get nodes -o yaml`".to_owned()))
        .collect()
}

impl Streams<'_> {
    fn say(&mut self, level: &str, message: &str) {
        let _ = writeln!(self.notes, "{level}: {}", printable(message));
    }

    fn replay(&mut self, policy: String, engine: Engine, script: Script) -> Result<Run, Error> {
        const CLEAR_LINE: &str = "\r\x1b[K";
        let mut shown = None;
        let played = replay(engine, script, |ended, total, elapsed| {
            let percent = (ended * 100).checked_div(total).unwrap_or(0).min(100);
            if shown.replace(percent) != Some(percent) {
                let (policy, elapsed) = (printable(&policy), report::span(elapsed.as_secs_f64()));
                let _ = write!(self.progress, "{CLEAR_LINE}{policy}: {percent}% of pods done after {elapsed}");
            }
        });
        let _ = write!(self.progress, "{CLEAR_LINE}");
        let (cluster, history, notes) = played?;
        let summary = Summary::new(&history, &cluster);
        Ok(Run { policy, cluster, forbidden: Vec::new(), notes, replay: Some((history, summary)) })
    }
}
