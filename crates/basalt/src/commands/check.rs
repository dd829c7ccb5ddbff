//! `basalt check`.

use std::path::Path;

use anyhow::{Result, anyhow};
use basalt_api::{Policy, TextFile};
use basalt_terminal::printable;

use super::output::{print, warn};

pub(super) fn run(path: &Path) -> Result<()> {
    let file = TextFile::read(path, &Policy::LIMITS)?;
    match basalt_engine::check(&Policy::parse(&file.origin, &file.text)?) {
        Ok(warnings) => {
            for warning in warnings {
                warn(&warning.to_string());
            }
            print(&format!("{} is valid\n", file.origin))
        }
        Err(problems) => {
            let lines: Vec<String> = problems.iter().map(|problem| printable(&problem.to_string())).collect();
            Err(anyhow!(lines.join("\nerror: ")))
        }
    }
}
