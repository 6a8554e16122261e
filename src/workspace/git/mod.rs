//! The one place where git is spawned.

pub mod settings;

use std::ffi::{OsStr, OsString};
use std::io::{self, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::Arc;

use self::settings::Setting;
use super::bounded::{MAX_BYTES, read_all};
use crate::error::{Context, DiskFault, Error, Result};
use crate::host::Host;

/// Of git's own variables only these are passed on. The others would point it at another repository or index.
const KEPT: [&str; 5] = ["GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_", "GIT_EXEC_PATH", "GIT_CEILING_DIRECTORIES"];

/// `GIT_CONFIG_GLOBAL` came with 2.32, and `rev-list --no-commit-header` with 2.33.
const OLDEST: [u32; 2] = [2, 33];

/// The hook events that wgm's commands can raise, other than those of `git commit`.
const HOOK_EVENTS: [&str; 5] =
    ["post-checkout", "post-index-change", "post-merge", "pre-auto-gc", "reference-transaction"];

/// A variable that holds `false`. Unlike `-c`, `--config-env` can set a key that has `=` in it.
const FALSE: &str = "WGM_FALSE";

/// The git program, with the variables that it gets. Every [`Call`] starts here.
#[derive(Clone)]
pub(super) struct Git {
    program: Option<PathBuf>,
    vars: Arc<[(OsString, OsString)]>,
    /// The names of the hooks that git's settings define, which every call switches off.
    configured_hooks: Arc<[String]>,
}

impl Git {
    /// Finds git on the host's `PATH`. Folders of `PATH` that are relative or under `distrusted` are left out, since an
    /// agent can write there.
    pub fn new(host: &Host, distrusted: Option<&Path>) -> Self {
        let is_kept = |name: &str| !name.starts_with("GIT_") || KEPT.iter().any(|kept| name.starts_with(kept));
        let mut vars = host.vars.clone();
        vars.retain(|name, _| is_kept(&name.to_string_lossy()));
        let is_trusted = |folder: &PathBuf| {
            distrusted.is_none_or(|root| {
                folder.is_absolute() && super::ProjectPath::from_user(root, folder.join("git")).is_none()
            })
        };
        let path = std::env::split_paths(host.var("PATH").unwrap_or_default()).filter(is_trusted);
        let path = std::env::join_paths(path).unwrap_or_default();
        let program = which::which_in("git", Some(&path), &host.cwd).ok();
        vars.insert("PATH".into(), path);
        Self { program, vars: vars.into_iter().collect(), configured_hooks: Arc::default() }
    }

    /// Switches off each hook that these settings define. Git runs such a hook whatever `core.hooksPath` says, and
    /// 2.54 can be told not to only by the hook's name.
    pub fn without_hooks_in(&self, settings: &[Setting]) -> Self {
        let names = settings.iter().filter_map(|setting| setting.key.strip_prefix("hook.")?.strip_suffix(".event"));
        Self { configured_hooks: names.map(str::to_owned).collect(), ..self.clone() }
    }

    /// Returns the folder that `~` and `$HOME` stand for in a command that git runs.
    pub fn home(&self) -> Option<&Path> {
        self.vars.iter().find(|(name, _)| name == "HOME").map(|(_, home)| Path::new(home))
    }

    /// Fails if git is older than wgm needs.
    pub fn check_version(&self) -> Result<()> {
        let said = self.at(Path::new("/")).args(["version"]).line()?;
        let numbers = said.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse::<u32>().ok());
        if numbers.ge(OLDEST) {
            return Ok(());
        }
        let [major, minor] = OLDEST;
        Err(Error::config(format!("wgm needs git {major}.{minor} or later, and this is {said}")).hint("Upgrade git."))
    }

    /// Begins a command in `folder` that runs no hook and no monitor, fetches nothing and asks nothing. Its messages
    /// are in English, since wgm reads some.
    pub fn at(&self, folder: &Path) -> Call {
        let mut call = self.with_hooks_folder_at(folder).config("core.hooksPath=/dev/null");
        // This also covers a hook that has been configured since the settings were read.
        for event in HOOK_EVENTS {
            call = call.config(format!("hook.{event}.enabled=false"));
        }
        // A git that is too old for GIT_NO_LAZY_FETCH is left with no protocol to fetch by.
        call.env("GIT_ALLOW_PROTOCOL", "").env("GIT_LITERAL_PATHSPECS", "1").env("LANGUAGE", "C")
    }

    /// Begins a command in `folder` that leaves git's hooks folder in use. Hooks that settings define stay off.
    pub fn with_hooks_folder_at(&self, folder: &Path) -> Call {
        let mut command = Command::new(self.program.as_deref().unwrap_or(Path::new("git")));
        command.env_clear().envs(self.vars.iter().cloned()).current_dir(folder);
        command.envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1")]);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.env(FALSE, "false");
        command.args(self.configured_hooks.iter().map(|name| format!("--config-env=hook.{name}.enabled={FALSE}")));
        // Before 2.36, `false` would be the name of a program to run.
        Call { command, installed: self.program.is_some(), verb: String::new(), input: None }.config("core.fsmonitor=")
    }

    /// Begins a command for a bare repository that wgm made, which no setting of the user's should affect.
    pub fn own(&self, git_dir: &Path) -> Call {
        let call = self.at(git_dir).env("GIT_DIR", git_dir).config("core.attributesFile=/dev/null");
        call.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_ATTR_NOSYSTEM", "1")
    }
}

/// One git command that is being put together.
#[must_use]
pub(super) struct Call {
    command: Command,
    installed: bool,
    verb: String,
    input: Option<Vec<u8>>,
}

impl Call {
    /// Adds a `-c KEY=VALUE` setting. Call it before [`Self::args`].
    pub fn config(mut self, setting: impl AsRef<OsStr>) -> Self {
        self.command.arg("-c").arg(setting);
        self
    }

    /// Sets one variable for this command.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Adds arguments. The first of all is the verb, which error messages name.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        for arg in args {
            if self.verb.is_empty() {
                self.verb = arg.as_ref().to_string_lossy().into();
            }
            self.command.arg(arg);
        }
        self
    }

    /// Gives the command these bytes as its standard input.
    pub fn input(mut self, input: Vec<u8>) -> Self {
        self.input = Some(input);
        self
    }

    /// Connects the command's standard input to a file or a pipe.
    pub fn stdin(mut self, stdin: impl Into<Stdio>) -> Self {
        self.command.stdin(stdin);
        self
    }

    /// Runs the command in a process group of its own. A signal to wgm's group does not reach it, so it always releases
    /// its locks.
    pub fn detached(mut self) -> Self {
        self.command.process_group(0);
        self
    }

    /// Starts the command, with its output and errors piped.
    pub fn spawn(mut self) -> Result<Child> {
        if !self.installed {
            return Err(Error::config("git is not installed").hint("Install git, and put it on PATH."));
        }
        self.log();
        let mut spawn = || {
            // A file cannot deadlock as a pipe can, and git never sees half of it when wgm is killed.
            if let Some(input) = &self.input {
                let mut file = tempfile::tempfile()?;
                file.write_all(input)?;
                file.rewind()?;
                self.command.stdin(file);
            }
            self.command.spawn()
        };
        spawn().context(|| format!("cannot run git {}", self.verb))
    }

    /// Writes the command to the debug log, from its verb on. The `-c` settings before the verb are left out, since
    /// some repeat values from the user's git config. So are the environment and the standard input.
    fn log(&self) {
        let from_verb = self.command.get_args().skip_while(|argument| *argument != self.verb.as_str());
        let folder = self.command.get_current_dir().unwrap_or(Path::new("."));
        tracing::debug!("git {:?} in {folder:?}", from_verb.collect::<Vec<_>>());
    }

    /// Runs the command to its end. A status other than 0 is no error here.
    pub fn output(self) -> Result<Output> {
        let verb = self.verb.clone();
        finish(self.spawn()?).context(|| format!("cannot read the reply of git {verb}"))
    }

    /// Runs the command and returns what it printed. A failure is an error.
    pub fn run(self) -> Result<Vec<u8>> {
        let verb = self.verb.clone();
        succeeded(&verb, self.output()?)
    }

    /// Does what [`Self::run`] does, and returns text with no white space at its end.
    pub fn line(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run()?).trim_end().into())
    }
}

/// Does what [`Child::wait_with_output`] does, within a limit. Git ends when a pipe that it has overfilled is closed.
pub(super) fn finish(mut child: Child) -> io::Result<Output> {
    let stdout = child.stdout.take();
    let stderr = child.stderr.take();
    let stderr = std::thread::Builder::new().spawn(|| stderr.map(|pipe| read_all(pipe, MAX_BYTES)).transpose())?;
    let stdout = stdout.map(|pipe| read_all(pipe, MAX_BYTES)).transpose();
    let stderr = stderr.join().map_err(|_| io::ErrorKind::BrokenPipe)?;
    let status = child.wait()?;
    Ok(Output { status, stdout: stdout?.unwrap_or_default(), stderr: stderr?.unwrap_or_default() })
}

/// Returns what git printed, or an error with its message if it failed.
pub(super) fn succeeded(verb: &str, output: Output) -> Result<Vec<u8>> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let error = Error::failed(format!("git {verb} failed: {}", said.split_whitespace().collect::<Vec<_>>().join(" ")));
    Err(error.with_disk_fault(DiskFault::reported_by_git(&said)))
}

/// Splits `-z` output into its fields.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split_inclusive(|&byte| byte == 0).map(|field| field.strip_suffix(b"\0").unwrap_or(field))
}

/// Splits bytes at the first `separator`.
pub(super) fn split_once(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = bytes.iter().position(|&byte| byte == separator)?;
    Some((&bytes[..at], &bytes[at + 1..]))
}

/// Reads bytes that git printed as a path.
pub(super) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Joins paths into input for `-z --stdin`.
pub(super) fn join(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [path.as_ref().as_os_str().as_bytes(), b"\0"].concat()).collect()
}
