//! A scratch machine for each test: a project, a home, a cleared environment and a PATH with no agent on it.

// Each test binary and benchmark uses a different part.
#![allow(dead_code, unused_imports)]

mod agents;
mod engines;
mod model;
mod output;
mod postgres;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub use agents::KEY;
pub use engines::{Engine, each_engine, each_place, engines, first_engine};
pub use model::{LOCAL_MODEL, Model, Reply, Request};
pub use output::{Ran, Running};

pub const PLAN: &str = "# Plan\n\n### T1 First\n- **status:** pending\n";
/// Lines for an agent's script.
pub const PROGRESS: &str = r#"echo "note $WGM_ITER" >> "$WGM_PLAN_FILE""#;
/// Marks every task done, and does nothing else.
pub const TICK_TASKS: &str = r#"plan=$(<"$WGM_PLAN_FILE"); echo "${plan//pending/done}" > "$WGM_PLAN_FILE""#;
/// Does some work, in the file `built`, and marks every task done.
pub const CLOSE_TASKS: &str =
    r#"echo built > built; plan=$(<"$WGM_PLAN_FILE"); echo "${plan//pending/done}" > "$WGM_PLAN_FILE""#;
pub const CLAIM: &str = "echo done > .wgm/STOP";
/// Ignores signals, starts a daemon, and writes both process ids to `working`.
pub const STUBBORN: &str = "trap '' INT TERM HUP; setsid sleep 600 & echo $$ $! > pids; mv pids working; sleep 600";
pub const ANSWER_PROBE: &str = r#"if [ -n "${WGM_CAPABILITY_PROBE_FILE:-}" ]; then echo "$WGM_CAPABILITY_PROBE_CONTENT" > "$WGM_CAPABILITY_PROBE_FILE"; exit; fi"#;

const TOOLS: &str = "awk basename bash cat chmod cmp cp cut date dirname env find git grep head id kill ln ls mkdir mkfifo \
    mktemp mv printf readlink rm rmdir sed seq setsid sh sleep sort stat tail tar tee test touch tr true false uname wc yes";

pub struct Machine {
    _folder: tempfile::TempDir,
    /// Holds `project`, `home` and `bin`. The sandbox sees only the first.
    pub root: PathBuf,
    pub project: PathBuf,
    pub home: PathBuf,
    pub engine: Option<&'static Engine>,
    pub vars: BTreeMap<String, String>,
}

impl Machine {
    /// With a plan, and the sandbox off.
    pub fn host() -> Self {
        Self::new(None)
    }

    /// With a plan. On an engine, the base image is built first.
    pub fn new(engine: Option<&'static Engine>) -> Self {
        engine.inspect(|engine| engine.build_base());
        Self::bare(engine).with("IMPLEMENTATION_PLAN.md", PLAN)
    }

    /// With an empty project, and no image built.
    pub fn bare(engine: Option<&'static Engine>) -> Self {
        Self::in_folder(tempfile::Builder::new().prefix("wgm-test-").tempdir_in("/var/tmp").unwrap(), engine)
    }

    /// With an empty project, at the same path in every run of the tests. It replaces what a killed run has left there.
    pub fn named(name: &str, engine: Option<&'static Engine>) -> Self {
        engine.inspect(|engine| engine.build_base());
        let _ = fs::remove_dir_all(Path::new("/var/tmp").join(name));
        Self::in_folder(tempfile::Builder::new().prefix(name).rand_bytes(0).tempdir_in("/var/tmp").unwrap(), engine)
    }

    fn in_folder(folder: tempfile::TempDir, engine: Option<&'static Engine>) -> Self {
        let root = folder.path().canonicalize().unwrap();
        let [project, home, bin] = ["project", "home", "bin"].map(|name| root.join(name));
        [&project, &home, &bin].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        for tool in TOOLS.split_whitespace() {
            if let Ok(path) = which::which_in(tool, Some("/usr/bin:/bin:/usr/local/bin"), "/") {
                symlink(path, bin.join(tool)).unwrap();
            }
        }
        // Another user may have no way into the build folder.
        let wgm = env!("CARGO_BIN_EXE_wgm");
        if fs::hard_link(wgm, bin.join("wgm")).is_err() {
            // A file that this process has had open for writing can be too busy to run.
            assert!(Command::new("cp").arg(wgm).arg(bin.join("wgm")).status().unwrap().success());
        }
        fs::write(
            home.join(".gitconfig"),
            "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n",
        )
        .unwrap();

        let nowhere = format!("unix://{}/no-engine.sock", root.display());
        let mut vars = BTreeMap::from(
            [
                ("HOME", home.display().to_string()),
                ("PATH", bin.display().to_string()),
                ("GIT_CONFIG_NOSYSTEM", "1".to_owned()),
                ("DOCKER_HOST", nowhere.clone()),
                ("CONTAINER_HOST", nowhere),
            ]
            .map(|(name, value)| (name.to_owned(), value)),
        );
        let (name, value) = engine.map_or(("WGM_DEVCONTAINER", "0"), |engine| (engine.variable(), &engine.address));
        vars.insert(name.to_owned(), value.to_owned());
        Self { _folder: folder, root, project, home, engine, vars }
    }

    pub fn with(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(path, content);
        self
    }

    pub fn with_var(mut self, name: &str, value: &str) -> Self {
        self.vars.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Makes the project a repository, with all that it holds committed.
    pub fn with_git(self) -> Self {
        self.sh("git init -q && git add -A && git commit -qm start --allow-empty");
        self
    }

    /// Relative to the project, as for `read` and `exists`. Content that starts with `#!` is executable.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, &content).unwrap();
        if content.as_ref().starts_with(b"#!") {
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.project.join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.project.join(path).symlink_metadata().is_ok()
    }

    /// The uid and gid that wgm runs as.
    pub fn user(&self) -> (u32, u32) {
        let own = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        self.engine.and_then(|engine| engine.user).unwrap_or(own)
    }

    /// Any program, as the machine's user, in the project. Whatever the test has written becomes that user's.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.vars).current_dir(&self.project).stdin(Stdio::null());
        if let Some((uid, gid)) = self.engine.and_then(|engine| engine.user) {
            hand_over(&self.root, uid, gid);
            command.uid(uid).gid(gid);
        }
        command
    }

    /// Runs bash on the host, and returns what it printed. It must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let ran = Running::start(self.command("bash").args(["-euc", script])).wait();
        ran.exits(0);
        ran.stdout
    }

    /// `arguments` are split as a shell would split them.
    pub fn wgm_command(&self, arguments: &str) -> Command {
        let mut command = self.command("wgm");
        command.args(shlex::split(arguments).unwrap());
        command
    }

    pub fn wgm(&self, arguments: &str) -> Ran {
        Running::start(&mut self.wgm_command(arguments)).wait()
    }

    /// Starts wgm with a bash agent that answers the probe and otherwise runs `script`, whose `$1` is the prompt.
    pub fn start(&self, arguments: &str, script: &str) -> Running {
        let script = format!("{ANSWER_PROBE}\n{script}");
        Running::start(self.wgm_command(arguments).args(["--", "bash", "-c", &script, "agent"]))
    }

    pub fn run(&self, arguments: &str, script: &str) -> Ran {
        self.start(arguments, script).wait()
    }

    /// One column of the ledger.
    pub fn ledger(&self, column: &str) -> Vec<String> {
        let text = self.read(".wgm/metrics.tsv");
        let mut rows = text.lines().map(|line| line.split('\t').collect::<Vec<_>>());
        let at = rows.next().unwrap().iter().position(|name| *name == column).unwrap();
        rows.map(|row| row[at].to_owned()).collect()
    }

    pub fn state(&self) -> PathBuf {
        self.home.join(if cfg!(target_os = "macos") { "Library/Application Support/wgm" } else { ".local/state/wgm" })
    }

    /// The events of the last run.
    pub fn journal(&self) -> Vec<serde_json::Value> {
        let runs = fs::read_dir(self.state().join("projects"))
            .unwrap()
            .flat_map(|project| fs::read_dir(project.unwrap().path().join("runs")).unwrap());
        let number = |path: &PathBuf| path.file_stem().unwrap().to_str().unwrap().parse::<u64>().unwrap();
        let last = runs.map(|run| run.unwrap().path()).max_by_key(number).unwrap();
        fs::read_to_string(last).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Those of one kind. A plan's own events have their kind under `event`.
    pub fn events(&self, kind: &str) -> Vec<serde_json::Value> {
        self.journal().into_iter().filter(|event| event["type"] == kind || event["event"] == kind).collect()
    }

    pub fn runs_nothing(&self) -> bool {
        self.containers().iter().all(|container| container["State"] != "running")
    }

    /// Starts wgm, and kills it once the file `sign` exists.
    pub fn kill_at(&self, sign: &str, arguments: &str, script: &str) -> Ran {
        let mut running = self.start(arguments, script);
        wait_until(sign, || self.exists(sign) || running.has_ended());
        assert!(!running.has_ended(), "{}", running.wait().text());
        running.signal(rustix::process::Signal::KILL);
        running.wait()
    }

    /// This machine's containers, as the engine lists them.
    pub fn containers(&self) -> Vec<serde_json::Value> {
        let all = self.engine.unwrap().get("containers/json?all=1");
        let ours = |container: &&serde_json::Value| {
            container["Labels"]["wgm.owner"].as_str().is_some_and(|owner| Path::new(owner).starts_with(&self.root))
        };
        all.as_array().unwrap().iter().filter(ours).cloned().collect()
    }

    #[track_caller]
    pub fn wait_for_file(&self, path: &str) {
        wait_until(path, || self.exists(path));
    }
}

/// The limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !happened() {
        assert!(began.elapsed() < Duration::from_secs(180), "still waiting for: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The address of a port that the test holds, and on which no image registry answers.
pub fn dead_registry() -> std::net::SocketAddr {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    address
}

/// The test's end and the program's end of a new terminal.
pub fn terminal(rows: u16, columns: u16) -> (fs::File, fs::File) {
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
    let ours = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    rustix::io::fcntl_setfd(&ours, rustix::io::FdFlags::CLOEXEC).unwrap();
    grantpt(&ours).and_then(|()| unlockpt(&ours)).unwrap();
    let size = rustix::termios::Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
    let theirs = rustix::fs::open(ptsname(&ours, Vec::new()).unwrap(), flags, rustix::fs::Mode::empty()).unwrap();
    rustix::termios::tcsetwinsize(&theirs, size).unwrap();
    (ours.into(), theirs.into())
}

fn hand_over(path: &Path, uid: u32, gid: u32) {
    // The program's link is the build folder's own file, and files may come and go while a run is going.
    if !path.ends_with("bin/wgm") && lchown(path, Some(uid), Some(gid)).is_ok() && !path.is_symlink() {
        fs::read_dir(path).into_iter().flatten().flatten().for_each(|entry| hand_over(&entry.path(), uid, gid));
    }
}
