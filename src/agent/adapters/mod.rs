//! One file for each CLI: a description of it, a function that builds its command and one that parses its output.

mod aider;
mod claude;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod grok;
mod opencode;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde_json::Value;

use super::install::Package;
use super::local::Local;
use super::login::{Gateway, Key, LoginFile};
use super::stream::Stream;
use super::tuning::Knob;
use super::{Conversation, Place, Thread, Tier, Tuning};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::Cost;
use crate::sandbox::Mount;

/// In the order in which they are looked for on `PATH`.
pub(super) const ALL: &[&Adapter] = &[
    &claude::ADAPTER,
    &codex::ADAPTER,
    &opencode::ADAPTER,
    &gemini::ADAPTER,
    &copilot::ADAPTER,
    &aider::ADAPTER,
    &cursor::ADAPTER,
    &grok::ADAPTER,
];

/// Files in [`Call::scratch`].
pub(super) const PROMPT_FILE: &str = "prompt.md";
pub(super) const USAGE_FILE: &str = "usage.json";

pub(super) struct Adapter {
    pub name: &'static str,
    pub program: &'static str,
    pub untested: bool,
    pub package: Package,

    /// The words after the program.
    pub arguments: fn(&Call) -> Vec<String>,
    /// What each setting's value is joined to.
    pub flags: &'static [(Knob, &'static str)],
    /// It reads `id[key=value,…]` as a model.
    pub model_takes_parameters: bool,
    /// Follows every flag.
    pub last_word: Option<&'static str>,
    /// The variables and the configuration, which a command given in full gets too.
    pub setup: fn(&Call, &mut Setup),
    /// The prompt is in [`PROMPT_FILE`], not on stdin.
    pub prompt_in_file: bool,
    pub stop_signal: Signal,
    pub litter: &'static [&'static str],

    /// The word before the id of a conversation to resume. `None` for a CLI that has no ids.
    pub resume: Option<&'static str>,
    /// The folder in the home that has its conversations, and no login.
    pub transcripts: Option<&'static str>,
    /// Every count that it gives covers the whole conversation.
    pub counts_conversation: bool,

    pub format: Format,
    /// A command given in full has this format if it has one of these words, or if there are none.
    pub stream_words: &'static [&'static str],
    pub reports: Reports,
    /// Parses [`USAGE_FILE`].
    pub usage_file: Option<fn(&mut Stream, &Value)>,
    pub tally: Option<Tally>,
    /// The HTTP status that an exit code stands for.
    pub http_status: fn(i32) -> Option<u64>,
    /// How the CLI's own errors start when it prints them as plain text.
    pub error_prefixes: &'static [&'static str],
    /// How the lines on stderr start that it prints in every turn, and that only the log needs.
    pub noise: &'static [&'static str],
    /// How the lines on stdout start that hold a message in pieces. They stay out of the log, since a secret that is
    /// split between two of them cannot be redacted.
    pub unlogged: Option<&'static str>,

    /// The keys that it takes, best first.
    pub keys: &'static [Key],
    /// It talks to whichever provider the model's prefix names, so it takes all of `keys` and not just the first.
    pub any_provider: bool,
    pub needs_prefix: bool,
    pub login_file: Option<LoginFile>,
    /// The command that prints a long-lived token, and the variable among `keys` that takes it.
    pub token_command: Option<(&'static [&'static str], &'static str)>,
    /// How the names of variables start that, passed into the sandbox by the user, give it some other login.
    pub other_logins: &'static [&'static str],
    /// What it must reach when its login does not go through the gateway.
    pub hosts: &'static [&'static str],
    /// How to log in, as a full sentence.
    pub login_hint: &'static str,
}

impl Adapter {
    /// What most CLIs have in common.
    const USUAL: Self = Self {
        name: "",
        program: "",
        untested: false,
        package: Package::Recipe(""),
        arguments: |_| Vec::new(),
        flags: &[],
        model_takes_parameters: false,
        last_word: None,
        setup: |_, _| {},
        prompt_in_file: false,
        stop_signal: Signal::TERM,
        litter: &[],
        resume: None,
        transcripts: None,
        counts_conversation: false,
        format: Format::Lines(|_, _| {}),
        stream_words: &[],
        reports: Reports::Tokens,
        usage_file: None,
        tally: None,
        http_status: |_| None,
        error_prefixes: &[],
        noise: &[],
        unlogged: None,
        keys: &[],
        any_provider: false,
        needs_prefix: false,
        login_file: None,
        token_command: None,
        other_logins: &[],
        hosts: &[],
        login_hint: "",
    };

    pub fn flag(&self, knob: Knob) -> Option<&'static str> {
        self.flags.iter().find(|(known, _)| *known == knob).map(|(_, flag)| *flag)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Format {
    /// A JSON object on each line. `closes` says that every run which succeeds ends with a final event.
    Events {
        parse: fn(&mut Stream, &Value),
        closes: bool,
    },
    Lines(fn(&mut Stream, &str)),
}

/// How to learn what a turn has used so far, from a CLI whose stream tells only after a success.
#[derive(Clone, Copy)]
pub(super) struct Tally {
    /// Bash that prints one JSON object. `$1` is [`Stream::session`].
    pub script: &'static str,
    pub parse: fn(&mut Stream, &Value),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reports {
    Tokens,
    /// Tokens, and dollars too.
    Cost,
}

/// One turn, as an adapter sees it.
pub(super) struct Call<'a> {
    /// What the role may do.
    pub role: Tier,
    /// What the CLI's own flags must enforce.
    pub tier: Tier,
    pub place: Place,
    pub model: Option<&'a str>,
    pub tuning: &'a Tuning,
    pub thread: Option<Thread<'a>>,
    pub local: Option<&'a Local>,
    pub budget: Option<Cost>,
    /// A folder outside the project, for this turn alone.
    pub scratch: &'a Path,
    pub gateways: &'a [Gateway],
    /// The login file is staged.
    pub subscription: bool,
    pub host: &'a Host,
}

impl Call<'_> {
    fn sandboxed(&self) -> bool {
        self.place != Place::Host
    }

    pub fn resumes(&self) -> Option<&Conversation> {
        self.thread?.resumes
    }

    /// The CLI's flag that approves every tool, unless the user has turned that off.
    fn approving(&self, flag: &'static str) -> &'static str {
        if self.tuning.approves_all() { flag } else { "" }
    }

    /// Splits each part at its spaces, and adds the model.
    fn words(&self, parts: &[&str]) -> Vec<String> {
        let model = self.model.into_iter().flat_map(|model| ["--model", model]);
        parts.iter().flat_map(|part| part.split_whitespace()).chain(model).map(str::to_owned).collect()
    }

    fn scratch_flag(&self, flag: &str, file: &str) -> [String; 2] {
        [flag.to_owned(), self.scratch.join(file).to_string_lossy().into_owned()]
    }
}

pub(super) struct Setup {
    pub env: BTreeMap<String, String>,
    pub files: BTreeMap<PathBuf, Vec<u8>>,
}

impl Setup {
    fn set(&mut self, name: &str, value: impl ToString) {
        self.env.insert(name.to_owned(), value.to_string());
    }

    /// Settings that hold no secret, and that the user expects to apply in the sandbox too.
    fn carry_over(&mut self, host: &Host, names: &[&str]) {
        self.env.extend(names.iter().filter_map(|name| Some((name.to_string(), host.var(name)?.to_owned()))));
    }

    /// A file in the sandbox's home. It is not written for a turn on the host.
    fn home_file(&mut self, path: &str, content: impl ToString) {
        self.files.insert(Path::new(Mount::HOME).join(path), content.to_string().into_bytes());
    }
}

pub(super) fn named(name: &str) -> Result<&'static Adapter> {
    let name = name.trim();
    let is_it = |adapter: &&Adapter| [adapter.name, adapter.program].iter().any(|it| it.eq_ignore_ascii_case(name));
    ALL.iter().copied().find(is_it).ok_or_else(|| {
        Error::config(format!("there is no adapter named {name:?}"))
            .hint(format!("Use one of {}, or give a command.", names()))
    })
}

pub(super) fn find(host: &Host) -> Result<&'static Adapter> {
    ALL.iter().copied().find(|adapter| host.which(adapter.program).is_some()).ok_or_else(|| {
        Error::config("no agent is named, and none is on PATH")
            .hint(format!("Install one of {}.", names()))
            .hint("Or name an agent with --agent or WGM_AGENT, or give its command after `--`.")
    })
}

fn names() -> String {
    ALL.iter().map(|adapter| adapter.name).collect::<Vec<_>>().join(", ")
}
