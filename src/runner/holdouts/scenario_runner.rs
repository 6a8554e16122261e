//! Plays the holdouts: each scenario in a fresh session, several at a time.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::checks::Excerpt;
use crate::config::{Location, Settings};
use crate::engine::{Engine, Image};
use crate::error::{DiskFault, ErrorKind, Result};
use crate::host::Host;
use crate::journal::Ending;
use crate::runner::Environment;
use crate::sandbox::container::image::{Images, Progress};
use crate::sandbox::container::project::{ProjectBuild, Recipe};
use crate::sandbox::{Apart, Bulk, Original, Replica, Scratch, Withheld};
use crate::scenario::{Interruption, Judge, Miss, MissKind, Played, Scenario, Stage, Suite, Tally, play};
use crate::toolchain::Caches;
use crate::ui::Console;
use crate::workspace::{Fences, Project};

/// Starting a container is half waiting, so two at a time keep a core busy.
const LANES_PER_CORE: usize = 2;
const MAX_LANES: usize = 8;
/// Each lane has a copy of the project, so a large project gets fewer lanes.
const MAX_COPIED_BYTES: u64 = 2 << 30;
/// What a further copy costs for each file: a few times the copying and removing, which hold up the other lanes too.
const COPY_TIME: Duration = Duration::from_micros(150);

/// Plays a suite of holdout scenarios against the project. Its results borrow only the suite, which lives for `'a`.
pub struct ScenarioRunner<'a, 'b> {
    suite: &'a Suite,
    /// The copies of the project go in this temporary folder.
    pub scratch: Scratch,
    settings: &'b Settings,
    pub environment: &'b Environment,
    host: &'b Host,
    project: Project,
    /// What the operator was last told about the project's Containerfile.
    told: RefCell<Option<String>>,
    /// Whether the last scoring was of a copy of the project, and not of its image.
    was_copied: Cell<bool>,
}

/// Says which scenarios are played. Judged ones cost tokens.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Both the exact and the judged scenarios are played.
    Full,
    /// Only the scenarios that need no judge are played.
    Exact,
    /// The exact scenarios of every tier are played, however the lower tiers do.
    Replay,
}

/// Says what the scenarios of one scoring are played against.
enum Subject {
    /// A copy of the project, with the sandbox's image or with one that is only an environment.
    Copy(Option<Image>),
    /// The project's own image, which holds the software.
    Image(Image),
    /// The project's image did not build, so no scenario can be played.
    Broken { error: String, log: String },
}

/// Returns whether the software under test is in an image of the project's own, and so needs none of the sandbox's
/// toolchains.
pub fn has_own_image(settings: &Settings, host: &Host) -> Result<bool> {
    let own = Recipe::of_project(&Project::open(&host.cwd)?)?;
    Ok(own.is_some_and(|recipe| recipe.uses_context() && settings.approved_recipes.contains(&recipe)))
}

/// Returns settings with the sandbox on, if it is off but the project has its own image and an engine answers.
/// Scenarios then still run in that image.
pub async fn contained(settings: &Settings, host: &Host) -> Result<Option<Settings>> {
    let wanted = &settings.sandbox;
    if wanted.enabled
        || wanted.nested
        || !has_own_image(settings, host)?
        || Engine::connect(host, wanted.engine).await.is_err()
    {
        return Ok(None);
    }
    let mut settings = settings.clone();
    settings.sandbox.enabled = true;
    settings.sandbox.toolchains = Some(Vec::new());
    settings.sandbox.packages = Vec::new();
    settings.sandbox.build = None;
    Ok(Some(settings))
}

impl<'a, 'b> ScenarioRunner<'a, 'b> {
    /// Creates a runner and its scratch folder.
    pub fn new(suite: &'a Suite, settings: &'b Settings, environment: &'b Environment, host: &'b Host) -> Result<Self> {
        let scratch = Scratch::new(host)?;
        let project = Project::open(&host.cwd)?;
        Ok(Self {
            suite,
            scratch,
            settings,
            environment,
            host,
            project,
            told: RefCell::default(),
            was_copied: Cell::new(false),
        })
    }

    /// Returns whether the last scoring used the dependency folders that the agent can write to.
    pub fn uses_dependencies(&self) -> bool {
        self.was_copied.get()
    }

    /// Returns whether some scenario needs no judge.
    pub fn has_exact(&self) -> bool {
        self.suite.scenarios().iter().any(|scenario| !scenario.is_judged())
    }

    /// Returns whether some scenario needs a judge.
    pub fn has_judged(&self) -> bool {
        self.suite.needs_judge()
    }

    /// Describes the project that each scenario gets a copy of, and what is withheld from the copy.
    pub fn original(&self, fences: &Fences) -> Arc<Original> {
        let holdouts = self.settings.scenarios.as_ref().and_then(Location::in_project);
        let withheld = Withheld::new(&self.project, holdouts, Some(fences));
        let mounts = self.environment.mounts();
        let cache = Caches::for_scenario(&mounts).0;
        Original::new(self.host.cwd.clone(), withheld, mounts, cache)
    }

    /// Plays the scenarios in `scope` and returns their tally, or `None` if there is nothing to play. A stratified
    /// scoring stops at the first tier that falls short, unless it is a replay.
    pub async fn hold(
        &self,
        original: &Arc<Original>,
        scope: Scope,
        judge: &dyn Judge,
        console: &Console,
    ) -> Result<Option<Tally<'a>>, Ending> {
        let due: Vec<_> =
            self.suite.scenarios().iter().filter(|scenario| scope == Scope::Full || !scenario.is_judged()).collect();
        if due.is_empty() {
            return Ok(None);
        }
        let subject = self.subject(&original.withheld, console).await?;
        self.was_copied.set(matches!(subject, Subject::Copy(_)));
        let mut tally = Tally::new(self.suite, self.settings);
        for group in due.chunk_by(|a, b| !self.settings.stratified || a.tier == b.tier) {
            tally.played.extend(self.play_all(group, &subject, original, judge).await?);
            if scope != Scope::Replay && !tally.holds() {
                break;
            }
        }
        Ok(Some(tally))
    }

    /// Builds the project's own image if it has an approved recipe, and otherwise falls back to a copy of the project.
    async fn subject(&self, withheld: &Withheld, console: &Console) -> Result<Subject> {
        let fall_back = |why: String| {
            if self.told.replace(Some(why.clone())).as_ref() != Some(&why) {
                console.warn(&why);
            }
            Ok(Subject::Copy(None))
        };
        let recipe = match Recipe::of_project(&self.project) {
            Ok(Some(recipe)) => recipe,
            Ok(None) => return Ok(Subject::Copy(None)),
            Err(error) => return fall_back(format!("{error}, so scenarios do not use it")),
        };
        let path = &recipe.path;
        let Some(engine) = &self.environment.engine else {
            return fall_back(format!(
                "the sandbox is off, and {path} is not built unless it is approved and an engine answers, so scenarios run on this machine"
            ));
        };
        if !self.settings.approved_recipes.contains(&recipe) {
            return fall_back(format!(
                "{path} is not approved as it now stands, so scenarios run in the sandbox's image. \
                 Review it and run `wgm trust` to have the next run build it"
            ));
        }
        let log = std::sync::Mutex::new(Excerpt::default());
        // A build that fails before or at a `FROM` has met nothing that the agent wrote.
        let past_from = AtomicBool::new(false);
        let progress = |progress: Progress<'_>| {
            if let Progress::Line(line) = &progress
                && let Some(instruction) = instruction_in(line)
            {
                past_from.store(!instruction.eq_ignore_ascii_case("FROM"), Ordering::Relaxed);
            }
            if let (Progress::Line(line), Ok(mut log)) = (&progress, log.lock()) {
                log.push(format!("{line}\n").as_bytes());
            }
            console.progress(progress);
        };
        let network = self.settings.sandbox.build_network.as_deref();
        let project = &self.project;
        let args = BTreeMap::new();
        let build = ProjectBuild { project, recipe: &recipe, context: None, withheld, args, target: None };
        match (Images { engine, host: self.host, network, progress: &progress }).project(build).await {
            Ok(built) if recipe.uses_context() => Ok(Subject::Image(built.image)),
            Ok(built) => Ok(Subject::Copy(Some(built.image))),
            Err(error) if error.kind() != ErrorKind::Failed => Err(error),
            Err(error) if !past_from.into_inner() || error.disk_fault() == Some(DiskFault::Full) => Err(error
                .into_config()
                .hint(format!("Check that the engine has space, and can pull the image that {path} starts from."))),
            Err(error) => {
                Ok(Subject::Broken { error: error.to_string(), log: log.into_inner().unwrap_or_default().into_text() })
            }
        }
    }

    async fn play_all(
        &self,
        scenarios: &[&'a Scenario],
        subject: &Subject,
        original: &Arc<Original>,
        judge: &dyn Judge,
    ) -> Result<Vec<Played<'a>>, Ending> {
        let cores = self.environment.sandbox.width();
        let bulk = if matches!(subject, Subject::Copy(_)) { original.bulk().await? } else { Bulk::default() };
        let affordable = usize::try_from(MAX_COPIED_BYTES / bulk.bytes.max(1)).unwrap_or(MAX_LANES).clamp(1, MAX_LANES);
        // On the host they would share ports.
        let lanes = if self.environment.engine.is_some() { affordable.min(cores * LANES_PER_CORE) } else { 1 };
        let begun = &watch::Sender::new(0);
        let next = || *begun.borrow();
        let lane = async |number: usize| {
            // Past one for each core, a lane is worth its copy only once scenarios take longer than that costs.
            let mut changes = begun.subscribe();
            let copy_time = COPY_TIME * bulk.entries;
            while number >= cores && next() < scenarios.len() && timeout(copy_time, changes.changed()).await.is_ok() {}
            let replica = self.scratch.replica(&number.to_string())?;
            let mut played = Vec::new();
            while let Some(scenario) = scenarios.get(next()) {
                let place = begun.send_replace(next() + 1);
                played.push((place, self.play_until_judged(scenario, subject, original, &replica, judge).await?));
            }
            Ok::<_, Ending>(played)
        };
        let played: BTreeMap<_, _> = try_join_all((0..lanes).map(lane)).await?.into_iter().flatten().collect();
        Ok(played.into_values().collect())
    }

    /// A judge that failed may have changed the service's state, so each retry plays the scenario from its start.
    async fn play_until_judged(
        &self,
        scenario: &'a Scenario,
        subject: &Subject,
        original: &Arc<Original>,
        replica: &Replica,
        judge: &dyn Judge,
    ) -> Result<Played<'a>, Ending> {
        let mut failures = 0;
        loop {
            match self.play_one(scenario, subject, original, replica, judge).await {
                Ok(played) => return Ok(played),
                Err(Interruption::Ended(ending)) => return Err(ending),
                Err(Interruption::JudgeFailed(why)) => {
                    failures += 1;
                    judge.wait_to_retry(failures, &format!("The judge of {:?} {why}", scenario.name)).await?;
                }
            }
        }
    }

    async fn play_one(
        &self,
        scenario: &'a Scenario,
        subject: &Subject,
        original: &Arc<Original>,
        replica: &Replica,
        judge: &dyn Judge,
    ) -> Result<Played<'a>, Interruption> {
        let (apart, image_command) = match subject {
            Subject::Broken { error, log } => {
                let fault = Miss::new(MissKind::ImageBuild, "an image that builds", error);
                return Ok(Played::unplayable(scenario, fault, log.clone()));
            }
            Subject::Image(image) => (Apart::Image(image.clone()), &image.command[..]),
            Subject::Copy(image) => {
                replica.renew(original).await?;
                let command = image.as_ref().map_or(&[][..], |image| &image.command);
                let env = Caches::for_scenario(&original.mounts).1;
                (Apart::Copy { image: image.clone(), mounts: replica.mounts(original), env }, command)
            }
        };
        let session = self.environment.sandbox.open_apart(apart, true).await?;
        play(scenario, Stage { session, image_command, on_host: self.environment.engine.is_none(), judge }).await
    }
}

/// Returns the instruction in Docker's `Step 1/4 : FROM x`, or Podman's `[1/2] STEP 1/4: FROM x`.
fn instruction_in(line: &str) -> Option<&str> {
    let (step, instruction) = line.split_once(": ")?;
    let is_step = step.starts_with("Step ") || step.starts_with("STEP ") || step.contains("] STEP ");
    if !is_step || !step.contains('/') {
        return None;
    }
    instruction.split_whitespace().next()
}
