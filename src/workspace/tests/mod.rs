//! Real files and real git, in a scratch home.

mod checkpoints;
mod commits;
mod crashes;
mod files;
mod hostile;
mod ignoring;
mod refs;
mod repositories;
mod sandbox;
mod snapshots;
mod waiting;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::*;
use crate::host::Host;

struct Environment {
    root: tempfile::TempDir,
    host: Host,
}

fn path(text: &str) -> ProjectPath {
    ProjectPath::new(text).unwrap()
}

fn names<'a>(paths: impl IntoIterator<Item = &'a ProjectPath>) -> String {
    paths.into_iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
}

/// `+added ~modified -deleted`
fn summary(changes: &[Change]) -> String {
    let sign = |kind| match kind {
        ChangeKind::Added => '+',
        ChangeKind::Modified => '~',
        ChangeKind::Deleted => '-',
    };
    changes.iter().map(|change| format!("{}{}", sign(change.kind), change.path)).collect::<Vec<_>>().join(" ")
}

fn turn(workspace: &mut Workspace) -> Turn {
    workspace.observe(Author::Agent, None).unwrap()
}

impl Environment {
    fn plain(files: &[(&str, &str)]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let environment =
            Self { host: Host::scratch(&root.path().canonicalize().unwrap(), &[("GIT_CONFIG_NOSYSTEM", "1")]), root };
        let config = "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n[protocol]\nallow = always\n";
        fs::write(environment.host.home.join(".gitconfig"), config).unwrap();
        files.iter().for_each(|(name, content)| environment.write(name, content));
        environment
    }

    /// Whatever is not ignored is committed.
    fn repo(files: &[(&str, &str)]) -> Self {
        let environment = Self::plain(files);
        environment.sh("git init -q && git add -A && git commit -qm first --allow-empty");
        environment
    }

    fn enter(&mut self, folder: &str) {
        self.host.cwd = self.at(folder).canonicalize().unwrap();
    }

    fn at(&self, name: &str) -> PathBuf {
        self.host.cwd.join(name)
    }

    fn write(&self, name: &str, content: &str) {
        fs::create_dir_all(self.at(name).parent().unwrap()).unwrap();
        fs::write(self.at(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.at(name)).unwrap()
    }

    fn script(&self, name: &str, body: &str) {
        self.write(name, &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.at(name), PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// Scripts create `~/canary` to show that they ran.
    fn take_canary(&self) -> bool {
        fs::remove_file(self.host.home.join("canary")).is_ok()
    }

    fn sh(&self, script: &str) -> String {
        self.sh_with(script, &[])
    }

    fn sh_with(&self, script: &str, vars: &[(&str, &Path)]) -> String {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).env_clear().envs(&self.host.vars).envs(vars.iter().copied());
        let output = command.current_dir(&self.host.cwd).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().into()
    }

    fn store(&self) -> PathBuf {
        self.host.state_dir.join("store")
    }

    fn try_open(&self, change: impl FnOnce(&mut Options)) -> crate::error::Result<(Workspace, Opened)> {
        let mut options = Options::new(self.store(), "run");
        change(&mut options);
        Workspace::open(&self.host, &options)
    }

    fn open(&self, change: impl FnOnce(&mut Options)) -> Workspace {
        self.try_open(change).unwrap().0
    }

    fn committing(&self) -> Workspace {
        self.open(|options| options.commit = true)
    }

    fn undo(&self, target: SnapshotId) -> Restored {
        Snapshots::open(&self.host, &self.store()).unwrap().restore(target).unwrap()
    }

    /// Ends an agent's turn with this manifest, and commits.
    fn commit(&self, workspace: &mut Workspace, iteration: u64, manifest: &str) -> Commit {
        self.write(&Workspace::manifest(iteration).to_string(), manifest);
        turn(workspace);
        workspace.commit(iteration).unwrap()
    }

    fn last_commit(&self) -> String {
        self.sh("git -c core.quotePath=false show --no-renames --name-status --format=%s")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Every name, mode and byte outside `.git`.
    fn listing(&self) -> String {
        self.sh("find . -name .git -prune -o -type f -exec cksum {} + | sort; find . -name .git -prune -o -exec ls -ld {} + | cut -c1-10 | sort; find . -name .git -prune -o -print | sort")
    }
}

#[test]
fn the_api_can_move_between_threads() {
    fn on_another_thread<T: Send + 'static>(value: T) -> T {
        std::thread::spawn(move || value).join().unwrap()
    }
    let workspace = on_another_thread(Environment::plain(&[]).open(|_| {}));
    assert_eq!(workspace.start(), workspace.latest());
}
