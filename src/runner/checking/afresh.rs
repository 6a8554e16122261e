//! The last test of a claim. Dependency folders, caches and background jobs are the agent's and are in no snapshot, so
//! the checks must pass without them.

use super::claim::REFUSED;
use super::{failed_install, kept_tests};
use crate::config::Toolchain;
use crate::error::Result;
use crate::journal::{Feedback, Scored};
use crate::runner::Run;
use crate::runner::driver::run_checks;
use crate::runner::environment::provision::checks_need_provisions;
use crate::runner::environment::toolchains::{BuildEnv, Toolchains};
use crate::runner::holdouts::scenario_runner::Scope;
use crate::runner::iteration::Iteration;
use crate::runner::policy::Fault;
use crate::runner::strategy::PlanStrategy;
use crate::sandbox::egress::Network;
use crate::text::named;
use crate::toolchain::CacheSet;

/// Repeats the checks of an upheld claim without what the agent has left behind, and refuses it if they then fail.
pub async fn confirm(run: &mut Run<'_>, strategy: &mut dyn PlanStrategy, it: &mut Iteration) -> Result<()> {
    if !it.is_done() {
        return Ok(());
    }
    let recorder = run.context.recorder;
    let had_persistent_session = run.sessions.dismiss_persistent(&mut run.project, it).await?;
    let toolchains = toolchains_to_renew(run, it);
    let mut failures = Vec::new();
    if checks_need_provisions(run.context, it) {
        failures = run.provisions.standing_failures();
    }
    if failures.is_empty() {
        if let Some(toolchains) = toolchains {
            recorder.notice("The work is claimed done, so the checks run once more, on a fresh install")?;
            failures = check_with_empty_caches(run, strategy, it, toolchains).await?;
        } else if had_persistent_session {
            recorder.notice("The work is claimed done, so the checks run once more, with the agent's jobs ended")?;
            repeat_checks(run, strategy, it).await?;
        }
    }
    if !failures.is_empty() {
        failed_install::refuse(&mut run.provisions, it, failures);
        return Ok(());
    }
    run.provisions.forget_refusals();
    if it.is_sound() {
        return name_what_is_stale(run, toolchains.map(Toolchains::build_env).as_deref());
    }
    let why = match toolchains {
        Some(_) => "with what is in the dependency folders or caches, and not on a fresh install",
        None => "while the agent's background jobs are there",
    };
    it.refuse_claim();
    it.fail(Fault::Other, Feedback::new(format!("{REFUSED}: the checks pass only {why}.")));
    Ok(())
}

/// Returns `None` where nothing can be installed, or no check would use it.
fn toolchains_to_renew<'a>(run: &Run<'a>, it: &Iteration) -> Option<&'a Toolchains> {
    let context = run.context;
    let toolchains = context.environment.toolchains.as_ref()?;
    if context.settings.sandbox.network == Network::None {
        return None;
    }
    let build_env = toolchains.build_env();
    let is_used = context.has_checks_in_sandbox() || it.plan_has_checks || replays_holdouts(run, &build_env);
    if is_used && !build_env.stack.is_empty() { Some(toolchains) } else { None }
}

/// On a fresh install of a compiled language, each scenario would begin with a cold build, and time out.
fn replays_holdouts(run: &Run, build_env: &BuildEnv) -> bool {
    let Some(holdouts) = &run.holdouts else { return false };
    let is_compiled = build_env.stack.toolchains().iter().any(|it| matches!(it, Toolchain::Rust | Toolchain::Go));
    holdouts.runner.uses_dependencies() && holdouts.runner.has_exact() && !is_compiled
}

/// Switches to empty caches for the length of the fresh install and its checks, however those end.
async fn check_with_empty_caches(
    run: &mut Run<'_>,
    strategy: &mut dyn PlanStrategy,
    it: &mut Iteration,
    toolchains: &Toolchains,
) -> Result<Vec<Feedback>> {
    let caches = toolchains.builder.caches()?;
    caches.empty_fresh_caches()?;
    toolchains.switch_caches(CacheSet::Fresh)?;
    let checked = install_and_check(run, strategy, it, toolchains).await;
    let switched_back = toolchains.switch_caches(CacheSet::Kept);
    let emptied = caches.empty_fresh_caches();
    let failures = checked?;
    switched_back?;
    emptied?;
    Ok(failures)
}

/// Returns the steps of the install that failed, after which no check runs.
async fn install_and_check(
    run: &mut Run<'_>,
    strategy: &mut dyn PlanStrategy,
    it: &mut Iteration,
    toolchains: &Toolchains,
) -> Result<Vec<Feedback>> {
    let build_env = toolchains.build_env();
    let failures = run.provisioner().install(it, toolchains, build_env.stack.parts(), CacheSet::Fresh).await?;
    if !failures.is_empty() {
        return Ok(failures);
    }
    if it.is_sound() {
        repeat_checks(run, strategy, it).await?;
    }
    if it.is_sound() && replays_holdouts(run, &build_env) {
        replay_holdouts(run, it).await?;
    }
    Ok(Vec::new())
}

/// A test may skip itself for want of a dependency, so the tests are compared again if the gates show others.
async fn repeat_checks(run: &mut Run<'_>, strategy: &mut dyn PlanStrategy, it: &mut Iteration) -> Result<()> {
    let shown_before = std::mem::take(&mut it.shown_tests);
    run_checks(run, strategy, it).await?;
    if it.shown_tests == shown_before {
        return Ok(());
    }
    kept_tests::fail_if_lost(run.checks(), it).await
}

/// Fails the iteration if a holdout does worse than it has just done. The judge is not paid a second time.
async fn replay_holdouts(run: &Run<'_>, it: &mut Iteration) -> Result<()> {
    let Some(holdouts) = &run.holdouts else { return Ok(()) };
    let before = run.context.recorder.history(|history| history.scoring.clone());
    let before = before.map(|scoring| scoring.scenarios).unwrap_or_default();
    let Some(now) = holdouts.play(&run.project.workspace, it, Scope::Replay).await? else { return Ok(()) };
    let has_fallen = |now: &&Scored| before.iter().any(|was| was.name == now.name && was.score > now.score);
    let fallen: Vec<_> = now.scenarios.iter().filter(has_fallen).map(|scenario| &scenario.name).collect();
    if fallen.is_empty() {
        return Ok(());
    }
    it.fail(Fault::Other, Feedback::new(format!("These holdouts do worse: {}", named(&fallen, ", "))));
    holdouts.record(&run.project.workspace, &now)
}

/// Adds a caveat for whatever may still have run with the agent's own dependencies.
fn name_what_is_stale(run: &Run, renewed: Option<&BuildEnv>) -> Result<()> {
    let context = run.context;
    let stack = renewed.map(|build_env| build_env.stack.clone()).unwrap_or_default();
    let mut stale: Vec<_> = stack.unmanaged(run.project.workspace.project()).into_iter().map(String::from).collect();
    if let Some(build_env) = renewed {
        stale.extend(build_env.unmounted.iter().map(ToString::to_string));
        if context.settings.gates.iter().any(|gate| gate.on_host) {
            stale.push("the gates on the host".into());
        }
    }
    let has_stack = context.environment.toolchains.iter().any(|toolchains| !toolchains.build_env().stack.is_empty());
    if let Some(holdouts) = &run.holdouts
        && has_stack
        && holdouts.runner.uses_dependencies()
    {
        if !renewed.is_some_and(|build_env| replays_holdouts(run, build_env)) {
            stale.push("the holdouts".into());
        } else if holdouts.runner.has_judged() {
            stale.push("the judged holdouts".into());
        }
    }
    if stale.is_empty() {
        return Ok(());
    }
    context.recorder.caveat(format!(
        "wgm did not install dependencies afresh for {}, so the checks may have run with some that the agent changed",
        named(&stale, ", ")
    ))
}
