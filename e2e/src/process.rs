//! Child processes and folders that never outlive this process, however it ends.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};

use crate::eventually;

/// A shell that runs a clean-up command if this process dies without dropping it, as on Ctrl-C or SIGKILL.
/// It learns of that from the end of its standard input.
pub(crate) struct Watchdog(Child);

impl Watchdog {
    pub(crate) fn start(clean_up: &str, argument: impl AsRef<OsStr>) -> Result<Self> {
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!("read -r _; {clean_up}")).arg("sh").arg(argument);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        Ok(Self(shell.spawn().context("cannot start sh")?))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        end(&mut self.0);
    }
}

/// A running program, killed when this is dropped.
pub struct Process {
    child: Child,
    /// Gone once the child is reaped, since its id may then be reused.
    watchdog: Option<Watchdog>,
    log: PathBuf,
}

impl Process {
    /// Starts a program whose output is appended to `log`.
    pub fn start(command: &mut Command, log: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(log)?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).process_group(0);
        let child = command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let mut process = Self { child, watchdog: None, log: log.to_owned() };
        process.watchdog = Some(Watchdog::start(r#"kill -s KILL "$1""#, process.id().to_string())?);
        Ok(process)
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends a signal such as `TERM` or `STOP`, unless the program has ended.
    pub fn signal(&mut self, name: &str) -> Result<()> {
        if self.exit_status()?.is_none() {
            output_of(Command::new("sh").args(["-c", r#"kill -s "$1" "$2""#, "sh", name, &self.id().to_string()]))?;
        }
        Ok(())
    }

    pub fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        let status = self.child.try_wait()?;
        if status.is_some() {
            self.watchdog = None;
        }
        Ok(status)
    }

    pub fn wait_for_exit(&mut self) -> Result<ExitStatus> {
        eventually(|| self.exit_status()?.context("the program is still running"))
    }

    /// Waits for a check to pass, but gives up at once if the program ends.
    pub fn wait_until<T>(&mut self, mut check: impl FnMut() -> Result<T>) -> Result<T> {
        let outcome = eventually(|| if self.exit_status()?.is_some() { Ok(None) } else { check().map(Some) });
        let outcome = outcome.and_then(|value| value.context("the program ended"));
        outcome.with_context(|| log_tail(&self.log))
    }

    pub fn kill(&mut self) {
        self.watchdog = None;
        end(&mut self.child);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

fn end(child: &mut Child) {
    // Either call fails only if the child is already gone.
    let _ = child.kill();
    let _ = child.wait();
}

/// Runs a program to its end, and returns what it printed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

pub(crate) fn log_tail(log: &Path) -> String {
    let content = fs::read_to_string(log).unwrap_or_default();
    let lines: Vec<_> = content.lines().collect();
    format!("--- the end of {}\n{}", log.display(), lines[lines.len().saturating_sub(25)..].join("\n"))
}
