//! Before the first iteration: validation, the preflight and the baseline. And what a resumed run keeps of those.

use super::evaluate::run_script;
use super::{Spec, validation, watch};
use crate::checks::evaluator::toolchain_of;
use crate::checks::lint::{self, first_program};
use crate::config::spec::{Baseline, Script, Strictness};
use crate::digest::{self, Encode};
use crate::error::Result;
use crate::journal::spec::{self, Guard, Seal};
use crate::journal::{Ending, Event, Outcome};
use crate::runner::Run;
use crate::runner::policy::Fault;
use crate::text::named;

const FIND_PROGRAMS: &str = r#"for name in $PROGRAMS; do command -v -- "$name" >/dev/null || echo "$name"; done"#;

impl Spec {
    /// Runs the preflight and the baseline of a new run, and records its seals. Returns the run's ending if they fail.
    pub(super) async fn start(&mut self, run: &mut Run<'_>) -> Result<Option<Ending>> {
        let mut it = run.step_outside_iterations(0);
        let halt = run.context.halt;
        self.watch.begin(run, &self.spec);
        run.provisioner().before_turn(&mut it).await?;
        if it.is_sound() {
            match halt.or(self.preflight(run)).await {
                Ok(ending) => {
                    if let Some(ending) = ending? {
                        it.end(ending);
                    }
                }
                Err(cause) => it.end(run.context.halted(cause)),
            }
        }
        if it.is_sound() && self.spec.baseline != Baseline::Off {
            self.apply_rule(run, &mut it).await?;
        }
        let mut breaches = self.watch.undo(run, &mut it)?;
        if let Some(Fault::Final(ending)) = it.seen.fault {
            return Ok(Some(ending));
        }
        if let Some(inputs) = breaches.remove_entry(&Guard::Validation) {
            watch::record(run, 0, [inputs].into())?;
            return Ok(watch::ending(run));
        }
        if !breaches.is_empty() {
            let what = named(&Vec::from_iter(breaches.into_values().flatten()), ", ");
            let ending = Ending::fault(
                Outcome::PreflightFailed,
                format!("The checks themselves change what is guarded: {what}"),
            );
            return Ok(Some(
                ending.hint("Have them write elsewhere, or list what they write under `workspace.ignore`."),
            ));
        }
        match self.spec.baseline {
            Baseline::Strict if self.turn.is_green => {
                let reason = "The success rule holds before any work, so it cannot tell whether the work is done";
                let hint = "If the work is still to do, add a check that fails without it.";
                return Ok(Some(Ending::fault(Outcome::BaselineVacuous, reason).hint(hint)));
            }
            Baseline::Warn if self.turn.is_green => {
                run.context.recorder.caveat("The success rule held before any work, so a success proves little")?;
            }
            Baseline::Off => {
                run.context.recorder.caveat("No baseline was taken, so the checks may have passed before any work")?
            }
            _ => {}
        }
        let sealed = spec::Event::Sealed { seals: self.watch.seals.clone(), checks: self.digest() };
        run.context.recorder.record(Event::Spec(sealed))?;
        Ok(None)
    }

    /// Takes up the first seals again, and checks them. Whatever changed while wgm was down was not watched.
    pub(super) fn resume(&mut self, run: &Run, seals: Vec<Seal>, checks: &str) -> Result<Option<Ending>> {
        let was_guarded = seals.iter().any(|seal| seal.guard == Guard::Spec && seal.is_strict);
        self.watch.seals = seals;
        self.watch.begin(run, &self.spec);
        let mut breaches = self.watch.breaches(run, &[])?;
        if checks != self.digest() && (was_guarded || self.spec.spec_guard == Strictness::Error) {
            breaches.entry(Guard::Spec).or_default().insert("the spec's evaluators or success rule".to_owned());
        } else if checks != self.digest() {
            run.context.recorder.caveat("The spec's checks have changed since the baseline was taken")?;
        }
        watch::record(run, run.context.counters().iterations + 1, breaches)?;
        let hint = "If you made the change, run this again to start anew. If not, `wgm undo` takes it back.";
        Ok(watch::ending(run).map(|ending| Ending { hints: vec![hint.to_owned()], ..ending }))
    }

    /// Hashes the evaluators and the success rule, so that a resumed run can tell whether they have changed.
    fn digest(&self) -> String {
        digest::short(format!("{} {}", self.spec.evaluators.encode(), self.spec.success.encode()))
    }

    async fn preflight(&self, run: &mut Run<'_>) -> Result<Option<Ending>> {
        let mut errors = Vec::new();
        let mut warnings = Vec::new();
        let mut notes = Vec::new();
        let mut hints = Vec::new();
        if let Some(manifest) = &self.manifest
            && let Err(error) = validation::in_loop(manifest, &self.spec, run, &self.host).await
        {
            errors.push(format!("the checks are not validated: {error}"));
            hints.extend_from_slice(error.hints());
        }
        if self.spec.skip_preflight {
            notes.push("the preflight was skipped".to_owned());
        } else if errors.is_empty() {
            let missing = self.missing_programs(run).await?;
            for finding in lint::spec(&self.spec, &self.host.cwd, &|program| !missing.iter().any(|it| it == program)) {
                match finding.rule {
                    "SPEC-EVAL-BINARY-MISSING" => {
                        errors.push(finding.message);
                        hints = vec![finding.hint, "If the agent is to provide it, pass --skip-preflight.".to_owned()];
                    }
                    // A run may well start from nothing.
                    "SPEC-WORKDIR-NOT-PROJECT" | "SPEC-BASELINE-RECOMMENDED" => notes.push(finding.to_string()),
                    _ => warnings.push(finding.to_string()),
                }
            }
            if self.spec.evaluators.is_empty() {
                warnings.push("the spec has no evaluators, so it cannot succeed".to_owned());
            }
        }
        let reason = (!errors.is_empty()).then(|| format!("The preflight failed: {}", errors.join("\n")));
        run.context.recorder.record(Event::Spec(spec::Event::Preflight { errors, warnings, notes }))?;
        Ok(reason.map(|reason| Ending { hints, ..Ending::fault(Outcome::PreflightFailed, reason) }))
    }

    /// Lists the evaluators' programs that are not installed. A toolchain's, such as pytest, may come once the agent
    /// declares them, and are left out.
    async fn missing_programs(&self, run: &mut Run<'_>) -> Result<Vec<String>> {
        let may_come = |program: &str| run.context.settings.sandbox.enabled && toolchain_of(program).is_some();
        let programs =
            self.spec.scripts().filter_map(first_program).filter(|program| program != "bash" && !may_come(program));
        let programs = Vec::from_iter(programs).join(" ");
        if programs.is_empty() {
            return Ok(Vec::new());
        }
        let script =
            Script { command: FIND_PROGRAMS.into(), env: [("PROGRAMS".into(), programs)].into(), ..Script::default() };
        let view = run.sessions.view(&run.project);
        let session = run.sessions.open_for_check(&mut run.project, self.spec.evaluators_on_host, &view, 1).await?;
        let mut found = Vec::new();
        run_script(&session, &script, run.context.variables(0), &run.context.recorder.redactor, |bytes| {
            found.extend_from_slice(bytes)
        })
        .await?;
        Ok(String::from_utf8_lossy(&found).lines().map(Into::into).collect())
    }
}
