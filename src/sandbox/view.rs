//! What a session sees of the host, and the mounts that make it so.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Mount;
use crate::workspace::ProjectPath;

/// With no sandbox, none of this can be enforced.
#[derive(Clone, Default)]
pub struct View {
    pub read_only: bool,
    /// Each appears empty.
    pub hidden: Vec<ProjectPath>,
    /// Each can be read and not changed.
    pub protected: Vec<ProjectPath>,
    pub mounts: Vec<Mount>,
}

/// The host's files that a container's mounts hang on. When the host renames another file over
/// one of them, the mount vanishes from a running container, and its guard with it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Anchors(Vec<(PathBuf, Identity)>);

/// An inode's number is reused at once, so its birth time goes with it.
type Identity = Option<(u64, u64, Option<SystemTime>)>;

fn identity(path: &Path) -> Identity {
    path.symlink_metadata().ok().map(|file| (file.dev(), file.ino(), file.created().ok()))
}

impl Anchors {
    pub fn moved(&self) -> Option<&Path> {
        self.0.iter().find(|(path, was)| identity(path) != *was).map(|(path, _)| path.as_path())
    }
}

/// Two containers with equal layouts can stand in for each other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// Parents come before their children.
    pub mounts: Vec<Mount>,
    pub anchors: Anchors,
    /// Every source, since a parked container would go on showing one that has been replaced.
    sources: Vec<Identity>,
}

impl View {
    /// `masks` are an empty file and an empty folder.
    pub(super) fn layout(&self, project: &Path, masks: [&Path; 2]) -> Layout {
        let mut mounts = BTreeMap::new();
        let mut place = |source: &Path, target: &Path, read_only| {
            mounts.insert(target.to_owned(), Mount { source: source.into(), target: target.into(), read_only });
        };
        // Mounting over a missing path would create it, and mounting a symlink would follow it.
        let existing = |paths: &[ProjectPath]| -> Vec<(PathBuf, bool)> {
            let found = paths
                .iter()
                .map(|path| project.join(path))
                .filter_map(|path| Some((path.symlink_metadata().ok()?, path)));
            let direct = found.filter(|(file, path)| {
                (file.is_file() || file.is_dir()) && path.canonicalize().is_ok_and(|real| real == *path)
            });
            direct.map(|(file, path)| (path, file.is_dir())).collect()
        };
        let hidden = existing(&self.hidden);
        let protected = if self.read_only { Vec::new() } else { existing(&self.protected) };
        let under = |paths: &[(PathBuf, bool)], path: &Path| {
            paths.iter().any(|(other, _)| path != other && path.starts_with(other))
        };

        place(project, project, self.read_only);
        // A mount point cannot be renamed. Without this, renaming a parent would free what is guarded, and a
        // symlink put in place of a mount's source would show the next container any path of the host.
        let guarded = hidden.iter().chain(&protected).filter_map(|(path, _)| path.parent());
        let others = self.mounts.iter().flat_map(|mount| [Some(&*mount.source), mount.target.parent()]).flatten();
        for path in guarded.chain(others).flat_map(Path::ancestors) {
            let open = !self.read_only && !under(&protected, path) && !under(&hidden, path);
            if open && path.starts_with(project) && path.exists() {
                place(path, path, false);
            }
        }
        for (path, _) in protected.iter().filter(|(path, _)| !under(&protected, path) && !under(&hidden, path)) {
            place(path, path, true);
        }
        for mount in &self.mounts {
            place(&mount.source, &mount.target, mount.read_only);
        }
        for (path, is_folder) in hidden.iter().filter(|(path, _)| !under(&hidden, path)) {
            place(masks[usize::from(*is_folder)], path, true);
            // A mount of the project's own folder elsewhere must not uncover it.
            for mount in self.mounts.iter().filter(|mount| mount.source != *path) {
                if let Ok(rest) = path.strip_prefix(&mount.source) {
                    place(masks[usize::from(*is_folder)], &mount.target.join(rest), true);
                }
            }
        }

        let anchors =
            mounts.keys().filter(|target| target.starts_with(project)).map(|path| (path.clone(), identity(path)));
        Layout {
            anchors: Anchors(anchors.filter(|(_, identity)| identity.is_some()).collect()),
            sources: mounts.values().map(|mount| identity(&mount.source)).collect(),
            mounts: mounts.into_values().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn project(files: &[&str]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for file in files.iter().map(|file| root.path().join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        root
    }

    fn view(hidden: &[&str], protected: &[&str]) -> View {
        let paths = |names: &[&str]| names.iter().map(|name| ProjectPath::new(name).unwrap()).collect();
        View { hidden: paths(hidden), protected: paths(protected), ..View::default() }
    }

    fn layout(view: &View, root: &Path) -> Layout {
        view.layout(&root.canonicalize().unwrap(), [Path::new("/file"), Path::new("/folder")])
    }

    fn shown(view: &View, root: &Path) -> Vec<String> {
        let prefix = root.canonicalize().unwrap();
        layout(view, root).mounts.iter().map(|mount| mount.to_string().replace(prefix.to_str().unwrap(), "P")).collect()
    }

    #[test]
    fn every_parent_of_a_guard_is_pinned() {
        let root = project(&["a/b/holdouts/x", "a/.env", "t/deep/x", "t/deep/.env"]);
        let view = view(&["a/b/holdouts", "a/b/holdouts/x", "a/.env", "t/deep/.env"], &["t", "t/deep/x"]);
        let expected = [
            "P:P:rw",
            "P/a:P/a:rw",
            "/file:P/a/.env:ro",
            "P/a/b:P/a/b:rw",
            "/folder:P/a/b/holdouts:ro",
            "P/t:P/t:ro",
            "/file:P/t/deep/.env:ro",
        ];
        assert_eq!(shown(&view, root.path()), expected);
    }

    #[test]
    fn missing_paths_and_symlinks_are_never_mounted() {
        let root = project(&[]);
        std::os::unix::fs::symlink("/etc", root.path().join("link")).unwrap();
        assert_eq!(shown(&view(&["gone"], &["link", "link/passwd", "a/gone"]), root.path()), ["P:P:rw"]);
    }

    #[test]
    fn replacing_a_guarded_file_shows_and_appending_to_it_does_not() {
        let root = project(&["ledger", "new"]);
        let view = view(&[], &["ledger"]);
        let before = layout(&view, root.path());
        fs::write(root.path().join("ledger"), "row").unwrap();
        assert_eq!(layout(&view, root.path()), before);
        fs::rename(root.path().join("new"), root.path().join("ledger")).unwrap();
        assert!(before.anchors.moved().unwrap().ends_with("ledger"));
        assert_ne!(layout(&view, root.path()), before);
    }
}
