//! The files that a build may see, as a tar archive that is never held in memory.

use std::io::{self, BufWriter, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions};
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use sha2::{Digest, Sha256};
use tar::EntryType;
use tokio::sync::mpsc;

use super::ProjectBuild;
use super::ignore::{FILE_NAMES, Ignore};
use crate::digest;
use crate::error::{Context as _, Result};
use crate::sandbox::container::image::{add_file, header};

const CHUNK_BYTES: usize = 256 << 10;
/// The name in the archive of a recipe that lies outside its context.
const LOOSE_RECIPE: &str = ".wgm.Containerfile";

/// The list of files that go into one build of a project's Containerfile.
pub struct Context {
    root: Dir,
    entries: Vec<(PathBuf, Metadata)>,
    /// The Containerfile's path in the archive.
    pub recipe_name: String,
    recipe: String,
    /// Whether the recipe is for the engine alone, and not for `COPY`.
    hides_recipe: bool,
}

impl Context {
    /// Lists the context's files, less what is ignored or withheld and any link that leads out of the project.
    pub fn list(build: &ProjectBuild<'_>) -> Result<Self> {
        let within = build.context.as_ref().map_or(Path::new(""), |folder| folder.as_path());
        let ignore = Ignore::read(build.project, within)?;
        let recipe_name = build.recipe.path.as_path().strip_prefix(within).ok().and_then(Path::to_str);
        let recipe_name = recipe_name.unwrap_or(LOOSE_RECIPE).to_owned();
        let hides_recipe = recipe_name == LOOSE_RECIPE || ignore.excludes(Path::new(&recipe_name));
        // Through a link, the paths that are withheld would go by other names.
        let project = Dir::open_ambient_dir(build.project.root(), cap_std::ambient_authority());
        let root = project.and_then(|project| within.iter().try_fold(project, |at, name| at.open_dir_nofollow(name)));
        let root = root.context(|| format!("cannot open the build context {within:?}"))?;

        let mut entries = Vec::new();
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            let failed = || format!("cannot list {:?} for the build context", within.join(&folder));
            for entry in root.read_dir(Path::new(".").join(&folder)).context(failed)? {
                let entry = entry.context(failed)?;
                let path = folder.join(entry.file_name());
                let found = entry.metadata().context(failed)?;
                if build.withheld.covers(&within.join(&path), found.is_dir()) || path == Path::new(&recipe_name) {
                    continue;
                }
                let is_replaced = hides_recipe && FILE_NAMES.map(Path::new).contains(&&*path);
                let excluded = is_replaced || ignore.excludes(&path);
                if found.is_dir() && (!excluded || ignore.may_except_in(&path)) {
                    folders.push(path.clone());
                }
                let stays =
                    || root.read_link_contents(&path).is_ok_and(|target| is_inside(&within.join(&folder), &target));
                if !excluded && (found.is_dir() || found.is_file() || (found.is_symlink() && stays())) {
                    entries.push((path, found));
                }
            }
        }
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(Self { root, entries, recipe_name, hides_recipe, recipe: build.recipe.text.clone() })
    }

    /// Hashes the files' names, modes and contents. Touching a file changes nothing.
    pub fn digest(&self) -> Result<String> {
        let mut hasher = Sha256::new();
        let sink = Sink(|bytes: &[u8]| {
            hasher.update(bytes);
            Ok(())
        });
        self.pack(sink, false).context(|| "cannot read the build context")?;
        Ok(digest::short(hasher.finalize()))
    }

    /// Returns the archive in chunks, which another thread packs as they are read.
    pub fn stream(self: Arc<Self>) -> BoxStream<'static, io::Result<Bytes>> {
        let (sender, mut receiver) = mpsc::channel(4);
        tokio::task::spawn_blocking(move || {
            let sink =
                Sink(|bytes: &[u8]| sender.blocking_send(Ok(Bytes::copy_from_slice(bytes))).map_err(io::Error::other));
            if let Err(error) = self.pack(sink, true) {
                let _ = sender.blocking_send(Err(error));
            }
        });
        stream::poll_fn(move |context| receiver.poll_recv(context)).boxed()
    }

    /// Writes the archive to `sink`. Build tools go by modification times, so the engine gets them.
    fn pack(&self, sink: impl Write, with_times: bool) -> io::Result<()> {
        let mut archive = tar::Builder::new(BufWriter::with_capacity(CHUNK_BYTES, sink));
        for (path, found) in &self.entries {
            let time = if with_times { found.mtime().max(0).unsigned_abs() } else { 0 };
            let header = |kind, size| header(kind, size, found.mode() & 0o777, time);
            let mut append = || {
                if found.is_dir() {
                    archive.append_data(&mut header(EntryType::Directory, 0), path, io::empty())
                } else if found.is_symlink() {
                    archive.append_link(&mut header(EntryType::Symlink, 0), path, self.root.read_link_contents(path)?)
                } else {
                    let file = self
                        .root
                        .open_with(path, OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true))?;
                    // The archive stays well formed even if the file's length is changing.
                    let size = file.metadata()?.len();
                    archive.append_data(
                        &mut header(EntryType::Regular, size),
                        path,
                        file.chain(io::repeat(0)).take(size),
                    )
                }
            };
            append().map_err(|cause| io::Error::other(format!("{}: {cause}", path.display())))?;
        }
        if self.hides_recipe {
            let rules = format!(".dockerignore\n{}\n", self.recipe_name);
            add_file(&mut archive, ".dockerignore", rules.as_bytes())?;
        }
        add_file(&mut archive, &self.recipe_name, self.recipe.as_bytes())?;
        archive.into_inner()?.flush()
    }
}

/// Whether a link in `folder` of the project stays in the project, going by its text.
fn is_inside(folder: &Path, target: &Path) -> bool {
    let step = |depth: usize, part| match part {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    };
    target.components().try_fold(folder.iter().count(), step).is_some()
}

struct Sink<F>(F);

impl<F: FnMut(&[u8]) -> io::Result<()>> Write for Sink<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (self.0)(bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
