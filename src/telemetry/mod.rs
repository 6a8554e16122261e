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
const LAST_CALL: Duration = Duration::from_secs(5);

pub struct Telemetry {
    pub redactor: Redactor,
    report: Option<ReportFile>,
    traces: Vec<Outlet>,
    span_files: Vec<otlp::File>,
    live: Mutex<Live>,
    sending: TaskTracker,
    host: Host,
    console: Console,
}

struct Live {
    /// `None` until it has a journal.
    run: Option<RunId>,
    notifier: Notifier,
    spans: Spans,
    collectors: Vec<Collector>,
}

impl Telemetry {
    /// With no observer, it opens nothing and starts nothing. `redactor` learns the secrets in the settings.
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

    /// Takes in what a resumed run has already recorded, and sends none of it again.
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

    pub fn event(&self, record: &Record) {
        self.trace(record);
        let Live { notifier, spans, collectors, .. } = &mut *self.live();
        notifier.event(&record.event);
        if !collectors.is_empty() {
            let ended = spans.ended_by(record);
            collectors.iter().for_each(|collector| collector.send(&ended));
        }
    }

    /// Writes each file whole, so that nothing an agent has done to it lasts. Without its report, a run exits 1.
    pub fn conclude(&self, ending: Ending) -> Ending {
        let run = self.live().run;
        let written = self.report.as_ref().map(|report| match run {
            Some(run) => report.write_run(run, &ending, &self.host, &self.redactor),
            None => report.write(&RunReport::unbegun(&ending)),
        });
        run.into_iter().for_each(|run| self.write_traces(run));
        let Some(Err(error)) = written else { return ending };
        self.console.error(&error.hint("`wgm report --out FILE` writes it again."));
        Ending { exit_code: ending.exit_code.max(1), ..ending }
    }

    fn write_traces(&self, run: RunId) {
        let traces: Vec<_> = self.traces.iter().filter(|trace| !trace.is_device()).collect();
        let write = || {
            let (mut lines, mut spans, mut ended) = (Vec::new(), Spans::default(), Vec::new());
            Store::of(&self.host).read(run, |record| {
                lines.extend(traces.first().map_or_else(Vec::new, |_| line(&record)));
                ended.extend(self.span_files.first().map_or_else(Vec::new, |_| spans.ended_by(&record)));
            })?;
            traces.iter().try_for_each(|trace| trace.write(&lines))?;
            self.span_files.iter().try_for_each(|file| file.write(ended.clone()))
        };
        if (!traces.is_empty() || !self.span_files.is_empty())
            && let Err(error) = write().context(|| "the trace is not whole")
        {
            self.console.warn(&error.to_string());
        }
    }

    pub async fn finish(&self) {
        self.live().collectors.clear();
        self.sending.close();
        if tokio::time::timeout(LAST_CALL, self.sending.wait()).await.is_err() {
            self.console.warn("gave up on a notification or a trace that was still being sent");
        }
    }

    /// A line that cannot be added now is made up for by [`Self::conclude`].
    fn trace(&self, record: &Record) {
        self.traces.iter().for_each(|trace| drop(trace.append(&line(record))));
    }

    fn live(&self) -> MutexGuard<'_, Live> {
        self.live.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The journal has already encoded the same record, so this cannot fail.
fn line(record: &Record) -> Vec<u8> {
    [serde_json::to_vec(record).unwrap_or_default(), vec![b'\n']].concat()
}
