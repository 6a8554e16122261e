//! Gets the sandbox ready for the project as it now is: toolchains, dependencies and `sandbox.setup`.

use std::collections::BTreeSet;
use std::time::Instant;

use super::equipment::Equipment;
use super::install::Installer;
use crate::error::{Error, Result};
use crate::journal::{Feedback, Mode};
use crate::runner::Run;
use crate::runner::driver::Iteration;
use crate::sandbox::egress::Access;
use crate::sandbox::{Command, View};
use crate::toolchain::{Part, Shelf, Stack};
use crate::workspace::Author;

/// What a run remembers of it.
#[derive(Default)]
pub struct Provisions {
    /// A project with no toolchain is looked at again only once it has gained a manifest.
    has_manifest: bool,
    lacks_toolchain: bool,
    /// Fingerprints with which an install has failed.
    failed: BTreeSet<String>,
    /// Whether `sandbox.setup` passed, once it has run.
    set_up: Option<bool>,
    /// For the next prompt.
    failures: Vec<Feedback>,
    told: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Moment {
    /// What has just failed is not tried again: the agent is about to hear of it.
    Turn,
    Gates,
}

impl Run<'_> {
    pub async fn provision_turn(&mut self, it: &mut Iteration) -> Result<()> {
        let began = Instant::now();
        self.provision(it, Moment::Turn).await?;
        it.waited += began.elapsed();
        for failure in std::mem::take(&mut self.provisions.failures) {
            let feedback = self.feedback.get_or_insert_default();
            feedback.headline = format!("{}\n{}", failure.headline, feedback.headline).trim_end().to_owned();
            feedback.output = failure.output + &feedback.output;
        }
        Ok(())
    }

    /// Follows every turn of the agent. What a failed turn changed is provided for before the next.
    pub async fn provision_gates(&mut self, it: &mut Iteration) -> Result<()> {
        self.provisions.has_manifest |= it.changes.iter().any(|change| Stack::is_marker(&change.path));
        let is_needed = self.checks_in_sandbox() || it.plan_has_checks || self.exam.is_some();
        if is_needed && it.is_sound() { self.provision(it, Moment::Gates).await } else { Ok(()) }
    }

    async fn provision(&mut self, it: &mut Iteration, moment: Moment) -> Result<()> {
        let Some(equipment) = &self.site.equipment else { return Ok(()) };
        let has_just_failed = std::mem::take(&mut self.provisions.lacks_toolchain) && moment == Moment::Turn;
        if !has_just_failed && (self.provisions.has_manifest || !equipment.kit().stack.is_empty()) {
            match self.halt.or(equipment.refresh(Shelf::Kept)).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => self.lack_toolchain(&error)?,
                Err(cause) => {
                    it.end(self.halted(cause));
                    return Ok(());
                }
            }
            let kit = equipment.kit();
            let shared =
                kit.unmounted.iter().map(|path| format!("{path} is no folder, so the sandbox shares it with you"));
            kit.stack.notes.iter().cloned().chain(shared).try_for_each(|note| self.tell_once(note))?;
        }
        if self.settings.mode != Mode::Build {
            return Ok(());
        }
        let Provisions { failed, set_up, .. } = &self.provisions;
        let outdated = equipment.outdated()?.into_iter();
        let due = outdated.filter(|(_, fingerprint)| moment == Moment::Gates || !failed.contains(fingerprint));
        let parts: Vec<_> = due.map(|(part, _)| part).collect();
        let setup_is_due =
            self.settings.sandbox.setup.is_some() && set_up.is_none_or(|ok| !ok && moment == Moment::Gates);
        if parts.is_empty() && !setup_is_due {
            return Ok(());
        }
        self.install(it, equipment, &parts, Shelf::Kept).await?;
        self.provisions.failed = equipment.outdated()?.into_iter().map(|(_, fingerprint)| fingerprint).collect();
        Ok(())
    }

    /// Installs these parts and then runs `sandbox.setup`. A failure goes into the next prompt, and the gates judge
    /// whether it matters.
    pub async fn install(
        &mut self,
        it: &mut Iteration,
        equipment: &Equipment,
        parts: &[Part],
        shelf: Shelf,
    ) -> Result<()> {
        let (view, halt) = (self.view(), self.halt);
        match halt.or(self.install_in(&view, it.number, equipment, parts, shelf)).await {
            Ok(installed) => installed?,
            Err(cause) => it.end(self.halted(cause)),
        }
        self.survey(it, Author::Gates, Some(&view))
    }

    async fn install_in(
        &mut self,
        view: &View,
        iteration: u64,
        equipment: &Equipment,
        parts: &[Part],
        shelf: Shelf,
    ) -> Result<()> {
        let session = self.session(view, self.sessions_after(iteration, 0).max(1), Access::default()).await?;
        for (file, note) in equipment.kit().stack.stand_ins() {
            if session.read_file(&file).await?.is_ok() {
                self.tell_once(note)?;
            }
        }
        let (recorder, mut log) = (self.recorder, self.logs.log(iteration, "install"));
        let mut installer = Installer {
            equipment,
            session: &session,
            redactor: &recorder.redactor,
            announce: &|text| recorder.notice(text),
            show: &mut |bytes| {
                log.write(bytes);
                recorder.narrator.console.stdout(bytes);
            },
        };
        for part in parts {
            self.provisions.failures.extend(installer.install(part, shelf).await?);
        }
        if let Some(setup) = &self.settings.sandbox.setup {
            let command = Command { env: self.env(iteration), ..Command::bash(setup).merged() };
            let failure = installer.run("Setting up", &format!("`{setup}`"), command).await?;
            self.provisions.set_up = Some(failure.is_none());
            self.provisions.failures.extend(failure);
        }
        Ok(())
    }

    /// The agent may have pinned a version that does not exist, and can put that right.
    fn lack_toolchain(&mut self, error: &Error) -> Result<()> {
        let headline = format!("The sandbox keeps its earlier toolchains: {error}");
        self.provisions.lacks_toolchain = true;
        self.provisions.failures.push(Feedback::new(&headline).with_output(error.hints().join("\n")));
        self.tell_once(headline)
    }

    pub fn tell_once(&mut self, note: String) -> Result<()> {
        if self.provisions.told.insert(note.clone()) { self.recorder.notice(note) } else { Ok(()) }
    }
}
