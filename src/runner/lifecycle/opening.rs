//! A run's records as it begins or resumes: its journal and its ledger.

use super::recovery;
use crate::config::{Location, Settings};
use crate::error::Result;
use crate::journal::{Event, FORMAT, History, Journal, Ledger, Lock, RunId, Store};
use crate::runner::sentinel::{Message, Sentinel};
use crate::workspace::Project;

/// The latest run with the same plan and mode, which has no outcome.
pub struct Resumable {
    run: RunId,
    history: History,
    /// The journal's length, without a line that a crash has torn.
    length: u64,
}

impl Resumable {
    /// Returns the run that these settings resume, if there is one.
    pub fn find(store: &Store, settings: &Settings) -> Result<Option<Self>> {
        let subject = settings.subject();
        let Some(run) = store.run_order().waiting_for(&subject).or_else(|| store.current_run()) else {
            return Ok(None);
        };
        let (history, length) = History::read(store, run)?;
        let same = history.subject == Some(subject);
        Ok((same && history.ending.is_none()).then_some(Self { run, history, length }))
    }
}

/// The files that a run writes its progress to, open and ready.
pub struct Records {
    pub journal: Journal,
    pub history: History,
    pub ledger: Option<Ledger>,
    /// The event to record before any other.
    pub first: Event,
}

impl Records {
    /// Reopens the journal of the run that resumes, or else creates one.
    pub fn open(
        store: &Store,
        lock: &Lock,
        resumable: Option<Resumable>,
        settings: &Settings,
        project: &Project,
        sentinel: &Sentinel,
    ) -> Result<Self> {
        let open = |location: &Location| match location {
            Location::Project(path) => Ledger::open(project.clone(), path.clone()),
            Location::Outside(path) => Ledger::open_outside(path),
        };
        let ledger = settings.metrics.as_ref().map(open).transpose()?;
        let resumed = resumable.as_ref().map(|resumable| resumable.run);
        recovery::take_over(store, lock, &settings.subject(), resumed, ledger.as_ref())?;
        let Some(Resumable { run, history, length }) = resumable else {
            sentinel.clear(Message::Stop)?;
            let first = Event::RunStarted { format: FORMAT, subject: settings.subject() };
            return Ok(Self { journal: store.create(lock)?, history: History::default(), ledger, first });
        };
        let iteration = history.last.as_ref().map_or(0, |last| last.row.iteration) + 1;
        Ok(Self { journal: store.reopen(lock, run, length)?, history, ledger, first: Event::RunResumed { iteration } })
    }
}
