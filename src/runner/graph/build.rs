//! One iteration for one feature.

use std::num::NonZeroU64;

use async_trait::async_trait;
use jiff::Timestamp;
use minijinja::context;

use super::answer::{Answer, Claimed};
use super::decision::{Fate, decide};
use super::documents;
use super::file::GraphFile;
use super::landing::changing_turn;
use crate::config::Settings;
use crate::config::graph::GraphSettings;
use crate::error::Result;
use crate::journal::{Alert, Ending, Event, Feedback, Finished, Outcome, Verdict, graph};
use crate::plan::graph::{Feature, Tally, Unlock};
use crate::prompt::{Context, Prompts};
use crate::runner::Run;
use crate::runner::checking::claim::Claim;
use crate::runner::checking::verifier::Assignment;
use crate::runner::iteration::Iteration;
use crate::runner::policy::Fault;
use crate::runner::strategy::{Next, PlanStrategy};
use crate::runner::turn::request::AgentRequest;
use crate::text::{named, one_line, plain};
use crate::workspace::{CommitStyle, Options, Project};

/// How many of the latest transitions the coder is told of.
const RECENT: usize = 6;
const MAX_TITLE: usize = 120;

/// The strategy for building a feature graph.
pub struct Features {
    pub(super) settings: GraphSettings,
    pub(super) file: GraphFile,
    /// The counts of features, as last recorded.
    pub(super) tally: Tally,
    unlock: Unlock,
    attempt: Attempt,
}

/// What the steps of one iteration know of its feature.
#[derive(Default)]
struct Attempt {
    /// `None` when every feature is done, and only the checks are left to run.
    feature: Option<Feature>,
    recent: Vec<String>,
    answer: Answer,
    /// Whether accepting it would finish the graph.
    is_last: bool,
    /// Whether the feature was edited meanwhile, so that the attempt does not count.
    is_void: bool,
}

impl Features {
    pub fn read(graph: &GraphSettings, settings: &Settings, project: &Project) -> Result<Self> {
        let file = GraphFile::read(project, &graph.file)?;
        // With no verifier nothing would ever unlock.
        let unlock = if settings.verify { graph.unlock } else { Unlock::Passed };
        let attempt = Attempt { feature: file.graph.next(unlock).cloned(), ..Attempt::default() };
        Ok(Self { settings: graph.clone(), file, tally: Tally::default(), unlock, attempt })
    }

    /// Returns the run's ending if features are left and none of them can start.
    fn stuck(&self) -> Option<Ending> {
        let graph = &self.file.graph;
        if graph.next(self.unlock).is_some() {
            return None;
        }
        let left = graph.tally().left();
        if left == 0 {
            return None;
        }
        let why: Vec<_> = graph.obstacles(self.unlock).iter().map(|why| one_line(why, 600)).collect();
        let reason = format!("No feature can start, with {left} still to do:\n{}", named(&why, "\n"));
        let hint = format!(
            "Remove the cause, set the feature's status to pending and its attempts to 0 in {}, and run again.",
            self.file.path
        );
        Some(Ending::fault(Outcome::Blocked, reason).hint(hint))
    }

    /// Returns the run's ending if no feature has been accepted for too long. It warns from half of the limit.
    fn stalled(run: &Run) -> Result<Option<Ending>> {
        let last_accepted = run.context.recorder.history(|history| history.graph.progressed);
        let idle = run.context.counters().iterations.saturating_sub(last_accepted);
        let limit = run.context.settings.limits.max_no_progress_iterations.map_or(u64::MAX, NonZeroU64::get);
        let message = format!("No feature has been accepted for {idle} iterations");
        if idle >= limit {
            return Ok(Some(Ending::fault(Outcome::Stalled, message)));
        }
        if idle >= limit.div_ceil(2) {
            let message = format!("{message}. The run ends at {limit}");
            run.context.recorder.notice(&message)?;
            run.context.recorder.alert(Alert::Stall, "The run is stalling".to_owned(), message)?;
        }
        Ok(None)
    }

    /// Ends an iteration that only checked a graph which was marked done before this run.
    fn conclude_without_work(run: &Run, it: &mut Iteration) -> Result<()> {
        if it.is_done() && run.context.settings.gates.is_empty() && !run.context.has_holdouts {
            let why = "Every feature is marked done, but with no gate and no holdout nothing can verify it";
            it.end(Ending::fault(Outcome::Stopped, why).hint("List your checks under `gates:` in wgm.yml."));
            return Ok(());
        }
        if it.is_done() {
            let caveat = "Every feature was already marked done, so no verifier has looked at one now";
            return run.context.recorder.caveat(caveat);
        }
        if it.ending().is_none() {
            let ending =
                Ending::fault(Outcome::Failed, "Every feature is marked done, but the host's checks do not agree");
            let ending = ending.hint("Set the feature that is at fault back to pending, or add one for the repair.");
            match run.context.spending().over_budget() {
                Some(over_budget) if it.is_sound() => it.end(over_budget),
                _ => it.end(ending),
            }
        }
        Ok(())
    }
}

#[async_trait(?Send)]
impl PlanStrategy for Features {
    fn prompt(&self, prompts: &Prompts, context: &Context) -> Result<String> {
        let Some(Feature { id, category, description, steps, depends_on, state, .. }) = self.attempt.feature.clone()
        else {
            return Ok("No feature can start, so no agent is asked.".to_owned());
        };
        let limits = &context.settings.limits;
        // No argument can hold a NUL.
        let [id, category, description] = [id, category, description].map(|text| plain(&text));
        let steps: Vec<_> = steps.iter().map(|step| plain(step)).collect();
        let more = context! {
            feature => context! { id, category, description, steps, depends_on },
            attempt => state.attempts + 1,
            attempts => self.settings.retries.max(state.attempts) + 1,
            recent => self.attempt.recent.clone(),
            verifier => context.settings.verify,
            max_files => limits.max_changed_files.map(NonZeroU64::get),
            max_lines => limits.max_changed_lines.map(NonZeroU64::get),
            ..documents(&self.settings)
        };
        prompts.render_as("coder.md", context, more)
    }

    fn arm(&self, options: &mut Options) {
        options.commit_style = CommitStyle::Whole;
    }

    fn guards(&self) -> Vec<String> {
        let tries = self.settings.retries + 1;
        vec![
            "Only the host sets a feature's status, and only the host commits".to_owned(),
            format!("A failed attempt is reverted, and a feature is blocked after {tries}"),
        ]
    }

    fn makes_claims(&self) -> bool {
        true
    }

    async fn open(&mut self, run: &mut Run<'_>) -> Result<Option<Ending>> {
        self.recover(run)?;
        self.count(run)?;
        if run.context.recorder.history(|history| !history.iterations.is_empty()) {
            return Ok(None);
        }
        if let Some(ending) = self.stuck() {
            return Ok(Some(ending));
        }
        self.set_out(run)?;
        Ok(None)
    }

    async fn next(&mut self, run: &mut Run<'_>) -> Result<Next> {
        self.file.refresh(run.project.workspace.project())?;
        if let Some(ending) = self.tend(run).await? {
            return Ok(Next::End(ending));
        }
        self.count(run)?;
        if let Some(ending) = self.stuck() {
            return Ok(Next::End(ending));
        }
        if let Some(ending) = Self::stalled(run)? {
            return Ok(Next::End(ending));
        }
        let feature = self.file.graph.next(self.unlock).cloned();
        let graph::History { decision, recent, .. } = run.context.recorder.history(|history| history.graph.clone());
        // Why another feature failed is no help with this one.
        if decision.map(|last| last.feature) != feature.as_ref().map(|feature| feature.id.clone()) {
            run.prompter.set_feedback(None);
        }
        let title = feature.as_ref().map_or_else(|| "Check the finished graph".to_owned(), title);
        let recent = recent.iter().skip(recent.len().saturating_sub(RECENT)).cloned().collect();
        self.attempt = Attempt { feature, recent, ..Attempt::default() };
        Ok(Next::Task(Some(title)))
    }

    async fn work(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        let Some(id) = self.attempt.feature.as_ref().map(|feature| feature.id.clone()) else { return Ok(()) };
        let mut request = AgentRequest { tier: self.settings.tier, ..run.prompter.request_for(self, it.number)? };
        request.env.insert("WGM_FEATURE".into(), plain(&id).into());
        let answer = Answer::read(&changing_turn(run, it, request).await?.unwrap_or_default(), &id);
        let fault = match answer.outcome {
            _ if !it.is_sound() => return Ok(()),
            Claimed::Blocked => Some(format!("The coder gave up: {}", answer.obstacle())),
            _ if it.changes.is_empty() => Some("The turn changed nothing".to_owned()),
            Claimed::Partial if !run.context.settings.verify => {
                Some(format!("The coder did not finish: {}", answer.obstacle()))
            }
            _ => None,
        };
        if let Some(fault) = fault {
            it.fail(Fault::Other, Feedback::new(fault));
        }
        self.attempt.answer = answer;
        Ok(())
    }

    fn assess(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        if !it.is_sound() {
            return Ok(());
        }
        self.file.refresh(run.project.workspace.project())?;
        let feature = self.attempt.feature.as_ref();
        self.attempt.is_last = self.file.graph.tally().left() == usize::from(feature.is_some());
        it.claim = self.attempt.is_last.then_some(Claim::Made { objections: Vec::new() });
        if let Some(feature) = feature
            && run.context.settings.verify
        {
            it.to_verify = Some(Assignment {
                title: title(feature),
                description: feature.description.clone(),
                steps: feature.steps.clone(),
                since: it.before,
            });
        }
        Ok(())
    }

    fn conclude(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        self.file.refresh(run.project.workspace.project())?;
        let graph = &self.file.graph;
        let attempt = &mut self.attempt;
        // The operator may have edited the graph during the checks.
        let has_grown = graph.tally().left() > usize::from(attempt.feature.is_some());
        match &attempt.feature {
            None if has_grown => {}
            None => return Self::conclude_without_work(run, it),
            Some(feature) if !graph.get(&feature.id).is_some_and(|now| now.asks_the_same(feature)) => {
                attempt.is_void = true;
                let why = format!("{} was edited during the attempt, which therefore does not count", feature.id);
                it.fail(Fault::Other, Feedback::new(why));
            }
            Some(_) if !it.is_sound() => {}
            Some(_)
                if run.context.settings.verify
                    && it.verification.as_ref().is_none_or(|it| it.verdict != Verdict::Pass) =>
            {
                it.fail(Fault::Other, Feedback::new("The verifier has not passed the feature"));
            }
            // Were the last feature kept, nothing would be left to mend what the holdouts found. A ceiling that cuts
            // their scoring short is no failure of the feature's.
            Some(_) if attempt.is_last && !it.is_done() => {
                it.seen.fault = Some(run.context.spending().over_budget().map_or(Fault::Other, Fault::Final))
            }
            Some(_) => {
                it.seen.plan_changed = true;
                it.seen.closed_a_task = true;
            }
        }
        if has_grown && it.is_done() {
            it.seen.closing = None;
        }
        Ok(())
    }

    fn must_land(&mut self, run: &mut Run<'_>, it: &Iteration, _: &Finished) -> Result<bool> {
        let Attempt { feature: Some(picked), answer, is_void, .. } = &self.attempt else { return Ok(false) };
        let fault = it.feedback.as_ref().map_or("", |feedback| &feedback.headline);
        let (fate, reason) = match &it.seen.fault {
            None if answer.summary.trim().is_empty() => (Fate::Accepted(it.verification.clone()), &*picked.description),
            None => (Fate::Accepted(it.verification.clone()), &*answer.summary),
            Some(Fault::Final(ending)) => (Fate::Void, &*ending.reason),
            Some(_) if *is_void => (Fate::Void, fault),
            Some(_) if answer.outcome == Claimed::Blocked => (Fate::GivenUp, fault),
            Some(_) => (Fate::Failed, fault),
        };
        // It is redacted before it is shortened, which could leave half of a secret.
        let reason = run.context.recorder.redactor.redact(reason);
        let feature = self.file.graph.get(&picked.id).unwrap_or(picked);
        let decision = decide(it.number, feature, fate, &reason, self.settings.retries, Timestamp::now());
        run.context.recorder.record(Event::Graph(graph::Event::Decided(Box::new(decision))))?;
        Ok(true)
    }

    fn land(&mut self, run: &mut Run<'_>, _: &Finished) -> Result<Option<Feedback>> {
        self.carry_out(run)?;
        Ok(None)
    }
}

fn title(feature: &Feature) -> String {
    one_line(&format!("{}: {}", feature.id, feature.description), MAX_TITLE)
}
