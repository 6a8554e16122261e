//! Views of the journal that leave wgm: the trace, OTLP, notifications and the report's file.
//!
//! A place that cannot be used is an error before the run. After that, nothing here can stop the run or hold it up.

mod http;
mod notify;
mod otlp;
mod spans;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio_util::task::TaskTracker;

use self::notify::Notifier;
use self::otlp::Collector;
use self::spans::Spans;
use crate::config::Observers;
use crate::error::{Context, Result};
use crate::host::Host;
use crate::journal::{Ending, Record, RunId, Store};
use crate::report::{Outlet, ReportFile, RunReport};
use crate::sandbox::Redactor;
use crate::ui::Console;

/// How long the end of a run waits for what is still being sent.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);

/// Sends a run's records to the observers that the settings name, and writes its report and traces when it ends.
pub struct Telemetry {
    /// This knows the run's secrets, which include the webhooks' URLs and the collectors' headers.
    pub redactor: Redactor,
    report: Option<ReportFile>,
    traces: Vec<Outlet>,
    span_files: Vec<otlp::File>,
    live: Mutex<Live>,
    sending: TaskTracker,
    host: Host,
    console: Console,
}

/// Holds the state that changes as records arrive.
struct Live {
    /// This is `None` until the run has a journal.
    run: Option<RunId>,
    notifier: Notifier,
    spans: Spans,
    collectors: Vec<Collector>,
}

impl Telemetry {
    /// Checks and opens every observer. With no observer, it opens nothing and starts nothing. `redactor` learns the
    /// secrets in the settings.
    pub fn open(observers: &Observers, redactor: Redactor, host: &Host, console: &Console) -> Result<Self> {
        let sending = TaskTracker::new();
        let notifier = Notifier::new(&observers.notifications, &redactor, host, console, &sending)?;
        let collector = |otlp| Collector::start(otlp, &redactor, host, console, &sending).transpose();
        let collectors = observers.otlp.iter().filter_map(collector).collect::<Result<_>>()?;
        let traces = observers.traces.iter().map(|place| Outlet::open(place, "the trace", "", host));
        let span_files = observers.otlp.iter().filter_map(|otlp| otlp::File::open(otlp, host));
        Ok(Self {
            report: observers.report.as_ref().map(|place| ReportFile::open(place, host)).transpose()?,
            traces: traces.collect::<Result<_>>()?,
            span_files: span_files.collect::<Result<_>>()?,
            live: Mutex::new(Live { run: None, notifier, spans: Spans::default(), collectors }),
            redactor,
            sending,
            host: host.clone(),
            console: console.clone(),
        })
    }

    /// Notes which run this is. What a resumed run has already recorded goes to the trace files, but is not sent to a
    /// collector or a webhook again.
    pub fn begin(&self, run: RunId) {
        let mut live = self.live();
        let is_new = live.run.replace(run).is_none();
        if is_new && (!self.traces.is_empty() || !live.collectors.is_empty()) {
            // The run has just read the same file, and would have ended on a fault in it.
            let _ = Store::of(&self.host).read(run, |record| {
                self.trace(&record);
                live.spans.ended_by(&record);
            });
        }
    }

    /// Passes one new record to the trace files, the notifier and the collectors.
    pub fn event(&self, record: &Record) {
        self.trace(record);
        let Live { notifier, spans, collectors, .. } = &mut *self.live();
        notifier.event(&record.event);
        if !collectors.is_empty() {
            let ended = spans.ended_by(record);
            for collector in collectors {
                collector.send(&ended);
            }
        }
    }

    /// Writes the report and the traces whole, so that nothing an agent has done to them lasts. Returns `ending`, with
    /// an exit code of at least 1 if the report could not be written.
    pub fn conclude(&self, ending: Ending) -> Ending {
        let run = self.live().run;
        let written = self.report.as_ref().map(|report| match run {
            Some(run) => report.write_run(run, &ending, &self.host, &self.redactor),
            None => report.write(&RunReport::unbegun(&ending)),
        });
        if let Some(run) = run {
            self.write_traces(run);
        }
        let Some(Err(error)) = written else { return ending };
        self.console.error(&error.hint("`wgm report --out FILE` writes it again."));
        Ending { exit_code: ending.exit_code.max(1), ..ending }
    }

    fn write_traces(&self, run: RunId) {
        let traces: Vec<_> = self.traces.iter().filter(|trace| !trace.is_device()).collect();
        if traces.is_empty() && self.span_files.is_empty() {
            return;
        }
        let write = || -> Result<()> {
            let mut lines = Vec::new();
            let mut spans = Spans::default();
            let mut ended = Vec::new();
            Store::of(&self.host).read(run, |record| {
                if !traces.is_empty() {
                    lines.extend(line(&record));
                }
                if !self.span_files.is_empty() {
                    ended.extend(spans.ended_by(&record));
                }
            })?;
            for trace in &traces {
                trace.write(&lines)?;
            }
            for file in &self.span_files {
                file.write(ended.clone())?;
            }
            Ok(())
        };
        if let Err(error) = write().context(|| "the trace is not whole") {
            self.console.warn(&error.to_string());
        }
    }

    /// Waits a few seconds for the notifications and spans that are still being sent, and warns if it gives up.
    pub async fn finish(&self) {
        self.live().collectors.clear();
        self.sending.close();
        if tokio::time::timeout(FLUSH_TIMEOUT, self.sending.wait()).await.is_err() {
            self.console.warn("gave up on a notification or a trace that was still being sent");
        }
    }

    /// Appends the record to each trace file. A line that cannot be added now is made up for by [`Self::conclude`].
    fn trace(&self, record: &Record) {
        for trace in &self.traces {
            let _ = trace.append(&line(record));
        }
    }

    fn live(&self) -> MutexGuard<'_, Live> {
        self.live.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Encodes a record as one line of JSON. The journal has already encoded the same record, so this cannot fail.
fn line(record: &Record) -> Vec<u8> {
    [serde_json::to_vec(record).unwrap_or_default(), vec![b'\n']].concat()
}
