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
use super::local::LocalModel;
use super::login::{Gateway, Key, LoginFile};
use super::stream::Stream;
use super::tuning::CliOption;
use super::{Conversation, Place, Thread, Tier, Tuning};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::Cost;
use crate::sandbox::Mount;

/// Lists every adapter, in the order in which their programs are looked for on `PATH`.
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

/// Names the file in [`Call::scratch`] that holds the prompt, for a CLI that does not read stdin.
pub(super) const PROMPT_FILE: &str = "prompt.md";
/// Names the file in [`Call::scratch`] to which a CLI writes its token counts.
pub(super) const USAGE_FILE: &str = "usage.json";

/// Describes one agent CLI: how to install it, start it, log it in and read its output.
pub(super) struct Adapter {
    /// Names the adapter as the user writes it, as in `--agent claude`.
    pub name: &'static str,
    /// Names the executable that is looked for on `PATH`.
    pub program: &'static str,
    /// Is true if the adapter was written from documentation, and has never been run against the CLI.
    pub untested: bool,
    /// Says how to install the CLI in the sandbox.
    pub package: Package,

    /// Builds the arguments that follow the program, without the user's options.
    pub arguments: fn(&Call) -> Vec<String>,
    /// Lists the options that the CLI supports, each with the flag that its value is appended to.
    pub flags: &'static [(CliOption, &'static str)],
    /// Is true if the CLI accepts `id[key=value,…]` as a model.
    pub model_takes_parameters: bool,
    /// Holds an argument that must follow every flag.
    pub last_word: Option<&'static str>,
    /// Adds the CLI's variables and configuration files. It also runs for a command that is given in full.
    pub setup: fn(&Call, &mut Setup),
    /// Is true if the CLI reads the prompt from [`PROMPT_FILE`], and not from stdin.
    pub prompt_in_file: bool,
    /// Asks the CLI to stop when it is sent.
    pub stop_signal: Signal,
    /// Lists the files and folders that the CLI leaves in the project, which are not the agent's work.
    pub litter: &'static [&'static str],

    /// Holds the argument that precedes the id of a conversation to resume. It is `None` for a CLI that has no ids.
    pub resume: Option<&'static str>,
    /// Names the folder under the home directory that holds the CLI's conversations. It must hold no login.
    pub transcripts: Option<&'static str>,
    /// Is true if every token count that the CLI gives covers the whole conversation.
    pub counts_conversation: bool,

    /// Says how to parse the CLI's stdout.
    pub format: Format,
    /// Lists the arguments that make a command given in full print `format`. If the list is empty, none is needed.
    pub stream_words: &'static [&'static str],
    /// Says whether the CLI reports dollars as well as tokens.
    pub reports: Reports,
    /// Parses [`USAGE_FILE`], for a CLI that writes one.
    pub usage_file: Option<fn(&mut Stream, &Value)>,
    /// Says how to ask for a turn's usage, for a CLI that does not stream it.
    pub tally: Option<Tally>,
    /// Maps an exit code to the HTTP status that it stands for.
    pub http_status: fn(i32) -> Option<u64>,
    /// Lists how the CLI's own errors start when it prints them as plain text.
    pub error_prefixes: &'static [&'static str],
    /// Lists the prefixes of the lines that the CLI prints on stderr in every turn, and that only the log needs.
    pub noise: &'static [&'static str],
    /// Holds the prefix of the stdout lines that carry a message in pieces. They stay out of the log, since a secret
    /// that is split between two of them cannot be redacted.
    pub unlogged: Option<&'static str>,

    /// Lists the API keys that the CLI accepts, best first.
    pub keys: &'static [Key],
    /// Is true if the CLI talks to whichever provider the model's prefix names. It then takes all of `keys`, and not
    /// just the first.
    pub any_provider: bool,
    /// Is true if a model must be written as `PROVIDER/MODEL`.
    pub needs_prefix: bool,
    /// Describes the file in which the CLI keeps a subscription's login.
    pub login_file: Option<LoginFile>,
    /// Holds the command that prints a long-lived token, and the variable among `keys` that takes it.
    pub token_command: Option<(&'static [&'static str], &'static str)>,
    /// Lists the prefixes of variables that give the CLI some other login, if the user passes them into the sandbox.
    pub other_logins: &'static [&'static str],
    /// Lists the hosts that the CLI must reach when its login does not go through the gateway.
    pub hosts: &'static [&'static str],
    /// Tells the user how to log in, as a full sentence.
    pub login_hint: &'static str,
}

impl Adapter {
    /// Holds the values that most CLIs have in common.
    const DEFAULTS: Self = Self {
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

    /// Returns the CLI's flag for an option, or `None` if it does not support that option.
    pub fn flag(&self, cli_option: CliOption) -> Option<&'static str> {
        self.flags.iter().find(|(known, _)| *known == cli_option).map(|(_, flag)| *flag)
    }
}

/// Says what a CLI prints on stdout, and holds the parser for it.
#[derive(Clone, Copy)]
pub(super) enum Format {
    /// Each line is a JSON object. `closes` says that every run which succeeds ends with a final event.
    Events { parse: fn(&mut Stream, &Value), closes: bool },
    /// Each line is plain text.
    Lines(fn(&mut Stream, &str)),
}

/// Says how to learn what a turn has used so far, from a CLI whose stream tells that only after a success.
#[derive(Clone, Copy)]
pub(super) struct Tally {
    /// Holds a bash script that prints one JSON object. `$1` is [`Stream::session`].
    pub script: &'static str,
    /// Records the usage in that object.
    pub parse: fn(&mut Stream, &Value),
}

/// Says what a CLI reports about its spending.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reports {
    Tokens,
    /// The CLI reports dollars as well as tokens.
    Cost,
}

/// Describes one turn to an adapter, which builds the command and its setup from it.
pub(super) struct Call<'a> {
    /// Says what the agent may do in this turn.
    pub role: Tier,
    /// Says what the CLI's own flags must enforce. It is `Full` in the sandbox, where the mounts enforce `role`.
    pub tier: Tier,
    pub place: Place,
    pub model: Option<&'a str>,
    pub tuning: &'a Tuning,
    /// Places the turn in a conversation, if it is part of one.
    pub thread: Option<Thread<'a>>,
    /// Is set if a local server provides the model.
    pub local: Option<&'a LocalModel>,
    /// Holds the dollars that are left to spend.
    pub budget: Option<Cost>,
    /// Names a folder outside the project, for this turn alone.
    pub scratch: &'a Path,
    /// Lists the providers that the agent reaches through wgm's gateway.
    pub gateways: &'a [Gateway],
    /// Is true if the sandbox gets a copy of the login file.
    pub subscription: bool,
    pub host: &'a Host,
}

impl Call<'_> {
    fn sandboxed(&self) -> bool {
        self.place != Place::Host
    }

    /// Returns the conversation that this turn continues, if any.
    pub fn resumes(&self) -> Option<&Conversation> {
        self.thread?.resumes
    }

    /// Returns `flag`, which approves every tool, or nothing if the user has turned that off.
    fn approval_flag(&self, flag: &'static str) -> &'static str {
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

/// Collects the variables and the files that a turn starts with.
pub(super) struct Setup {
    pub env: BTreeMap<String, String>,
    /// Maps each absolute path to the content to write there.
    pub files: BTreeMap<PathBuf, Vec<u8>>,
}

impl Setup {
    fn set(&mut self, name: &str, value: impl ToString) {
        self.env.insert(name.to_owned(), value.to_string());
    }

    /// Copies variables from the host. It is for those that hold no secret, and that the user expects in the sandbox
    /// too.
    fn carry_over(&mut self, host: &Host, names: &[&str]) {
        for name in names {
            if let Some(value) = host.var(name) {
                self.set(name, value);
            }
        }
    }

    /// Adds a file under the sandbox's home. It is not written for a turn on the host.
    fn home_file(&mut self, path: &str, content: impl ToString) {
        self.files.insert(Path::new(Mount::HOME).join(path), content.to_string().into_bytes());
    }
}

/// Finds an adapter by its name or its program, ignoring case.
pub(super) fn named(name: &str) -> Result<&'static Adapter> {
    let name = name.trim();
    let is_it = |adapter: &&Adapter| [adapter.name, adapter.program].iter().any(|it| it.eq_ignore_ascii_case(name));
    ALL.iter().copied().find(is_it).ok_or_else(|| {
        Error::config(format!("there is no adapter named {name:?}"))
            .hint(format!("Use one of {}, or give a command.", names()))
    })
}

/// Returns the first adapter whose program is on `PATH`.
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
