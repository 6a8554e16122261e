//! Reads one turn's output, in bounded memory.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bytes::Bytes;
use jiff::tz::TimeZone;
use serde_json::Value;
use tempfile::TempDir;

use super::adapters::{Adapter, Format};
use super::learned_prices::LearnedPrices;
use super::login::{Renewal, TurnLogin};
use super::price::Pricing;
use super::report::{Activity, Failure, FailureKind, Report};
use super::stream::{Stream, Tail};
use super::{Conversation, LogFilter};
use crate::error::Result;
use crate::journal::{Cost, Store, Tokens, Usage};

/// A longer line is skipped. Only a tool's output gets that long, and no parser needs it.
const MAX_LINE: usize = 8 * 1024 * 1024;
/// The running total is shown each time that it has grown by this many tokens, or by [`COST_STEP`].
const TOKEN_STEP: u64 = 500_000;
const COST_STEP: Cost = Cost::cents(50);

/// Turns one turn's output into activity to show, and at the end into a [`Report`]. Give it output that is already
/// redacted, since it cuts text short and a cut secret would not be recognised.
pub struct Reader {
    adapter: Option<&'static Adapter>,
    /// `None` where the output is passed through.
    format: Option<Format>,
    pricing: Pricing,
    /// The project's store, which keeps the learned prices.
    store: Store,
    learned_prices: LearnedPrices,
    pub(super) login: TurnLogin,
    /// Names the file to which the CLI writes its token counts, if it writes one.
    pub(super) usage_file: Option<PathBuf>,
    /// Holds the temporary folder of a turn on the host, which lasts as long as the reader.
    pub(super) scratch: Option<TempDir>,
    stream: Stream,
    line: Vec<u8>,
    skipping: bool,
    saw_event: bool,
    shown: Usage,
    stdout: Tail,
    stderr: Tail,
}

impl Reader {
    /// Makes a reader that parses the adapter's format if `parsed` is true, and otherwise passes the output through.
    pub(super) fn new(
        adapter: Option<&'static Adapter>,
        parsed: bool,
        pricing: Pricing,
        store: Store,
        zone: TimeZone,
    ) -> Self {
        Self {
            adapter,
            format: if parsed { adapter.map(|adapter| adapter.format) } else { None },
            pricing,
            learned_prices: LearnedPrices::read(&store),
            store,
            login: TurnLogin::default(),
            usage_file: None,
            scratch: None,
            stream: Stream::new(zone),
            line: Vec::new(),
            skipping: false,
            saw_event: false,
            shown: Usage::default(),
            stdout: Tail::default(),
            stderr: Tail::default(),
        }
    }

    /// Puts the turn in a conversation. `generated_id` is for an agent that names no conversation itself.
    pub(super) fn set_conversation(&mut self, generated_id: Option<String>, resumes: Option<&Conversation>) {
        let counts_all = generated_id.is_none() && self.adapter.is_some_and(|adapter| adapter.counts_conversation);
        if counts_all && let Some(conversation) = resumes {
            self.stream.earlier.extend(conversation.tokens.clone());
        }
        self.stream.conversation = generated_id;
    }

    /// Takes a chunk of stdout, of any size, and returns what there is to show.
    pub fn stdout(&mut self, chunk: Bytes) -> Vec<Activity> {
        if self.format.is_none() {
            self.stdout.push(&chunk);
            return vec![Activity::Raw(chunk)];
        }
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            if !self.skipping && self.line.len() + piece.len() > MAX_LINE {
                self.skipping = true;
                self.line = Vec::new();
                self.stream.notice("skipped a line of output longer than 8 MiB");
            }
            if !self.skipping {
                self.line.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                self.end_line();
                self.note_growth();
            }
        }
        std::mem::take(&mut self.stream.activity)
    }

    /// Returns what the turn has used so far, as far as the CLI has told.
    pub fn usage(&self) -> Usage {
        self.stream.usage(&self.pricing, &self.learned_prices)
    }

    /// Makes the filter through which stdout goes to the log.
    pub fn log_filter(&self) -> LogFilter {
        LogFilter::new(self.adapter.and_then(|adapter| adapter.unlogged))
    }

    /// Returns a command to run beside the agent, for [`Self::tally`], while the CLI keeps its usage out of the stream.
    pub fn tally_command(&self) -> Option<[&str; 5]> {
        Some(["bash", "-c", self.adapter?.tally?.script, "tally", self.stream.session.as_deref()?])
    }

    /// Takes the output of [`Self::tally_command`], and returns what there is to show.
    pub fn tally(&mut self, output: &[u8]) -> Vec<Activity> {
        if let Some(tally) = self.adapter.and_then(|adapter| adapter.tally)
            && let Ok(record) = serde_json::from_slice(output)
        {
            (tally.parse)(&mut self.stream, &record);
        }
        self.note_growth();
        std::mem::take(&mut self.stream.activity)
    }

    /// Takes a chunk of stderr, and returns it without the lines that the CLI prints in every turn.
    pub fn stderr(&mut self, chunk: Bytes) -> Vec<Activity> {
        let noise = self.adapter.map_or(&[][..], |adapter| adapter.noise);
        let is_news = |line: &&[u8]| !noise.iter().any(|start| line.starts_with(start.as_bytes()));
        let chunk = match noise {
            [] => chunk,
            _ => chunk.split_inclusive(|byte| *byte == b'\n').filter(is_news).flatten().copied().collect(),
        };
        self.stderr.push(&chunk);
        vec![Activity::Raw(chunk)]
    }

    /// Returns whether the agent has given its result, and so should exit within moments. This turns false again if it
    /// resumes work.
    pub fn finished(&self) -> bool {
        self.stream.finished
    }

    /// Returns whether the agent is retrying with a key that was refused, which can take minutes and cannot succeed.
    pub fn auth_rejected(&self) -> bool {
        self.stream.refused.is_some() && self.login.is_fixed()
    }

    /// Takes the present content of [`super::Launch::poll`], and saves a token that the agent has refreshed.
    pub fn sync_login(&mut self, content: &[u8]) -> Result<Renewal> {
        self.login.sync(content)
    }

    /// Ends the reading, and reports on the turn. `exit_code` is `None` when wgm or a signal ended the agent. `files`
    /// has those of [`super::Launch::read_back`] that could be read. Call it however the turn ended, or a refreshed
    /// login is lost.
    pub fn finish(mut self, exit_code: Option<i32>, files: &BTreeMap<PathBuf, Vec<u8>>) -> Report {
        self.end_line();
        if matches!(self.format, Some(Format::Events { .. })) {
            self.stream.end_draft();
        }
        self.read_usage_file(files);
        let login_file = self.login.file().and_then(|path| files.get(path));
        let saved = match login_file {
            Some(content) => self.login.sync(content),
            None => Ok(Renewal::default()),
        };
        let failure = self.failure(exit_code).map(|failure| self.login.explain(failure));
        let unsaved = saved.err().map(|error| self.login.unsaved_failure(&error));
        let text = if self.saw_event { &self.stream.final_text } else { &self.stdout };
        let final_text = text.text();
        let turned_away = failure.as_ref().is_some_and(|failure| failure.kind != FailureKind::Other);
        if turned_away && self.saw_event && !self.stream.replied && self.usage().is_nothing() {
            self.spent_nothing();
        }
        // A store that cannot be written is reported by the run's next record.
        let _ = self.stream.revealed_prices.save(&self.store);
        // The request that was in flight is in no count.
        let was_cut_off = !self.stream.finished && (exit_code.is_none() || self.stream.replies.has_unbilled());
        let usage = self.usage();
        let partial = usage.cost.is_some() && was_cut_off && !self.pricing.is_free();
        Report {
            final_text,
            usage: Usage { partial, ..usage },
            failure: unsaved.or(failure),
            conversation: self.stream.conversation.clone().map(|id| self.stream.to_resume(id)),
            turns: self.stream.turns,
            out_of_turns: self.stream.out_of_turns,
        }
    }

    /// Records that the turn used no tokens and cost nothing, which differs from a usage that is unknown.
    pub(super) fn spent_nothing(&mut self) {
        self.stream.set_total(Tokens::default());
        self.stream.cost = Some(Cost::ZERO);
    }

    fn note_growth(&mut self) {
        let amounts = |usage: Usage| (usage.tokens.unwrap_or_default().total(), usage.cost.unwrap_or_default());
        let usage = self.usage();
        let (shown_tokens, shown_cost) = amounts(self.shown);
        let (tokens, cost) = amounts(usage);
        let has_grown = tokens.saturating_sub(shown_tokens) >= TOKEN_STEP || cost >= shown_cost + COST_STEP;
        // The closing total is the report's.
        if has_grown && !self.stream.finished {
            self.shown = usage;
            self.stream.activity.push(Activity::Usage(usage));
        }
    }

    fn end_line(&mut self) {
        self.skipping = false;
        let line = std::mem::take(&mut self.line);
        match self.format {
            _ if line.is_empty() => return,
            Some(Format::Events { parse, .. }) => {
                if let Ok(event @ Value::Object(_)) = serde_json::from_slice(&line) {
                    self.saw_event = true;
                    return parse(&mut self.stream, &event);
                }
            }
            Some(Format::Lines(parse)) => {
                self.saw_event = true;
                parse(&mut self.stream, &String::from_utf8_lossy(&line));
            }
            None => {}
        }
        self.stdout.push(&line);
        self.stream.activity.push(Activity::Raw(line.into()));
    }

    fn read_usage_file(&mut self, files: &BTreeMap<PathBuf, Vec<u8>>) {
        let Some(path) = &self.usage_file else { return };
        let Some(parse) = self.adapter.and_then(|adapter| adapter.usage_file) else { return };
        let content = if self.scratch.is_some() { std::fs::read(path).ok() } else { files.get(path).cloned() };
        if let Some(usage) = content.and_then(|content| serde_json::from_slice(&content).ok()) {
            parse(&mut self.stream, &usage);
        }
    }

    fn failure(&mut self, exit_code: Option<i32>) -> Option<Failure> {
        let refused = if self.auth_rejected() { self.stream.refused.take() } else { None };
        let by_code = exit_code.zip(self.adapter).and_then(|(code, adapter)| (adapter.http_status)(code));
        let reported = refused.or(self.stream.failure.take());
        if let Some(status) = by_code {
            let message = reported.map_or_else(|| self.last_output_line(), |failure| failure.message);
            return Some(Failure::classify(Some(status), &message));
        }
        let closes = self.saw_event && matches!(self.format, Some(Format::Events { closes: true, .. }));
        reported.or_else(|| match exit_code {
            _ if self.stream.out_of_turns => None,
            Some(0) | None if self.stream.finished => None,
            Some(0) if closes => Some(Failure::other("the agent exited without giving a result")),
            Some(0) => None,
            None => Some(Failure::other("the agent was ended before it finished")),
            Some(code) => {
                let words = self.last_output_line();
                if self.adapter.is_some_and(|it| it.error_prefixes.iter().any(|start| words.starts_with(start))) {
                    return Some(Failure::classify(None, &words));
                }
                let colon = if words.is_empty() { "" } else { ": " };
                Some(Failure::other(&format!("the agent exited with status {code}{colon}{words}")))
            }
        })
    }

    /// Returns the last line of stderr, or else of stdout.
    fn last_output_line(&self) -> String {
        let last = |tail: &Tail| tail.text().lines().rfind(|line| !line.trim().is_empty()).map(str::to_owned);
        last(&self.stderr).or_else(|| last(&self.stdout)).unwrap_or_default()
    }
}
