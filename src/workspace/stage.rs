//! Puts a snapshot's files into wgm's index as `git add` would, with the attributes of the run's start.
//!
//! Git works in a folder of wgm's own. While a filter runs, that folder holds nothing that the agent wrote, since a
//! filter such as `python -m tool` would load code from there.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Seek};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::sync::OnceLock;

use super::git::settings::{is_exposed, refuse_exposed_signer, words};
use super::git::{self, as_path};
use super::mirror::Mirror;
use super::objects::Reader;
use super::oid::Oid;
use super::ownership::Item;
use super::project::if_present;
use super::repo::Repo;
use super::restore::check_out;
use super::tree::{self, Entry, Mode};
use super::{Options, Project, ProjectPath, Snapshots};
use crate::error::{Context, Error, Result};

const ATTRIBUTES: &str = ".gitattributes";
/// Git itself passes over a file of this size, so no rule is lost by cutting one here.
const MAX_ATTRIBUTES: u64 = 100 << 20;
/// Compressed bytes, from which git takes longer to hash and compress a file than to start.
const LARGE: u64 = 16 << 10;

/// Stages files for a commit, under the git attributes and filter scripts that the run began with.
#[derive(Default)]
pub(super) struct Stager {
    /// Attribute files and filter scripts as the run found them, by their paths from the repository's top.
    attributes: BTreeMap<ProjectPath, Vec<u8>>,
    scripts: Vec<(ProjectPath, Entry)>,
    /// The filters of which [`is_exposed`] holds.
    exposed: Vec<String>,
    /// The plan's path from the repository's top.
    plan: Option<ProjectPath>,
    /// Whether git stores the plan byte for byte.
    plan_is_verbatim: OnceLock<bool>,
}

impl Stager {
    /// Reads the attribute files and filter scripts from `start`, the tree of the run's first snapshot.
    pub fn new(repo: &Repo, snapshots: &Snapshots, start: Oid, options: &Options) -> Result<Self> {
        if options.sandboxed {
            refuse_exposed_signer(repo, &snapshots.project)?;
        }
        let mut stager = Self { plan: options.plan.as_ref().map(|plan| repo.to_top(plan)), ..Self::default() };
        let mut named = BTreeSet::new();
        for (name, command) in repo.filters() {
            if options.sandboxed && is_exposed(command, repo, &snapshots.project) {
                stager.exposed.push(name.into());
            }
            for word in words(command) {
                if let Some(path) = ProjectPath::from_user(snapshots.project.root(), repo.top.join(word)) {
                    named.insert(path);
                }
            }
        }
        let mut load = || {
            for (_, file) in repo.files_above(ATTRIBUTES) {
                let path = ProjectPath::from_user(&repo.top, &file);
                let content = fs::read(&file)?;
                if let Some(path) = path {
                    stager.attributes.insert(path, content);
                }
            }
            let mut reader = snapshots.objects.reader();
            for delta in tree::diff(&snapshots.objects, None, Some(start))? {
                let Some(entry) = delta.after.filter(is_regular) else { continue };
                if delta.path.file_name() == ATTRIBUTES {
                    stager.attributes.insert(repo.to_top(&delta.path), reader.read(entry.oid, MAX_ATTRIBUTES)?);
                } else if named.contains(&delta.path) {
                    stager.scripts.push((repo.to_top(&delta.path), entry));
                }
            }
            io::Result::Ok(())
        };
        load().context(|| "cannot read the project's git attributes")?;
        Ok(stager)
    }

    /// Puts these additions, changes and deletions into the mirror's index.
    pub fn stage(&self, mirror: &mut Mirror, snapshots: &Snapshots, items: &[Item]) -> Result<()> {
        mirror.at = None;
        let repo = &mirror.repo;
        let root = mirror.dir.join("stage");
        let failed = || format!("cannot stage the commit in {}", root.display());
        if_present(fs::remove_dir_all(&root)).context(failed)?;
        fs::create_dir(&root).context(failed)?;
        let stage = Project::open(&root)?;
        let mut reader = snapshots.objects.reader();
        let files: Vec<_> = items.iter().filter_map(|(path, entry)| Some((repo.to_top(path), (*entry)?))).collect();
        let is_attributes = |path: &ProjectPath| path.as_path().iter().any(|name| name == ATTRIBUTES);

        // Where a folder has no attribute file git reads the index's, which may be the agent's. An empty one stops that.
        let folders = files.iter().flat_map(|(path, _)| path.ancestors().map(|path| path.parent()));
        for folder in folders.filter(|folder| !folder.as_ref().is_some_and(is_attributes)).collect::<BTreeSet<_>>() {
            let path = ProjectPath::child(folder.as_ref().map_or(b"", ProjectPath::as_bytes), ATTRIBUTES.as_bytes());
            stage.append(&path, self.attributes.get(&path).map_or(&[][..], Vec::as_slice))?;
        }
        for (path, entry) in &self.scripts {
            write_script(&root.join(path), &mut reader, *entry).context(failed)?;
        }
        let filtered = self.filtered(mirror, &root, &files)?;
        let (apart, mut plain): (Vec<_>, Vec<_>) =
            files.iter().partition(|(path, _)| is_attributes(path) || filtered.contains(path));

        let mut info = Vec::new();
        let no_object = "0".repeat(if repo.object_format == "sha1" { 40 } else { 64 });
        let mut list = |mode: &str, id: &str, path: &ProjectPath| {
            info.extend([format!("{mode} {id}\t").as_bytes(), path.as_bytes(), b"\0"].concat())
        };
        for (path, _) in items.iter().filter(|(_, entry)| entry.is_none()) {
            list("0", &no_object, &repo.to_top(path));
        }
        for (path, entry) in apart {
            let mut content = tempfile::tempfile_in(&mirror.dir).context(failed)?;
            reader.copy(entry.oid, u64::MAX, &mut content).context(failed)?;
            content.rewind().context(failed)?;
            let how = if is_regular(entry) { [b"--path=", path.as_bytes()].concat() } else { b"--no-filters".into() };
            let hash = mirror.call_in(&root).args(["hash-object", "-w", "--stdin"]).args([as_path(&how)]);
            list(entry.mode.octal(), &hash.stdin(content).line()?, path);
        }
        if let Some(at) = plain.iter().position(|(path, _)| Some(path) == self.plan.as_ref())
            && self.lend_plan(mirror, snapshots, &root, plain[at])?
        {
            let (path, entry) = plain.remove(at);
            list(entry.mode.octal(), &entry.oid.to_string(), path);
        }
        if !info.is_empty() {
            mirror.call().args(["update-index", "-z", "--index-info"]).input(info).run()?;
        }
        for (path, entry) in &plain {
            check_out(&stage, &mut reader, path, *entry, None).context(failed)?;
        }
        if !plain.is_empty() {
            let add = ["update-index", "--add", "--replace", "--ignore-skip-worktree-entries", "-z", "--stdin"];
            repo.without_filters(mirror.call_in(&root))
                .args(add)
                .input(git::join(plain.iter().map(|(path, _)| path)))
                .run()?;
        }
        Ok(())
    }

    /// A plan can be megabytes that are in every commit, and the snapshot has already hashed and compressed them. This
    /// gives git that object, and says whether it is the very one that git would make.
    fn lend_plan(
        &self,
        mirror: &Mirror,
        snapshots: &Snapshots,
        root: &Path,
        (path, entry): &(ProjectPath, Entry),
    ) -> Result<bool> {
        let repo = &mirror.repo;
        let ours = snapshots.objects.dir.join(entry.oid.loose_path());
        let is_usual = repo.object_format == "sha1" && repo.setting("core.sharedrepository").is_none();
        if !is_usual || !ours.metadata().is_ok_and(|found| found.len() >= LARGE) {
            return Ok(false);
        }
        let theirs = repo.common_dir.join("objects").join(entry.oid.loose_path());
        let copy = || {
            let folder = theirs.parent().unwrap_or(&repo.common_dir);
            fs::create_dir_all(folder)?;
            // `git gc` removes what a crash leaves under this name.
            let mut copy = tempfile::Builder::new().prefix("tmp_obj_").tempfile_in(folder)?;
            io::copy(&mut fs::File::open(&ours)?, copy.as_file_mut())?;
            copy.as_file().set_permissions(PermissionsExt::from_mode(0o444))?;
            io::Result::Ok(copy.persist(&theirs)?)
        };
        copy().context(|| format!("cannot write {}", theirs.display()))?;
        if let Some(is_verbatim) = self.plan_is_verbatim.get() {
            return Ok(*is_verbatim);
        }
        let attributes = mirror.call_in(root).args(["check-attr", "--all", "--"]).args([path.as_path()]).run()?;
        Ok(*self.plan_is_verbatim.get_or_init(|| attributes.is_empty() && !repo.is_on("core.autocrlf")))
    }

    /// The files that one of the user's filters applies to.
    fn filtered(&self, mirror: &Mirror, root: &Path, files: &[(ProjectPath, Entry)]) -> Result<BTreeSet<ProjectPath>> {
        let mut filtered = BTreeSet::new();
        if mirror.repo.filters().next().is_none() {
            return Ok(filtered);
        }
        let paths = git::join(files.iter().filter(|(_, entry)| is_regular(entry)).map(|(path, _)| path));
        let answer = mirror.call_in(root).args(["check-attr", "-z", "--stdin", "filter"]).input(paths).run()?;
        for [path, _, filter] in git::fields(&answer).collect::<Vec<_>>().as_chunks().0 {
            if let Some(name) = self.exposed.iter().find(|name| name.as_bytes() == *filter) {
                return Err(Error::config(format!(
                    "git's filter `{name}` runs a program inside the project, which the agent can change"
                ))
                .hint(
                    "Install that program outside the project and point the filter at it, or run without --commit.",
                ));
            }
            if mirror.repo.filters().any(|(name, _)| name.as_bytes() == *filter)
                && let Some(path) = ProjectPath::new(as_path(path))
            {
                filtered.insert(path);
            }
        }
        Ok(filtered)
    }
}

/// Writes a filter's script, and returns once it can be run.
///
/// A child that another thread starts meanwhile shares the open file until it runs its own program, and the kernel will
/// not run a file that is open for writing. Git would then stage the content without its filter. Such a child shares the
/// lock too, so the second lock waits for it.
fn write_script(path: &Path, reader: &mut Reader, entry: Entry) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    let permissions = if entry.mode == Mode::Executable { 0o755 } else { 0o644 };
    let mut file = fs::File::options().write(true).create_new(true).mode(permissions).open(path)?;
    file.lock()?;
    reader.copy(entry.oid, u64::MAX, &mut file)?;
    drop(file);
    fs::File::open(path)?.lock_shared()
}

fn is_regular(entry: &Entry) -> bool {
    matches!(entry.mode, Mode::File | Mode::Executable)
}
