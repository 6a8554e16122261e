//! Companions such as a database. Each runs in a container of its own, as its image's author meant it to.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::engine::Image;
use crate::error::{Error, Result};
use crate::sandbox::{Command, Daemon, Env, Output, Session, Status, Unready, describe};

const LOG_LINES: usize = 20;

/// A companion such as a database, with its image and the way to tell that it is ready.
pub struct Service {
    pub name: String,
    pub image: Image,
    pub port: u16,
    pub env: BTreeMap<String, String>,
    /// A command that exits 0 in its container once it is ready.
    pub ready: Option<String>,
    /// How long it may take to become ready.
    pub timeout: Duration,
}

impl Service {
    /// Runs the image's own command in `session`, and returns once the service is ready.
    pub(super) async fn start(&self, session: &Session) -> Result<()> {
        let Self { name, port, timeout, .. } = self;
        let started = session.spawn(self.with_env(Command::new(&self.image.command))).await?;
        let process = started.map_err(|cause| {
            Error::config(format!("the service {name} cannot run its image's command {:?}", self.image.command))
                .caused_by(cause)
                .hint("Name an image whose own command starts the server.")
        })?;
        let daemon = Daemon::watch(process, |_| {});
        // The port counts even with a command: `pg_isready` already passes while Postgres is still setting itself up.
        let is_ready = || async { Ok(session.accepts(*port).await? && self.says_ready(session).await?) };
        let why = match daemon.until(*timeout, is_ready).await? {
            Ok(()) => return Ok(()),
            Err(Unready::Ended(exit)) => format!("{} before it was ready", describe(exit)),
            Err(Unready::TimedOut) => match (&self.ready, session.accepts(*port).await?) {
                (Some(ready), true) => format!("was not ready after {timeout:?}: `{ready}` does not pass"),
                _ => format!("was not ready after {timeout:?}: nothing listens on port {port}"),
            },
        };
        let log = daemon.log();
        let lines: Vec<_> = log.trim_end().lines().collect();
        let tail = match lines[lines.len().saturating_sub(LOG_LINES)..].join("\n  ") {
            tail if tail.is_empty() => "It printed nothing".to_owned(),
            tail => format!("Its log ends:\n  {tail}"),
        };
        Err(Error::config(format!("the service {name} {why}. {tail}"))
            .hint(format!("Check `env`, `port`, `ready` and `timeout` under services.{name} in wgm.yml.")))
    }

    async fn says_ready(&self, session: &Session) -> Result<bool> {
        let Some(ready) = &self.ready else { return Ok(true) };
        let Ok(mut process) = session.spawn_text(ready, self.with_env(Command::default())).await? else {
            return Ok(false);
        };
        process.feed(Vec::new());
        loop {
            if let Output::Exited(exit) = process.next().await? {
                return Ok(exit.status == Status::Code(0));
            }
        }
    }

    fn with_env(&self, command: Command) -> Command {
        let env: Env = self.env.iter().map(|(name, value)| (name.into(), value.into())).collect();
        Command { env, spare_others: true, ..command.merged() }
    }
}

impl Session {
    /// Carries connections to `port` here over to that port in `other`, which lives for as long as this session does.
    pub async fn forward(&self, port: u16, other: Arc<Session>) -> Result<()> {
        self.listen(port, move |mut near| {
            let other = other.clone();
            async move {
                if let Ok(Ok(mut far)) = other.connect(port).await {
                    let _ = tokio::io::copy_bidirectional(&mut near, &mut far).await;
                }
            }
        })
        .await
    }
}
