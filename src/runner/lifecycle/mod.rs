//! A run from its first check to its last line: the lock, and taking it up again after an outage.

pub(super) mod opening;
pub(super) mod outage;
pub(super) mod recovery;
pub(super) mod run_attempt;
pub(super) mod terms;
pub(super) mod vetting;

use std::sync::Arc;

use self::outage::{Outages, RunExit};
use self::run_attempt::RunAttempt;
use super::lanes::Lane;
use super::sentinel::Sentinel;
use super::strategy::PlanStrategy;
use super::{Agents, holdouts, secrets, strategy, workspace};
use crate::config::Settings;
use crate::error::Result;
use crate::host::Host;
use crate::journal::{Ending, Store, Transcript};
use crate::prompt::Prompts;
use crate::sandbox::container::prune;
use crate::telemetry::Telemetry;
use crate::ui::{Console, Narrator};
use crate::workspace::Project;

/// Begins or resumes a run, and returns how it ended. An error means that it never began, so one that could be resumed
/// still can be.
pub async fn run(settings: &Settings, agents: &Agents, host: &Host, console: &Console) -> Result<Ending> {
    run_lane(|project| strategy::of(settings, host, project), settings, agents, host, console, &Lane::default()).await
}

/// Does the same for one run among many. `strategy_of` is called again each time that the run resumes.
pub(super) async fn run_lane<'a>(
    strategy_of: impl Fn(&Project) -> Result<Box<dyn PlanStrategy + 'a>>,
    settings: &Settings,
    agents: &Agents,
    host: &Host,
    console: &Console,
    lane: &Lane,
) -> Result<Ending> {
    let project = Project::open(&host.cwd)?.with_holdouts(workspace::holdouts(settings));
    let prompts = Prompts::load(&project)?.with_those_of(&settings.plan_config)?;
    let suite = holdouts::suite(settings, host)?;
    Agents::check_ceilings(Some(agents), settings)?;
    let mut strategy = strategy_of(&project)?;
    let sentinel = Sentinel::of(host, &project)?;
    let store = Store::of(host);
    let lock = store.lock()?;
    let halt = lane.halt(console)?;
    let _presence = store.attend(&lock, host, lane.name(), lane.lane_count())?;
    let console = &console.keeping(Transcript::of(&store));
    let telemetry = Arc::new(Telemetry::open(&settings.observers, secrets::redactor(settings, host), host, console)?);
    let narrator = Narrator {
        console: console.clone(),
        mode: settings.mode,
        max_iterations: settings.limits.max_iterations,
        has_own_cost_unit: settings.cost_cmd.is_some(),
    };
    let run_attempt = RunAttempt {
        settings,
        agents,
        host,
        lane,
        narrator,
        telemetry,
        project,
        sentinel,
        prompts,
        suite,
        store,
        lock,
        halt,
    };
    let mut outages = Outages::default();
    let mut fresh = settings.fresh;
    loop {
        match run_attempt.run(&mut *strategy, fresh, &mut outages).await? {
            RunExit::End(ending) | RunExit::Leave(ending) => return Ok(run_attempt.announce(ending).await),
            RunExit::Resume(engine) => prune::sweep(&engine, host).await?,
        }
        strategy = strategy_of(&run_attempt.project)?;
        fresh = false;
    }
}
