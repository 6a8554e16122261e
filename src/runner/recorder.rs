//! Where every event goes: into the journal, and from there to its views.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::error::Result;
use crate::journal::{Event, History, Journal, Record};
use crate::sandbox::Redactor;
use crate::telemetry::Telemetry;
use crate::ui::Narrator;

/// Clones share the journal.
#[derive(Clone)]
pub struct Recorder {
    pub narrator: Narrator,
    pub redactor: Redactor,
    telemetry: Arc<Telemetry>,
    kept: Arc<Mutex<(Journal, History)>>,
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
            began: Instant::now(),
            earlier: history.runtime,
            kept: Arc::new(Mutex::new((journal, history))),
        }
    }

    pub fn runtime(&self) -> Duration {
        self.earlier + self.began.elapsed()
    }

    pub fn record(&self, mut event: Event) -> Result<()> {
        event.texts_mut().into_iter().for_each(|text| *text = self.redactor.redact(text));
        let record = Record { at: Timestamp::now(), runtime_ms: self.runtime().as_millis() as u64, event };
        let mut kept = self.kept();
        kept.0.append(&record)?;
        kept.1.apply(&record);
        self.telemetry.event(&record);
        drop(kept);
        self.narrator.event(&record.event);
        Ok(())
    }

    pub fn notice(&self, text: impl Into<String>) -> Result<()> {
        self.record(Event::Notice { text: text.into() })
    }

    pub fn caveat(&self, text: impl Into<String>) -> Result<()> {
        self.record(Event::Caveat { text: text.into() })
    }

    pub fn history<T>(&self, read: impl FnOnce(&History) -> T) -> T {
        read(&self.kept().1)
    }

    pub fn sync(&self) -> Result<()> {
        self.kept().0.sync()
    }

    fn kept(&self) -> MutexGuard<'_, (Journal, History)> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
