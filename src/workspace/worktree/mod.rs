//! The branches and worktrees of a swarm's lanes.

mod carry;
mod filters;
mod merge;
mod unsaved;

use std::fs;
use std::path::{Path, PathBuf};

pub use merge::Merge;

use self::filters::Filters;
use super::git::{self, Call, Git};
use super::ownership::is_wgms;
use super::quarantine::git_inputs;
use super::repo::Repo;
use super::{Project, ProjectPath, remove_folder};
use crate::error::{Context, Error, Result};
use crate::host::Host;

/// Where lanes go, unless the user names another folder.
pub const WORKTREES: &str = ".wgm/worktrees";
/// In a worktree's git directory, it says that wgm made the worktree.
const MARK: &str = "wgm-lane";

/// The repository of the project that lanes branch from.
pub struct Trunk {
    repo: Repo,
    project: Project,
    filters: Filters,
    home: PathBuf,
}

impl Trunk {
    /// Opens the project's repository, and changes nothing in it. Returns `None` outside a repository.
    pub fn open(host: &Host) -> Result<Option<Self>> {
        let project = Project::open(&host.cwd)?;
        let Some(repo) = Repo::discover(&Git::new(host, Some(project.root())), project.root())? else {
            return Ok(None);
        };
        Ok(Some(Self { filters: Filters::new(&repo, &project)?, repo, project, home: host.home.clone() }))
    }

    /// Returns the project that lanes branch from.
    pub fn project(&self) -> &Project {
        &self.project
    }

    /// Returns the full name of the branch, unless HEAD is detached, and the commit.
    pub fn head(&self) -> Result<(Option<String>, String)> {
        let head = self.repo.head()?;
        let unborn = || Error::config("this git repository has no commit to branch from").hint("Commit your files.");
        Ok((head.branch, head.commit.ok_or_else(unborn)?))
    }

    /// Returns whether git would accept this as the name of a branch.
    pub fn is_branch_name(&self, name: &str) -> Result<bool> {
        let checked = self.repo.call().args(["check-ref-format", &format!("refs/heads/{name}")]).output()?;
        Ok(checked.status.success() && !name.starts_with('-'))
    }

    /// Lists the local branches by their short names.
    pub fn branches(&self) -> Result<Vec<String>> {
        let listed = self.repo.call().args(["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"]).line()?;
        Ok(listed.lines().map(str::to_owned).collect())
    }

    /// Counts how many commits the branch has gained since `base`.
    pub fn commits(&self, base: &str, branch: &str) -> Result<usize> {
        Ok(self.repo.call().args(["rev-list", &format!("{base}..refs/heads/{branch}"), "--"]).line()?.lines().count())
    }

    /// Returns whether the branch differs from `base` in any file other than wgm's notes.
    pub fn changes_files(&self, base: &str, branch: &str) -> Result<bool> {
        let compare = ["diff-tree", "-r", "-z", "--name-only", base, &format!("refs/heads/{branch}")];
        let changed = self.repo.call().args(compare).run()?;
        Ok(git::fields(&changed).any(|path| !self.repo.to_project(path).is_some_and(|path| is_wgms(&path))))
    }

    /// Returns whether the repository has a `.gitmodules` file.
    pub fn has_submodules(&self) -> bool {
        self.repo.top.join(".gitmodules").exists()
    }

    /// Lists the paths that the user's git runs or reads settings from. A lane's own git names none of them by its full
    /// path.
    pub fn git_inputs(&self) -> Vec<ProjectPath> {
        git_inputs(&self.repo, &self.project, &self.home)
    }

    /// Keeps these, and wgm's usual files, out of `git status`.
    pub fn exclude(&self, paths: &[ProjectPath]) -> Result<()> {
        self.repo.exclude(paths)
    }

    /// Returns where the project is, in the worktree at `folder`.
    pub fn project_in(&self, folder: &Path) -> PathBuf {
        self.repo.prefix.as_ref().map_or_else(|| folder.to_owned(), |prefix| folder.join(prefix))
    }

    /// Makes a worktree with no files yet, on a new branch or on none, unless it is there. No lane may be starting:
    /// its git would trip over a worktree that is half made.
    pub fn add(&self, folder: &Path, branch: Option<&str>, commit: &str) -> Result<()> {
        if self.linked(folder).is_err() {
            let head = match branch {
                Some(branch) if self.branches()?.iter().any(|other| other == branch) => vec![branch],
                Some(branch) => vec!["--no-track", "-b", branch, commit],
                None => vec!["--detach", commit],
            };
            let add = self.repo.git.at(&self.repo.top).env("GIT_DIR", &self.repo.git_dir);
            add.args(["worktree", "add", "-q", "--no-checkout"]).args([folder]).args(head).detached().run()?;
        }
        let mark = self.linked(folder)?.git_dir.join(MARK);
        fs::write(&mark, "").context(|| format!("cannot write {}", mark.display()))
    }

    /// Gives the worktree the files of `commit`, whatever it holds now. Its HEAD stays.
    pub fn check_out(&self, folder: &Path, commit: &str) -> Result<()> {
        let read = ["read-tree", "--reset", "-u", "--no-recurse-submodules", commit];
        self.call(&self.linked(folder)?.with_current_settings()?).args(read).detached().run()?;
        let project = self.project_in(folder);
        fs::create_dir_all(&project).context(|| format!("cannot create {}", project.display()))
    }

    /// Moves the HEAD of a worktree that is on no branch. Its files stay.
    pub fn move_head(&self, folder: &Path, commit: &str) -> Result<()> {
        let repo = self.linked(folder)?.with_current_settings()?;
        repo.call().args(["update-ref", "--no-deref", "HEAD", commit]).detached().run()?;
        Ok(())
    }

    /// Lists what `git status` shows of the project in a worktree.
    pub fn uncommitted(&self, folder: &Path) -> Result<Vec<ProjectPath>> {
        self.status(&self.linked(folder)?, self.repo.prefix.as_ref())
    }

    /// Lists what `git status` shows of the project itself.
    pub fn uncommitted_here(&self) -> Result<Vec<ProjectPath>> {
        self.status(&self.repo, self.repo.prefix.as_ref())
    }

    /// Returns whether git tracks this path, or anything under it.
    pub fn tracks(&self, path: &ProjectPath) -> Result<bool> {
        Ok(!self.repo.call().args(["ls-files", "--"]).args([self.repo.to_top(path).as_path()]).run()?.is_empty())
    }

    /// Returns whether `folder` is a worktree that wgm made.
    pub fn is_lane(&self, folder: &Path) -> bool {
        self.linked(folder).is_ok_and(|lane| lane.git_dir.join(MARK).exists())
    }

    /// Returns whether the path is in [`WORKTREES`]. Every run leaves that folder out and hides it.
    pub fn is_usual_place(path: &ProjectPath) -> bool {
        path.starts_with(&ProjectPath::fixed(WORKTREES))
    }

    /// Removes the worktree with all that it holds. Its branch stays.
    pub fn remove(&self, folder: &Path) -> Result<()> {
        let git_dir = self.linked(folder)?.git_dir;
        let failed = || format!("cannot remove {}", folder.display());
        remove_folder(folder).context(failed)?;
        remove_folder(&git_dir).context(failed)
    }

    /// Removes the worktree, and the branch if that is still at `commit`.
    pub fn discard(&self, folder: &Path, branch: &str, commit: &str) -> Result<()> {
        self.remove(folder)?;
        self.repo.call().args(["update-ref", "-d", &format!("refs/heads/{branch}"), commit]).detached().run()?;
        Ok(())
    }

    fn status(&self, repo: &Repo, under: Option<&ProjectPath>) -> Result<Vec<ProjectPath>> {
        let status = ["status", "--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules=all", "--"];
        let status = self.call(repo).args(status).args(under.map(ProjectPath::as_path)).run()?;
        Ok(git::fields(&status).filter_map(|line| repo.to_project(line.get(3..)?)).collect())
    }

    /// For a command that reads or writes files in the work tree.
    fn call(&self, repo: &Repo) -> Call {
        self.filters.apply(repo.call())
    }

    /// By the repository's own list, since an agent on the host can point the worktree's `.git` anywhere.
    fn linked(&self, folder: &Path) -> Result<Repo> {
        let real = folder.canonicalize().ok();
        let (git_dir, top) = listed(&self.repo)
            .find(|(_, top)| Some(top) == real.as_ref())
            .ok_or_else(|| Error::failed(format!("{} is no worktree of this repository", folder.display())))?;
        Ok(Repo { git_dir, top, ..self.repo.clone() })
    }
}

/// Each linked worktree that exists: its git directory and its folder.
fn listed(repo: &Repo) -> impl Iterator<Item = (PathBuf, PathBuf)> {
    let git_dirs = fs::read_dir(repo.common_dir.join("worktrees")).into_iter().flatten().flatten();
    git_dirs
        .map(|entry| entry.path())
        .filter_map(|git_dir| Some((git_dir.clone(), super::repo::worktree_of(&git_dir)?)))
}

/// Lists the worktrees that swarms have made.
pub(super) fn lane_folders(repo: &Repo) -> impl Iterator<Item = PathBuf> {
    listed(repo).filter(|(git_dir, _)| git_dir.join(MARK).exists()).map(|(_, folder)| folder)
}

/// Lists the lanes that a swarm has left inside the project, other than in the usual folder.
pub(super) fn lanes_outside_usual_folder(repo: &Repo, project: &Project) -> Vec<ProjectPath> {
    let inside = lane_folders(repo).filter_map(|folder| ProjectPath::new(folder.strip_prefix(project.root()).ok()?));
    inside.filter(|path| !Trunk::is_usual_place(path)).collect()
}
