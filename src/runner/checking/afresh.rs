//! The last test of a claim. Dependency folders, caches and background jobs are the agent's and are in no snapshot, so
//! the checks must pass without them.

use super::claim::REFUSED;
use crate::config::Toolchain;
use crate::error::Result;
use crate::journal::{Feedback, Scored};
use crate::runner::Run;
use crate::runner::driver::Iteration;
use crate::runner::environment::toolchains::{BuildEnv, Toolchains};
use crate::runner::holdouts::scenario_runner::Scope;
use crate::runner::policy::{Closing, Fault};
use crate::runner::strategy::PlanStrategy;
use crate::sandbox::egress::Network;
use crate::text::named;
use crate::toolchain::CacheSet;

impl<'a> Run<'a> {
    pub async fn confirm_afresh(&mut self, strategy: &mut dyn PlanStrategy, it: &mut Iteration) -> Result<()> {
        if !it.is_done() {
            return Ok(());
        }
        let had_persistent_session = self.dismiss_persistent_session(it).await?;
        let toolchains = self.toolchains_to_renew(it);
        let mut failures =
            if self.checks_need_provisions(it) { self.provisions.standing_failures() } else { Vec::new() };
        match toolchains {
            _ if !failures.is_empty() => {}
            Some(toolchains) => {
                self.recorder.notice("The work is claimed done, so the checks run once more, on a fresh install")?;
                let caches = toolchains.builder.caches()?;
                caches.empty_fresh_caches().and_then(|()| toolchains.switch_caches(CacheSet::Fresh))?;
                let checked = self.check_on_fresh_install(strategy, it, toolchains).await;
                let restored = toolchains.switch_caches(CacheSet::Kept).and(caches.empty_fresh_caches());
                failures = checked?;
                restored?;
            }
            None if had_persistent_session => {
                self.recorder
                    .notice("The work is claimed done, so the checks run once more, with the agent's jobs ended")?;
                self.repeat_checks(strategy, it).await?;
            }
            None => {}
        }
        if !failures.is_empty() {
            self.refuse_for_failed_install(it, failures);
            return Ok(());
        }
        self.provisions.forget_refusals();
        if it.is_sound() {
            return self.name_what_is_stale(toolchains.map(Toolchains::build_env).as_deref());
        }
        let why = match toolchains {
            Some(_) => "with what is in the dependency folders or caches, and not on a fresh install",
            None => "while the agent's background jobs are there",
        };
        it.seen.closing = Some(Closing::Claim { upheld: false });
        it.fail(Fault::Other, Feedback::new(format!("{REFUSED}: the checks pass only {why}.")));
        Ok(())
    }

    /// `None` where nothing can be installed, or no check would use it.
    fn toolchains_to_renew(&self, it: &Iteration) -> Option<&'a Toolchains> {
        let toolchains =
            self.environment.toolchains.as_ref().filter(|_| self.settings.sandbox.network != Network::None)?;
        let build_env = toolchains.build_env();
        let is_used = self.checks_in_sandbox() || it.plan_has_checks || self.replays_holdouts(&build_env);
        (!build_env.stack.is_empty() && is_used).then_some(toolchains)
    }

    /// On a fresh install of a compiled language, each scenario would begin with a cold build, and time out.
    fn replays_holdouts(&self, build_env: &BuildEnv) -> bool {
        let is_compiled = build_env.stack.toolchains().iter().any(|it| matches!(it, Toolchain::Rust | Toolchain::Go));
        self.scenario_runner
            .as_ref()
            .is_some_and(|scenario_runner| scenario_runner.uses_dependencies() && scenario_runner.has_exact())
            && !is_compiled
    }

    /// Returns the steps of the install that failed, after which no check runs.
    async fn check_on_fresh_install(
        &mut self,
        strategy: &mut dyn PlanStrategy,
        it: &mut Iteration,
        toolchains: &Toolchains,
    ) -> Result<Vec<Feedback>> {
        let build_env = toolchains.build_env();
        let failures = self.install(it, toolchains, build_env.stack.parts(), CacheSet::Fresh).await?;
        if !failures.is_empty() {
            return Ok(failures);
        }
        if it.is_sound() {
            self.repeat_checks(strategy, it).await?;
        }
        if it.is_sound() && self.replays_holdouts(&build_env) {
            self.replay_holdouts(it).await?;
        }
        Ok(Vec::new())
    }

    /// A test may skip itself for want of a dependency, so the tests are compared again if the gates show others.
    async fn repeat_checks(&mut self, strategy: &mut dyn PlanStrategy, it: &mut Iteration) -> Result<()> {
        let shown_before = std::mem::take(&mut it.shown_tests);
        self.run_checks(strategy, it).await?;
        if it.shown_tests == shown_before { Ok(()) } else { self.fail_if_tests_are_lost(it).await }
    }

    /// None may do worse than it has just done. The judge is not paid a second time.
    async fn replay_holdouts(&self, it: &mut Iteration) -> Result<()> {
        let before = self.recorder.history(|history| history.scoring.clone()).map(|scoring| scoring.scenarios);
        let Some(now) = self.play_holdouts(it, Scope::Replay).await? else { return Ok(()) };
        let has_fallen =
            |now: &&Scored| before.iter().flatten().any(|was| was.name == now.name && was.score > now.score);
        let fallen = Vec::from_iter(now.scenarios.iter().filter(has_fallen).map(|scenario| &scenario.name));
        if fallen.is_empty() {
            return Ok(());
        }
        it.fail(Fault::Other, Feedback::new(format!("These holdouts do worse: {}", named(&fallen, ", "))));
        self.record_scoring(&now)
    }

    fn name_what_is_stale(&self, renewed: Option<&BuildEnv>) -> Result<()> {
        let stack = renewed.map(|build_env| build_env.stack.clone()).unwrap_or_default();
        let mut stale: Vec<_> = stack.unmanaged(self.workspace.project()).into_iter().map(String::from).collect();
        stale.extend(renewed.iter().flat_map(|build_env| &build_env.unmounted).map(ToString::to_string));
        if renewed.is_some() && self.settings.gates.iter().any(|gate| gate.on_host) {
            stale.push("the gates on the host".into());
        }
        let has_stack = self.environment.toolchains.iter().any(|toolchains| !toolchains.build_env().stack.is_empty());
        match self.scenario_runner.as_ref().filter(|scenario_runner| has_stack && scenario_runner.uses_dependencies()) {
            Some(_) if !renewed.is_some_and(|build_env| self.replays_holdouts(build_env)) => {
                stale.push("the holdouts".into())
            }
            Some(scenario_runner) if scenario_runner.has_judged() => stale.push("the judged holdouts".into()),
            _ => {}
        }
        if stale.is_empty() {
            return Ok(());
        }
        self.recorder.caveat(format!(
            "wgm did not install dependencies afresh for {}, so the checks may have run with some that the agent changed",
            named(&stale, ", ")
        ))
    }
}
