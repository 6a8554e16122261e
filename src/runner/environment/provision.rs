//! Gets the sandbox ready for the project as it now is: toolchains, dependencies and `sandbox.setup`.

use std::collections::BTreeSet;
use std::time::Instant;

use super::install::Installer;
use super::toolchains::Toolchains;
use crate::error::{Error, Result};
use crate::journal::{Feedback, Mode};
use crate::runner::context::RunContext;
use crate::runner::guards::GuardedProject;
use crate::runner::iteration::Iteration;
use crate::runner::sessions::Sessions;
use crate::runner::turn::request::Prompter;
use crate::sandbox::egress::Access;
use crate::sandbox::{Command, View};
use crate::toolchain::{CacheSet, Part, Stack};
use crate::workspace::Author;

/// What a run remembers of its installs and its setup.
#[derive(Default)]
pub struct Provisions {
    /// A project with no toolchain is looked at again only once it has gained a manifest.
    has_manifest: bool,
    /// Why the toolchains that the project last asked for could not be built.
    toolchain_failure: Option<Feedback>,
    /// Fingerprints with which an install has failed.
    failed: BTreeSet<String>,
    /// How `sandbox.setup` last ended, once it has run.
    set_up: Option<Result<(), Feedback>>,
    failed_at_start: bool,
    /// How many claims in a row have been refused for a failed install.
    refusals: u32,
    /// The failures that the next prompt is to report.
    failures: Vec<Feedback>,
}

impl Provisions {
    /// What failed before the last gates, besides the installs, which a claim repeats.
    pub fn standing_failures(&self) -> Vec<Feedback> {
        let setup_failure = self.set_up.clone().and_then(Result::err);
        self.toolchain_failure.clone().into_iter().chain(setup_failure).collect()
    }

    /// Whether an install or the setup failed before the first turn.
    pub fn failed_at_start(&self) -> bool {
        self.failed_at_start
    }

    /// Returns how many claims in a row have now been refused. The refusal tells the agent of the failures.
    pub fn count_refusal(&mut self) -> u32 {
        self.failures.clear();
        self.refusals += 1;
        self.refusals
    }

    /// Ends the row of refused claims.
    pub fn forget_refusals(&mut self) {
        self.refusals = 0;
    }
}

/// The step that the sandbox is being made ready for.
#[derive(Clone, Copy, PartialEq)]
enum Moment {
    /// What has just failed is not tried again: the agent is about to hear of it.
    Turn,
    Gates,
}

/// Whether any check of this iteration runs on what the install and the setup leave.
pub fn checks_need_provisions(context: &RunContext, it: &Iteration) -> bool {
    context.has_checks_in_sandbox() || it.plan_has_checks || context.has_holdouts
}

/// Builds toolchains, installs dependencies and runs `sandbox.setup`, whenever the project calls for that.
pub struct Provisioner<'r, 'a> {
    pub context: &'a RunContext<'a>,
    pub project: &'r mut GuardedProject<'a>,
    pub sessions: &'r mut Sessions<'a>,
    pub prompter: &'r mut Prompter<'a>,
    pub state: &'r mut Provisions,
}

impl Provisioner<'_, '_> {
    /// Gets the sandbox ready for the agent, and puts whatever failed into its prompt.
    pub async fn before_turn(&mut self, it: &mut Iteration) -> Result<()> {
        let began = Instant::now();
        self.provision(it, Moment::Turn).await?;
        it.waited += began.elapsed();
        if it.number <= 1 && !it.is_resumed && !self.state.failures.is_empty() {
            self.state.failed_at_start = true;
        }
        for failure in std::mem::take(&mut self.state.failures) {
            self.prompter.prepend_feedback(failure);
        }
        Ok(())
    }

    /// Gets the sandbox ready for the checks after a turn. What a failed turn changed is provided for before the next.
    pub async fn before_checks(&mut self, it: &mut Iteration) -> Result<()> {
        self.state.has_manifest |= it.changes.iter().any(|change| Stack::is_marker(&change.path));
        if checks_need_provisions(self.context, it) && it.is_sound() {
            self.provision(it, Moment::Gates).await
        } else {
            Ok(())
        }
    }

    async fn provision(&mut self, it: &mut Iteration, moment: Moment) -> Result<()> {
        let Some(toolchains) = &self.context.environment.toolchains else { return Ok(()) };
        let has_just_failed = self.state.toolchain_failure.take().is_some() && moment == Moment::Turn;
        if !has_just_failed && (self.state.has_manifest || !toolchains.build_env().stack.is_empty()) {
            match self.context.halt.or(toolchains.refresh(CacheSet::Kept)).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => self.lack_toolchain(&error)?,
                Err(cause) => {
                    it.end(self.context.halted(cause));
                    return Ok(());
                }
            }
            let build_env = toolchains.build_env();
            let shared = build_env
                .unmounted
                .iter()
                .map(|path| format!("{path} is no folder, so the sandbox shares it with you"));
            for note in build_env.stack.notes.iter().cloned().chain(shared) {
                self.context.recorder.notice_once(note)?;
            }
        }
        if self.context.settings.mode != Mode::Build {
            return Ok(());
        }
        let Provisions { failed, set_up, .. } = &self.state;
        let outdated = toolchains.outdated()?.into_iter();
        let due = outdated.filter(|(_, fingerprint)| moment == Moment::Gates || !failed.contains(fingerprint));
        let parts: Vec<_> = due.map(|(part, _)| part).collect();
        let setup_is_due = self.context.settings.sandbox.setup.is_some()
            && set_up.as_ref().is_none_or(|ended| ended.is_err() && moment == Moment::Gates);
        if parts.is_empty() && !setup_is_due {
            return Ok(());
        }
        // The gates still run, and the next prompt has the failures.
        let failures = self.install(it, toolchains, &parts, CacheSet::Kept).await?;
        self.state.failures.extend(failures);
        self.state.failed = toolchains.outdated()?.into_iter().map(|(_, fingerprint)| fingerprint).collect();
        Ok(())
    }

    /// Installs these parts and then runs `sandbox.setup`. Returns what failed.
    pub async fn install(
        &mut self,
        it: &mut Iteration,
        toolchains: &Toolchains,
        parts: &[Part],
        cache_set: CacheSet,
    ) -> Result<Vec<Feedback>> {
        let view = self.sessions.view(self.project);
        let halt = self.context.halt;
        let failures = match halt.or(self.install_in(&view, it.number, toolchains, parts, cache_set)).await {
            Ok(failures) => failures?,
            Err(cause) => {
                it.end(self.context.halted(cause));
                Vec::new()
            }
        };
        self.project.snapshot_and_guard(it, Author::Gates, Some(&view))?;
        Ok(failures)
    }

    async fn install_in(
        &mut self,
        view: &View,
        iteration: u64,
        toolchains: &Toolchains,
        parts: &[Part],
        cache_set: CacheSet,
    ) -> Result<Vec<Feedback>> {
        let ahead = self.context.sessions_after(iteration, 0).max(1);
        let session = self.sessions.open(self.project, view, ahead, Access::default()).await?;
        for (file, note) in toolchains.build_env().stack.stand_ins() {
            if session.read_file(&file).await?.is_ok() {
                self.context.recorder.notice_once(note)?;
            }
        }
        let recorder = self.context.recorder;
        let mut log = self.context.logs.log(iteration, "install");
        let mut installer = Installer {
            toolchains,
            session: &session,
            redactor: &recorder.redactor,
            announce: &|text| recorder.notice(text),
            show: &mut |bytes| {
                log.write(bytes);
                recorder.narrator.console.stdout(bytes);
            },
        };
        let mut failures = Vec::new();
        for part in parts {
            failures.extend(installer.install(part, cache_set).await?);
        }
        if let Some(setup) = &self.context.settings.sandbox.setup {
            let command = Command { env: self.context.variables(iteration), ..Command::check(setup).merged() };
            let failure = installer.run("Setting up", &format!("`{setup}`"), command).await?;
            self.state.set_up = Some(failure.clone().map_or(Ok(()), Err));
            failures.extend(failure);
        }
        Ok(failures)
    }

    /// The agent may have pinned a version that does not exist, and can put that right.
    fn lack_toolchain(&mut self, error: &Error) -> Result<()> {
        let headline = format!("The sandbox keeps its earlier toolchains: {error}");
        let failure = Feedback::new(&headline).with_output(error.hints().join("\n"));
        self.state.toolchain_failure = Some(failure.clone());
        self.state.failures.push(failure);
        self.context.recorder.notice_once(headline)
    }
}
