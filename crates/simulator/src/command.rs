//! `basalt simulate`.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use basalt_api::{Kind, Object, Policy};
use basalt_engine::{DEFAULT_POLICY, Engine, Settings};

use crate::replay::{Script, Summary, has_arrivals, replay};
use crate::report::{self, Run};
use crate::{Cluster, Error, Manifests, Scope, html, latest_time};
use basalt_terminal::printable;

/// Without a replay, the scheduler's delays run out for this long after its last move.
const QUIET: Duration = Duration::from_mins(15);
const BUILT_IN: &str = "built-in policy";

/// Run the scheduler on manifests, with no cluster
#[derive(Clone, Debug, clap::Args)]
pub struct Simulate {
    /// Files or folders of YAML or JSON manifests, or `-` for standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,

    /// The policy file [default: the built-in policy]. Give two to compare them in a replay
    #[arg(long, value_name = "FILE")]
    scheduler_conf: Vec<PathBuf>,

    /// The form of the report
    #[arg(short, long, value_enum, default_value_t = Output::Table)]
    output: Output,

    /// Let jobs arrive, run and end on a virtual clock
    #[arg(long)]
    replay: bool,

    /// Replay, and write a page of charts to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    #[command(flatten)]
    scope: Scope,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Output {
    Table,
    Json,
}

/// With no path, the built-in policy.
pub fn read_policy(path: Option<&Path>) -> Result<Policy, Error> {
    Ok(path.map_or_else(|| Policy::parse(BUILT_IN, DEFAULT_POLICY), Policy::read)?)
}

impl Simulate {
    /// Prints the report, with notes and progress on standard error.
    pub fn run(self) -> Result<(), Error> {
        let show_progress = io::stderr().is_terminal();
        self.run_on(&mut io::stdout().lock(), &mut io::stderr(), show_progress)
    }

    pub fn run_on(self, out: &mut dyn Write, notes: &mut dyn Write, show_progress: bool) -> Result<(), Error> {
        let mut console = Console { notes, show_progress };
        let settings = self.scope.settings();
        let engines = self.engines(&settings, &mut console)?;
        let manifests = Manifests::read(&self.paths)?;
        manifests.notes.iter().chain(&advice(&manifests.objects, &settings)).for_each(|note| console.say("note", note));
        let replaying = self.replay || self.html.is_some() || engines.len() > 1 || has_arrivals(&manifests.objects);
        let script = replaying.then(|| Script::new(&manifests)).transpose()?;

        let mut runs = Vec::new();
        for (policy, engine) in engines {
            let run = match script.clone() {
                Some(script) => console.replay(policy, engine, script)?,
                None => {
                    let mut cluster = Cluster::new(engine, manifests.objects.clone(), latest_time(&manifests.objects));
                    cluster.wait_out(QUIET)?;
                    Run { policy, cluster, replay: None }
                }
            };
            run.cluster.warnings().for_each(|warning| console.say("warning", warning));
            runs.push(run);
        }

        let report = match self.output {
            Output::Table => report::text(&runs),
            Output::Json => report::json(&runs),
        };
        match out.write_all(report.as_bytes()).and_then(|()| out.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
            written => written.map_err(Error::io("write", "the report"))?,
        }
        self.html
            .map_or(Ok(()), |path| std::fs::write(&path, html::page(&runs)).map_err(Error::io("write", path.display())))
    }

    fn engines(&self, settings: &Settings, console: &mut Console) -> Result<Vec<(String, Engine)>, Error> {
        let paths: Vec<Option<&Path>> = match self.scheduler_conf.as_slice() {
            [] => vec![None],
            paths @ ([_] | [_, _]) => paths.iter().map(|path| Some(path.as_path())).collect(),
            _ => return Err(Error::Usage("--scheduler-conf may be given at most twice".to_owned())),
        };
        let build = |path: Option<&Path>| {
            let policy = read_policy(path)?;
            let engine = Engine::new(&policy, settings.clone())?;
            engine.warnings().iter().for_each(|warning| console.say("warning", &warning.to_string()));
            Ok((path.map_or(BUILT_IN.to_owned(), |path| path.display().to_string()), engine))
        };
        paths.into_iter().map(build).collect()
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

/// Standard error. Failing to write there does not stop the work.
struct Console<'a> {
    notes: &'a mut dyn Write,
    show_progress: bool,
}

impl Console<'_> {
    fn say(&mut self, level: &str, message: &str) {
        let _ = writeln!(self.notes, "{level}: {}", printable(message));
    }

    fn replay(&mut self, policy: String, engine: Engine, script: Script) -> Result<Run, Error> {
        const CLEAR_LINE: &str = "\r\x1b[K";
        let mut shown = None;
        let played = replay(engine, script, |ended, total, elapsed| {
            let percent = (ended * 100).checked_div(total).unwrap_or(0);
            if self.show_progress && shown.replace(percent) != Some(percent) {
                let (policy, elapsed) = (printable(&policy), report::span(elapsed.as_secs_f64()));
                let _ = write!(self.notes, "{CLEAR_LINE}{policy}: {percent}% of pods done after {elapsed}");
            }
        });
        if shown.is_some() {
            let _ = write!(self.notes, "{CLEAR_LINE}");
        }
        let (cluster, history) = played?;
        let endless = history.stays.iter().filter(|it| it.job.is_some() && it.started.is_some() && it.ended.is_none());
        match endless.count() {
            0 => {}
            count => {
                self.say("note", &format!("{count} of the pods have no run time and never end; see basalt.sh/runtime"))
            }
        }
        let summary = Summary::new(&history, cluster.evictions());
        Ok(Run { policy, cluster, replay: Some((history, summary)) })
    }
}
