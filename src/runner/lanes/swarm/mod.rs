//! Builds side by side, each on a branch and in a worktree of its own.

mod fold;
mod harvest;
mod layout;
mod leftovers;
mod merge;
mod summary;
mod tasks;
mod template;
mod trial;

use std::sync::Arc;

pub use layout::{Stream, SwarmRequest, Work};
use serde::{Deserialize, Serialize};
pub use summary::{Row, Status, Summary};

use self::harvest::Harvest;
use self::template::{MEMORIES, WorktreeTemplate};
use super::batch_state::BatchState;
use super::lane::{BatchContext, Lane, LaneRole};
use super::pool::{Member, Pool};
use super::schedule::Rules;
use super::shared_budget::{Ceilings, SharedBudget};
use crate::config::Settings;
use crate::digest::{self, Encode};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::{Lock, Store};
use crate::runner::markdown::plan_file::require_plan;
use crate::runner::sentinel::{Message, Sentinel};
use crate::runner::{Agents, Environment, EnvironmentSpec};
use crate::text::named;
use crate::ui::{Console, Tone};
use crate::workspace::worktree::Trunk;
use crate::workspace::{ProjectPath, Snapshots};

/// A plan or the memories file may be this large.
const MAX_NOTE_BYTES: u64 = 16 << 20;

/// Runs several builds of one project side by side. The project that they start from is called the parent.
pub struct Swarm<'a> {
    request: &'a SwarmRequest,
    host: &'a Host,
    console: &'a Console,
    trunk: Trunk,
    /// These are all the lanes that were asked for, including any that will be skipped.
    pub streams: Vec<Stream>,
    /// No other run may work in the parent, where the lanes' worktrees are. A dry run takes none.
    _lock: Option<Lock>,
}

/// Records the parent as the swarm found it: its branch, commit, plan and memories.
#[derive(Clone, Serialize, Deserialize)]
struct Terms {
    branch: Option<String>,
    base: String,
    plan: String,
    memories: String,
    /// The numbers of the streams whose branches and worktrees are this swarm's.
    lanes: Vec<usize>,
}

impl<'a> Swarm<'a> {
    /// Locks the project, unless this is a dry run, and works out the streams. It fails outside a git repository.
    pub fn open(request: &'a SwarmRequest, dry_run: bool, host: &'a Host, console: &'a Console) -> Result<Self> {
        let store = Store::of(host);
        let lock = if dry_run { None } else { Some(store.lock()?) };
        if lock.is_some() && !store.runs().is_empty() {
            for moved in Snapshots::open(host, store.folder())?.disarm()? {
                console.warn(&format!("renamed {} to {}, so that git runs no code from it", moved.from, moved.to));
            }
        }
        let trunk = Trunk::open(host)?.ok_or_else(|| {
            Error::config("a swarm needs a git repository, and this folder is not in one")
                .hint("Run `git init` and commit your files.")
        })?;
        Ok(Self { streams: request.streams(&trunk)?, request, host, console, trunk, _lock: lock })
    }

    /// Returns, for each stream, why it would be skipped, or `None` if it would run.
    pub fn obstacles(&self, settings: &Settings) -> Result<Vec<Option<String>>> {
        let branches = self.trunk.branches()?;
        let own = self.unfinished(settings)?.map(|batch_state| batch_state.terms.lanes);
        let obstacle = |stream: &Stream| match &own {
            Some(own) if own.contains(&stream.number) => None,
            Some(_) => Some("the swarm that is being resumed skipped it".to_owned()),
            None => stream.obstacle(&branches),
        };
        Ok(self.streams.iter().map(obstacle).collect())
    }

    /// Starts or resumes the lanes, waits for them, and finishes the swarm. An error means that no lane has been
    /// started or resumed.
    pub async fn run(&self, settings: &Settings, agents: &Agents) -> Result<Summary> {
        let trunk = &self.trunk;
        let parent = self.trunk.project();
        let plan = settings.markdown_plan().ok_or_else(|| {
            Error::config(format!("a swarm needs a Markdown plan, and {} is none", settings.plan))
                .hint("Name one with --plan. Every lane would pick the same feature of a graph.")
        })?;
        require_plan(settings, parent)?;
        Agents::check_ceilings(Some(agents), settings)?;
        let mut template = WorktreeTemplate::new(trunk, settings, plan, self.host)?;
        if settings.sandbox.enabled {
            template.check_mounts(&self.request.folder(parent))?;
        }
        if self.request.merge {
            trunk.check_merging()?;
        }
        let obstacles = self.obstacles(settings)?;
        let mut batch_state = match self.unfinished(settings)? {
            Some(batch_state) => {
                self.console.say(Tone::Warning, "Resuming the swarm that was cut off. --fresh would skip its lanes.");
                batch_state
            }
            None => self.new_batch_state(&template, &obstacles)?,
        };
        let own: Vec<_> =
            self.streams.iter().filter(|stream| batch_state.terms.lanes.contains(&stream.number)).collect();
        let ceilings = Ceilings { cost: settings.limits.max_cost, tokens: settings.limits.max_tokens };
        let batch_context =
            BatchContext::new(self.host, parent.clone(), SharedBudget::new(ceilings, own.len()), self.console)?;
        // After a signal the schedule is closed, so no lane goes without what this was to settle.
        if !own.is_empty()
            && let Ok(prepared) =
                batch_context.halt.or(self.prepare_environment(&mut template, agents, &batch_context)).await
        {
            prepared?;
        }

        self.request.make_folder(parent)?;
        let members =
            own.iter().enumerate().map(|(at, stream)| self.member(at, stream, &template, agents, &batch_context));
        let members = members.collect::<Result<Vec<_>>>()?;
        self.add_worktrees(&own, agents, &batch_state)?;
        let terms = batch_state.terms.clone();
        let at_once = self.request.jobs.get().min(own.len());
        self.console.line(&format!("{} lanes from {:.10}, {at_once} at a time", own.len(), terms.base));
        let prepare = |at: usize, resumes: bool| {
            let Stream { name, worktree, .. } = own[at];
            if !resumes {
                template.furnish(worktree, &terms.base)?;
            }
            template.log(name)
        };
        let rules = Rules { concurrency: self.request.jobs, continue_on_error: true };
        let max_runtime = settings.limits.max_runtime;
        let drained = Pool { batch_context: &batch_context, members: &members, rules, max_runtime, prepare: &prepare }
            .drain(&mut batch_state)?;
        let harvest = Harvest {
            request: self.request,
            template: &template,
            batch_context: &batch_context,
            agents,
            terms: &terms,
        };
        Ok(harvest.gather(self.streams.iter().cloned().zip(obstacles), drained, &batch_state).await)
    }

    fn batch_state_path(&self) -> std::path::PathBuf {
        Store::of(self.host).folder().join("swarm.json")
    }

    fn subject(&self) -> String {
        let lanes: Vec<_> =
            self.streams.iter().map(|stream| (&stream.branch, &stream.worktree, &stream.task)).collect();
        digest::short(lanes.encode())
    }

    /// Returns the saved state of this swarm, if it is to be resumed. A swarm whose lanes the operator has since
    /// removed is over.
    fn unfinished(&self, settings: &Settings) -> Result<Option<BatchState<Terms>>> {
        let Some(batch_state) = BatchState::<Terms>::unfinished(&self.batch_state_path(), &self.subject()) else {
            return Ok(None);
        };
        let branches = self.trunk.branches()?;
        let is_there = |stream: &Stream| branches.contains(&stream.branch) && stream.worktree.is_dir();
        let mut started =
            batch_state.terms.lanes.iter().zip(&batch_state.entries).filter(|(_, entry)| entry.start.is_some());
        let is_whole = started.all(|(number, _)| self.streams.iter().any(|it| it.number == *number && is_there(it)));
        if is_whole && !settings.fresh { Ok(Some(batch_state)) } else { Ok(None) }
    }

    /// Records the parent as it is now, and warns of the streams and the files that are left out.
    fn new_batch_state(&self, template: &WorktreeTemplate, obstacles: &[Option<String>]) -> Result<BatchState<Terms>> {
        let parent = self.trunk.project();
        let mut lanes = Vec::new();
        for (stream, obstacle) in self.streams.iter().zip(obstacles) {
            match obstacle {
                Some(why) => self.console.warn(&format!("skipping stream {}: {why}", stream.number)),
                None => lanes.push(stream.number),
            }
        }
        Sentinel::of(self.host, parent)?.clear(Message::Stop)?;
        self.trunk.exclude(&[])?;
        let (branch, base) = self.trunk.head()?;
        let left_out = template.not_carried(self.trunk.uncommitted_here()?);
        if !left_out.is_empty() {
            self.console
                .warn(&format!("lanes start from HEAD, without what is uncommitted: {}", named(&left_out, ", ")));
        }
        if self.trunk.has_submodules() {
            self.console.warn("submodules are not checked out in the lanes");
        }
        let read = |path| parent.read_text(path, MAX_NOTE_BYTES).map(Option::unwrap_or_default);
        let plan = read(&template.plan)?;
        let memories = read(&ProjectPath::fixed(MEMORIES))?;
        let count = lanes.len();
        Ok(BatchState::new(
            self.batch_state_path(),
            self.subject(),
            Terms { branch, base, plan, memories, lanes },
            count,
        ))
    }

    /// Finds the engine and builds the image once, in the operator's sight, and before there is a branch to clear away.
    async fn prepare_environment(
        &self,
        template: &mut WorktreeTemplate<'_>,
        agents: &Agents,
        batch_context: &Arc<BatchContext>,
    ) -> Result<()> {
        let settings = &template.settings;
        let lane = Lane { batch_context: Some(batch_context.clone()), ..Lane::default() };
        agents.check(settings).await?;
        let spec = EnvironmentSpec::new(settings, agents.agents());
        let environment = Environment::open_in(&lane, spec, self.host, self.console, |_| {}).await?;
        self.console.say(Tone::Quiet, &format!("Agent: {}. Sandbox: {}.", agents.describe(), environment.description));
        template.share_image(&environment);
        environment.sandbox.close().await
    }

    fn member<'b>(
        &self,
        at: usize,
        stream: &Stream,
        template: &WorktreeTemplate,
        agents: &'b Agents,
        batch_context: &Arc<BatchContext>,
    ) -> Result<Member<'b>> {
        let host = template.host_in(&stream.worktree);
        let lane = Lane {
            batch_context: Some(batch_context.clone()),
            index: Some(at),
            name: stream.name.clone(),
            role: if stream.task.is_some() { LaneRole::Share } else { LaneRole::Twin },
            carried: template.carried(),
        };
        Ok(Member { lane, work: Ok((template.settings_for(stream, &host)?, agents)), host, needs: Vec::new() })
    }

    /// Adds the lanes' worktrees: for a new swarm, all of them or none. Each gets its files only when its lane starts.
    fn add_worktrees(&self, own: &[&Stream], agents: &Agents, batch_state: &BatchState<Terms>) -> Result<()> {
        let trunk = &self.trunk;
        let parent = self.trunk.project();
        let folders = own.iter().map(|stream| stream.worktree.clone()).chain([self.request.place(parent, "merge").1]);
        let inside = folders.filter_map(|folder| ProjectPath::from_user(parent.root(), folder));
        trunk
            .exclude(&inside.filter(|path| !Trunk::is_usual_place(path)).chain(agents.litter()).collect::<Vec<_>>())?;
        batch_state.save()?;
        let base = &batch_state.terms.base;
        let added = own.iter().try_for_each(|stream| trunk.add(&stream.worktree, Some(&stream.branch), base));
        if added.is_err() && batch_state.entries.iter().all(|entry| entry.start.is_none()) {
            for stream in own {
                let _ = trunk.discard(&stream.worktree, &stream.branch, base);
            }
            batch_state.close()?;
        }
        added
    }
}
