//! Where a run stands, from the end of its journal.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use super::{Check, Cost, Ending, Event, Mark, Record, Role, RunId, Store, Subject, Terms, Usage, graph};
use crate::error::Result;

/// A summary of where one run stands. It is built from the end of the journal, so a long run is as quick to read as a
/// short one.
#[derive(Clone, Debug, Serialize)]
pub struct StatusSummary {
    pub id: RunId,
    #[serde(flatten)]
    pub subject: Option<Subject>,
    pub terms: Terms,
    /// The time of the last event.
    pub updated: Timestamp,
    pub runtime_ms: u64,
    /// The iteration that began last.
    pub iteration: u64,
    /// The task of that iteration, where the host picks it.
    pub task: Option<String>,
    pub step: Step,
    pub step_began: Timestamp,
    /// What the run has spent. It is `None` when nothing reports a cost.
    pub cost: Option<Cost>,
    pub tokens: u64,
    #[serde(skip)]
    pub features: Option<Features>,
    /// The gates of the latest iteration that ran any.
    pub gates: Vec<Gate>,
    /// The latest few scores, oldest first.
    pub scores: Vec<f64>,
    /// The results of the latest few iterations, oldest first.
    pub results: Vec<Mark>,
    /// The network hosts that were refused lately, oldest first.
    pub refused_hosts: Vec<String>,
    pub ending: Option<Ending>,
    /// When the run last showed that it had got past its start-up checks.
    #[serde(skip)]
    pub worked: Option<Timestamp>,
    /// When an iteration last finished.
    #[serde(skip)]
    pub finished_iteration: Option<Timestamp>,
    #[serde(skip)]
    gates_are_old: bool,
    /// What a call that has not finished has reported so far.
    #[serde(skip)]
    in_flight: Usage,
}

/// What a run is doing now, going by its latest events.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "is", rename_all = "lowercase")]
pub enum Step {
    Preparing,
    Probe,
    Agent {
        #[serde(rename = "seat")]
        role: Role,
    },
    Gate {
        number: usize,
        of: usize,
        name: String,
    },
    /// An agent's call or a gate has ended, and nothing else has begun.
    Checking,
    Retry {
        retry: u64,
        of: u64,
    },
    /// The run waits for a usage limit to lift.
    Waiting {
        until: Timestamp,
    },
    /// The run waits for the container engine.
    Engine,
    Committing,
    Ended,
}

/// The number of a graph's features in each status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Features {
    pub verified: usize,
    pub passed: usize,
    pub blocked: usize,
    pub total: usize,
}

/// The result of one gate or evaluator, without its output.
#[derive(Clone, Debug, Serialize)]
pub struct Gate {
    pub name: String,
    pub failure: Option<String>,
    pub duration_ms: u64,
    pub score: Option<f64>,
}

impl StatusSummary {
    /// Summarizes each run that recorded anything, starting with the current one. Each summary looks back over this
    /// many iterations.
    pub fn each(store: &Store, iterations: usize) -> impl Iterator<Item = Result<Self>> {
        let fold = |id, records: Vec<Record>| {
            let mut status_summary = Self::new(id, records.first()?.at);
            for record in records {
                status_summary.apply(record);
            }
            status_summary.spend(status_summary.in_flight);
            Some(status_summary)
        };
        store
            .recent_runs()
            .into_iter()
            .filter_map(move |id| store.tail(id, iterations).map(|it| fold(id, it)).transpose())
    }

    fn new(id: RunId, began: Timestamp) -> Self {
        Self {
            id,
            subject: None,
            terms: Terms::default(),
            updated: began,
            runtime_ms: 0,
            iteration: 0,
            task: None,
            step: Step::Preparing,
            step_began: began,
            cost: None,
            tokens: 0,
            features: None,
            gates: Vec::new(),
            scores: Vec::new(),
            results: Vec::new(),
            refused_hosts: Vec::new(),
            ending: None,
            worked: None,
            finished_iteration: None,
            gates_are_old: false,
            in_flight: Usage::default(),
        }
    }

    fn apply(&mut self, Record { at, runtime_ms, event }: Record) {
        self.updated = at;
        self.runtime_ms = runtime_ms;
        if let Some(step) = Step::after(&event) {
            self.step = step;
            self.step_began = at;
        }
        match event {
            Event::RunStarted { subject, .. } => self.subject = Some(subject),
            Event::Armed(terms) => self.terms = terms,
            Event::WaitingForUsageLimit { .. } => self.worked = Some(at),
            Event::IterationStarted { iteration, task, .. } => {
                self.iteration = iteration;
                self.task = task;
                self.worked = Some(at);
                self.gates_are_old = true;
            }
            Event::Spending { usage, .. } => self.in_flight = usage,
            Event::AttemptFinished { usage, .. } => {
                self.in_flight = Usage::default();
                self.spend(usage);
            }
            Event::GateStarted { .. } => self.drop_old_gates(),
            Event::GateFinished(Check { name, failure, duration_ms, score, .. }) => {
                self.drop_old_gates();
                // One series only: that of the first check which gives a score.
                if let Some(score) = score
                    && self.gates.iter().all(|gate| gate.score.is_none())
                {
                    self.scores.push(score);
                }
                self.gates.push(Gate { name, failure, duration_ms, score });
            }
            Event::Scored(scoring) => self.scores.push(scoring.score),
            Event::HostRefused { host, .. } => {
                self.refused_hosts.retain(|known| *known != host);
                self.refused_hosts.push(host);
            }
            Event::Graph(graph::Event::Tally { verified, passed, blocked, total }) => {
                self.features = Some(Features { verified, passed, blocked, total });
            }
            Event::IterationFinished(finished) => {
                let row = finished.row;
                let counters = finished.counters;
                self.iteration = row.iteration;
                self.worked = Some(at);
                self.finished_iteration = Some(at);
                let has_cost = row.cost.is_some() || counters.cost > Cost::ZERO;
                self.cost = if has_cost { Some(counters.cost) } else { None };
                self.tokens = counters.tokens;
                self.results.push(row.result);
            }
            Event::RunEnded(ending) => self.ending = Some(ending),
            _ => {}
        }
    }

    /// What an agent reports counts at once, and the iteration's counters then take its place.
    fn spend(&mut self, usage: Usage) {
        self.tokens = self.tokens.saturating_add(usage.tokens.unwrap_or_default().total());
        if let Some(cost) = usage.cost
            && !self.terms.own_cost_unit
        {
            self.cost = Some(self.cost.unwrap_or_default() + cost);
        }
    }

    fn drop_old_gates(&mut self) {
        if std::mem::take(&mut self.gates_are_old) {
            self.gates.clear();
        }
    }
}

impl Step {
    fn after(event: &Event) -> Option<Self> {
        Some(match *event {
            Event::RunResumed { .. } | Event::IterationStarted { .. } | Event::IterationFinished(_) => Self::Preparing,
            Event::AttemptStarted { iteration: 0, role: Role::Main | Role::Frugal } => Self::Probe,
            Event::AttemptStarted { role, .. } => Self::Agent { role },
            Event::AttemptFinished { .. } | Event::GateFinished(_) => Self::Checking,
            Event::GateStarted { number, of, ref name, .. } => Self::Gate { number, of, name: name.clone() },
            Event::Retrying { retry, of, .. } => Self::Retry { retry, of },
            Event::WaitingForUsageLimit { until, .. } => Self::Waiting { until },
            Event::WaitingForEngine { .. } => Self::Engine,
            Event::Committing(_) => Self::Committing,
            Event::RunEnded(_) => Self::Ended,
            _ => return None,
        })
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Preparing => f.write_str("preparing"),
            Self::Probe => f.write_str("probe"),
            Self::Agent { role: Role::Main } => f.write_str("agent"),
            Self::Agent { role: Role::Frugal } => f.write_str("frugal agent"),
            Self::Agent { role } => role.fmt(f),
            Self::Gate { number, of, name } => write!(f, "gate {number}/{of}: {name}"),
            Self::Checking => f.write_str("checking"),
            Self::Retry { retry, of } => write!(f, "waiting for retry {retry}/{of}"),
            Self::Waiting { until } => {
                let until = until.to_zoned_datetime(jiff::tz::TimeZone::system());
                write!(f, "usage limit, until {}", until.strftime("%a %H:%M"))
            }
            Self::Engine => f.write_str("waiting for the engine"),
            Self::Committing => f.write_str("committing"),
            Self::Ended => f.write_str("ended"),
        }
    }
}

impl fmt::Display for Features {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { verified, passed, blocked, total } = self;
        let pending = total.saturating_sub(verified + passed + blocked);
        write!(f, "{verified} verified, {passed} passed, {blocked} blocked, {pending} pending, of {total}")
    }
}
