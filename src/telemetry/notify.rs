//! Desktop and webhook notifications.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use serde_json::json;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use super::http::Endpoint;
use crate::config::Notification;
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::journal::{Alert, Event, Outcome};
use crate::report::markdown_text;
use crate::sandbox::{Redactor, Secret};
use crate::text::{clip, one_line, plain};
use crate::ui::Console;

const TIMEOUT: Duration = Duration::from_secs(10);
/// Notifications go out in order, unless one takes longer than this.
const WAIT_FOR_PREVIOUS: Duration = Duration::from_secs(1);
/// Discord takes 2,000 characters, and escaping may double them.
const MAX_TITLE: usize = 150;
const MAX_MESSAGE: usize = 800;
const DESKTOP_PROGRAM: &str = if cfg!(target_os = "macos") { "osascript" } else { "notify-send" };

/// Turns alerts and the run's ending into notifications, and sends them in the background.
pub(super) struct Notifier {
    subscribers: Vec<Subscriber>,
    /// The name of the project's folder.
    project: String,
    console: Console,
    sending: TaskTracker,
}

struct Subscriber {
    /// These are the alerts that it has asked for. `None` means all of them.
    alerts: Option<Vec<Alert>>,
    channel: Arc<Channel>,
    previous: Option<JoinHandle<()>>,
}

enum Channel {
    Desktop(PathBuf),
    Webhook(Box<Endpoint>),
}

impl Notifier {
    /// Sets up a channel for each wanted notification, and adds each webhook's URL to `redactor`. A missing desktop
    /// program is only a warning.
    pub fn new(
        wanted: &[Notification],
        redactor: &Redactor,
        host: &Host,
        console: &Console,
        sending: &TaskTracker,
    ) -> Result<Self> {
        let mut subscribers = Vec::new();
        for notification in wanted {
            let (channel, events) = match notification {
                Notification::Webhook { url, events } => {
                    redactor.add(&Secret::new(url.as_str()));
                    (Channel::Webhook(Box::new(Endpoint::new("a webhook", url, TIMEOUT, host)?)), events)
                }
                Notification::Desktop { events } => {
                    // A program in the project is the agent's to rewrite.
                    let Some(program) = host.which(DESKTOP_PROGRAM).filter(|path| !path.starts_with(&host.cwd)) else {
                        console
                            .warn(&format!("there will be no desktop notifications: {DESKTOP_PROGRAM} is not on PATH"));
                        continue;
                    };
                    (Channel::Desktop(program), events)
                }
            };
            subscribers.push(Subscriber { alerts: events.clone(), channel: Arc::new(channel), previous: None });
        }
        let project = host.cwd.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { subscribers, project, console: console.clone(), sending: sending.clone() })
    }

    /// Notifies the subscribers if the event is an alert or the run's ending, without waiting for delivery.
    pub fn event(&mut self, event: &Event) {
        match event {
            Event::Alerted { alert, title, message } => self.send(&[*alert], title, message),
            Event::RunEnded(ending) => {
                self.send(alerts_of(ending.outcome), &ending.outcome.to_string(), &ending.reason)
            }
            _ => {}
        }
    }

    /// Each subscriber hears of the first of `alerts` that it has asked for.
    fn send(&mut self, alerts: &[Alert], title: &str, message: &str) {
        for subscriber in &mut self.subscribers {
            let is_wanted = |alert: &Alert| subscriber.alerts.as_ref().is_none_or(|wanted| wanted.contains(alert));
            let Some(alert) = alerts.iter().copied().find(is_wanted) else { continue };
            let title = one_line(&format!("wgm in {}: {title}", self.project), MAX_TITLE);
            let message = clip(&plain(message), MAX_MESSAGE);
            let channel = subscriber.channel.clone();
            let console = self.console.clone();
            let previous = subscriber.previous.take();
            subscriber.previous = Some(self.sending.spawn(async move {
                if let Some(previous) = previous {
                    let _ = tokio::time::timeout(WAIT_FOR_PREVIOUS, previous).await;
                }
                if let Err(error) = channel.deliver(alert, &title, &message).await {
                    console.warn(&error.to_string());
                }
            }));
        }
    }
}

/// Returns the alerts that an outcome counts as. Every ending but success is a `halt` too.
fn alerts_of(outcome: Outcome) -> &'static [Alert] {
    match outcome {
        Outcome::Success => &[Alert::Complete],
        Outcome::BudgetExceeded | Outcome::MaxIterations | Outcome::MaxRuntime => &[Alert::Budget, Alert::Halt],
        Outcome::Stalled | Outcome::Idle => &[Alert::Halt, Alert::Stall],
        _ => &[Alert::Halt],
    }
}

impl Channel {
    async fn deliver(&self, alert: Alert, title: &str, message: &str) -> Result<()> {
        match self {
            Self::Desktop(program) => show(program, title, message).await.context(|| "a desktop notification failed"),
            Self::Webhook(endpoint) => {
                let posted = post(endpoint, alert, title, message).await;
                posted.context(|| format!("the webhook at {} failed", endpoint.origin()))
            }
        }
    }
}

async fn post(endpoint: &Endpoint, event: Alert, title: &str, message: &str) -> Result<()> {
    // Slack shows `text`, and Discord shows `content`.
    let line = format!("{title}: {message}");
    let text = without_markup(&line);
    let content = markdown_text(&line);
    let body = json!({ "event": event, "title": title, "message": message, "text": text, "content": content });
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    let status = endpoint.post(headers, body.to_string()).await?.status();
    if status.is_success() { Ok(()) } else { Err(Error::failed(format!("it answered {status}"))) }
}

async fn show(program: &std::path::Path, title: &str, message: &str) -> Result<()> {
    let mut command = tokio::process::Command::new(program);
    if cfg!(target_os = "macos") {
        let script = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
        command.args(["-e", script, "--", title, message]);
    } else {
        // It reads the message's backslashes as escapes, and the desktop reads its tags as markup.
        command.args(["--app-name=wgm", "--", title, &without_markup(message).replace('\\', r"\\")]);
    }
    command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
    let status = tokio::time::timeout(TIMEOUT, command.status()).await.context(|| format!("{DESKTOP_PROGRAM} hung"))?;
    let status = status.context(|| format!("cannot run {DESKTOP_PROGRAM}"))?;
    if status.success() { Ok(()) } else { Err(Error::failed(format!("{DESKTOP_PROGRAM} ended with {status}"))) }
}

/// Slack and desktops take these three entities, and no others.
fn without_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
