//! Runs the lanes as the schedule says. Each has a thread, since a run makes blocking calls.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;

use super::batch_state::{BatchState, End, Entry, Start};
use super::lane::{BatchContext, Lane};
use super::schedule::{Job, Rules, Schedule, Skip, State};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::{Ending, Event, History, Outcome, RunId, Store, Usage};
use crate::runner::lifecycle::run_lane;
use crate::runner::spending::spend;
use crate::runner::{self, Agents, strategy};
use crate::ui::{Console, Tone};

/// A lane's thread gets as much stack as the main thread, on which a single run goes.
const STACK_BYTES: usize = 8 << 20;

/// Holds all that the pool needs to run one lane.
pub struct Member<'a> {
    pub lane: Lane,
    /// This is the host as seen from the lane's workspace.
    pub host: Host,
    /// These are the lane's settings and agents, or the error that it ends with when its turn comes.
    pub work: Result<(Settings, &'a Agents), &'a Error>,
    /// The members at these positions must succeed before this one starts.
    pub needs: Vec<usize>,
}

/// Gets the workspace of the member at this position ready, and opens its console. It is told whether the member resumes.
pub type Prepare<'a> = &'a (dyn Fn(usize, bool) -> Result<Console> + Sync);

/// Runs the lanes of a swarm or a batch, each on a thread of its own.
pub struct Pool<'a> {
    pub batch_context: &'a BatchContext,
    pub members: &'a [Member<'a>],
    pub rules: Rules,
    /// This limits the time of all the lanes together.
    pub max_runtime: Option<Duration>,
    pub prepare: Prepare<'a>,
}

/// Holds the results of a pool that has no lane left to run.
pub struct Drained {
    /// Each member has its ending and its account here, or the reason why it never started.
    pub results: Vec<Result<(End, Account), String>>,
    /// This is the time since the first lane started, without the time for which wgm was down.
    pub wall: Duration,
    /// This many lanes ran at once, at the most.
    pub peak: usize,
    /// A lane stopped with no outcome, as when the engine stays away. The same command resumes it.
    pub is_unfinished: bool,
}

/// Sums up what a lane's journal says of it.
#[derive(Default)]
pub struct Account {
    pub history: History,
    /// An agent was at work for this long.
    pub agent_time: Duration,
}

impl Account {
    /// Reads a run's journal. One that is damaged counts as far as it can be read.
    fn read(host: &Host, run: Option<RunId>) -> Self {
        let mut account = Self::default();
        let mut called = None;
        let Some(run) = run else { return account };
        let _ = Store::of(host).read(run, |record| {
            match record.event {
                Event::AttemptStarted { .. } => called = Some(record.runtime_ms),
                Event::AttemptFinished { .. } => {
                    let took = called.take().map_or(0, |called| record.runtime_ms.saturating_sub(called));
                    account.agent_time += Duration::from_millis(took);
                }
                _ => {}
            }
            account.history.apply(&record);
        });
        account
    }

    /// Returns all that the lane has used, added up.
    pub fn usage(&self) -> Usage {
        self.history.usage.values().fold(Usage::default(), |all, one| all + *one)
    }
}

impl Member<'_> {
    /// Finds the member's own run, for as long as no other lane has followed it in its workspace. The user may have run
    /// another plan or mode there since a crash.
    fn run_since(&self, start: Start) -> Option<RunId> {
        let subject = self.work.as_ref().ok()?.0.subject();
        let store = Store::of(&self.host);
        let is_another = |run: RunId| {
            History::read(&store, run).is_ok_and(|(history, _)| history.subject.is_some_and(|its| its != subject))
        };
        store.runs().into_iter().rev().take_while(|run| Some(*run) > start.after).find(|run| !is_another(*run))
    }

    /// Reads the member's account, and posts what it has spent to the shared budget.
    fn account(&self, run: Option<RunId>) -> Account {
        let account = Account::read(&self.host, run);
        let counters = account.history.counters();
        if let Ok((settings, _)) = &self.work {
            self.lane.post(&counters, spend(account.history.unsettled, settings));
        }
        account
    }

    /// Returns how far an earlier process got with the member and when it was last heard of, and updates `entry` to
    /// match.
    fn recall(&self, entry: &mut Entry) -> (State, Duration) {
        let Some(start) = entry.start else { return (State::Waiting, Duration::ZERO) };
        let run = entry.end.as_ref().map_or_else(|| self.run_since(start), |end| end.run);
        let History { ending, runtime, .. } = self.account(run).history;
        let unbegun = entry.end.take().filter(|end| run.is_none() && end.ending.outcome != Outcome::Aborted);
        entry.end = ending.map(|ending| End { run, ending }).or(unbegun);
        let state = match &entry.end {
            Some(end) if end.ending.exit_code == 0 => State::Succeeded,
            Some(_) => State::Failed,
            None => State::CutOff,
        };
        (state, start.at + runtime)
    }

    async fn run(&self, settings: Settings, agents: &Agents, console: &Console) -> Result<Ending> {
        if !settings.fresh
            && let Some(plan) = runner::recover_plan(settings.mode, &self.host)?
        {
            console.warn(&format!("wgm has restored {plan}, which the iteration that was cut off had emptied"));
        }
        run_lane(
            |project| strategy::of(&settings, &self.host, project),
            &settings,
            agents,
            &self.host,
            console,
            &self.lane,
        )
        .await
    }
}

impl Pool<'_> {
    /// Blocks until every lane has ended or been skipped. `batch_state` has an entry for each member.
    pub fn drain<T: Serialize + DeserializeOwned>(&self, batch_state: &mut BatchState<T>) -> Result<Drained> {
        let (states, heard): (Vec<_>, Vec<_>) =
            self.members.iter().zip(&mut batch_state.entries).map(|(member, entry)| member.recall(entry)).unzip();
        let earlier = heard.into_iter().max().unwrap_or_default();
        let began = Instant::now();
        if let Some(limit) = self.max_runtime {
            self.batch_context.working_hours.set_deadline(limit.saturating_sub(earlier));
        }
        batch_state.save()?;
        let job = |member: &Member| Job { needs: member.needs.clone(), workspace: member.host.cwd.clone() };
        let mut schedule = Schedule::new(self.members.iter().map(job).collect(), self.rules, states);
        let runtime = Handle::current();
        let (sender, ended) = mpsc::channel();
        let mut peak = 0;
        let mut closure = None;
        let mut is_unfinished = false;
        // Lanes are at work, and must not be abandoned for the sake of a note.
        let save = |batch_state: &BatchState<T>| {
            if let Err(error) = batch_state.save() {
                self.batch_context.console.warn(&error.to_string());
            }
        };

        thread::scope(|scope| {
            loop {
                if closure.is_none() {
                    closure = self.batch_context.closure();
                }
                if closure.is_some() {
                    schedule.close();
                }
                while let Some(at) = schedule.start() {
                    let member = &self.members[at];
                    let runtime = &runtime;
                    let done = sender.clone();
                    let new = || Start { after: Store::of(&member.host).runs().pop(), at: earlier + began.elapsed() };
                    let start = *batch_state.entries[at].start.get_or_insert_with(new);
                    save(batch_state);
                    let work = move || {
                        let ending = self.work(at, start, runtime);
                        let _ = done.send((at, start, ending));
                    };
                    if let Err(cause) = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work) {
                        let error =
                            Error::failed("cannot start a thread").caused_by(cause).hint("Run fewer lanes at once.");
                        let _ = sender.send((at, start, error.into()));
                    }
                }
                peak = peak.max(schedule.running());
                if schedule.running() == 0 {
                    break;
                }
                let Ok((at, start, ending)) = ended.recv() else { break };
                self.note_ending(&self.members[at], &ending);
                let run = self.members[at].run_since(start);
                if self.members[at].account(run).history.ending.is_none() && run.is_some() {
                    is_unfinished = true;
                    closure = self.batch_context.closure().or(Some("another lane was put down"));
                }
                schedule.finish(at, ending.exit_code == 0);
                batch_state.entries[at].end = Some(End { run, ending });
                save(batch_state);
            }
        });

        is_unfinished |= self.batch_context.halt.is_suspended();
        let name = |at: usize| &self.members[at].lane.name;
        let results = self.members.iter().zip(&batch_state.entries).zip(schedule.states());
        let results = results.map(|((member, entry), state)| match (&entry.end, state) {
            (Some(end), _) => Ok((end.clone(), member.account(end.run))),
            (_, State::Skipped(Skip::Needs(other))) => Err(format!("it needs {}, which did not succeed", name(*other))),
            (_, State::Skipped(Skip::After(other))) => Err(format!("{} failed before it started", name(*other))),
            _ => Err(format!("{} before it started", closure.unwrap_or_default())),
        });
        Ok(Drained { results: results.collect(), wall: earlier + began.elapsed(), peak, is_unfinished })
    }

    /// Runs one member on the current thread. A panic becomes that lane's ending.
    fn work(&self, at: usize, start: Start, runtime: &Handle) -> Ending {
        let member = &self.members[at];
        let _inside = runtime.enter();
        let resumes = member.run_since(start).is_some();
        let how = if resumes { "resumes" } else { "starts" };
        self.batch_context.console.say(Tone::Quiet, &format!("[{}] {how}", member.lane.name));
        let work = || {
            let (settings, agents) = member.work.as_ref().map_err(|error| error.duplicate())?;
            let console = (self.prepare)(at, resumes)?;
            runtime
                .block_on(member.run(Settings { fresh: !resumes, ..settings.clone() }, agents, &console))
                .inspect_err(|error| console.error(error))
        };
        let ended = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Error::failed("the lane crashed")));
        ended.unwrap_or_else(Ending::from)
    }

    fn note_ending(&self, member: &Member, Ending { outcome, reason, hints, exit_code, .. }: &Ending) {
        // Such a lane has taken away the sentinel that was meant for all.
        if *outcome == Outcome::Stopped && member.host.cwd == self.batch_context.parent.root() {
            self.batch_context.stopped.store(true, Ordering::Relaxed);
        }
        let console = &self.batch_context.console;
        let name = &member.lane.name;
        console.say(if *exit_code == 0 { Tone::Good } else { Tone::Bad }, &format!("[{name}] {outcome}: {reason}"));
        if *exit_code != 0 {
            for hint in hints {
                console.line(&format!("[{name}] hint: {hint}"));
            }
        }
    }
}
