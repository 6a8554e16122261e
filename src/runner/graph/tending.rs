//! The turns between iterations: the replanner's, and then the gardener's.

use std::num::NonZeroU64;

use minijinja::{Value, context};

use super::build::Features;
use super::documents;
use super::landing::changing_turn;
use crate::agent::Tier;
use crate::checks::block;
use crate::error::Result;
use crate::journal::{Alert, Ending, Event, Role, graph};
use crate::plan::graph::{Replanned, Update};
use crate::runner::Run;
use crate::runner::checking::baselines::Baselines;
use crate::runner::checking::size;
use crate::runner::driver::run_checks;
use crate::runner::iteration::Iteration;
use crate::runner::policy::Fault;
use crate::runner::turn::request::AgentRequest;
use crate::text::{named, one_line};

/// How many subjects of recent commits the replanner and the gardener are shown.
const COMMITS: usize = 30;
const MAX_LINE: usize = 200;

impl Features {
    /// Gives the replanner and the gardener their turns, where those are due. Neither is asked twice after the same
    /// iteration, even across a crash.
    pub(super) async fn tend(&mut self, run: &mut Run<'_>) -> Result<Option<Ending>> {
        let iteration = run.context.counters().iterations;
        let turns = [(Role::Replanner, self.settings.replan_every), (Role::Gardener, self.settings.garden_every)];
        for (role, period) in turns {
            let is_due = iteration > 0 && period.is_some_and(|period: NonZeroU64| iteration % period == 0);
            if !is_due || run.context.recorder.history(|history| history.graph.tending >= Some((iteration, role))) {
                continue;
            }
            let mut it = run.step_outside_iterations(iteration);
            run.context.recorder.record(Event::Graph(graph::Event::Tending { iteration, role, before: it.before }))?;
            let tended = match role {
                Role::Replanner => self.replan(run, &mut it).await,
                _ => self.garden(run, &mut it).await,
            };
            let message = tended.unwrap_or_else(|error| {
                it.end(error.into());
                None
            });
            match role {
                Role::Gardener if message.is_none() => run.committer().revert(iteration, it.before)?,
                _ => run.committer().drop_agents_commits()?,
            }
            run.context.recorder.record(Event::Graph(graph::Event::Tended))?;
            match (it.seen.fault, message) {
                (Some(Fault::Final(ending)), _) => return Ok(Some(ending)),
                (Some(_), _) => {
                    let why = it.feedback.unwrap_or_default().headline;
                    run.context.recorder.notice(format!("The {role}'s turn is discarded: {why}"))?
                }
                (None, Some(message)) => {
                    if role == Role::Gardener {
                        Baselines { context: run.context, workspace: &run.project.workspace }.advance()?;
                    }
                    run.committer().commit(iteration, Some(&message))?;
                }
                (None, None) => {}
            }
            self.file.refresh(run.project.workspace.project())?;
            if let Some(ending) = run.context.reason_not_to_start() {
                return Ok(Some(ending));
            }
        }
        Ok(None)
    }

    fn request(&self, run: &Run, it: &Iteration, role: Role, more: Value) -> Result<AgentRequest> {
        let commits: Vec<_> =
            run.project.workspace.subjects(COMMITS)?.iter().map(|line| one_line(line, MAX_LINE)).collect();
        let more = context! { commits => commits, ..context! { ..more, ..documents(&self.settings) } };
        let prompt = run
            .prompter
            .render(it.number, |context| run.context.prompts.render_as(&format!("{role}.md"), context, more))?;
        let tier = if role == Role::Gardener { self.settings.gardener_tier } else { Tier::ReadOnly };
        Ok(AgentRequest { role, tier, ..run.prompter.request(it.number, prompt) })
    }

    /// Has the replanner revise the graph. Returns the commit's message, if there is something to keep.
    async fn replan(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<Option<String>> {
        let recent = run.context.recorder.history(|history| Vec::from(history.graph.recent.clone()));
        let request = self.request(run, it, Role::Replanner, context! { recent })?;
        let Some(answer) = run.turns().take(it, request).await? else { return Ok(None) };
        if !it.is_sound() {
            return Ok(None);
        }
        self.file.refresh(run.project.workspace.project())?;
        let update = block::last::<Update>(&run.context.recorder.redactor.redact(&answer), "ralph-plan-update");
        let update = update.map_err(|why| format!("the answer {why}"));
        let replanned = update.and_then(|update| Ok((self.file.graph.replanned(&update)?, update.summary)));
        let (Replanned { graph, applied, skipped, pruned }, summary) = match replanned {
            Ok(replanned) => replanned,
            Err(why) => {
                run.context.recorder.notice(format!("The replan is discarded: {why}"))?;
                return Ok(None);
            }
        };
        if !skipped.is_empty() {
            run.context.recorder.notice(format!("Parts of the replan are skipped: {}", named(&skipped, "; ")))?;
        }
        let operations: Vec<_> = applied.iter().map(|what| one_line(what, MAX_LINE)).collect();
        let told = named(&operations, "; ");
        let summary = summary.map(|summary| one_line(&summary, MAX_LINE));
        let subject = one_line(summary.as_deref().filter(|summary| !summary.is_empty()).unwrap_or(&told), 72);
        run.context.recorder.record(Event::Graph(graph::Event::Replanned { operations, summary }))?;
        if applied.is_empty() {
            return Ok(None);
        }
        if !pruned.is_empty() {
            run.context
                .recorder
                .caveat(format!("The replanner removed features that were not built: {}", named(&pruned, ", ")))?;
        }
        self.file.graph = graph;
        self.file.write(&mut run.project.workspace)?;
        run.context.recorder.alert(Alert::Replan, "The graph has been replanned".to_owned(), told)?;
        Ok(Some(format!("ralph(replan): {subject}")))
    }

    /// Has the gardener tidy the code. Returns the commit's message, if there is something to keep.
    async fn garden(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<Option<String>> {
        let request = self.request(run, it, Role::Gardener, context! {})?;
        changing_turn(run, it, request).await?;
        if !it.is_sound() || it.changes.is_empty() {
            return Ok(None);
        }
        size::check(run.context, &run.project.workspace, it)?;
        run.provisioner().before_checks(it).await?;
        run_checks(run, self, it).await?;
        Ok(it.is_sound().then(|| format!("ralph(garden): tidy up after iteration {}", it.number)))
    }
}
