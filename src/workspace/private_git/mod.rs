//! The git directory that a sandbox sees in place of the real one.

mod refs;
mod stand_ins;

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use self::refs::Ref;
use self::stand_ins::StandIns;
use super::mirror::{Mirror, copy_index};
use super::repo::{Head, Repo};
use super::{Project, ProjectPath};
use crate::error::{Context, Result};

/// The only settings that carry over. None of them names a program or a remote.
const COPIED: [&str; 8] = [
    "user.name",
    "user.email",
    "core.autocrlf",
    "core.eol",
    "core.filemode",
    "core.ignorecase",
    "core.symlinks",
    "core.precomposeunicode",
];

/// Owners and inodes look different in a container, so the index's are not compared.
const CONFIG: &str = "[core]\nbare = false\ncheckStat = minimal\ntrustctime = false\n[gc]\nauto = 0\n\
    [maintenance]\nauto = false\n[user]\nname = wgm\nemail = wgm@localhost\n";

/// Where one private directory is mounted, and the object folders that it borrows, each with its place in the sandbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GitLayout {
    pub git_dir: PathBuf,
    pub borrowed: Vec<(PathBuf, PathBuf)>,
}

impl GitLayout {
    /// Returns the folder on the host that stands in for the git directory at this place in the list.
    pub fn source(scratch: &Path, at: usize) -> PathBuf {
        scratch.join(format!("git-{at}"))
    }
}

/// What is needed to fill one repository's private git directory for each container.
pub(super) struct PrivateGit {
    pub layout: GitLayout,
    /// The files that are the same for every turn.
    fixed: Vec<(ProjectPath, Vec<u8>)>,
    /// `None` where the real history is lent.
    stand_ins: Option<StandIns>,
}

/// How much of the real repository a sandbox may see.
pub(super) enum History {
    /// The real objects are mounted read-only.
    Borrowed,
    /// The sandbox gets only stand-in commits, which lack the `hidden` paths.
    Withheld { hidden: Vec<ProjectPath> },
}

impl PrivateGit {
    /// Gathers the files that stay the same all run, such as the settings and the refs.
    pub fn new(mirror: &mut Mirror, history: History, ignore_rules: String) -> Result<Self> {
        let mut refs = refs::list(&mirror.repo)?;
        let mut fixed = vec![(ProjectPath::fixed("info/exclude"), ignore_rules.into_bytes())];
        let (sources, stand_ins) = match history {
            History::Borrowed => {
                if let Ok(list) = fs::read(mirror.repo.common_dir.join("shallow")) {
                    fixed.push((ProjectPath::fixed("shallow"), list));
                }
                (mirror.repo.object_dirs(), None)
            }
            History::Withheld { hidden } => {
                let mut stand_ins = StandIns::new(mirror, hidden)?;
                refs = stand_ins.for_refs(mirror, refs)?;
                (vec![stand_ins.objects()], Some(stand_ins))
            }
        };
        let repo = &mirror.repo;
        fixed.push((ProjectPath::fixed("config"), config(repo, &refs).into_bytes()));
        fixed.push((ProjectPath::fixed("packed-refs"), refs::packed(&refs).into_bytes()));
        for Ref { name, target, .. } in &refs {
            if let Some(target) = target
                && let Some(path) = ProjectPath::new(name)
            {
                fixed.push((path, format!("ref: {target}\n").into_bytes()));
            }
        }
        // Object folders keep their paths, or at least their depth, so that their own lists of alternates hold.
        let place = |(at, source): (usize, PathBuf)| {
            if at == 0 && (stand_ins.is_some() || source.starts_with(&repo.git_dir)) {
                (source, repo.git_dir.join("borrowed"))
            } else {
                (source.clone(), source)
            }
        };
        let borrowed: Vec<_> = sources.into_iter().enumerate().map(place).collect();
        fixed.push((
            ProjectPath::fixed("objects/info/alternates"),
            borrowed.iter().flat_map(|(_, target)| [target.as_os_str().as_bytes(), b"\n"].concat()).collect(),
        ));
        Ok(Self { layout: GitLayout { git_dir: repo.git_dir.clone(), borrowed }, fixed, stand_ins })
    }

    /// Brings everything up to the real HEAD, and returns that or its stand-in.
    pub fn prepare(&mut self, mirror: &mut Mirror) -> Result<(Head, PathBuf)> {
        let (mut head, tree) = mirror.sync()?;
        let (Some(stand_ins), Some(_)) = (&mut self.stand_ins, &head.commit) else {
            return Ok((head, mirror.index()));
        };
        head.commit = Some(stand_ins.head(mirror, tree)?);
        Ok((head, stand_ins.index()))
    }

    /// Writes the private git directory into `dir`. Everything is a copy. No write follows a symlink, in case the
    /// folder has been used before.
    pub fn fill(&mut self, mirror: &mut Mirror, dir: &Path) -> Result<()> {
        let (head, index) = self.prepare(mirror)?;
        let dir = Project::open(dir)?;
        for (name, content) in &self.fixed {
            dir.write(name, content)?;
        }
        let branch = head.branch.as_deref().and_then(ProjectPath::new);
        if let Some((branch, commit)) = branch.as_ref().zip(head.commit.as_ref()) {
            dir.write(branch, format!("{commit}\n"))?;
        }
        let target = head.branch.map(|branch| format!("ref: {branch}")).or(head.commit).unwrap_or_default();
        dir.write(&ProjectPath::fixed("HEAD"), target + "\n")?;
        let finish = || {
            dir.dir().create_dir_all("refs")?;
            copy_index(&index, &dir.root().join("index"))
        };
        finish().context(|| "cannot fill the sandbox's git directory")
    }
}

fn config(repo: &Repo, refs: &[Ref]) -> String {
    let mut config = CONFIG.to_owned();
    if repo.object_format != "sha1" {
        config +=
            &format!("[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = {}\n", repo.object_format);
    }
    for ((section, name), value) in COPIED.iter().filter_map(|key| key.split_once('.').zip(repo.setting(key))) {
        config += &format!("[{section}]\n{name} = {}\n", refs::quoted(value));
    }
    config + &refs::upstream_settings(refs)
}
