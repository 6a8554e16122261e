//! Keys that a command on the host prints, such as a secrets manager's.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::Mutex;

use crate::agent::report::one_line;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::sandbox::Secret;

/// Long enough to unlock a password manager.
const TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_OUTPUT: u64 = 64 * 1024;
/// A key that is refused after this long may have expired, and is worth fetching again.
const MAY_EXPIRE: Duration = Duration::from_secs(60);

/// Runs the bash commands of the `key_command` setting, and caches the keys that they print. Clones share the cache, so
/// each command runs once for all the roles and turns of a run, and again only if its key stops working.
#[derive(Clone, Debug, Default)]
pub struct KeyCommands {
    commands: BTreeMap<String, String>,
    results: Arc<Mutex<BTreeMap<String, (Secret, Instant)>>>,
}

impl KeyCommands {
    /// Takes a command for each variable's name, and runs none of them yet.
    pub fn new(commands: BTreeMap<String, String>) -> Self {
        Self { commands, results: Arc::default() }
    }

    /// Lists the variables that have a command.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.commands.keys().map(String::as_str)
    }

    /// Returns a variable's key, and runs its command if none is cached. It is `None` for a variable with no command.
    pub(super) async fn get(&self, var: &str, host: &Host) -> Result<Option<Secret>> {
        let Some(command) = self.commands.get(var) else { return Ok(None) };
        let mut results = self.results.lock().await;
        if !results.contains_key(var) {
            let key = run(command, host, TIME_LIMIT).await.map_err(|why| {
                Error::config(format!("the key_command for {var} {why}"))
                    .hint("Run it in a shell: it must print the key alone, and exit 0.")
            })?;
            results.insert(var.to_owned(), (key, Instant::now()));
        }
        Ok(results.get(var).map(|(key, _)| key.clone()))
    }

    /// Drops a cached key that is old enough to have expired. It returns whether another attempt may get a new key.
    pub(super) fn forget_if_old(&self, var: &str) -> bool {
        // Whoever holds the lock is fetching a key right now.
        let Ok(mut results) = self.results.try_lock() else { return true };
        let is_old = results.get(var).is_none_or(|(_, fetched)| fetched.elapsed() > MAY_EXPIRE);
        if is_old {
            results.remove(var);
        }
        is_old
    }
}

async fn run(command: &str, host: &Host, limit: Duration) -> Result<Secret, String> {
    let mut child = tokio::process::Command::new("bash")
        .args(["-o", "pipefail", "-c", command])
        .env_clear()
        .envs(&host.vars)
        // Many programs load code or settings from where they start, and the project is the agent's to write.
        .current_dir(&host.home)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| format!("cannot start: {error}"))?;
    let stdout = child.stdout.take();
    let stderr = child.stderr.take();
    let ended = tokio::time::timeout(limit, async { tokio::join!(read(stdout), read(stderr), child.wait()) });
    let (stdout, stderr, status) = ended.await.map_err(|_| format!("gave no answer in {} seconds", limit.as_secs()))?;
    let status = status.map_err(|error| format!("failed: {error}"))?;
    let key = stdout.trim();
    if !status.success() {
        return Err(format!("failed ({status}): {}", one_line(&stderr)));
    }
    if key.is_empty() || key.contains(char::is_control) || stdout.len() as u64 >= MAX_OUTPUT {
        return Err("did not print exactly one line".to_owned());
    }
    Ok(Secret::new(key))
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> String {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        // What was read before an error is all there is, and the exit status tells the rest.
        let _ = pipe.take(MAX_OUTPUT).read_to_end(&mut bytes).await;
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_command_that_hangs_is_ended() {
        let root = tempfile::tempdir().unwrap();
        let why = run("exec sleep 600", &Host::scratch(root.path(), &[]), Duration::from_millis(10)).await.unwrap_err();
        assert!(why.contains("no answer"), "{why}");
    }

    #[tokio::test]
    async fn only_an_old_key_is_fetched_again() {
        let root = tempfile::tempdir().unwrap();
        let host = Host::scratch(root.path(), &[]);
        let commands = KeyCommands::new([("KEY".into(), "echo >> runs; echo key-$(grep -c '' runs)".into())].into());
        let get = async || commands.get("KEY", &host).await.unwrap().unwrap().expose().to_owned();
        assert_eq!(get().await, "key-1");
        assert!(!commands.forget_if_old("KEY"));
        assert_eq!(get().await, "key-1");
        commands.results.lock().await.get_mut("KEY").unwrap().1 -= MAY_EXPIRE;
        assert!(commands.forget_if_old("KEY"));
        assert_eq!(get().await, "key-2");
    }
}
