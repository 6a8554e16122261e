//! A journal's records as spans: the run, its iterations, and their calls of agents and checks.
//!
//! Ids follow from the records, so a resumed run goes on in the same trace, and a file agrees with a collector.

use std::time::{Duration, SystemTime};

use opentelemetry::trace::{SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceId, TraceState};
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_sdk::trace::SpanData;

use crate::digest;
use crate::journal::{Event, Mark, Record, Usage, Verdict};
use crate::report::Amount;

/// Builds spans from a journal's records, which it must be given in order. It holds the spans that are still open.
#[derive(Default)]
pub(super) struct Spans {
    /// The time of the first record, in nanoseconds.
    seed: i128,
    count: u64,
    run: Option<SpanData>,
    iteration: Option<SpanData>,
    call: Option<SpanData>,
    usage: Usage,
    /// The time of the record before the one in hand.
    last: Option<SystemTime>,
}

impl Spans {
    /// Takes in the next record, and returns the spans that it ends.
    pub fn ended_by(&mut self, Record { at, event, .. }: &Record) -> Vec<SpanData> {
        let now = SystemTime::UNIX_EPOCH + Duration::from_nanos(at.as_nanosecond().try_into().unwrap_or(0));
        let since = |milliseconds: u64| now.checked_sub(Duration::from_millis(milliseconds)).unwrap_or(now);
        let last = self.last.replace(now).unwrap_or(now);
        let mut ended = Vec::new();
        match event {
            Event::RunStarted { subject, .. } => {
                self.seed = at.as_nanosecond();
                let mut attributes = vec![text("wgm.mode", subject.mode), text("wgm.plan.kind", subject.kind)];
                if let Some(plan) = &subject.plan {
                    attributes.push(text("wgm.plan.path", plan));
                }
                if let Some(name) = &subject.name {
                    attributes.push(text("wgm.plan.name", name));
                }
                self.run = Some(self.begin("run", now, attributes));
            }
            Event::RunResumed { .. } => ended.extend(self.cut_off(last)),
            Event::IterationStarted { iteration, role, task, .. } => {
                let mut attributes = vec![count("wgm.iteration", *iteration), text("wgm.role", role)];
                if let Some(task) = task {
                    attributes.push(text("wgm.task", task));
                }
                ended.extend(self.cut_off(now));
                self.iteration = Some(self.begin("iteration", now, attributes));
            }
            Event::AttemptStarted { role, .. } => {
                if let Some(call) = self.call.take() {
                    ended.push(end(call, now, Some("cut off"), []));
                }
                let attributes = vec![text("gen_ai.operation.name", "invoke_agent"), text("wgm.role", role)];
                self.call = Some(self.begin("agent", now, attributes));
            }
            Event::AttemptFinished { usage, failure, .. } => {
                self.usage = self.usage.and_call(*usage);
                if let Some(call) = self.call.take() {
                    ended.push(end(call, now, failure.as_deref(), spent(*usage)));
                }
            }
            Event::GateFinished(check) => {
                let mut span = self.check(&check.name, since(check.duration_ms), check.score);
                span.attributes.push(KeyValue::new("wgm.check.baseline", check.baseline));
                ended.push(end(span, now, check.failure.as_deref(), []));
            }
            Event::Verified(found) => {
                let failure = (found.verdict != Verdict::Pass).then_some("did not accept the work");
                ended.push(end(self.check("verifier", since(found.duration_ms), None), now, failure, []));
            }
            Event::Scored(scoring) => {
                let failure = if scoring.holds { None } else { Some(scoring.summary()) };
                ended.push(end(self.check("holdouts", last, Some(scoring.score)), now, failure.as_deref(), []));
            }
            Event::IterationFinished(finished) => {
                let why = finished.feedback.as_ref().map_or("", |feedback| &feedback.headline);
                let result = finished.row.result;
                let iteration = self.iteration.take();
                let failure = (result != Mark::Ok).then_some(why);
                ended.extend(self.cut_off(now));
                if let Some(span) = iteration {
                    ended.push(end(span, now, failure, [text("wgm.result", result)]));
                }
            }
            Event::RunEnded(ending) => {
                ended.extend(self.cut_off(now));
                let failure = (ending.exit_code != 0).then_some(&*ending.reason);
                let attributes = [text("wgm.outcome", ending.outcome)].into_iter().chain(spent(self.usage));
                if let Some(run) = self.run.take() {
                    ended.push(end(run, now, failure, attributes));
                }
            }
            _ => {}
        }
        ended
    }

    /// Ends the open call and the open iteration, if any, as failures.
    fn cut_off(&mut self, time: SystemTime) -> impl Iterator<Item = SpanData> + use<> {
        let open = [self.call.take(), self.iteration.take()];
        open.into_iter().flatten().map(move |span| end(span, time, Some("cut off"), []))
    }

    fn check(&mut self, name: &str, start: SystemTime, score: Option<f64>) -> SpanData {
        let mut attributes = vec![text("wgm.check.name", name)];
        if let Some(score) = score {
            attributes.push(KeyValue::new("wgm.check.score", score));
        }
        self.begin("check", start, attributes)
    }

    fn begin(&mut self, name: &'static str, start: SystemTime, attributes: Vec<KeyValue>) -> SpanData {
        self.count += 1;
        let hash = |of: &dyn std::fmt::Display| digest::short(format!("{} {of}", self.seed));
        let trace = TraceId::from_hex(&(hash(&"high") + &hash(&"low"))).unwrap_or(TraceId::INVALID);
        let id = SpanId::from_hex(&hash(&self.count)).unwrap_or(SpanId::INVALID);
        let parent = self.iteration.as_ref().or(self.run.as_ref());
        SpanData {
            span_context: SpanContext::new(trace, id, TraceFlags::SAMPLED, false, TraceState::NONE),
            parent_span_id: parent.map_or(SpanId::INVALID, |parent| parent.span_context.span_id()),
            parent_span_is_remote: false,
            span_kind: SpanKind::Internal,
            name: name.into(),
            start_time: start,
            end_time: start,
            attributes,
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: Status::Ok,
            instrumentation_scope: InstrumentationScope::builder("wgm").with_version(env!("CARGO_PKG_VERSION")).build(),
        }
    }
}

fn end(
    mut span: SpanData,
    time: SystemTime,
    failure: Option<&str>,
    more: impl IntoIterator<Item = KeyValue>,
) -> SpanData {
    span.attributes.extend(more);
    let status = failure.map_or(Status::Ok, |why| Status::error(why.to_owned()));
    SpanData { end_time: time.max(span.start_time), status, ..span }
}

/// Returns the attributes for tokens and cost. OpenTelemetry's input tokens include those of the cache.
fn spent(Usage { tokens, cost, .. }: Usage) -> impl Iterator<Item = KeyValue> {
    let tokens = tokens.into_iter().flat_map(|tokens| {
        [
            count("gen_ai.usage.input_tokens", tokens.total().saturating_sub(tokens.output)),
            count("gen_ai.usage.output_tokens", tokens.output),
        ]
    });
    tokens.chain(cost.map(|cost| KeyValue::new("wgm.cost_usd", Amount::from(cost).0)))
}

fn text(key: &'static str, value: impl ToString) -> KeyValue {
    KeyValue::new(key, value.to_string())
}

fn count(key: &'static str, value: u64) -> KeyValue {
    KeyValue::new(key, i64::try_from(value).unwrap_or(i64::MAX))
}
