//! What every step of a run may read, and none may change.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::halt::{Cause, aborted};
use super::hooks::Hooks;
use super::policy::Policy;
use super::recorder::Recorder;
use super::sentinel::{Message, Sentinel};
use super::spending::Spending;
use super::{Agents, Environment, Halt};
use crate::config::{Lifetime, Settings};
use crate::journal::{Counters, Ending, History, Logs, Mode, Role};
use crate::prompt::Prompts;
use crate::sandbox::{Env, HostSandbox};
use crate::workspace::Project;

/// The settings and the services of one run. Whatever changes during the run is read from its journal.
pub struct RunContext<'a> {
    pub settings: &'a Settings,
    pub policy: Policy,
    pub agents: &'a Agents,
    pub prompts: &'a Prompts,
    pub project: &'a Project,
    pub environment: &'a Environment,
    /// Runs the checks that the settings put on the host.
    pub host_sandbox: Arc<HostSandbox>,
    pub halt: &'a Halt,
    pub hooks: &'a Hooks,
    pub sentinel: &'a Sentinel,
    pub recorder: &'a Recorder,
    pub logs: &'a Logs,
    /// Whether there are holdout scenarios to play.
    pub has_holdouts: bool,
}

impl RunContext<'_> {
    /// Returns the policy's counters, as the last finished iteration left them.
    pub fn counters(&self) -> Counters {
        self.recorder.history(History::counters)
    }

    /// Returns what the run has spent so far, against its ceilings.
    pub fn spending(&self) -> Spending<'_> {
        Spending::new(self)
    }

    /// Returns the variables that the agent and the gates get in this iteration.
    pub fn variables(&self, iteration: u64) -> Env {
        let plan = self.settings.plan.absolute(self.project.root());
        Env::from([("WGM_PLAN_FILE".into(), plan.into()), ("WGM_ITER".into(), iteration.to_string().into())])
    }

    /// Returns the run's ending, if it may not call an agent again.
    pub fn reason_not_to_start(&self) -> Option<Ending> {
        if let Some(cause) = self.halt.cause() {
            return Some(self.halted(cause));
        }
        let spending = self.spending();
        if let Some(ending) = spending.over_budget() {
            return Some(ending);
        }
        let counters = self.counters();
        if let Some(ending) = self.policy.forbids_turn(&counters, spending.budget().own(), self.recorder.runtime()) {
            return Some(ending);
        }
        if self.environment.lane.is_stopped() || self.sentinel.read() == Some(Message::Stop) {
            return Some(self.policy.stopped(&counters));
        }
        if self.halt.stop_asked.is_cancelled() {
            return Some(self.policy.asked_to_stop(&counters));
        }
        None
    }

    /// Waits, with a countdown on the terminal. Returns early, with the ending, once no agent may be called again.
    pub async fn wait(&self, length: Duration) -> Option<Ending> {
        let began = Instant::now();
        let console = &self.recorder.narrator.console;
        loop {
            let ending = self.reason_not_to_start();
            let left = length.saturating_sub(began.elapsed());
            if ending.is_some() || left.is_zero() {
                console.countdown(None);
                return ending;
            }
            console.countdown(Some(left));
            let _ = self.halt.or(tokio::time::sleep(left.min(Duration::from_secs(1)))).await;
        }
    }

    /// Returns the ending of a run that a signal or the deadline has halted.
    pub fn halted(&self, cause: Cause) -> Ending {
        match cause {
            Cause::Signal { name, number } => aborted(name, number),
            Cause::Deadline => self.policy.out_of_time(&self.counters()),
        }
    }

    /// Whether the agent keeps one session for the whole run. On the host that takes `/proc`, to find its jobs again.
    pub fn agent_session_persists(&self) -> bool {
        let sandbox = &self.settings.sandbox;
        sandbox.lifetime == Lifetime::Run && (sandbox.enabled || cfg!(target_os = "linux"))
    }

    /// Whether each of the builder's turns goes on with the conversation of the one before.
    pub fn agent_converses(&self) -> bool {
        let resumes = |role| self.agents.agent(role).resumes();
        self.settings.plan_config.rules().is_endless || resumes(Role::Main) || resumes(Role::Frugal)
    }

    /// Whether this is the builder's turn of an iteration. The probe and the other roles share nothing with that.
    pub fn is_builders_turn(&self, iteration: u64, role: Role) -> bool {
        iteration > 0 && self.settings.mode == Mode::Build && matches!(role, Role::Main | Role::Frugal)
    }

    /// Whether the settings list a check that runs in the sandbox.
    pub fn has_checks_in_sandbox(&self) -> bool {
        self.checks_on_host().contains(&false)
    }

    /// Counts the sandboxed sessions that may be needed up to the builder's next turn, once so many checks have begun.
    pub fn sessions_after(&self, iteration: u64, checks_begun: usize) -> usize {
        let checks = self.checks_on_host().into_iter().skip(checks_begun).filter(|on_host| !on_host).count();
        let has_next_turn = self.settings.limits.max_iterations.is_none_or(|limit| iteration < limit.get());
        let next_turn_is_fresh = has_next_turn && !self.agent_session_persists() && !self.agent_converses();
        checks + usize::from(next_turn_is_fresh)
    }

    /// Says, for each check that follows a turn and in their order, whether it runs on the host.
    fn checks_on_host(&self) -> Vec<bool> {
        if self.settings.mode != Mode::Build {
            return Vec::new();
        }
        let gates = self.settings.gates.iter().map(|gate| gate.on_host);
        gates.chain(self.settings.plan_config.checks_on_host()).collect()
    }
}
