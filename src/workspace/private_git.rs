//! The git directory that a sandbox sees in place of the real one.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::mirror::{Mirror, copy_index};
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

/// The synthetic history is packed anew after so many commits, since each adds a pack.
const MAX_PACKS: usize = 32;

/// Where one private directory is mounted, and the object folders that it borrows, each with its place in the sandbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GitLayout {
    pub git_dir: PathBuf,
    pub borrowed: Vec<(PathBuf, PathBuf)>,
}

impl GitLayout {
    /// The folder on the host that stands in for the git directory at this place in the list.
    pub fn source(scratch: &Path, at: usize) -> PathBuf {
        scratch.join(format!("git-{at}"))
    }
}

pub(super) struct PrivateGit {
    pub layout: GitLayout,
    /// The files that are the same for every turn.
    fixed: Vec<(&'static str, Vec<u8>)>,
    synthetic: Option<Synthetic>,
}

/// One commit that holds the project's files at HEAD, less the hidden ones, in an object folder with nothing else.
struct Synthetic {
    mirror: Mirror,
    hidden: Vec<ProjectPath>,
    /// The real tree that was last copied, the tree made from it, and that tree's commit.
    made: Option<[String; 3]>,
    packs: usize,
}

/// How much of the real repository a sandbox may see.
pub(super) enum History {
    Borrowed,
    Withheld { hidden: Vec<ProjectPath> },
}

impl PrivateGit {
    pub fn new(mirror: &Mirror, history: History, ignore_rules: String) -> Result<Self> {
        let repo = &mirror.repo;
        let mut config = CONFIG.to_owned();
        if repo.object_format != "sha1" {
            config +=
                &format!("[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = {}\n", repo.object_format);
        }
        for ((section, name), value) in COPIED.iter().filter_map(|key| key.split_once('.').zip(repo.setting(key))) {
            let value = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            config += &format!("[{section}]\n{name} = \"{value}\"\n");
        }
        let mut fixed = vec![("config", config.into_bytes()), ("info/exclude", ignore_rules.into_bytes())];
        let (sources, synthetic) = match history {
            History::Borrowed => {
                let refs = ["for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags"];
                fixed.push(("packed-refs", repo.call().args(refs).run()?));
                fixed.extend(fs::read(repo.common_dir.join("shallow")).ok().map(|list| ("shallow", list)));
                (repo.object_dirs(), None)
            }
            History::Withheld { hidden } => {
                let mirror = Mirror::new(repo.clone(), mirror.dir.join("synthetic"))?;
                let objects = mirror.dir.join("objects");
                fs::create_dir_all(objects.join("pack")).context(|| format!("cannot create {}", objects.display()))?;
                (vec![objects], Some(Synthetic { mirror, hidden, made: None, packs: 0 }))
            }
        };
        // Object folders keep their paths, or at least their depth, so that their own lists of alternates hold.
        let place = |(at, source): (usize, PathBuf)| match at == 0
            && (synthetic.is_some() || source.starts_with(&repo.git_dir))
        {
            true => (source, repo.git_dir.join("borrowed")),
            false => (source.clone(), source),
        };
        let borrowed: Vec<_> = sources.into_iter().enumerate().map(place).collect();
        fixed.push((
            "objects/info/alternates",
            borrowed.iter().flat_map(|(_, target)| [target.as_os_str().as_bytes(), b"\n"].concat()).collect(),
        ));
        Ok(Self { layout: GitLayout { git_dir: repo.git_dir.clone(), borrowed }, fixed, synthetic })
    }

    /// Brings everything up to the real HEAD, and returns that or its synthetic stand-in.
    pub fn prepare(&mut self, mirror: &mut Mirror) -> Result<(super::repo::Head, PathBuf)> {
        let (mut head, tree) = mirror.sync()?;
        let Some(synthetic) = self.synthetic.as_mut().filter(|_| head.commit.is_some()) else {
            return Ok((head, mirror.index()));
        };
        head.commit = Some(synthetic.commit(mirror, tree)?);
        Ok((head, synthetic.mirror.index()))
    }

    /// Everything is a copy. No write follows a symlink, in case the folder has been used before.
    pub fn fill(&mut self, mirror: &mut Mirror, dir: &Path) -> Result<()> {
        let (head, index) = self.prepare(mirror)?;
        let dir = Project::open(dir)?;
        for (name, content) in &self.fixed {
            dir.write(&ProjectPath::fixed(name), content)?;
        }
        let branch = head.branch.as_deref().and_then(ProjectPath::new);
        if let Some((branch, commit)) = branch.as_ref().zip(head.commit.as_ref()) {
            dir.write(branch, format!("{commit}\n"))?;
        }
        let target = head.branch.map(|branch| format!("ref: {branch}")).or(head.commit).unwrap_or_default();
        dir.write(&ProjectPath::fixed("HEAD"), target + "\n")?;
        let finish = || dir.dir().create_dir_all("refs").and_then(|()| copy_index(&index, &dir.root().join("index")));
        finish().context(|| "cannot fill the sandbox's git directory")
    }
}

impl Synthetic {
    fn commit(&mut self, real: &Mirror, real_tree: String) -> Result<String> {
        if let Some([_, _, commit]) = self.made.as_ref().filter(|[from, ..]| *from == real_tree) {
            return Ok(commit.clone());
        }
        let (mirror, repo) = (&self.mirror, &real.repo);
        let objects = mirror.dir.join("objects");
        let mut previous = self.made.take();
        if self.packs == MAX_PACKS {
            // The folder itself stays, since parked containers have it mounted.
            let clear = || fs::read_dir(objects.join("pack"))?.try_for_each(|file| fs::remove_file(file?.path()));
            clear().context(|| format!("cannot clear {}", objects.display()))?;
            (previous, self.packs) = (None, 0);
        }
        copy_index(&real.index(), &mirror.index()).context(|| "cannot copy git's index")?;
        let is_hidden = |path: &ProjectPath| self.hidden.iter().any(|hidden| path.starts_with(hidden));
        let withheld = mirror.paths(|path| repo.to_project(path).is_none_or(|path| is_hidden(&path)))?;
        mirror.call().args(["update-index", "--force-remove", "-z", "--stdin"]).input(withheld).run()?;

        // Git splits this variable at colons, and its own folder's path may hold one.
        let real_objects = repo.common_dir.join("objects");
        let escaped: String = real_objects.as_os_str().as_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect();
        let quoted = format!("\"{escaped}\"");
        let call =
            || mirror.call().env("GIT_OBJECT_DIRECTORY", &objects).env("GIT_ALTERNATE_OBJECT_DIRECTORIES", &quoted);
        let tree = call().args(["write-tree", "--missing-ok"]).line()?;
        let identity = call().config("user.name=wgm").config("user.email=wgm@localhost");
        let commit = identity
            .args(["commit-tree", "--no-gpg-sign", "-m", "The project at HEAD, without its history", &tree])
            .line()?;
        let wanted = format!("{commit}\n{}", previous.map(|[_, tree, _]| format!("^{tree}\n")).unwrap_or_default());
        let pack = call().args(["pack-objects", "-q", "--revs", "--window=0", "--missing=allow-any"]);
        pack.args([objects.join("pack/pack")]).input(wanted.into_bytes()).run()?;
        self.packs += 1;
        self.made = Some([real_tree, tree, commit.clone()]);
        Ok(commit)
    }
}
