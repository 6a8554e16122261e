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

/// What a role may do. In the sandbox the mounts enforce it, and on the host the CLI's own flags do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    ReadOnly,
    Edit,
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Host,
    /// `root` says that the uid in the container is 0.
    Sandbox {
        root: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Turn<'a> {
    pub tier: Tier,
    pub place: Place,
    pub prompt: &'a str,
    /// The dollars that are left, for a CLI that can stop itself in the middle of a turn.
    pub budget: Option<Cost>,
}

/// Holds secrets, so it has no `Debug`. On the host, the fields from `files` to `credentials` are empty.
pub struct Launch {
    pub argv: Vec<String>,
    /// To add to the place's own environment. The variables of `credentials` are already here.
    pub env: BTreeMap<String, String>,
    /// To write, and then close.
    pub stdin: Vec<u8>,
    /// To write first, with their folders, for the owner alone. The paths are absolute, under the sandbox's home.
    /// One that starts with `#!` is executable.
    pub files: BTreeMap<PathBuf, Vec<u8>>,
    /// To read after the turn however it ended, for [`Reader::finish`]. None is useful past 1 MiB.
    pub read_back: Vec<PathBuf>,
    /// A login to read every second or so, for [`Reader::sync_login`], so that a killed turn loses no refreshed token.
    pub poll: Option<PathBuf>,
    pub hosts: Vec<HostRule>,
    pub credentials: Vec<Credential>,
    /// To redact from the output.
    pub secrets: Vec<Secret>,
    /// Asks the agent to stop. Claude Code reports what it has spent only after SIGINT.
    pub stop_signal: Signal,
    pub reader: Reader,
}

impl Agent {
    /// The command alone, for a dry run. It reads no login and writes nothing.
    pub fn command(&self, turn: &Turn) -> Result<Vec<String>> {
        self.argv(turn, &self.call(turn, &sandbox_scratch()))
    }

    /// What must be on the place's `PATH`. Only a shell can tell that for a script.
    pub fn program(&self, place: Place) -> Option<String> {
        let argv = self.command(&Turn { tier: Tier::Full, place, prompt: "", budget: None }).ok()?;
        argv.into_iter().next().filter(|_| !matches!(&self.kind, Kind::Typed(typed, _) if typed.is_script()))
    }

    /// Call it afresh for every attempt, since it reads the login. It may wait up to 30 seconds for another run that
    /// is refreshing the same login.
    pub async fn launch(&self, turn: &Turn<'_>) -> Result<Launch> {
        self.launch_in(turn, None).await
    }

    /// With a thread, the turn's container needs [`Self::conversation_mounts`], and its report has a conversation.
    pub async fn launch_in(&self, turn: &Turn<'_>, thread: Option<Thread<'_>>) -> Result<Launch> {
        let sandboxed = turn.place != Place::Host;
        let mut login = self.find_login(turn.place).await?;
        login.require(self, turn.place)?;
        let staged = login.stage(&self.host).await?;

        let adapter = self.adapter();
        let named = adapter.filter(|_| matches!(self.kind, Kind::Named(_)));
        let on_disk = !sandboxed && named.is_some_and(|adapter| adapter.prompt_in_file || adapter.usage_file.is_some());
        let temp = on_disk.then(tempfile::tempdir).transpose().context(|| "cannot make a temporary folder")?;
        let scratch = temp.as_ref().map_or_else(sandbox_scratch, |temp| temp.path().to_owned());
        let (gateways, subscription) = (&login.gateways, staged.is_some());
        let call = Call { gateways, subscription, thread, ..self.call(turn, &scratch) };

        let mut setup = Setup { env: self.tuning.env.clone(), files: BTreeMap::new() };
        setup.env.append(&mut login.env);
        let made_up_id = thread.and_then(|thread| self.made_up_id(&thread));
        setup.env.extend(thread.iter().zip(&made_up_id).flat_map(|(thread, id)| thread.variables(id, sandboxed)));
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
            Kind::Typed(..) if !self.options.prompt_stdin => Vec::new(),
            Kind::Mock(mock) => mock.stdin(),
            _ => prompt,
        };
        let usage_file = named.and_then(|adapter| adapter.usage_file).map(|_| scratch.join(USAGE_FILE));
        // Writing the file also makes its folder, which the CLI expects to find.
        setup.files.extend(usage_file.clone().map(|path| (path, Vec::new())));
        let poll = staged.as_ref().map(|(path, _)| path.clone());
        setup.files.extend(staged);

        let mut hosts = std::mem::take(&mut login.hosts);
        if sandboxed {
            hosts.extend(self.local.iter().map(|local| local.rule.clone()));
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
            reader.converse(made_up_id, thread.resumes);
        }
        if self.is_mock() {
            reader.spent_nothing();
        }
        let read_back = poll.iter().chain(&usage_file).filter(|_| sandboxed).cloned().collect();
        (reader.login, reader.usage_file, reader.scratch) = (login.turn, usage_file, temp);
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
        let is_typed = matches!(self.kind, Kind::Typed(..));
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
                let resume = adapter.resume.zip(call.resumes()).map(|(word, earlier)| [word, &earlier.id]);
                let last = resume.into_iter().flatten().chain(adapter.last_word).map(str::to_owned).collect();
                let (own, tuned) = ((adapter.arguments)(call), self.tuning.words(adapter, call.tier));
                Ok([vec![adapter.program.to_owned()], own, tuned, last].concat())
            }
            Kind::Typed(typed, adapter) => {
                let on_path = turn.place != Place::Host && adapter.is_some() && !typed.is_in(&self.host.cwd);
                typed.command((!self.options.prompt_stdin).then_some(turn.prompt), on_path)
            }
            Kind::Mock(mock) => Ok(mock.argv()),
        }
    }
}

fn sandbox_scratch() -> PathBuf {
    Path::new(Mount::HOME).join(".wgm-turn")
}
