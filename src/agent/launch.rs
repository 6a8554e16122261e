//! Everything that one turn needs in order to start.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use rustix::process::Signal;

use super::adapters::{Call, PROMPT_FILE, Setup, USAGE_FILE};
use super::resolve::Kind;
use super::{Agent, Reader, Thread};
use crate::error::{Context, Result};
use crate::journal::{Cost, Store};
use crate::sandbox::egress::{Credential, HostRule};
use crate::sandbox::{Mount, Secret};
use crate::workspace::write_atomic;

/// Says what an agent may do. In the sandbox the mounts enforce it, and on the host the CLI's own flags do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    ReadOnly,
    /// The agent may edit files, but is not meant to run commands.
    Edit,
    Full,
}

/// Says where a turn runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Host,
    /// The turn runs in a container. `root` says that the uid there is 0.
    Sandbox {
        root: bool,
    },
}

/// Describes one turn that the caller wants an agent to take.
#[derive(Clone, Copy, Debug)]
pub struct Turn<'a> {
    pub tier: Tier,
    pub place: Place,
    pub prompt: &'a str,
    /// Holds the dollars that are left, for a CLI that can stop itself in the middle of a turn.
    pub budget: Option<Cost>,
}

/// Holds all that the caller needs to start a turn and to read its output. It holds secrets, so it has no `Debug`. On
/// the host, the fields from `files` to `credentials` are empty.
pub struct Launch {
    pub argv: Vec<String>,
    /// Holds the variables to add to the place's own. Those of `credentials` are already here.
    pub env: BTreeMap<String, String>,
    /// Holds the bytes to write to the agent's stdin before closing it.
    pub stdin: Vec<u8>,
    /// Holds the files to write first, with their folders, for the owner alone. The paths are absolute, under the
    /// sandbox's home. A file that starts with `#!` is executable.
    pub files: BTreeMap<PathBuf, Vec<u8>>,
    /// Lists the files to read for [`Reader::finish`], however the turn ended. None is useful past 1 MiB.
    pub read_back: Vec<PathBuf>,
    /// Names a login file to read every second or so for [`Reader::sync_login`], so that a killed turn loses no
    /// refreshed token.
    pub poll: Option<PathBuf>,
    /// Lists the hosts that the agent must be allowed to reach.
    pub hosts: Vec<HostRule>,
    /// Holds the keys that stay on the host, for the gateway to use.
    pub credentials: Vec<Credential>,
    /// Lists the values to redact from the output.
    pub secrets: Vec<Secret>,
    /// Asks the agent to stop. Claude Code reports what it has spent only after SIGINT.
    pub stop_signal: Signal,
    pub reader: Reader,
}

impl Agent {
    /// Builds the command line alone, for a dry run. It reads no login and writes nothing.
    pub fn command(&self, turn: &Turn) -> Result<Vec<String>> {
        self.argv(turn, &self.call(turn, &sandbox_scratch()))
    }

    /// Returns the program that must be on the place's `PATH`. It is `None` for a script, since only a shell can tell.
    pub fn program(&self, place: Place) -> Option<String> {
        let argv = self.command(&Turn { tier: Tier::Full, place, prompt: "", budget: None }).ok()?;
        if matches!(&self.kind, Kind::Command(typed, _) if typed.is_script()) {
            return None;
        }
        argv.into_iter().next()
    }

    /// Prepares a turn that is part of no conversation. Call it afresh for every attempt, since it reads the login. It
    /// may wait up to 30 seconds for another run that is refreshing the same login.
    pub async fn launch(&self, turn: &Turn<'_>) -> Result<Launch> {
        self.launch_in(turn, None).await
    }

    /// Prepares a turn, like [`Self::launch`]. With a thread, the turn's container needs [`Self::conversation_mounts`],
    /// and its report has a conversation.
    pub async fn launch_in(&self, turn: &Turn<'_>, thread: Option<Thread<'_>>) -> Result<Launch> {
        let sandboxed = turn.place != Place::Host;
        let mut login = self.find_login(turn.place).await?;
        login.require(self, turn.place)?;
        let staged = login.stage(&self.host).await?;

        let adapter = self.adapter();
        let named = if self.is_adapter() { adapter } else { None };
        let on_disk = !sandboxed && named.is_some_and(|adapter| adapter.prompt_in_file || adapter.usage_file.is_some());
        let temp = if on_disk { Some(tempfile::tempdir().context(|| "cannot make a temporary folder")?) } else { None };
        let scratch = temp.as_ref().map_or_else(sandbox_scratch, |temp| temp.path().to_owned());
        let gateways = &login.gateways;
        let subscription = staged.is_some();
        let call = Call { gateways, subscription, thread, ..self.call(turn, &scratch) };

        let mut setup = Setup { env: self.tuning.env.clone(), files: BTreeMap::new() };
        setup.env.append(&mut login.env);
        let generated_id = thread.and_then(|thread| self.generated_id(&thread));
        if let Some(thread) = &thread
            && let Some(id) = &generated_id
        {
            setup.env.extend(thread.variables(id, sandboxed));
        }
        if let Some(adapter) = adapter {
            (adapter.setup)(&call, &mut setup);
        }
        let argv = self.argv(turn, &call)?;
        let prompt = turn.prompt.as_bytes().to_vec();
        let stdin = match &self.kind {
            Kind::Named(adapter) if adapter.prompt_in_file => {
                setup.files.insert(scratch.join(PROMPT_FILE), prompt);
                Vec::new()
            }
            Kind::Command(..) if !self.options.prompt_stdin => Vec::new(),
            Kind::Mock(mock) => mock.stdin(),
            _ => prompt,
        };
        let writes_usage = named.is_some_and(|adapter| adapter.usage_file.is_some());
        let usage_file = if writes_usage { Some(scratch.join(USAGE_FILE)) } else { None };
        if let Some(path) = &usage_file {
            // Writing the file also makes its folder, which the CLI expects to find.
            setup.files.insert(path.clone(), Vec::new());
        }
        let mut poll = None;
        if let Some((path, content)) = staged {
            poll = Some(path.clone());
            setup.files.insert(path, content);
        }

        let mut hosts = std::mem::take(&mut login.hosts);
        if sandboxed {
            if let Some(local) = &self.local {
                hosts.push(local.rule.clone());
            }
        } else {
            for (path, content) in std::mem::take(&mut setup.files) {
                // An adapter's other files are the CLI's configuration, and on the host that is the user's own.
                if temp.is_some() && path.starts_with(&scratch) {
                    write_atomic(&path, &content)?;
                    if content.starts_with(b"#!") {
                        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o700))
                            .context(|| format!("cannot make {} executable", path.display()))?;
                    }
                }
            }
        }
        let zone = if sandboxed { TimeZone::UTC } else { TimeZone::system() };
        let mut reader = Reader::new(adapter, self.parsed().is_some(), self.pricing(), Store::of(&self.host), zone);
        if let Some(thread) = thread {
            reader.set_conversation(generated_id, thread.resumes);
        }
        if self.is_mock() {
            reader.spent_nothing();
        }
        let read_back = if sandboxed { poll.iter().chain(&usage_file).cloned().collect() } else { Vec::new() };
        reader.login = login.turn;
        reader.usage_file = usage_file;
        reader.scratch = temp;
        Ok(Launch {
            argv,
            env: setup.env,
            stdin,
            files: setup.files,
            read_back,
            poll,
            hosts,
            credentials: login.gateways.into_iter().map(|gateway| gateway.credential).collect(),
            secrets: login.secrets,
            stop_signal: adapter.map_or(Signal::TERM, |adapter| adapter.stop_signal),
            reader,
        })
    }

    fn call<'a>(&'a self, turn: &Turn, scratch: &'a Path) -> Call<'a> {
        let is_typed = matches!(self.kind, Kind::Command(..));
        let role = self.tier(turn.tier);
        Call {
            role,
            // A CLI's own restrictions leak, and Codex's do not work in a container at all.
            tier: if turn.place == Place::Host && !is_typed { role } else { Tier::Full },
            place: turn.place,
            model: self.model(),
            tuning: &self.tuning,
            thread: None,
            local: self.local.as_ref(),
            budget: turn.budget,
            scratch,
            gateways: &[],
            subscription: false,
            host: &self.host,
        }
    }

    fn argv(&self, turn: &Turn, call: &Call) -> Result<Vec<String>> {
        match &self.kind {
            Kind::Named(adapter) => {
                let mut argv = vec![adapter.program.to_owned()];
                argv.extend((adapter.arguments)(call));
                argv.extend(self.tuning.words(adapter, call.tier));
                if let Some(word) = adapter.resume
                    && let Some(earlier) = call.resumes()
                {
                    argv.push(word.to_owned());
                    argv.push(earlier.id.clone());
                }
                if let Some(word) = adapter.last_word {
                    argv.push(word.to_owned());
                }
                Ok(argv)
            }
            Kind::Command(typed, adapter) => {
                let on_path = turn.place != Place::Host && adapter.is_some() && !typed.is_in(&self.host.cwd);
                let prompt = if self.options.prompt_stdin { None } else { Some(turn.prompt) };
                typed.command(prompt, on_path)
            }
            Kind::Mock(mock) => Ok(mock.argv()),
        }
    }
}

fn sandbox_scratch() -> PathBuf {
    Path::new(Mount::HOME).join(".wgm-turn")
}
