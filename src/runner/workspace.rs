//! Opens the project for a run.

use super::Agents;
use super::lifecycle::recovery::adopt_changes;
use super::recorder::Recorder;
use super::strategy::PlanStrategy;
use crate::checks::reasons;
use crate::config::{Location, Settings};
use crate::error::Result;
use crate::host::Host;
use crate::journal::{Event, Mode, Store};
use crate::text::named;
use crate::workspace::{self, ProjectPath, SetAside, Workspace};

/// Returns the holdout folder, if it is in the project and the mode must not see it.
pub fn holdouts(settings: &Settings) -> Option<ProjectPath> {
    if !matches!(settings.mode, Mode::Build | Mode::Analyze | Mode::Extract) {
        return None;
    }
    settings.scenarios.as_ref()?.in_project().cloned()
}

/// Returns the rules that the settings give a workspace: what it protects, hides and commits.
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

/// Takes the first snapshot, or resumes from the last, and tells the user what it found.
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
        if let Some(discarded) = turn.discarded {
            let paths = turn.tampered.into_iter().map(|change| change.path).collect();
            recorder.record(Event::PathsRestored { paths, discarded })?;
        }
    }
    Ok(workspace)
}

/// Makes `.wgm`, where agents are told to write. Where it cannot be made, the probe says what is wrong.
pub fn make_notes_folder(project: &std::path::Path) {
    let _ = std::fs::create_dir(project.join(".wgm"));
}

/// Returns a sentence that names what has been renamed, if anything has.
pub fn set_aside_notice(set_aside: &[SetAside]) -> Option<String> {
    let moves: Vec<_> = set_aside.iter().map(|SetAside { from, to }| format!("{from} to {to}")).collect();
    (!moves.is_empty())
        .then(|| format!("Renamed, so that nothing on this machine runs code from it: {}", named(&moves, ", ")))
}

/// Records that sentence as a notice.
pub fn report_set_aside(recorder: &Recorder, set_aside: &[SetAside]) -> Result<()> {
    set_aside_notice(set_aside).map_or(Ok(()), |text| recorder.notice(text))
}
