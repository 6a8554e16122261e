//! What an adapter's parser has learned from a turn's output so far.

use std::collections::BTreeMap;
use std::ops::Add;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::conversation::{Conversation, is_id};
use super::learned_prices::LearnedPrices;
use super::price::Pricing;
use super::replies::Replies;
use super::report::{Activity, Failure, one_line};
use crate::journal::{Cost, Tokens, Usage};

const MAX_TEXT: usize = 256 * 1024;
const MAX_MODELS: usize = 64;

/// Collects what an adapter's parser has learned from a turn's output so far.
pub(super) struct Stream {
    /// Queues what the reader has not yet handed out for display.
    pub activity: Vec<Activity>,
    /// Holds the last whole message, which is the turn's answer.
    pub final_text: Tail,
    /// Holds a message that is still arriving in pieces.
    pub draft: Tail,
    /// Counts the tokens by model, where the CLI names one.
    tokens: BTreeMap<Option<String>, Tokens>,
    /// Holds what the CLI says the turn has cost.
    pub cost: Option<Cost>,
    /// Holds the part of `tokens` that earlier turns of the conversation spent.
    pub earlier: BTreeMap<Option<String>, Tokens>,
    /// Holds the part of `cost` that earlier turns spent.
    pub earlier_cost: Cost,
    /// Holds the id of the conversation that the CLI has begun or found.
    pub conversation: Option<String>,
    /// Counts the calls of the model, where the CLI reports them.
    pub turns: Option<u64>,
    /// Is true if the CLI stopped at its limit on those calls.
    pub out_of_turns: bool,
    pub failure: Option<Failure>,
    /// Is true once the final event has been seen.
    pub finished: bool,
    /// Is set while the last request got a 401, and the CLI is trying again.
    pub refused: Option<Failure>,
    /// Holds the time at which a usage limit that the CLI has hit resets.
    pub resets_at: Option<Timestamp>,
    pub replies: Replies,
    /// Holds the id of the reply that began to stream last.
    pub streaming_reply: String,
    /// Holds the prices that this turn's totals have revealed.
    pub revealed_prices: LearnedPrices,
    /// Holds the id under which the CLI keeps the turn's usage, until the stream itself has given the total.
    pub session: Option<String>,
    /// Is true once the model has said or done something.
    pub replied: bool,
    /// Holds the time zone in which the CLI prints times.
    pub zone: TimeZone,
}

impl Stream {
    /// Makes the state for a turn that has printed nothing yet.
    pub fn new(zone: TimeZone) -> Self {
        Self {
            activity: Vec::new(),
            final_text: Tail::default(),
            draft: Tail::default(),
            tokens: BTreeMap::new(),
            cost: None,
            earlier: BTreeMap::new(),
            earlier_cost: Cost::ZERO,
            conversation: None,
            turns: None,
            out_of_turns: false,
            failure: None,
            finished: false,
            refused: None,
            resets_at: None,
            replies: Replies::default(),
            streaming_reply: String::new(),
            revealed_prices: LearnedPrices::default(),
            session: None,
            replied: false,
            zone,
        }
    }

    /// Records the conversation's id. The first valid one stands.
    pub fn set_conversation_id(&mut self, id: &Value) {
        if self.conversation.is_none() && is_id(id.text()) {
            self.conversation = Some(id.text().to_owned());
        }
    }

    /// Returns what a later turn needs to resume. It keeps the highest totals seen, since a turn that fails may give
    /// none.
    pub fn to_resume(&self, id: String) -> Conversation {
        let mut tokens = self.earlier.clone();
        tokens.extend(self.tokens.clone().into_iter().filter(|(model, now)| now.total() > self.before(model).total()));
        Conversation { id, tokens: tokens.into_iter().collect() }
    }

    fn before(&self, model: &Option<String>) -> Tokens {
        self.earlier.get(model).copied().unwrap_or_default()
    }

    /// Records a whole message, unless it is blank. The last one is the turn's answer.
    pub fn add_message(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.final_text = Tail::of(text);
            self.replied = true;
            self.activity.push(Activity::Text(self.final_text.text()));
        }
    }

    /// Records the pieces that have arrived as one whole message.
    pub fn end_draft(&mut self) {
        let text = std::mem::take(&mut self.draft).text();
        self.add_message(&text);
    }

    /// Records a tool call, with the argument that best says what it does.
    pub fn tool(&mut self, name: &str, input: &Value) {
        const DETAIL_KEYS: &[&str] =
            &["command", "file_path", "filePath", "pattern", "path", "url", "query", "description"];
        self.end_draft();
        self.replied = true;
        let detail = DETAIL_KEYS.iter().find_map(|key| input[key].as_str()).unwrap_or_default();
        self.activity.push(Activity::Tool { name: one_line(name), detail: one_line(detail) });
    }

    /// Records a warning from the CLI.
    pub fn notice(&mut self, message: &str) {
        self.activity.push(Activity::Notice(one_line(message)));
    }

    /// Records the final event, with its failure if it reports one.
    pub fn finish(&mut self, failure: Option<Failure>) {
        self.end_draft();
        self.failure = failure;
        self.finished = true;
    }

    /// Adds tokens to a model's running count.
    pub fn count(&mut self, model: Option<&str>, tokens: Tokens) {
        let model = if self.tokens.len() < MAX_MODELS { model.map(one_line) } else { None };
        let sum = self.tokens.entry(model).or_default();
        *sum = *sum + tokens;
    }

    /// Counts what is new in a reply's totals, which a CLI may report several times.
    pub fn count_reply(&mut self, id: &str, model: Option<&str>, totals: Tokens) {
        let (model, new) = self.replies.report(id, model, totals);
        self.count(model.as_deref(), new);
    }

    /// Puts a total in the place of the running count.
    pub fn set_total(&mut self, tokens: Tokens) {
        self.tokens = BTreeMap::from([(None, tokens)]);
    }

    /// Puts the CLI's closing totals, an object with an entry for each model, in the place of the running count.
    pub fn set_totals_by_model(&mut self, by_model: &Value, tokens: fn(&Value) -> Tokens) {
        let Some(by_model) = by_model.as_object() else { return };
        self.tokens.clear();
        for (model, entry) in by_model {
            self.count(Some(model), tokens(entry));
        }
    }

    /// Returns this turn's tokens and cost. The user's prices outrank the CLI's figure, provided that they cover every
    /// model used. Replies that the CLI's figure does not cover yet are added to it at the `learned` prices.
    pub fn usage(&self, pricing: &Pricing, learned: &LearnedPrices) -> Usage {
        let own = self.tokens.iter().map(|(model, tokens)| (model, subtract(*tokens, self.before(model))));
        let costs = own.clone().map(|(model, tokens)| Some(pricing.price(model.as_deref())?.of(tokens)));
        let priced = costs.reduce(|sum, cost| Some(sum? + cost?)).flatten();
        let billed = self.cost.map(|cost| cost.saturating_sub(self.earlier_cost));
        let unbilled = self.replies.unbilled_cost(learned);
        let cost = priced.or(billed.into_iter().chain(unbilled).reduce(Add::add));
        Usage { tokens: own.map(|(_, tokens)| tokens).reduce(Add::add), cost, partial: false }
    }
}

/// Keeps the last [`MAX_TEXT`] bytes of a text of any length.
#[derive(Default)]
pub(super) struct Tail(Vec<u8>);

impl Tail {
    /// Keeps the end of this text.
    pub fn of(text: &str) -> Self {
        Self(end(text.as_bytes()).to_vec())
    }

    /// Appends bytes, and drops the oldest when there are too many.
    pub fn push(&mut self, bytes: impl AsRef<[u8]>) {
        // Trimming only at twice the limit moves each byte at most once.
        if self.0.len() > 2 * MAX_TEXT {
            self.0.drain(..self.0.len() - MAX_TEXT);
        }
        self.0.extend_from_slice(end(bytes.as_ref()));
    }

    /// Returns what is kept, with invalid UTF-8 replaced.
    pub fn text(&self) -> String {
        let text = String::from_utf8_lossy(end(&self.0));
        text[text.ceil_char_boundary(text.len().saturating_sub(MAX_TEXT))..].to_owned()
    }
}

fn end(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.len().saturating_sub(MAX_TEXT)..]
}

/// Reads an event's fields. CLIs add and drop fields between versions, so one that is missing reads as empty.
pub(super) trait LenientJson {
    /// Returns the string, or an empty one.
    fn text(&self) -> &str;
    /// Returns the whole number, or 0.
    fn count(&self) -> u64;
    /// Returns the array's items, or none.
    fn items(&self) -> &[Value];
    /// Returns the number as a cost, if it is one.
    fn dollars(&self) -> Option<Cost>;
}

impl LenientJson for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn count(&self) -> u64 {
        self.as_u64().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    /// Ten places drop the noise of the CLI's floating-point sums.
    fn dollars(&self) -> Option<Cost> {
        format!("{:.10}", self.as_f64()?).trim_end_matches('0').trim_end_matches('.').parse().ok()
    }
}

/// Reads counts under the names of input, output, cache reads and cache writes.
pub(super) fn tokens(usage: &Value, names: [&str; 4]) -> Tokens {
    let [input, output, cache_read, cache_write] = names.map(|name| usage[name].count());
    Tokens { input, output, cache_read, cache_write }
}

/// Subtracts `part` from each count, and stops at zero.
pub(super) fn subtract(total: Tokens, part: Tokens) -> Tokens {
    Tokens {
        input: total.input.saturating_sub(part.input),
        output: total.output.saturating_sub(part.output),
        cache_read: total.cache_read.saturating_sub(part.cache_read),
        cache_write: total.cache_write.saturating_sub(part.cache_write),
    }
}

/// Takes the cached tokens out of the input, for a CLI whose input count includes them.
pub(super) fn without_cached(tokens: Tokens) -> Tokens {
    Tokens { input: tokens.input.saturating_sub(tokens.cache_read).saturating_sub(tokens.cache_write), ..tokens }
}
