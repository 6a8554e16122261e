//! Builds side by side, each on a branch and in a worktree of its own.

mod fold;
mod harvest;
mod layout;
mod leftovers;
mod merge;
mod outfit;
mod summary;
mod tasks;
mod trial;

use std::sync::Arc;

pub use layout::{Order, Stream, Work};
use serde::{Deserialize, Serialize};
pub use summary::{Row, Status, Summary};

use self::harvest::Harvest;
use self::outfit::{MEMORIES, Outfit};
use super::lane::{Lane, Role, Team};
use super::pool::{Member, Pool};
use super::purse::{Ceilings, Purse};
use super::roll::Roll;
use super::schedule::Rules;
use crate::config::Settings;
use crate::digest::{self, Encode};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::{Lock, Store};
use crate::runner::markdown::plan_file::require_plan;
use crate::runner::sentinel::{Message, Sentinel};
use crate::runner::{Crew, Needs, Site};
use crate::text::named;
use crate::ui::{Console, Tone};
use crate::workspace::worktree::Trunk;
use crate::workspace::{ProjectPath, Snapshots};

/// Of a plan, or of the memories.
const MAX_NOTE_BYTES: u64 = 16 << 20;

pub struct Swarm<'a> {
    order: &'a Order,
    host: &'a Host,
    console: &'a Console,
    trunk: Trunk,
    pub streams: Vec<Stream>,
    /// No other run may work in the parent, where the lanes' worktrees are. A dry run takes none.
    _lock: Option<Lock>,
}

/// The parent as the swarm found it.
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
    pub fn open(order: &'a Order, dry_run: bool, host: &'a Host, console: &'a Console) -> Result<Self> {
        let store = Store::of(host);
        let lock = (!dry_run).then(|| store.lock()).transpose()?;
        if lock.is_some() && !store.runs().is_empty() {
            for moved in Snapshots::open(host, store.folder())?.disarm()? {
                console.warn(&format!("renamed {} to {}, so that git runs no code from it", moved.from, moved.to));
            }
        }
        let trunk = Trunk::open(host)?.ok_or_else(|| {
            Error::config("a swarm needs a git repository, and this folder is not in one")
                .hint("Run `git init` and commit your files.")
        })?;
        Ok(Self { streams: order.streams(&trunk)?, order, host, console, trunk, _lock: lock })
    }

    /// For each stream, why it would be skipped.
    pub fn obstacles(&self, settings: &Settings) -> Result<Vec<Option<String>>> {
        let (branches, own) = (self.trunk.branches()?, self.unfinished(settings)?.map(|roll| roll.terms.lanes));
        let obstacle = |stream: &Stream| match &own {
            Some(own) if own.contains(&stream.number) => None,
            Some(_) => Some("the swarm that is being resumed skipped it".to_owned()),
            None => stream.obstacle(&branches),
        };
        Ok(self.streams.iter().map(obstacle).collect())
    }

    /// An error means that no lane has been started, or resumed.
    pub async fn run(&self, settings: &Settings, crew: &Crew) -> Result<Summary> {
        let (trunk, parent) = (&self.trunk, self.trunk.project());
        let plan = settings.markdown_plan().ok_or_else(|| {
            Error::config(format!("a swarm needs a Markdown plan, and {} is none", settings.plan))
                .hint("Name one with --plan. Every lane would pick the same feature of a graph.")
        })?;
        require_plan(settings, parent)?;
        Crew::check_ceilings(Some(crew), settings)?;
        let mut outfit = Outfit::new(trunk, settings, plan, self.host)?;
        if settings.sandbox.enabled {
            outfit.check_mounts(&self.order.folder(parent))?;
        }
        if self.order.merge {
            trunk.check_merging()?;
        }
        let obstacles = self.obstacles(settings)?;
        let mut roll = match self.unfinished(settings)? {
            Some(roll) => {
                self.console.say(Tone::Warning, "Resuming the swarm that was cut off. --fresh would skip its lanes.");
                roll
            }
            None => self.enrol(&outfit, &obstacles)?,
        };
        let own: Vec<_> = self.streams.iter().filter(|stream| roll.terms.lanes.contains(&stream.number)).collect();
        let ceilings = Ceilings { cost: settings.limits.max_cost, tokens: settings.limits.max_tokens };
        let team = Team::new(self.host, parent.clone(), Purse::new(ceilings, own.len()), self.console)?;
        // After a signal the schedule is closed, so no lane goes without what this was to settle.
        if !own.is_empty() {
            team.halt.or(self.equip(&mut outfit, crew, &team)).await.unwrap_or(Ok(()))?;
        }

        self.order.make_folder(parent)?;
        let members = own.iter().enumerate().map(|(at, stream)| self.member(at, stream, &outfit, crew, &team));
        let members = members.collect::<Result<Vec<_>>>()?;
        self.add_worktrees(&own, crew, &roll)?;
        let (terms, at_once) = (roll.terms.clone(), self.order.jobs.get().min(own.len()));
        self.console.line(&format!("{} lanes from {:.10}, {at_once} at a time", own.len(), terms.base));
        let prepare = |at: usize, resumes: bool| {
            let Stream { name, worktree, .. } = own[at];
            if resumes { Ok(()) } else { outfit.furnish(worktree, &terms.base) }.and_then(|()| outfit.log(name))
        };
        let rules = Rules { concurrency: self.order.jobs, continue_on_error: true };
        let max_runtime = settings.limits.max_runtime;
        let drained =
            Pool { team: &team, members: &members, rules, max_runtime, prepare: &prepare }.drain(&mut roll)?;
        let harvest = Harvest { order: self.order, outfit: &outfit, team: &team, crew, terms: &terms };
        Ok(harvest.gather(self.streams.iter().cloned().zip(obstacles), drained, &roll).await)
    }

    fn roll_path(&self) -> std::path::PathBuf {
        Store::of(self.host).folder().join("swarm.json")
    }

    fn subject(&self) -> String {
        let lanes: Vec<_> =
            self.streams.iter().map(|stream| (&stream.branch, &stream.worktree, &stream.task)).collect();
        digest::short(lanes.encode())
    }

    /// A swarm whose lanes the operator has since removed is over.
    fn unfinished(&self, settings: &Settings) -> Result<Option<Roll<Terms>>> {
        let Some(roll) = Roll::<Terms>::unfinished(&self.roll_path(), &self.subject()) else { return Ok(None) };
        let branches = self.trunk.branches()?;
        let is_there = |stream: &Stream| branches.contains(&stream.branch) && stream.worktree.is_dir();
        let mut started = roll.terms.lanes.iter().zip(&roll.entries).filter(|(_, entry)| entry.start.is_some());
        let is_whole = started.all(|(number, _)| self.streams.iter().any(|it| it.number == *number && is_there(it)));
        Ok((is_whole && !settings.fresh).then_some(roll))
    }

    fn enrol(&self, outfit: &Outfit, obstacles: &[Option<String>]) -> Result<Roll<Terms>> {
        let (parent, mut lanes) = (self.trunk.project(), Vec::new());
        for (stream, obstacle) in self.streams.iter().zip(obstacles) {
            match obstacle {
                Some(why) => self.console.warn(&format!("skipping stream {}: {why}", stream.number)),
                None => lanes.push(stream.number),
            }
        }
        Sentinel::of(self.host, parent)?.clear(Message::Stop)?;
        self.trunk.exclude(&[])?;
        let (branch, base) = self.trunk.head()?;
        let left_out = outfit.not_carried(self.trunk.uncommitted_here()?);
        if !left_out.is_empty() {
            self.console
                .warn(&format!("lanes start from HEAD, without what is uncommitted: {}", named(&left_out, ", ")));
        }
        if self.trunk.has_submodules() {
            self.console.warn("submodules are not checked out in the lanes");
        }
        let read = |path| parent.read_text(path, MAX_NOTE_BYTES).map(Option::unwrap_or_default);
        let (plan, memories, count) = (read(&outfit.plan)?, read(&ProjectPath::fixed(MEMORIES))?, lanes.len());
        Ok(Roll::new(self.roll_path(), self.subject(), Terms { branch, base, plan, memories, lanes }, count))
    }

    /// Finds the engine and builds the image once, in the operator's sight, and before there is a branch to clear away.
    async fn equip(&self, outfit: &mut Outfit<'_>, crew: &Crew, team: &Arc<Team>) -> Result<()> {
        let (settings, lane) = (&outfit.settings, Lane { team: Some(team.clone()), ..Lane::default() });
        crew.check(settings).await?;
        let needs = Needs::new(settings, crew.agents());
        let site = Site::open_in(&lane, needs, self.host, self.console, |_| {}).await?;
        self.console.say(Tone::Quiet, &format!("Agent: {}. Sandbox: {}.", crew.describe(), site.description));
        outfit.share_image(&site);
        site.sandbox.close().await
    }

    fn member<'b>(
        &self,
        at: usize,
        stream: &Stream,
        outfit: &Outfit,
        crew: &'b Crew,
        team: &Arc<Team>,
    ) -> Result<Member<'b>> {
        let host = outfit.host_in(&stream.worktree);
        let lane = Lane {
            team: Some(team.clone()),
            index: Some(at),
            name: stream.name.clone(),
            role: if stream.task.is_some() { Role::Share } else { Role::Twin },
            carried: outfit.carried(),
        };
        Ok(Member { lane, work: Ok((outfit.settings_for(stream, &host)?, crew)), host, needs: Vec::new() })
    }

    /// All of them or none. Each gets its files only when its lane starts.
    fn add_worktrees(&self, own: &[&Stream], crew: &Crew, roll: &Roll<Terms>) -> Result<()> {
        let (trunk, parent) = (&self.trunk, self.trunk.project());
        let folders = own.iter().map(|stream| stream.worktree.clone()).chain([self.order.place(parent, "merge").1]);
        let inside = folders.filter_map(|folder| ProjectPath::from_user(parent.root(), folder));
        trunk.exclude(&inside.filter(|path| !Trunk::is_usual_place(path)).chain(crew.litter()).collect::<Vec<_>>())?;
        roll.save()?;
        let base = &roll.terms.base;
        let added = own.iter().try_for_each(|stream| trunk.add(&stream.worktree, Some(&stream.branch), base));
        if added.is_err() && roll.entries.iter().all(|entry| entry.start.is_none()) {
            own.iter().for_each(|stream| drop(trunk.discard(&stream.worktree, &stream.branch, base)));
            roll.close()?;
        }
        added
    }
}
