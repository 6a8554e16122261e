//! One scenario, from the start of its target to its last step.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::expect::Seen;
use super::live::{Live, Tried};
use super::start::{self, start};
use super::vars::Vars;
use super::{Action, Interruption, Judge, JudgeRequest, Kind, Miss, MissKind, Played, Scenario, Step, StepResult};
use crate::error::{Error, Result};
use crate::sandbox::{Daemon, Env, Session, describe};

/// A wrong screen never becomes right, so the wait for it is shorter than the one for a response.
const SCREEN_TIME: Duration = Duration::from_secs(10);

/// Where a scenario is played.
pub struct Stage<'a> {
    /// Nothing has used it. Everything in it has ended by the time that [`play`] returns.
    pub session: Session,
    /// That of the project's own image, or empty.
    pub image_command: &'a [String],
    /// Its loopback is this machine's.
    pub on_host: bool,
    pub judge: &'a dyn Judge,
}

/// An error is a fault of the engine or of the judge, never of the software.
pub async fn play<'a>(scenario: &'a Scenario, stage: Stage<'_>) -> Result<Played<'a>, Interruption> {
    let (Stage { session, image_command, on_host, judge }, target) = (stage, &scenario.target);
    let began = Instant::now();
    let port = start::port(target, on_host)?;
    let mut env = Env::from([("PORT".into(), port.to_string().into())]);
    env.extend((target.kind == Kind::Tui).then(|| ("TERM".into(), "xterm-256color".into())));
    env.extend(target.env.iter().map(|(name, value)| (name.into(), value.into())));
    let live = Live { session: Arc::new(session), env, port, timeout: target.timeout, daemon: None, terminal: None };
    let session = live.session.clone();

    let played = Played { scenario, fault: None, steps: Vec::new(), log: String::new(), duration: Duration::ZERO };
    let mut player = Player { played, vars: Vars::default(), image_command, on_host, judge };
    let ended = match player.play(live).await {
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
        (ended, _) => ended.map(|()| Played { duration: began.elapsed(), ..player.played }),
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
    async fn play(&mut self, mut live: Live) -> Result<(), Interruption> {
        let Scenario { target, steps, .. } = self.played.scenario;
        // A terminal program reads its files as it starts, whereas a server can be seeded through its own API.
        let is_early =
            |step: &&Step| target.kind == Kind::Tui && step.is_setup && matches!(step.action, Action::Run { .. });
        let (early, rest) = steps.split_at(steps.iter().take_while(is_early).count());
        for step in early {
            let tried = self.try_exact(step, &live).await?;
            if !self.note(step, 0.0, Vec::from_iter(tried.err())) {
                return Ok(());
            }
        }
        self.played.fault = start(target, self.image_command, &mut live).await?.err();
        let live = Arc::new(live);
        if self.played.fault.is_none() {
            self.take_steps(rest, &live).await?;
        }
        self.played.log = match (&live.terminal, &live.daemon) {
            (Some(terminal), _) => terminal.text(),
            (_, daemon) => daemon.as_ref().map(Daemon::log).unwrap_or_default(),
        };
        Ok(())
    }

    /// Prose steps that follow one another go to the judge together.
    async fn take_steps(&mut self, steps: &[Step], live: &Arc<Live>) -> Result<(), Interruption> {
        for batch in steps.chunk_by(|a, b| a.is_prose() && b.is_prose()) {
            let results = match batch {
                [step] if !step.is_prose() => vec![(0.0, Vec::from_iter(self.try_exact(step, live).await?.err()))],
                _ => {
                    let Self { played, vars, image_command, on_host, .. } = &*self;
                    let scenario = played.scenario;
                    JudgeRequest { scenario, steps: batch, vars, image_command, on_host: *on_host, live }
                        .hold(self.judge)
                        .await?
                }
            };
            if !batch.iter().zip(results).all(|(step, (score, misses))| self.note(step, score, misses)) {
                break;
            }
        }
        Ok(())
    }

    /// A step with no miss scores 100. Returns whether the scenario can go on.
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

    async fn try_exact(&mut self, step: &Step, live: &Live) -> Tried<()> {
        let seen = self.act(step, live).await?;
        let captured = self.vars.capture(&step.capture, seen.as_ref().ok().map(Seen::answer));
        Ok(seen.and_then(|seen| step.expect.hold(&seen, &self.vars)).and(captured))
    }

    async fn act(&self, step: &Step, live: &Live) -> Tried<Seen> {
        let (vars, target) = (&self.vars, &self.played.scenario.target);
        match &step.action {
            Action::Request(request) => match request.build(&target.prefix, live.port, vars) {
                Ok(request) => live.request(request).await,
                Err(miss) => Ok(Err(miss)),
            },
            Action::Run { command, stdin } => match (vars.fill_command(command), vars.fill(stdin)) {
                (Ok(command), Ok(stdin)) => live.run(&command, stdin).await,
                (Err(miss), _) | (_, Err(miss)) => Ok(Err(miss)),
            },
            Action::Keys(keys) => match (vars.fill(keys), live.terminal.as_ref().zip(live.daemon.as_ref())) {
                (Ok(keys), Some((terminal, daemon))) => {
                    terminal.press(&keys).await;
                    let is_over =
                        || async { Ok(daemon.exit().is_some() || step.expect.hold(&live.screen(), vars).is_ok()) };
                    let _ = daemon.until(live.timeout.min(SCREEN_TIME), is_over).await?;
                    Ok(Ok(live.screen()))
                }
                (keys, _) => Ok(keys.map(|_| live.screen())),
            },
            Action::Prose { .. } => Err(Error::failed("a prose step needs the judge")),
        }
    }
}
