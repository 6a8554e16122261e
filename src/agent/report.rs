//! What an agent did, as values: while it runs, and once it has ended.

use std::fmt;

use bytes::Bytes;
use jiff::Timestamp;

use super::Conversation;
use crate::journal::Usage;

/// Holds something to show while the agent runs. All text is the agent's own, and may hold control characters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Activity {
    /// The agent printed output that has no structure.
    Raw(Bytes),
    /// The model wrote a whole message.
    Text(String),
    /// The model called a tool. `detail` is one short line: the command, the path or the pattern.
    Tool { name: String, detail: String },
    /// The CLI gave a warning, such as of a retry.
    Notice(String),
    /// The turn's total has grown by a good deal, and is now this.
    Usage(Usage),
}

/// Says how a turn ended, and what it used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// Holds the last message, or the end of stdout where the output has no structure. It has at most 256 KiB.
    pub final_text: String,
    /// Counts this turn alone, even in a conversation.
    pub usage: Usage,
    pub failure: Option<Failure>,
    /// Lets a later turn resume. It is `None` where the CLI named no conversation, as when it could not find the one
    /// that it was to resume.
    pub conversation: Option<Conversation>,
    /// Counts the calls of the model, where the CLI reports them.
    pub turns: Option<u64>,
    /// Is true if the agent stopped at [`super::Tuning::max_turns`], which is no failure.
    pub out_of_turns: bool,
}

/// Says why a turn failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub kind: FailureKind,
    /// Holds one short line, in the CLI's words where it gave any.
    pub message: String,
}

/// Sorts failures by what can be done about them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The login is missing or was refused. `fix` is the next step, as a full sentence.
    BadLogin { fix: String },
    /// The provider's usage limit was reached. A plain rate limit has no reset time.
    UsageLimit { resets_at: Option<Timestamp> },
    /// The account has run out of credit.
    NoCredit,
    /// The cause is none of the above, and another attempt may succeed.
    Other,
}

const NO_CREDIT: &[&str] =
    &["credit balance is too low", "insufficient_quota", "insufficient credits", "plan and billing"];
const BAD_LOGIN: &[&str] = &[
    "401 unauthorized",
    "api key not valid",
    "invalid api key",
    "authenticationerror",
    "authentication required",
    "not logged in",
    "not signed in",
    "invalid_grant",
    "could not be refreshed",
];
const LIMITED: &[&str] = &["429 too many requests", "ratelimiterror", "usage limit", "you've hit your"];

impl Failure {
    /// Makes a failure, with its message cut to one safe line.
    pub(super) fn new(kind: FailureKind, message: &str) -> Self {
        Self { kind, message: one_line(message) }
    }

    /// Makes a failure after which another attempt may succeed.
    pub(super) fn other(message: &str) -> Self {
        Self::new(FailureKind::Other, message)
    }

    /// Works out the kind of a failure from its HTTP status and its message. Use it only for what a CLI gave as its own
    /// error, never for what the model wrote. A status outranks the wording, except that providers report a lack of
    /// credit under 400 and 429 too.
    pub(super) fn classify(status: Option<u64>, message: &str) -> Self {
        let lower = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let kind = match status {
            // Google words a limit on requests like a lack of credit, and then says when to come back.
            _ if status == Some(402) || says(NO_CREDIT) && !lower.contains("retry in") => FailureKind::NoCredit,
            Some(401) => FailureKind::BadLogin { fix: String::new() },
            Some(429) => FailureKind::UsageLimit { resets_at: None },
            None | Some(400 | 403) if says(BAD_LOGIN) => FailureKind::BadLogin { fix: String::new() },
            None if says(LIMITED) => FailureKind::UsageLimit { resets_at: None },
            _ => FailureKind::Other,
        };
        Self::new(kind, message)
    }

    /// Sets the reset time of a usage limit, and leaves any other failure as it is.
    pub(super) fn resetting_at(mut self, time: Option<Timestamp>) -> Self {
        if let FailureKind::UsageLimit { resets_at } = &mut self.kind {
            *resets_at = time;
        }
        self
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Makes text safe and short enough for one line of a terminal or a ledger.
pub(super) fn one_line(text: &str) -> String {
    crate::text::one_line(text, 400)
}
