//! Brings each new version of the policy file into force, once the engine has the objects that it reads.

use std::future::pending;
use std::thread;

use anyhow::Result;
use basalt_cluster::{Feed, Selection};
use basalt_engine::{Engine, Needs, Settings};
use tokio::sync::mpsc;

use super::handle::{EngineHandle, Input};
use super::rights::RightsCheck;
use crate::policy_file::{PolicyFile, PolicyVersion};

/// A version of the file that the engine accepts.
struct Candidate {
    version: Box<PolicyVersion>,
    needs: Needs,
}

pub(super) struct Policies {
    /// Of the policy in force.
    needs: Needs,
    versions: mpsc::UnboundedReceiver<Result<Candidate>>,
    /// Waits for its kinds to be listed.
    candidate: Option<Candidate>,
    rights: RightsCheck,
}

impl Policies {
    pub(super) fn follow(
        first: &PolicyVersion,
        file: Option<PolicyFile>,
        settings: Settings,
        rights: RightsCheck,
    ) -> Result<Self> {
        let needs = Engine::new(&first.policy, settings.clone())?.needs();
        rights.start(&needs);
        let (sender, versions) = mpsc::unbounded_channel();
        if let Some(mut file) = file {
            let examine = move |version: PolicyVersion| {
                let needs = Engine::new(&version.policy, settings.clone())?.needs();
                Ok(Candidate { version: Box::new(version), needs })
            };
            let follow = move || while sender.send(file.next_version().and_then(&examine)).is_ok() {};
            thread::Builder::new().name("policy".to_owned()).spawn(follow)?;
        }
        Ok(Self { needs, versions, candidate: None, rights })
    }

    pub(super) fn selections(&self) -> Vec<Selection> {
        selections(&self.needs)
    }

    /// Safe to cancel.
    pub(super) async fn reload_forever(&mut self, feed: &Feed, engine: &EngineHandle) {
        loop {
            let wanted = self.candidate.as_ref().map(|candidate| selections(&candidate.needs));
            let prepared = async {
                match &wanted {
                    Some(selections) => feed.prepare(selections).await,
                    None => pending().await,
                }
            };
            tokio::select! {
                Some(version) = self.versions.recv() => match version {
                    Ok(candidate) => {
                        if candidate.needs != self.needs {
                            self.rights.start(&candidate.needs);
                        }
                        self.candidate = Some(candidate);
                    }
                    Err(error) => {
                        self.candidate = None;
                        engine.send(Input::Policy(Err(format!("{error:#}"))));
                    }
                },
                () = prepared => {
                    if let Some(Candidate { version, needs }) = self.candidate.take() {
                        engine.send(Input::Policy(Ok(version)));
                        self.needs = needs;
                    }
                }
            }
            if self.candidate.is_none() {
                feed.switch_to(&self.selections());
            }
        }
    }
}

fn selections(needs: &Needs) -> Vec<Selection> {
    needs.watches.iter().cloned().map(Selection::from).collect()
}
