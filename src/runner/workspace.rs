//! Opening the project for a run, and the last look at it.

use super::lifecycle::recovery::adopt_changes;
use super::recorder::Recorder;
use super::strategy::PlanStrategy;
use super::{Agents, Run};
use crate::checks::reasons;
use crate::config::{Location, Settings};
use crate::error::Result;
use crate::host::Host;
use crate::journal::{Event, Mode, Store};
use crate::text::named;
use crate::ui::spent;
use crate::workspace::{self, ProjectPath, SetAside, Workspace};

/// The holdout folder, where the mode must not see it.
pub fn holdouts(settings: &Settings) -> Option<ProjectPath> {
    let hidden = matches!(settings.mode, Mode::Build | Mode::Analyze | Mode::Extract);
    settings.scenarios.as_ref().and_then(Location::in_project).filter(|_| hidden).cloned()
}

pub fn workspace_options(settings: &Settings, store: &Store, run: String) -> workspace::Options {
    let written = settings.metrics.iter().chain(settings.observers.files());
    let written: Vec<_> = written.filter_map(Location::in_project).cloned().collect();
    let waiting = store.run_order().waiting.into_iter().map(|waiting| (waiting.run.to_string(), waiting.snapshots));
    workspace::Options {
        waiting: waiting.collect(),
        sandboxed: settings.sandbox.enabled,
        commit: settings.commits(),
        plan: settings.plan.in_project().cloned(),
        protected: [&settings.config_files[..], &written].concat(),
        protected_globs: settings.protect.clone(),
        holdouts: holdouts(settings),
        reveal: settings.sandbox.reveal.clone(),
        runner_files: [written, vec![reasons::path()]].concat(),
        ..workspace::Options::new(store.folder(), run)
    }
}

pub(super) fn open_workspace(
    mut options: workspace::Options,
    strategy: &dyn PlanStrategy,
    agents: &Agents,
    host: &Host,
    recorder: &Recorder,
) -> Result<Workspace> {
    make_notes_folder(&host.cwd);
    options.runner_files.extend(agents.litter());
    strategy.arm(&mut options);
    let (mut workspace, opened) = Workspace::open(host, &options)?;
    if let Some(changes) = &opened.by_others {
        adopt_changes(changes, &mut workspace, recorder)?;
    }
    if !opened.unsaved.is_empty() {
        recorder.caveat(format!(
            "Too large or unreadable, so `wgm undo` cannot bring these back: {}",
            named(&opened.unsaved, ", ")
        ))?;
    }
    report_set_aside(recorder, &opened.set_aside)?;
    if let Some(turn) = opened.interrupted {
        report_set_aside(recorder, &turn.set_aside)?;
        let paths = turn.tampered.into_iter().map(|change| change.path).collect();
        turn.discarded.map_or(Ok(()), |discarded| recorder.record(Event::PathsRestored { paths, discarded }))?;
    }
    Ok(workspace)
}

/// Agents are told to write there. Where it cannot be made, the probe says what is wrong.
pub fn make_notes_folder(project: &std::path::Path) {
    let _ = std::fs::create_dir(project.join(".wgm"));
}

pub fn set_aside_notice(set_aside: &[SetAside]) -> Option<String> {
    let moves: Vec<_> = set_aside.iter().map(|SetAside { from, to }| format!("{from} to {to}")).collect();
    (!moves.is_empty())
        .then(|| format!("Renamed, so that nothing on this machine runs code from it: {}", named(&moves, ", ")))
}

pub fn report_set_aside(recorder: &Recorder, set_aside: &[SetAside]) -> Result<()> {
    set_aside_notice(set_aside).map_or(Ok(()), |text| recorder.notice(text))
}

impl Run<'_> {
    pub(super) fn close(self) -> Result<()> {
        let recorder = self.recorder;
        let (uncommitted, snapshot) = (self.workspace.uncommitted(), self.workspace.latest());
        report_set_aside(recorder, &self.workspace.close()?)?;
        recorder.record(Event::Left { snapshot })?;
        if !uncommitted.is_empty() {
            let next = match self.settings.plan_config.commits_whole() {
                true => "The next run commits them before it begins.",
                false => "The next run that commits needs a clean worktree, so commit, discard or ignore them first.",
            };
            recorder.caveat(format!("Left uncommitted: {}\n{next}", named(&uncommitted, ", ")))?;
        }
        if !self.run_by_tools.is_empty() {
            let files = named(&Vec::from_iter(self.run_by_tools), ", ");
            recorder.caveat(format!(
                "Review these before you use the project, since tools run them by themselves: {files}"
            ))?;
        }
        let usage = recorder.history(|history| history.usage.clone());
        for (role, usage) in usage.into_iter().filter(|(_, usage)| !usage.is_nothing()) {
            recorder.narrator.console.line(&format!("Spent by the {role} agent: {}", spent(usage)));
        }
        Ok(())
    }
}
