//! Puts files back as a snapshot has them. Git's own files are never touched.

use std::collections::{HashMap, HashSet};
use std::io;

use cap_fs_ext::DirExt;
use cap_std::fs::{DirBuilder, DirBuilderExt, Permissions, PermissionsExt};
use serde::{Deserialize, Serialize};

use super::git::as_path;
use super::objects::Reader;
use super::project::if_present;
use super::saved::Saved;
use super::snapshots::Record;
use super::snapshotter::Snapshotter;
use super::tree::{self, Delta, Entry, Mode};
use super::{Change, Project, ProjectPath, SnapshotId, Snapshots, atomic};
use crate::error::{Context, Result};

const OWNER_ONLY: u32 = 0o700;

/// Something that wgm renamed, so as to lose none of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetAside {
    pub from: ProjectPath,
    pub to: ProjectPath,
}

/// The result of putting files back from a snapshot.
#[derive(Clone, Debug)]
pub struct Restored {
    /// The snapshot of the project just before. Restoring it takes this restore back.
    pub discarded: SnapshotId,
    /// What the restore did.
    pub changes: Vec<Change>,
    /// What was in the way and is in no snapshot.
    pub set_aside: Vec<SetAside>,
}

impl Snapshots {
    /// Puts the whole project back as `target` has it, for `wgm undo`. It first snapshots what it discards. During a
    /// run, use [`super::Workspace::restore`].
    pub fn restore(&mut self, target: SnapshotId) -> Result<Restored> {
        let (discarded, _) = self.snapshot_after(target)?;
        self.put_back(discarded, target, None)
    }

    /// Does what [`Self::restore`] does for the plan alone, and for the file behind it if it is a symlink.
    pub fn restore_plan(&mut self, target: SnapshotId, plan: &ProjectPath) -> Result<Restored> {
        let (discarded, snapshotter) = self.snapshot_after(target)?;
        let paths: Vec<_> = snapshotter.rules.start.plan.into_iter().chain([plan.clone()]).collect();
        self.put_back(discarded, target, Some(&paths))
    }

    /// The project as it is now, under the rules of `earlier`.
    fn snapshot_after(&mut self, earlier: SnapshotId) -> Result<(SnapshotId, Snapshotter)> {
        self.objects.borrow_from(&[]);
        let mut snapshotter = Snapshotter::after(self, earlier)?;
        snapshotter.walk(self)?;
        snapshotter.save_ignored(self)?;
        Ok((snapshotter.keep(self)?, snapshotter))
    }

    /// Changes the project's files to those of `target`. `discarded` must be the project as it is now. `only` names
    /// files, or whole folders.
    pub(super) fn put_back(
        &self,
        discarded: SnapshotId,
        target: SnapshotId,
        only: Option<&[ProjectPath]>,
    ) -> Result<Restored> {
        let now = self.record(discarded)?;
        let then = self.record(target)?;
        let unreadable = || format!("cannot read snapshot {target}");
        let mut deltas = tree::diff(&self.objects, Some(now.tree), Some(then.tree)).context(unreadable)?;
        // What was there but ignored is no addition, and what was not there to be saved is no loss.
        let was_skipped = covered_by(&then.skipped);
        deltas.retain(|delta| delta.after.is_some() || !was_skipped(&delta.path));
        let mut permissions: HashMap<_, _> = then.owner_only.iter().map(|path| (path.clone(), OWNER_ONLY)).collect();
        // What is in a private folder is not listed, and may have been private too, as a key must be for ssh.
        let was_private = covered_by(&then.owner_only);
        let remade = deltas.iter().filter(|delta| delta.before.is_none() && was_private(&delta.path));
        permissions.extend(remade.map(|delta| (delta.path.clone(), OWNER_ONLY)));
        deltas.extend(self.ignored_deltas(&now, &then, &mut permissions).context(unreadable)?);
        if let Some(only) = only {
            let is_chosen = covered_by(only);
            let above: HashSet<_> = only.iter().flat_map(ProjectPath::ancestors).collect();
            // A file or a link may have taken the place of a folder on the way.
            let is_in_the_way =
                |delta: &Delta| delta.is_folder() == delta.after.is_some() && above.contains(&delta.path);
            deltas.retain(|delta| is_chosen(&delta.path) || is_in_the_way(delta));
        }

        let project = &self.project;
        let mut restored = Restored { discarded, changes: Vec::new(), set_aside: Vec::new() };
        for delta in deltas.iter().rev().filter(|delta| delta.after.is_none()) {
            let name = delta.path.file_name();
            let removed = project.force(&delta.path, |folder| {
                if delta.is_folder() { folder.remove_dir(name) } else { folder.remove_file(name) }
            });
            // A folder stays when it still holds something that snapshots leave out.
            if !delta.is_folder() {
                if_present(removed).context(|| format!("cannot remove {}", delta.path))?;
            }
        }
        let mut reader = self.objects.reader();
        for (delta, entry) in deltas.iter().filter_map(|delta| Some((delta, delta.after?))) {
            let mut write = || {
                let found =
                    project.force(&delta.path, |folder| if_present(folder.symlink_metadata(delta.path.file_name())))?;
                if delta.before.is_none() && found.is_some_and(|found| !(found.is_dir() && entry.is_folder())) {
                    restored.set_aside.push(SetAside { from: delta.path.clone(), to: project.set_aside(&delta.path)? });
                }
                check_out(project, &mut reader, &delta.path, entry, permissions.get(&delta.path).copied())
            };
            write()
                .context(|| format!("cannot restore {} (the project as it was is snapshot {discarded})", delta.path))?;
        }
        restored.changes = deltas.iter().filter(|delta| !delta.is_folder()).map(Change::from).collect();
        Ok(restored)
    }

    /// Saved ignored files that are gone come back. One that has changed comes back only when both snapshots hold it
    /// as it was at their moment, for otherwise the saved copy may be older than the target, or the present one lost.
    fn ignored_deltas(
        &self,
        now: &Record,
        then: &Record,
        permissions: &mut HashMap<ProjectPath, u32>,
    ) -> io::Result<Vec<Delta>> {
        let mut present = HashMap::new();
        if now.saved_now && then.saved_now {
            for file in self.objects.get_json::<Saved>(now.saved)?.files {
                present.insert(file.path, file.entry);
            }
        }
        let was_there = covered_by(&then.skipped);
        let saved: Saved = self.objects.get_json(then.saved)?;
        permissions.extend(saved.owner_only.into_iter().map(|folder| (folder, OWNER_ONLY)));
        let mut deltas = Vec::new();
        let mut folders = HashSet::new();
        for file in saved.files.into_iter().filter(|file| was_there(&file.path)) {
            let before = present.get(&file.path).copied();
            if before.map_or_else(|| self.project.inspect(&file.path).is_none(), |before| before != file.entry) {
                // Its folders come first, since they may be private or have something in their place.
                let above =
                    file.path.ancestors().skip(1).filter(|above| was_there(above) && folders.insert(above.clone()));
                let after = Some(Entry { mode: Mode::Folder, oid: then.tree });
                deltas.extend(Vec::from_iter(above).into_iter().rev().map(|path| Delta { path, before: None, after }));
                permissions.insert(file.path.clone(), file.permissions);
                deltas.push(Delta { path: file.path, before, after: Some(file.entry) });
            }
        }
        Ok(deltas)
    }
}

/// Returns a test of whether a path is one of these, or under one.
pub(super) fn covered_by(paths: &[ProjectPath]) -> impl Fn(&ProjectPath) -> bool + use<'_> {
    let paths: HashSet<_> = paths.iter().map(ProjectPath::as_path).collect();
    move |path| path.as_path().ancestors().any(|above| paths.contains(above))
}

/// Writes one entry. A file that is replaced keeps its permissions, within `at_most` and but for the right to run it.
pub(super) fn check_out(
    project: &Project,
    reader: &mut Reader<'_>,
    path: &ProjectPath,
    entry: Entry,
    at_most: Option<u32>,
) -> io::Result<()> {
    let name = path.file_name();
    project.force(path, |folder| match entry.mode {
        Mode::Folder => {
            folder.create_dir_with(name, DirBuilder::new().recursive(true).mode(at_most.unwrap_or(0o777)))?;
            folder.open_dir_nofollow(name)?;
            Ok(())
        }
        Mode::Symlink => {
            let target = reader.read(entry.oid, u64::MAX)?;
            if_present(folder.remove_file(name))?;
            folder.symlink_contents(as_path(&target), name)
        }
        Mode::File | Mode::Executable => atomic::replace(folder, name, 0o666, |file| {
            let plain = file.metadata()?.permissions().mode() & 0o666 | 0o400;
            let mode = if entry.mode == Mode::Executable { plain | (plain & 0o444) >> 2 } else { plain };
            file.set_permissions(Permissions::from_mode(mode & at_most.unwrap_or(0o777)))?;
            reader.copy(entry.oid, u64::MAX, file)
        }),
    })
}
