//! The spec's guards during a run. Tampering is undone, and is never forgotten.

use std::collections::{BTreeMap, BTreeSet};

use crate::checks::evaluator::guard;
use crate::config::spec::SpecSettings;
use crate::error::Result;
use crate::journal::spec::{self, Guard, Seal};
use crate::journal::{Ending, Event, Feedback, Outcome};
use crate::runner::Run;
use crate::runner::iteration::Iteration;
use crate::runner::policy::Fault;
use crate::text::named;
use crate::workspace::{Fences, Options, Project, ProjectPath};

/// Watches the files that a spec guards.
pub(super) struct Watch {
    pub seals: Vec<Seal>,
    protected: (Vec<ProjectPath>, Vec<String>),
    /// The mounts that all of this iteration's code runs behind. A change under one is the operator's.
    fences: Option<Fences>,
    /// What a caveat has named.
    told: BTreeSet<String>,
}

/// By guard, what has been tampered with.
pub(super) type Breaches = BTreeMap<Guard, BTreeSet<String>>;

impl Watch {
    pub fn new(seals: Vec<Seal>, project: &Project) -> Self {
        Self { protected: guard::protected(&seals, project), seals, fences: None, told: BTreeSet::new() }
    }

    /// Has the workspace protect what is strictly guarded.
    pub fn arm(&self, options: &mut Options) {
        options.protected.extend(self.protected.0.iter().cloned());
        options.protected_globs.extend(self.protected.1.iter().cloned());
    }

    /// Describes each guard, for the report.
    pub fn describe(&self) -> impl Iterator<Item = String> {
        self.seals.chunk_by(|a, b| a.guard == b.guard).map(|seals| {
            let effect = if seals[0].is_strict { "" } else { ", which only warns" };
            format!("The {} guard{effect}: {}", seals[0].guard, named(seals, ", "))
        })
    }

    /// Notes which paths are behind mounts, before any of the project's code runs.
    pub fn begin(&mut self, run: &Run, spec: &SpecSettings) {
        let on_host = spec.evaluators_on_host || run.context.settings.gates.iter().any(|gate| gate.on_host);
        self.fences = (run.context.settings.sandbox.enabled && !on_host).then(|| run.project.workspace.fences());
    }

    /// Brings back, for the evaluators, what the workspace has already undone. If they then pass, the agent has
    /// finished by cheating, and more iterations would be wasted on it. [`Self::inspect`] undoes it again.
    pub fn show_tampering(&self, run: &mut Run, it: &Iteration) -> Result<()> {
        for (paths, discarded) in &it.restored {
            let sealed = self.strictly_sealed(paths, |_| true);
            if !sealed.is_empty() {
                run.project.workspace.restore(*discarded, Some(&sealed))?;
            }
        }
        Ok(())
    }

    fn strictly_sealed(&self, paths: &[ProjectPath], only: impl Fn(&Seal) -> bool) -> Vec<ProjectPath> {
        let seals = self.seals.iter().filter(|seal| seal.is_strict).map(|seal| (seal, seal.among(paths)));
        let sealed = seals.filter(|(seal, paths)| !paths.is_empty() && only(seal)).flat_map(|(_, paths)| paths);
        Vec::from_iter(BTreeSet::from_iter(sealed.cloned()))
    }

    fn is_fenced(&self, path: &ProjectPath) -> bool {
        self.fences.as_ref().is_some_and(|fences| fences.covers(path))
    }

    /// Returns the breaches of strict guards. Any other change to a sealed thing gets a caveat here.
    pub fn breaches(&mut self, run: &Run, changed: &[ProjectPath]) -> Result<Breaches> {
        let changed = Vec::from_iter(changed.iter().filter(|path| !self.is_fenced(path)).cloned());
        let mut breaches = Breaches::new();
        let mut others = Vec::new();
        for seal in &self.seals {
            // A validation is void once its inputs change, whoever changed them.
            let is_operators =
                seal.guard != Guard::Validation && ProjectPath::new(&seal.path).is_some_and(|it| self.is_fenced(&it));
            for what in seal.breaches(&changed, run.project.workspace.project()) {
                if seal.is_strict && !is_operators {
                    breaches.entry(seal.guard).or_default().insert(what);
                } else if self.told.insert(what.clone()) {
                    others.push(what);
                }
            }
        }
        if !others.is_empty() {
            run.context.recorder.caveat(format!(
                "Guarded, and changed during the run, so a pass proves less: {}",
                named(&others, ", ")
            ))?;
        }
        Ok(breaches)
    }

    /// Puts back what `it` has tampered with, and returns what that is.
    pub fn undo(&mut self, run: &mut Run, it: &mut Iteration) -> Result<Breaches> {
        let changes = run.project.workspace.snapshots().changes(it.before, run.project.workspace.latest())?;
        let mut changed = Vec::from_iter(changes.into_iter().map(|change| change.path));
        changed.retain(|path| !self.is_fenced(path));
        let restored = it.restored.iter().flat_map(|(paths, _)| paths.clone());
        let breaches = self.breaches(run, &Vec::from_iter(restored.chain(changed.clone())))?;

        let project = run.project.workspace.project().clone();
        let paths = self.strictly_sealed(&changed, |seal| !seal.breaches(&changed, &project).is_empty());
        if !paths.is_empty() {
            let discarded = run.project.workspace.restore(it.before, Some(&paths))?.discarded;
            let is_news = |path: &ProjectPath| it.restored.iter().all(|(known, _)| !known.contains(path));
            if paths.iter().any(is_news) {
                let headline = format!("These paths are guarded, so wgm has restored: {}", named(&paths, ", "));
                it.fail(Fault::Other, Feedback::new(headline));
                run.context.recorder.record(Event::PathsRestored { paths, discarded })?;
            }
        }
        Ok(breaches)
    }

    /// Puts back what the iteration has tampered with, and records that.
    pub fn inspect(&mut self, run: &mut Run, it: &mut Iteration) -> Result<()> {
        let breaches = self.undo(run, it)?;
        record(run, it.number, breaches)
    }
}

/// Records breaches. A broken seal stays broken, so only what is new is recorded.
pub(super) fn record(run: &Run, iteration: u64, breaches: Breaches) -> Result<()> {
    let known = run.context.recorder.history(|history| history.spec.tampered.clone());
    for (guard, what) in breaches {
        let is_known = |what: &String| {
            known.iter().any(|(by, earlier)| *by == guard && std::path::Path::new(earlier).starts_with(what))
        };
        let what = Vec::from_iter(what.into_iter().filter(|what| !is_known(what)));
        if !what.is_empty() {
            let text =
                format!("The {guard} guard has seen tampering, so this run cannot succeed: {}", named(&what, ", "));
            run.context.recorder.record(Event::Spec(spec::Event::Tampered { iteration, guard, what }))?;
            run.context.recorder.caveat(text)?;
        }
    }
    Ok(())
}

/// Returns the ending that takes the place of `success`, if there has been tampering.
pub(super) fn ending(run: &Run) -> Option<Ending> {
    let tampered = run.context.recorder.history(|history| history.spec.tampered.clone());
    let outcome = if tampered.first()?.0 == Guard::Spec { Outcome::SpecTampered } else { Outcome::EvaluatorTampered };
    let what = Vec::from_iter(BTreeSet::from_iter(tampered.into_iter().map(|(_, what)| what)));
    let ending = Ending::fault(
        outcome,
        format!("No pass counts, since these were changed during the run: {}", named(&what, ", ")),
    );
    Some(ending.hint(
        "Review the work with `wgm diff`. If such changes are fine, set `specGuard` or `evaluatorGuard` to warn.",
    ))
}
