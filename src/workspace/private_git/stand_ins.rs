//! The commits that a sandbox gets in place of a history that would show it something hidden.
//!
//! HEAD's stand-in has the project's files, less the hidden ones. Other refs get stand-ins too, so that a gate can ask
//! which files differ from `origin/main`. Those hold no content but HEAD's: a file that differs has a placeholder, since
//! an older version may be what a hidden file was cut from.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::refs::{self, Ref};
use crate::error::{Context, Result};
use crate::workspace::ProjectPath;
use crate::workspace::git::{self, Call};
use crate::workspace::mirror::{Mirror, copy_index};
use crate::workspace::worktree::lane_folders;

/// The stand-ins are packed anew after so many commits, since each adds a pack.
const MAX_PACKS: usize = 32;
/// How many commits that refs lead to get a stand-in. Each takes a few git commands when a run starts.
const MAX_TIPS: usize = 20;
/// Branches that gates compare with, however old they are.
const TRUNKS: [&str; 4] = ["main", "master", "develop", "trunk"];
const HEAD_MESSAGE: &str = "The project at HEAD, without its history";
const OTHER_MESSAGE: &str = "The names of the files in another commit, without its history";
const SUBMODULE_MODE: &[u8] = b"160000";
const ABSENT_MODE: &[u8] = b"000000";

/// The stand-ins of one repository, in an object folder with nothing else.
pub(super) struct StandIns {
    /// Its index holds HEAD's visible files.
    mirror: Mirror,
    hidden: Vec<ProjectPath>,
    /// The stand-ins that refs name.
    tips: BTreeSet<String>,
    /// The stand-in of HEAD as the run found it, which later ones descend from. `None` where no other ref has one.
    start: Option<String>,
    head: Option<HeadStandIn>,
    packs: usize,
}

struct HeadStandIn {
    /// The real tree that it was made from.
    real_tree: String,
    tree: String,
    commit: String,
}

impl StandIns {
    /// Creates the object folder, with no stand-in yet.
    pub fn new(real: &Mirror, hidden: Vec<ProjectPath>) -> Result<Self> {
        let mirror = Mirror::new(real.repo.clone(), real.dir.join("synthetic"))?;
        let stand_ins = Self { mirror, hidden, tips: BTreeSet::new(), start: None, head: None, packs: 0 };
        let packs = stand_ins.objects().join("pack");
        fs::create_dir_all(&packs).context(|| format!("cannot create {}", packs.display()))?;
        Ok(stand_ins)
    }

    /// Returns the folder of the stand-ins' objects, which the sandbox borrows.
    pub fn objects(&self) -> PathBuf {
        self.mirror.dir.join("objects")
    }

    /// Returns the path of the index that holds HEAD's visible files.
    pub fn index(&self) -> PathBuf {
        self.mirror.index()
    }

    /// Makes stand-ins for `refs`, and returns the refs that have one, pointed at it. Each has the same merge base with
    /// HEAD as it really has. Call it once, before [`Self::head`].
    pub fn for_refs(&mut self, real: &mut Mirror, refs: Vec<Ref>) -> Result<Vec<Ref>> {
        let (head, real_tree) = real.sync()?;
        let Some(real_head) = head.commit else { return Ok(Vec::new()) };
        let mut refs = refs::peeled(&real.repo, refs)?;
        let lanes: Vec<_> = lane_folders(&real.repo).collect();
        let is_current = |it: &Ref| head.branch.as_ref() == Some(&it.name);
        refs.retain(|it| is_current(it) || !it.worktree.as_ref().is_some_and(|folder| lanes.contains(folder)));
        let bases = merge_bases(real, &real_head, &chosen_tips(&refs, head.branch.as_deref()))?;
        if bases.is_empty() {
            return Ok(Vec::new());
        }

        let tree = self.visible_tree(real)?;
        let mut made = BTreeMap::new();
        let mut parent = None;
        // The merge bases form one line that ends at HEAD, and each other commit branches off from its own.
        for base in oldest_first(real, &real_head, bases.values().flatten().collect())? {
            if let Some(stand_in) = self.other(&real_tree, &base, parent.as_deref(), made.len())? {
                made.insert(base, stand_in.clone());
                parent = Some(stand_in);
            }
        }
        let commit = self.commit(&tree, parent.as_deref(), HEAD_MESSAGE)?;
        made.insert(real_head, commit.clone());
        for (tip, base) in bases {
            let parent = base.and_then(|base| made.get(&base).cloned());
            if !made.contains_key(&tip)
                && let Some(stand_in) = self.other(&real_tree, &tip, parent.as_deref(), made.len())?
            {
                made.insert(tip, stand_in);
            }
        }
        self.tips = made.values().cloned().collect();
        self.start = Some(commit.clone());
        self.pack(HeadStandIn { real_tree, tree, commit })?;

        let redirect = |it: Ref| Some(Ref { id: made.get(&it.id)?.clone(), ..it });
        Ok(refs.into_iter().filter_map(redirect).collect())
    }

    /// Returns the stand-in for HEAD, whose tree is `real_tree`.
    pub fn head(&mut self, real: &Mirror, real_tree: String) -> Result<String> {
        if let Some(head) = self.head.as_ref().filter(|head| head.real_tree == real_tree) {
            return Ok(head.commit.clone());
        }
        let tree = self.visible_tree(real)?;
        let commit = self.commit(&tree, self.start.as_deref(), HEAD_MESSAGE)?;
        self.pack(HeadStandIn { real_tree, tree, commit: commit.clone() })?;
        Ok(commit)
    }

    /// Whether the sandbox may know of this path, which is given from the repository's top.
    fn is_visible(&self, path: &[u8]) -> bool {
        let in_project = self.mirror.repo.to_project(path);
        in_project.is_some_and(|path| !self.hidden.iter().any(|hidden| path.starts_with(hidden)))
    }

    /// Fills the index with HEAD's visible files, and returns their tree.
    fn visible_tree(&self, real: &Mirror) -> Result<String> {
        copy_index(&real.index(), &self.index()).context(|| "cannot copy git's index")?;
        let withheld = self.mirror.paths(|path| !self.is_visible(path))?;
        self.mirror.call().args(["update-index", "--force-remove", "-z", "--stdin"]).input(withheld).run()?;
        self.call().args(["write-tree", "--missing-ok"]).line()
    }

    /// Makes the stand-in for a commit other than HEAD. `None` where a partial clone lacks that commit's trees.
    /// `number` makes its placeholder differ from those of the other stand-ins.
    fn other(&self, head_tree: &str, commit: &str, parent: Option<&str>, number: usize) -> Result<Option<String>> {
        let compared = self.call().args(["diff-tree", "-r", "-z", "--no-renames", head_tree, commit]).output()?;
        if !compared.status.success() {
            return Ok(None);
        }
        let mut differences = Difference::parse(&compared.stdout);
        differences.retain(|difference| self.is_visible(difference.path));
        let at_head: BTreeSet<_> = differences.iter().map(|difference| difference.id_at_head).collect();
        let text = format!("wgm withholds this version of the file ({number}).\n");
        let placeholder = self.call().args(["hash-object", "-w", "--stdin"]).input(text.into()).line()?;

        let mut info = Vec::new();
        for Difference { path, mode, id, .. } in differences {
            let tells_nothing_new = at_head.contains(id) || [ABSENT_MODE, SUBMODULE_MODE].contains(&mode);
            let id = if tells_nothing_new { id } else { placeholder.as_bytes() };
            info.extend([mode, b" ", id, b"\t", path, b"\0"].concat());
        }
        let index = self.mirror.dir.join("other-index");
        copy_index(&self.index(), &index).context(|| "cannot copy git's index")?;
        let call = || self.call().env("GIT_INDEX_FILE", &index);
        call().args(["update-index", "-z", "--index-info"]).input(info).run()?;
        let tree = call().args(["write-tree", "--missing-ok"]).line()?;
        self.commit(&tree, parent, OTHER_MESSAGE).map(Some)
    }

    fn commit(&self, tree: &str, parent: Option<&str>, message: &str) -> Result<String> {
        let call = self.call().config("user.name=wgm").config("user.email=wgm@localhost");
        let parents = parent.into_iter().flat_map(|parent| ["-p", parent]);
        call.args(["commit-tree", "--no-gpg-sign", "-m", message]).args(parents).args([tree]).line()
    }

    /// Copies the objects that the folder lacks for this stand-in of HEAD, and makes it the current one.
    fn pack(&mut self, head: HeadStandIn) -> Result<()> {
        let folder = self.objects().join("pack");
        if self.packs == MAX_PACKS {
            // The folder itself stays, since parked containers have it mounted.
            let clear = || -> std::io::Result<()> {
                for file in fs::read_dir(&folder)? {
                    fs::remove_file(file?.path())?;
                }
                Ok(())
            };
            clear().context(|| format!("cannot clear {}", folder.display()))?;
            self.head = None;
            self.packs = 0;
        }
        let mut wanted = format!("{}\n", head.commit);
        match self.head.take() {
            Some(HeadStandIn { tree, commit, .. }) => wanted += &format!("^{tree}\n^{commit}\n"),
            None => wanted.extend(self.tips.iter().map(|tip| format!("{tip}\n"))),
        }
        let pack = self.call().args(["pack-objects", "-q", "--revs", "--window=0", "--missing=allow-any"]);
        pack.args([folder.join("pack")]).input(wanted.into_bytes()).run()?;
        self.packs += 1;
        self.head = Some(head);
        Ok(())
    }

    /// Git that reads the real objects, and writes among the stand-ins.
    fn call(&self) -> Call {
        // Git splits this variable at colons, and its own folder's path may hold one.
        let real_objects = self.mirror.repo.common_dir.join("objects");
        let escaped: String = real_objects.as_os_str().as_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect();
        let call = self.mirror.call().env("GIT_OBJECT_DIRECTORY", self.objects());
        call.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", format!("\"{escaped}\""))
    }
}

/// A path at which another commit differs from HEAD.
struct Difference<'a> {
    path: &'a [u8],
    id_at_head: &'a [u8],
    /// The mode and the object in the other commit.
    mode: &'a [u8],
    id: &'a [u8],
}

impl<'a> Difference<'a> {
    /// Reads git's raw diff, in which each change is `:MODE MODE ID ID STATUS` and a path.
    fn parse(raw: &'a [u8]) -> Vec<Self> {
        let mut differences = Vec::new();
        for &[change, path] in git::fields(raw).collect::<Vec<_>>().as_chunks().0 {
            if let [_, mode, id_at_head, id, _] = change.split(|&byte| byte == b' ').collect::<Vec<_>>()[..] {
                differences.push(Self { path, id_at_head, mode, id });
            }
        }
        differences
    }
}

/// The commits of the upstream, of each remote's default branch and of the trunks, and then of the newest other refs.
fn chosen_tips<'a>(refs: &'a [Ref], current: Option<&str>) -> Vec<&'a str> {
    let (current, mut others): (Vec<_>, Vec<_>) = refs.iter().partition(|it| Some(&*it.name) == current);
    let upstream = current.first().and_then(|it| it.upstream.as_ref());
    others.sort_by_key(|it| {
        let is_trunk = it.name.rsplit('/').next().is_some_and(|last| TRUNKS.contains(&last));
        !(is_trunk || it.target.is_some() || Some(&it.name) == upstream)
    });
    let mut seen = BTreeSet::new();
    let commits = others.into_iter().map(|it| &*it.id);
    commits.filter(|commit| seen.insert(*commit)).take(MAX_TIPS).collect()
}

/// Each tip with its merge base with HEAD, if they share any history.
fn merge_bases(real: &Mirror, head: &str, tips: &[&str]) -> Result<BTreeMap<String, Option<String>>> {
    let mut bases = BTreeMap::new();
    for tip in tips {
        let found = real.call().args(["merge-base", head, tip]).output()?;
        let base = found.status.success().then(|| String::from_utf8_lossy(&found.stdout).trim_end().to_owned());
        bases.insert((*tip).to_owned(), base);
    }
    Ok(bases)
}

/// Orders these ancestors of HEAD so that none comes after a descendant, and leaves HEAD itself out.
fn oldest_first(real: &Mirror, head: &str, mut commits: BTreeSet<&String>) -> Result<Vec<String>> {
    commits.retain(|commit| *commit != head);
    if commits.len() < 2 {
        return Ok(commits.into_iter().cloned().collect());
    }
    let history = real.call().args(["rev-list", "--topo-order", "--reverse"]).args(&commits).args(["--"]).line()?;
    Ok(history.lines().map(str::to_owned).filter(|commit| commits.contains(commit)).collect())
}
