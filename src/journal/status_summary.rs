//! Where a run stands, from the end of its journal.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use super::{Check, Cost, Ending, Event, Mark, Record, Role, RunId, Store, Subject, Terms, Usage, graph};
use crate::error::Result;

#[derive(Clone, Debug, Serialize)]
pub struct StatusSummary {
    pub id: RunId,
    #[serde(flatten)]
    pub subject: Option<Subject>,
    pub terms: Terms,
    /// Of the last event.
    pub updated: Timestamp,
    pub runtime_ms: u64,
    /// The one that began last.
    pub iteration: u64,
    /// Where the host picks it.
    pub task: Option<String>,
    pub step: Step,
    pub step_began: Timestamp,
    /// `None` when nothing reports one.
    pub cost: Option<Cost>,
    pub tokens: u64,
    #[serde(skip)]
    pub features: Option<Features>,
    /// Of the latest iteration that got as far.
    pub gates: Vec<Gate>,
    /// These three are the latest few, oldest first.
    pub scores: Vec<f64>,
    pub results: Vec<Mark>,
    pub refused_hosts: Vec<String>,
    pub ending: Option<Ending>,
    /// When it last showed that it had got past its checks.
    #[serde(skip)]
    pub worked: Option<Timestamp>,
    #[serde(skip)]
    pub finished_iteration: Option<Timestamp>,
    #[serde(skip)]
    gates_are_old: bool,
    /// What a call that has not finished has reported so far.
    #[serde(skip)]
    in_flight: Usage,
}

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
    Checking,
    Retry {
        retry: u64,
        of: u64,
    },
    Waiting {
        until: Timestamp,
    },
    Engine,
    Committing,
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Features {
    pub verified: usize,
    pub passed: usize,
    pub blocked: usize,
    pub total: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Gate {
    pub name: String,
    pub failure: Option<String>,
    pub duration_ms: u64,
    pub score: Option<f64>,
}

impl StatusSummary {
    /// Of each run that recorded anything, from the current one, looking back over this many iterations.
    pub fn each(store: &Store, iterations: usize) -> impl Iterator<Item = Result<Self>> {
        let fold = |id, records: Vec<Record>| {
            let mut status_summary = Self::new(id, records.first()?.at);
            records.into_iter().for_each(|record| status_summary.apply(record));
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
        (self.updated, self.runtime_ms) = (at, runtime_ms);
        if let Some(step) = Step::after(&event) {
            (self.step, self.step_began) = (step, at);
        }
        match event {
            Event::RunStarted { subject, .. } => self.subject = Some(subject),
            Event::Armed(terms) => self.terms = terms,
            Event::WaitingForUsageLimit { .. } => self.worked = Some(at),
            Event::IterationStarted { iteration, task, .. } => {
                (self.iteration, self.task, self.worked, self.gates_are_old) = (iteration, task, Some(at), true);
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
                self.scores.extend(score.filter(|_| self.gates.iter().all(|gate| gate.score.is_none())));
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
                let (row, counters) = (finished.row, finished.counters);
                (self.iteration, self.worked, self.finished_iteration) = (row.iteration, Some(at), Some(at));
                self.cost = (row.cost.is_some() || counters.cost > Cost::ZERO).then_some(counters.cost);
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
        if let Some(cost) = usage.cost.filter(|_| !self.terms.own_cost_unit) {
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
