//! Starts a scenario's target, and waits until it is ready.

use std::net::{Ipv4Addr, TcpListener};

use super::expect::Observation;
use super::http::Request;
use super::running_target::{RunningTarget, Tried};
use super::terminal::{SIZE, Terminal};
use super::vars::Vars;
use super::{Kind, Miss, MissKind, Target};
use crate::error::{Context, Result};
use crate::sandbox::{Command, Daemon, Streams, Unready, describe};

const DEFAULT_PORT: u16 = 8080;

/// Starts the target, unless it is a plain command-line program, and waits until it is ready. `image_command` is run if
/// the scenario has no `start`.
pub async fn start(target: &Target, image_command: &[String], running: &mut RunningTarget) -> Tried<()> {
    let not_ready = |expected: &str, observed: String| Ok(Err(Miss::new(MissKind::NotReady, expected, observed)));
    let command = match target.kind {
        Kind::Cli => return Ok(Ok(())),
        Kind::Http => running.command().merged(),
        Kind::Tui => Command { streams: Streams::Terminal(SIZE), ..running.command() },
    };
    let started = match &target.start {
        Some(text) => running.session.spawn_text(text, command).await?,
        None if image_command.is_empty() => {
            let observed = "no command in `target.start`, and no image of the project's own with a command";
            return not_ready("something to start", observed.to_owned());
        }
        None => running.session.spawn(Command { argv: Command::new(image_command).argv, ..command }).await?,
    };
    let daemon = match started {
        Ok(process) if target.kind == Kind::Tui => {
            let (terminal, daemon) = Terminal::attach(process);
            running.terminal = Some(terminal);
            daemon
        }
        Ok(process) => Daemon::watch(process, |_| {}),
        Err(cause) => return not_ready("a command that starts", cause.to_string()),
    };
    let waited = daemon.until(target.timeout, || is_ready(target, running)).await?;
    running.daemon = Some(daemon);
    let expected = match (&target.ready, target.kind) {
        (Some(text), Kind::Tui) => format!("{text:?} on the screen"),
        (None, Kind::Tui) => "something on the screen".to_owned(),
        (Some(path), _) => format!("a status under 400 from {path} on port {}", running.port),
        (None, _) => format!("port {} to accept a connection", running.port),
    };
    if let Some(terminal) = &running.terminal {
        terminal.settle().await;
    }
    match waited {
        Ok(()) => Ok(Ok(())),
        Err(Unready::Ended(exit)) => not_ready(&expected, format!("the program {}", describe(exit))),
        Err(Unready::TimedOut) => not_ready(&expected, format!("not within {:?}", target.timeout)),
    }
}

async fn is_ready(target: &Target, running: &RunningTarget) -> Result<bool> {
    match (&running.terminal, &target.ready) {
        (Some(terminal), Some(text)) => Ok(terminal.text().contains(text)),
        (Some(terminal), None) => Ok(!terminal.text().trim().is_empty()),
        (None, None) => running.session.accepts(running.port).await,
        (None, Some(path)) => {
            let Ok(request) = Request::get(path).build(&target.prefix, running.port, &Vars::default()) else {
                return Ok(false);
            };
            Ok(matches!(running.request(request).await?, Ok(Observation::Response { status: ..400, .. })))
        }
    }
}

/// Chooses the target's port. With the sandbox off, a service's port must be free. Whatever already listens on this
/// machine must not be scored in the service's place.
pub fn port(Target { kind, port, start, .. }: &Target, on_host: bool) -> Result<u16> {
    if !on_host || *kind != Kind::Http {
        return Ok(port.unwrap_or(DEFAULT_PORT));
    }
    let any_will_do = start.as_ref().is_some_and(|start| start.contains("PORT"));
    let free = match port {
        Some(port) => free_port(*port),
        None => {
            let preferred = if any_will_do { 0 } else { DEFAULT_PORT };
            free_port(preferred).or_else(|_| free_port(0))
        }
    };
    free.map_err(|error| error.into_config().hint("Stop whatever listens there, or turn the sandbox on."))
}

/// Checks that `port` is free on this machine's loopback, and returns it. 0 asks for any free port.
pub fn free_port(port: u16) -> Result<u16> {
    let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).and_then(|listener| listener.local_addr());
    bound.map(|address| address.port()).context(|| format!("a scenario cannot use port {port} of this machine"))
}
