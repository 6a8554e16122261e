//! One of the user's git repositories, probed once.

use std::fs;
use std::path::{Path, PathBuf};

use super::git::settings::{self, Setting};
use super::git::{self, Call, Git, as_path, split_once};
use super::project::{SET_ASIDE, if_present};
use super::rules::RUNNER_FILES;
use super::{ProjectPath, atomic};
use crate::error::{Context, Error, Result};

/// One of the user's repositories: where its parts are, and its settings.
#[derive(Clone)]
pub(super) struct Repo {
    pub git: Git,
    /// The top folder of its work tree.
    pub top: PathBuf,
    /// The project's path from the top. `None` when the project is the top.
    pub prefix: Option<ProjectPath>,
    pub git_dir: PathBuf,
    /// The git directory that all worktrees share. It differs from `git_dir` in a linked worktree.
    pub common_dir: PathBuf,
    pub object_format: String,
    pub settings: Vec<Setting>,
}

/// Where a repository's HEAD points.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Head {
    /// The full name of the ref. `None` when detached.
    pub branch: Option<String>,
    /// `None` before the first commit.
    pub commit: Option<String>,
}

/// What the user's index lists in the project.
#[derive(Default)]
pub(super) struct Tracked {
    pub files: Vec<ProjectPath>,
    pub submodules: Vec<ProjectPath>,
}

impl Repo {
    /// Finds the repository whose work tree holds `folder`, unless it ignores that folder as a whole.
    pub fn discover(git: &Git, folder: &Path) -> Result<Option<Self>> {
        if !folder.ancestors().any(|above| above.join(".git").exists()) {
            return Ok(None);
        }
        git.check_version()?;
        let ask = ["rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-common-dir", "--show-object-format"];
        let output = git.at(folder).env("LC_ALL", "C").args(ask).output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        if said.contains("not a git repository") || said.contains("must be run in a work tree") {
            return Ok(None);
        }
        let unusable = || {
            Error::config(format!("cannot use the git repository at {}", folder.display()))
                .hint("Make `git status` work there, then run wgm again.")
        };
        let answer = git::succeeded("rev-parse", output).map_err(|cause| unusable().caused_by(cause).into_config())?;
        let [top, git_dir, common_dir, format, _] = answer.split(|&byte| byte == b'\n').collect::<Vec<_>>()[..] else {
            return Err(unusable());
        };
        let real = |path| folder.join(as_path(path)).canonicalize().map_err(|cause| unusable().caused_by(cause));
        let top = real(top)?;
        let repo = Self {
            git: git.clone(),
            prefix: ProjectPath::from_user(&top, folder),
            top,
            git_dir: real(git_dir)?,
            common_dir: real(common_dir)?,
            object_format: String::from_utf8_lossy(format).into(),
            settings: Vec::new(),
        };
        let is_ignored = || git.with_hooks_folder_at(folder).args(["check-ignore", "-q", "."]).output();
        if repo.prefix.is_some() && is_ignored()?.status.success() && repo.tracked()?.files.is_empty() {
            return Ok(None);
        }
        repo.with_current_settings().map(Some)
    }

    /// Reads the settings anew. Through `includeIf` they depend on the worktree and on its branch.
    pub fn with_current_settings(self) -> Result<Self> {
        // Any other call would report wgm's own setting of the hooks folder.
        let settings = settings::list(self.git.with_hooks_folder_at(&self.top).env("GIT_DIR", &self.git_dir))?;
        Ok(Self { git: self.git.without_hooks_in(&settings), settings, ..self })
    }

    /// Begins a git command in the real work tree. Few commands are safe there: most read attributes that an agent can
    /// write.
    pub fn call(&self) -> Call {
        self.call_in(&self.top)
    }

    /// Begins a git command with a folder of wgm's own for its work tree.
    pub fn call_in(&self, work_tree: &Path) -> Call {
        self.git.at(work_tree).env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", work_tree)
    }

    /// Returns the value of a setting that takes effect. `key` is in lower case.
    pub fn setting(&self, key: &str) -> Option<&str> {
        self.settings.iter().rfind(|setting| setting.key == key).map(|setting| setting.value.as_str())
    }

    /// Returns whether a setting has a value that git does not read as false.
    pub fn is_on(&self, key: &str) -> bool {
        self.setting(key).is_some_and(|value| !["false", "no", "off", "0", ""].contains(&&*value.to_lowercase()))
    }

    /// Returns the option that has `commit-tree` sign, where `git commit` would.
    pub fn signing(&self) -> Option<&'static str> {
        self.is_on("commit.gpgsign").then_some("-S")
    }

    /// Lists each filter's name and a command that it runs when a file is added.
    pub fn filters(&self) -> impl Iterator<Item = (&str, &str)> {
        self.settings.iter().filter_map(|setting| {
            let (name, kind) = setting.key.strip_prefix("filter.")?.rsplit_once('.')?;
            matches!(kind, "clean" | "process").then_some((name, setting.value.as_str()))
        })
    }

    /// Switches off, for this call, every filter that runs when a file is added.
    pub fn without_filters(&self, call: Call) -> Call {
        let off =
            |(name, _)| ["clean=", "process=", "required=false"].map(|setting| format!("filter.{name}.{setting}"));
        self.filters().flat_map(off).fold(call, Call::config)
    }

    /// Returns the folder in which the user's git looks for hooks.
    pub fn hooks_dir(&self, home: &Path) -> PathBuf {
        self.setting("core.hookspath")
            .map_or_else(|| self.common_dir.join("hooks"), |path| expand(path, &self.top, home))
    }

    /// Returns where HEAD points. It reads the two files where it can, since a process would take much of the gap
    /// between turns.
    pub fn head(&self) -> Result<Head> {
        let read = |path: PathBuf| Some(fs::read_to_string(path).ok()?.trim_end().to_owned());
        let is_id = |text: &String| text.len() >= 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let head = read(self.git_dir.join("HEAD"));
        let branch = head.as_ref().and_then(|head| Some(head.strip_prefix("ref: ")?.to_owned()));
        let commit = branch.as_ref().map_or(head, |branch| read(self.common_dir.join(branch))).filter(is_id);
        if commit.is_some() {
            return Ok(Head { branch, commit });
        }
        let ask = |args: &[&str]| -> Result<_> {
            let answer = self.call().args(args).output()?.stdout;
            Ok(Some(String::from_utf8_lossy(&answer).trim_end().to_owned()).filter(|answer| !answer.is_empty()))
        };
        // A repository that keeps its refs in tables has this placeholder in HEAD.
        let branch = match branch.filter(|branch| branch != "refs/heads/.invalid") {
            None => ask(&["symbolic-ref", "-q", "HEAD"])?,
            branch => branch,
        };
        Ok(Head { branch, commit: ask(&["rev-parse", "-q", "--verify", "HEAD"])? })
    }

    /// Lists what git tracks in the project, including the files of its submodules.
    pub fn tracked(&self) -> Result<Tracked> {
        let listed = self
            .call()
            .args(["ls-files", "--stage", "-z", "--"])
            .args(self.prefix.iter().map(ProjectPath::as_path))
            .run()?;
        let mut tracked = Tracked::default();
        for (info, path) in git::fields(&listed).filter_map(|line| split_once(line, b'\t')) {
            let list = if info.starts_with(b"160000") { &mut tracked.submodules } else { &mut tracked.files };
            if let Some(path) = self.to_project(path) {
                list.push(path);
            }
        }
        // Git would wait for ever on a FIFO of that name.
        if !tracked.submodules.is_empty() && self.top.join(".gitmodules").is_file() {
            // The parent's ignore rules apply inside them too, and must not hide what they track.
            let all = self.call().args(["ls-files", "-z", "--recurse-submodules"]).output()?.stdout;
            let is_inside = |path: &ProjectPath| tracked.submodules.iter().any(|it| path != it && path.starts_with(it));
            let inside = Vec::from_iter(git::fields(&all).filter_map(|path| self.to_project(path)).filter(is_inside));
            tracked.files.extend(inside);
        }
        Ok(tracked)
    }

    /// Turns a path from the repository's top into one in the project. Returns `None` if it lies outside.
    pub fn to_project(&self, from_top: &[u8]) -> Option<ProjectPath> {
        let path = as_path(from_top);
        ProjectPath::new(self.prefix.as_ref().map_or(Some(path), |prefix| path.strip_prefix(prefix).ok())?)
    }

    /// Turns a path in the project into one from the repository's top.
    pub fn to_top(&self, path: &ProjectPath) -> ProjectPath {
        self.prefix.as_ref().and_then(|prefix| prefix.join(path)).unwrap_or_else(|| path.clone())
    }

    /// Lists the object folder, then its alternates.
    pub fn object_dirs(&self) -> Vec<PathBuf> {
        let mut dirs = vec![self.common_dir.join("objects")];
        let mut next = 0;
        while let Some(dir) = dirs.get(next).cloned() {
            let listed = fs::read_to_string(dir.join("info/alternates")).unwrap_or_default();
            for line in listed.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
                if let Ok(alternate) = dir.join(line).canonicalize()
                    && !dirs.contains(&alternate)
                {
                    dirs.push(alternate);
                }
            }
            next += 1;
        }
        dirs
    }

    /// Lists each file called `name` in a folder above the project, from the top down, with the project as seen from
    /// there.
    pub fn files_above(&self, name: &str) -> Vec<(ProjectPath, PathBuf)> {
        let Some(prefix) = &self.prefix else { return Vec::new() };
        let seen_from = |folder| {
            Some((ProjectPath::new(prefix.as_path().strip_prefix(folder).ok()?)?, self.top.join(folder).join(name)))
        };
        let mut files: Vec<_> =
            prefix.as_path().ancestors().filter_map(seen_from).filter(|(_, file)| file.is_file()).collect();
        files.reverse();
        files
    }

    /// Keeps wgm's own files out of `git status`, through the one ignore file that is not part of the work tree.
    pub fn exclude(&self, runner_files: &[ProjectPath]) -> Result<()> {
        let literal = |path: &ProjectPath| {
            let mut pattern = String::from("/");
            for c in path.as_path().to_string_lossy().chars() {
                if "\\*?[ ".contains(c) {
                    pattern.push('\\');
                }
                pattern.push(if c == '\n' { '?' } else { c });
            }
            pattern
        };
        let prefix = self.prefix.as_ref().map(literal).unwrap_or_default();
        let lines = (RUNNER_FILES.iter().map(|pattern| format!("{prefix}/{pattern}")))
            .chain(runner_files.iter().map(|path| literal(&self.to_top(path))))
            .chain([format!("{}*", atomic::TEMP_PREFIX), format!("*{SET_ASIDE}????????")]);
        let path = self.common_dir.join("info/exclude");
        let add = || {
            let old = if_present(fs::read(&path))?.unwrap_or_default();
            let old = String::from_utf8_lossy(&old);
            let new: Vec<_> = lines.filter(|line| !old.lines().any(|other| other == line)).collect();
            if new.is_empty() {
                return Ok(());
            }
            fs::create_dir_all(self.common_dir.join("info"))?;
            let mut file = fs::File::options().append(true).create(true).open(&path)?;
            std::io::Write::write_all(&mut file, format!("\n# wgm's own files\n{}\n", new.join("\n")).as_bytes())
        };
        add().context(|| format!("cannot write {}", path.display()))
    }
}

/// Returns the folder that a linked worktree's git directory names as its own.
pub(super) fn worktree_of(git_dir: &Path) -> Option<PathBuf> {
    let back = fs::read_to_string(git_dir.join("gitdir")).ok()?;
    git_dir.join(back.trim_end()).parent()?.canonicalize().ok()
}

/// Resolves a path from git's settings: `~/` is `home`, and a relative path starts at `base`.
pub(super) fn expand(value: &str, base: &Path, home: &Path) -> PathBuf {
    value.strip_prefix("~/").map_or_else(|| base.join(value), |rest| home.join(rest))
}
