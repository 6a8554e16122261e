//! A run from its first check to its last line: the lock, and taking it up again after an outage.

pub(super) mod opening;
pub(super) mod outage;
pub(super) mod recovery;
pub(super) mod sitting;
pub(super) mod terms;
pub(super) mod vetting;

use std::sync::Arc;

use self::outage::{Aftermath, Outages};
use self::sitting::Sitting;
use super::course::Course;
use super::lanes::Lane;
use super::sentinel::Sentinel;
use super::{Crew, course, holdouts, secrets, workspace};
use crate::config::Settings;
use crate::error::Result;
use crate::host::Host;
use crate::journal::{Ending, Store, Transcript};
use crate::prompt::Prompts;
use crate::relay::Relay;
use crate::sandbox::container::prune;
use crate::ui::{Console, Narrator};
use crate::workspace::Project;

/// An error means that the run never began, so one that could be resumed still can be.
pub async fn run(settings: &Settings, crew: &Crew, host: &Host, console: &Console) -> Result<Ending> {
    run_lane(|project| course::of(settings, host, project), settings, crew, host, console, &Lane::default()).await
}

/// The same for one run among many. `course_of` is asked again each time that the run is taken up.
pub(super) async fn run_lane<'a>(
    course_of: impl Fn(&Project) -> Result<Box<dyn Course + 'a>>,
    settings: &Settings,
    crew: &Crew,
    host: &Host,
    console: &Console,
    lane: &Lane,
) -> Result<Ending> {
    let project = Project::open(&host.cwd)?.with_holdouts(workspace::holdouts(settings));
    let prompts = Prompts::load(&project)?.with_those_of(&settings.feed)?;
    let suite = holdouts::suite(settings, host)?;
    Crew::check_ceilings(Some(crew), settings)?;
    let mut course = course_of(&project)?;
    let sentinel = Sentinel::of(host, &project)?;
    let store = Store::of(host);
    let lock = store.lock()?;
    let halt = lane.halt(console)?;
    let _presence = store.attend(&lock, host, lane.name(), lane.team_size())?;
    let console = &console.keeping(Transcript::of(&store));
    let relay = Arc::new(Relay::open(&settings.observers, secrets::redactor(settings, host), host, console)?);
    let narrator =
        Narrator { console: console.clone(), mode: settings.mode, max_iterations: settings.limits.max_iterations };
    let sitting =
        Sitting { settings, crew, host, lane, narrator, relay, project, sentinel, prompts, suite, store, lock, halt };
    let (mut outages, mut fresh) = (Outages::default(), settings.fresh);
    loop {
        match sitting.sit(&mut *course, fresh, &mut outages).await? {
            Aftermath::End(ending) | Aftermath::Leave(ending) => return Ok(sitting.announce(ending).await),
            Aftermath::Resume(engine) => prune::sweep(&engine, host).await?,
        }
        (course, fresh) = (course_of(&sitting.project)?, false);
    }
}
