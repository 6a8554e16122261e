//! One scenario, from the start of its target to its last step.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::expect::Observation;
use super::running_target::{RunningTarget, Tried};
use super::start::{self, start};
use super::vars::Vars;
use super::{Action, Interruption, Judge, JudgeRequest, Kind, Miss, MissKind, Played, Scenario, Step, StepResult};
use crate::error::{Error, Result};
use crate::sandbox::{Daemon, Env, Session, describe};

/// A wrong screen never becomes right, so the wait for it is shorter than the one for a response.
const SCREEN_TIME: Duration = Duration::from_secs(10);

/// The sandbox session and the judge with which one scenario is played.
pub struct Stage<'a> {
    /// A fresh session. Everything in it has ended by the time that [`play`] returns.
    pub session: Session,
    /// The command of the project's own image. It is empty if there is none.
    pub image_command: &'a [String],
    /// Whether the sandbox is off, so that the session's loopback is this machine's.
    pub on_host: bool,
    pub judge: &'a dyn Judge,
}

/// Starts a scenario's target, takes its steps, and returns their results. An error is a fault of the engine or of the
/// judge, never of the software.
pub async fn play<'a>(scenario: &'a Scenario, stage: Stage<'_>) -> Result<Played<'a>, Interruption> {
    let Stage { session, image_command, on_host, judge } = stage;
    let target = &scenario.target;
    let began = Instant::now();
    let port = start::port(target, on_host)?;
    let mut env = Env::from([("PORT".into(), port.to_string().into())]);
    if target.kind == Kind::Tui {
        env.insert("TERM".into(), "xterm-256color".into());
    }
    env.extend(target.env.iter().map(|(name, value)| (name.into(), value.into())));
    let running =
        RunningTarget { session: Arc::new(session), env, port, timeout: target.timeout, daemon: None, terminal: None };
    let session = running.session.clone();

    let played = Played { scenario, fault: None, steps: Vec::new(), log: String::new(), duration: Duration::ZERO };
    let mut player = Player { played, vars: Vars::default(), image_command, on_host, judge };
    let ended = match player.play(running).await {
        Ok(()) => session.clear().await.map_err(Interruption::from),
        failed => failed,
    };
    match (ended, session.killed()) {
        // Software that uses up the container's memory can take the guest with it.
        (Err(_), Some(exit)) => {
            let fault =
                Miss::new(MissKind::Connection, "a service that keeps running", format!("it {}", describe(exit)));
            Ok(Played::unplayable(scenario, fault, String::new()))
        }
        (Err(interruption), None) => Err(interruption),
        (Ok(()), _) => Ok(Played { duration: began.elapsed(), ..player.played }),
    }
}

struct Player<'a, 'b> {
    played: Played<'a>,
    vars: Vars,
    image_command: &'b [String],
    on_host: bool,
    judge: &'b dyn Judge,
}

impl Player<'_, '_> {
    async fn play(&mut self, mut running: RunningTarget) -> Result<(), Interruption> {
        let Scenario { target, steps, .. } = self.played.scenario;
        // A terminal program reads its files as it starts, whereas a server can be seeded through its own API.
        let is_early =
            |step: &&Step| target.kind == Kind::Tui && step.is_setup && matches!(step.action, Action::Run { .. });
        let (early, rest) = steps.split_at(steps.iter().take_while(is_early).count());
        for step in early {
            let tried = self.try_exact(step, &running).await?;
            if !self.note(step, 0.0, Vec::from_iter(tried.err())) {
                return Ok(());
            }
        }
        self.played.fault = start(target, self.image_command, &mut running).await?.err();
        let running = Arc::new(running);
        if self.played.fault.is_none() {
            self.take_steps(rest, &running).await?;
        }
        self.played.log = match (&running.terminal, &running.daemon) {
            (Some(terminal), _) => terminal.text(),
            (_, daemon) => daemon.as_ref().map(Daemon::log).unwrap_or_default(),
        };
        Ok(())
    }

    /// Prose steps that follow one another go to the judge together.
    async fn take_steps(&mut self, steps: &[Step], running: &Arc<RunningTarget>) -> Result<(), Interruption> {
        for batch in steps.chunk_by(|a, b| a.is_prose() && b.is_prose()) {
            let results = match batch {
                [step] if !step.is_prose() => vec![(0.0, Vec::from_iter(self.try_exact(step, running).await?.err()))],
                _ => {
                    let Self { played, vars, image_command, on_host, .. } = &*self;
                    let scenario = played.scenario;
                    JudgeRequest { scenario, steps: batch, vars, image_command, on_host: *on_host, running }
                        .score_with(self.judge)
                        .await?
                }
            };
            for (step, (score, misses)) in batch.iter().zip(results) {
                if !self.note(step, score, misses) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Records a step's result. A step with no miss scores 100. Returns whether the scenario can go on.
    fn note(&mut self, step: &Step, score: f64, misses: Vec<Miss>) -> bool {
        if step.is_setup {
            let failed =
                |miss| Miss { kind: MissKind::Setup, expected: format!("{} to succeed", step.title()), ..miss };
            self.played.fault = misses.into_iter().next().map(failed);
            return self.played.fault.is_none();
        }
        // Whatever hangs once would make each later step wait as long.
        let hangs = misses.iter().any(|miss| miss.kind == MissKind::Timeout);
        let score = if misses.is_empty() { 100.0 } else { score };
        self.played.steps.push(StepResult { line: step.line, title: step.title(), score, misses });
        !hangs
    }

    async fn try_exact(&mut self, step: &Step, running: &RunningTarget) -> Tried<()> {
        let seen = self.act(step, running).await?;
        let captured = self.vars.capture(&step.capture, seen.as_ref().ok().map(Observation::answer));
        let verified = seen.and_then(|seen| step.expect.verify(&seen, &self.vars));
        Ok(verified.and(captured))
    }

    async fn act(&self, step: &Step, running: &RunningTarget) -> Tried<Observation> {
        let vars = &self.vars;
        let target = &self.played.scenario.target;
        match &step.action {
            Action::Request(request) => match request.build(&target.prefix, running.port, vars) {
                Ok(request) => running.request(request).await,
                Err(miss) => Ok(Err(miss)),
            },
            Action::Run { command, stdin } => match (vars.fill_command(command), vars.fill(stdin)) {
                (Ok(command), Ok(stdin)) => running.run(&command, stdin).await,
                (Err(miss), _) | (_, Err(miss)) => Ok(Err(miss)),
            },
            Action::Keys(keys) => match (vars.fill(keys), running.terminal.as_ref().zip(running.daemon.as_ref())) {
                (Ok(keys), Some((terminal, daemon))) => {
                    terminal.press(&keys).await;
                    let is_over =
                        || async { Ok(daemon.exit().is_some() || step.expect.verify(&running.screen(), vars).is_ok()) };
                    let _ = daemon.until(running.timeout.min(SCREEN_TIME), is_over).await?;
                    Ok(Ok(running.screen()))
                }
                (Ok(_), None) => Ok(Ok(running.screen())),
                (Err(miss), _) => Ok(Err(miss)),
            },
            Action::Prose { .. } => Err(Error::failed("a prose step needs the judge")),
        }
    }
}
