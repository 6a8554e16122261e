//! The agent's copies of the control files.
//!
//! Mounting the originals would not do: an editor saves GOAL.md by renaming another file over it, which takes a mount
//! away, and an agent could not write STATE.md in that way at all.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::folder;
use crate::config::goal::{GOAL_FILE, GoalSettings, PLAN_FILE, STATE_FILE};
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::journal::Store;
use crate::sandbox::Mount;
use crate::workspace::{Project, ProjectPath, remove_folder, write_atomic};

const MAX_STRAYS: usize = 10;

/// Holds the staging folders of a goal's two phases.
pub struct StagingDirs {
    pub planning: StagingDir,
    pub working: StagingDir,
}

impl StagingDirs {
    /// Creates both folders. A container sees its folder where the goal's would be, so that `../STATE.md` holds too.
    /// That needs the workspace to lie right in the goal's folder; otherwise it is mounted under the container's home.
    pub fn open(goal: &GoalSettings, host: &Host, sandboxed: bool) -> Result<Self> {
        let is_free = goal.folder.ancestors().count() > 2 && host.cwd.parent() == Some(&goal.folder);
        let target = if is_free { goal.folder.clone() } else { Path::new(Mount::HOME).join("goal") };
        let all = Store::of(host).folder().join("goal");
        let target = if sandboxed { Some(target) } else { None };
        Ok(Self {
            planning: StagingDir::open(&all.join("planning"), &[GOAL_FILE, STATE_FILE], target.clone(), &host.cwd)?,
            working: StagingDir::open(&all.join("working"), &[GOAL_FILE], target, &host.cwd)?,
        })
    }
}

/// Holds the agent's copies of the control files, in wgm's state directory. Each phase has its own, so that neither can
/// reach the other's.
pub struct StagingDir {
    folder: Project,
    /// This phase may not change these files.
    pub fixed: &'static [&'static str],
    /// A container sees the folder at this path. It is `None` with the sandbox off.
    target: Option<PathBuf>,
}

impl StagingDir {
    /// Creates the folder, with an empty copy of each fixed file. No container may have the folder yet.
    fn open(path: &Path, fixed: &'static [&'static str], target: Option<PathBuf>, workspace: &Path) -> Result<Self> {
        fs::create_dir_all(path).context(|| format!("cannot create {}", path.display()))?;
        let staging_dir = Self { folder: Project::open(path)?, fixed, target };
        for name in fixed {
            staging_dir.replace(name, "")?;
        }
        // An engine would create this mount point itself, as root.
        let inside = staging_dir.target.as_ref().and_then(|target| workspace.strip_prefix(target).ok());
        if let Some(point) = inside.and_then(ProjectPath::new)
            && !staging_dir.folder.make_folder(&point)
        {
            staging_dir.folder.remove(&point)?;
            staging_dir.folder.make_folder(&point);
        }
        Ok(staging_dir)
    }

    /// Returns the folder's path as the agent sees it.
    pub fn path(&self) -> &Path {
        self.target.as_deref().unwrap_or(self.folder.root())
    }

    /// Returns a writable mount of the folder, and a read-only one of each fixed file. With the sandbox off there are
    /// none.
    pub fn mounts(&self) -> Vec<Mount> {
        let Some(target) = &self.target else { return Vec::new() };
        let root = self.folder.root();
        let fixed = self.fixed.iter().map(|name| Mount::read_only(root.join(name), target.join(name)));
        [Mount::writable(root, target)].into_iter().chain(fixed).collect()
    }

    /// Writes the agent's copy of the file `name`.
    pub fn lay(&self, name: &'static str, text: &str) -> Result<()> {
        if self.target.is_none() || !self.fixed.contains(&name) {
            return self.replace(name, text);
        }
        // In place, so that the mount holds. As a mount point, it cannot have become a symlink.
        self.restore_permissions();
        fs::write(self.folder.root().join(name), text).context(|| format!("cannot write the agent's {name}"))
    }

    /// Returns what the agent has made of a file, or `None` if it is still as `given`. A deleted or emptied file is an
    /// error.
    pub fn written(&self, name: &'static str, given: &str) -> Result<Option<String>> {
        self.restore_permissions();
        match folder::read(&self.folder, &ProjectPath::fixed(name))? {
            Some(text) if text == given => Ok(None),
            Some(text) if !text.trim().is_empty() => Ok(Some(text)),
            _ => Err(Error::failed("it was deleted or emptied")),
        }
    }

    /// Returns the first few other files that the agent has put here, where the user would never look for them.
    pub fn strays(&self) -> impl Iterator<Item = PathBuf> {
        let is_ours = |name: &OsStr| [GOAL_FILE, STATE_FILE, PLAN_FILE].iter().any(|ours| name == *ours);
        let names = self.folder.entries(None).into_iter().filter(move |(name, _)| !is_ours(name));
        // A mount point is an empty folder.
        let has_content = |path: &PathBuf| !fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
        names.map(|(name, _)| self.folder.root().join(name)).filter(has_content).take(MAX_STRAYS)
    }

    /// Notes the STATE.md that a turn is given, for [`Self::unfinished_turn`] after a crash.
    pub fn begin_turn(&self, state: &str) -> Result<()> {
        write_atomic(&self.note(), state)
    }

    /// Returns the STATE.md that was given to a turn that began and never ended.
    pub fn unfinished_turn(&self) -> Option<String> {
        fs::read_to_string(self.note()).ok()
    }

    /// Removes the note that [`Self::begin_turn`] made.
    pub fn end_turn(&self) -> Result<()> {
        match fs::remove_file(self.note()) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            removed => removed.context(|| format!("cannot remove {}", self.note().display())),
        }
    }

    /// Returns the path of that note, which is beside the folder and out of the agent's reach.
    fn note(&self) -> PathBuf {
        self.folder.root().with_extension("given")
    }

    /// Writes a new file in place of whatever the agent has put under that name.
    fn replace(&self, name: &'static str, text: &str) -> Result<()> {
        let path = ProjectPath::fixed(name);
        self.restore_permissions();
        if self.folder.remove(&path).is_err() {
            remove_folder(&self.folder.absolute(&path)).context(|| format!("cannot remove the agent's {name}"))?;
        }
        self.folder.write(&path, text)
    }

    /// Makes the folder usable again: the agent owns it, and so can lock wgm out. If this fails, so does what follows.
    fn restore_permissions(&self) {
        let _ = fs::set_permissions(self.folder.root(), PermissionsExt::from_mode(0o755));
    }
}
