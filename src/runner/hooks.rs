//! The operator's own commands, which run on the host: `--notify` and `--cost-cmd`.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use crate::checks::gate;
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::journal::Cost;
use crate::sandbox::{Command, HostSandbox, Redactor};
use crate::ui::Console;

const HOOK_TIME: Duration = Duration::from_secs(60);
/// Notifications go out in order, unless one takes longer than this.
const WAIT_FOR_PREVIOUS: Duration = Duration::from_secs(1);
/// The end of a run waits this long for notifications.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);

/// Runs the operator's `--notify` and `--cost-cmd` commands on the host.
pub struct Hooks {
    notify: Option<String>,
    cost: Option<String>,
    runner: HookRunner,
    sending: TaskTracker,
    previous: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Clone)]
struct HookRunner {
    host: Arc<HostSandbox>,
    console: Console,
    redactor: Redactor,
}

impl Hooks {
    /// Takes the two commands from the settings. Either may be absent.
    pub fn new(settings: &Settings, host: Arc<HostSandbox>, console: Console, redactor: Redactor) -> Self {
        Self {
            notify: settings.notify.clone(),
            cost: settings.cost_cmd.clone(),
            runner: HookRunner { host, console, redactor },
            sending: TaskTracker::new(),
            previous: Mutex::default(),
        }
    }

    /// Starts the `--notify` command, if there is one. It returns at once, so that the hook can neither delay the run
    /// nor fail it.
    pub fn notify(&self, event: &'static str, iteration: u64) {
        let Some(text) = &self.notify else { return };
        // It may hand its work to a background process.
        let command = Command { spare_others: true, ..hook(text, event, iteration).merged() };
        let mut slot = self.previous.lock().unwrap_or_else(PoisonError::into_inner);
        let runner = self.runner.clone();
        let previous = slot.take();
        *slot = Some(self.sending.spawn(async move {
            if let Some(previous) = previous {
                let _ = tokio::time::timeout(WAIT_FOR_PREVIOUS, previous).await;
            }
            match tokio::time::timeout(HOOK_TIME, runner.run(command)).await {
                Ok(Ok(output)) => runner.console.stderr(output.as_bytes()),
                Ok(Err(error)) => runner.console.warn(&format!("--notify {error}")),
                Err(_) => runner.console.warn("--notify timed out"),
            }
        }));
    }

    /// Runs `--cost-cmd` and reads the number that it prints. Returns `None` if there is no such command.
    pub async fn cost(&self, iteration: u64) -> Option<Result<Cost>> {
        let output = self.runner.run(hook(self.cost.as_ref()?, "iteration", iteration)).await;
        Some(output.and_then(|output| {
            let output = output.trim_start_matches('\u{feff}');
            output.parse().map_err(|_| {
                Error::failed(format!("printed {:.60?}, which is not a non-negative number", output.trim()))
            })
        }))
    }

    /// Waits a few seconds for the notifications that are still running.
    pub async fn finish(&self) {
        self.sending.close();
        let _ = tokio::time::timeout(FLUSH_TIMEOUT, self.sending.wait()).await;
    }
}

impl HookRunner {
    async fn run(&self, command: Command) -> Result<String> {
        let show = |bytes: &[u8], on_stderr| {
            if on_stderr {
                self.console.stderr(bytes)
            }
        };
        let ran = gate::run(&self.host.session()?, command, Some(HOOK_TIME), &self.redactor, show).await?;
        match ran.failure() {
            Some(failure) => Err(Error::failed(failure)),
            None => Ok(ran.output),
        }
    }
}

fn hook(text: &str, event: &str, iteration: u64) -> Command {
    Command::bash(text).env("WGM_EVENT", event).env("WGM_ITER", iteration.to_string())
}
