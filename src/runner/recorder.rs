//! Where every event goes: into the journal, and from there to its views.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::error::Result;
use crate::journal::{Alert, Event, History, Journal, Record};
use crate::sandbox::Redactor;
use crate::telemetry::Telemetry;
use crate::ui::Narrator;

/// Writes events to the journal, and passes them on to the terminal and to telemetry. Clones share the journal.
#[derive(Clone)]
pub struct Recorder {
    pub narrator: Narrator,
    pub redactor: Redactor,
    telemetry: Arc<Telemetry>,
    kept: Arc<Mutex<(Journal, History)>>,
    /// The notices that are given only once, and have been.
    told: Arc<Mutex<BTreeSet<String>>>,
    began: Instant,
    /// The runtime before this process took the run up.
    earlier: Duration,
}

impl Recorder {
    pub fn new(journal: Journal, history: History, narrator: Narrator, telemetry: Arc<Telemetry>) -> Self {
        telemetry.begin(journal.run);
        Self {
            narrator,
            redactor: telemetry.redactor.clone(),
            telemetry,
            told: Arc::default(),
            began: Instant::now(),
            earlier: history.runtime,
            kept: Arc::new(Mutex::new((journal, history))),
        }
    }

    /// Returns how long the run has been going, without the time for which it was down.
    pub fn runtime(&self) -> Duration {
        self.earlier + self.began.elapsed()
    }

    /// Takes the secrets out of an event, and appends it to the journal.
    pub fn record(&self, mut event: Event) -> Result<()> {
        for text in event.texts_mut() {
            *text = self.redactor.redact(text);
        }
        let record = Record { at: Timestamp::now(), runtime_ms: self.runtime().as_millis() as u64, event };
        let mut kept = self.kept();
        kept.0.append(&record)?;
        kept.1.apply(&record);
        self.telemetry.event(&record);
        drop(kept);
        self.narrator.event(&record.event);
        Ok(())
    }

    /// Records something that the user should know.
    pub fn notice(&self, text: impl Into<String>) -> Result<()> {
        self.record(Event::Notice { text: text.into() })
    }

    /// Records a notice, unless the same one has been recorded in this way.
    pub fn notice_once(&self, text: String) -> Result<()> {
        let is_new = self.told.lock().unwrap_or_else(PoisonError::into_inner).insert(text.clone());
        if is_new { self.notice(text) } else { Ok(()) }
    }

    /// Records a reason to trust the run's outcome less.
    pub fn caveat(&self, text: impl Into<String>) -> Result<()> {
        self.record(Event::Caveat { text: text.into() })
    }

    /// Records something that is worth a notification.
    pub fn alert(&self, alert: Alert, title: String, message: String) -> Result<()> {
        self.record(Event::Alerted { alert, title, message })
    }

    /// Reads where the run stands. `read` must not record anything.
    pub fn history<T>(&self, read: impl FnOnce(&History) -> T) -> T {
        read(&self.kept().1)
    }

    /// Waits until the journal is on the disk.
    pub fn sync(&self) -> Result<()> {
        self.kept().0.sync()
    }

    fn kept(&self) -> MutexGuard<'_, (Journal, History)> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
