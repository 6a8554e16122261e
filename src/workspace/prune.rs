//! Bounds the store by dropping its oldest snapshots.

use std::collections::HashSet;
use std::fs;
use std::io;

use super::objects::BLOCK;
use super::oid::Oid;
use super::pack::Pack;
use super::project::if_present;
use super::saved::Saved;
use super::snapshots::Record;
use super::{SnapshotId, Snapshots, read_state, tree, write_atomic};

/// What some snapshots need. Each object has the rank of the first snapshot that needed it.
struct Reachable<'a> {
    snapshots: &'a Snapshots,
    seen: HashSet<Oid>,
    loose: Vec<(Oid, usize)>,
    packs: Vec<(Pack, Option<usize>)>,
    rank: usize,
    size: u64,
}

impl Snapshots {
    /// Keeps `pinned`, whatever they take, and the newest of the others that fit in `limit` more bytes.
    pub(super) fn prune(&self, pinned: &[SnapshotId], limit: u64) -> io::Result<()> {
        let log = if_present(read_state(&self.log_path()))?.unwrap_or_default();
        let logged: Vec<SnapshotId> =
            String::from_utf8_lossy(&log).lines().rev().filter_map(|line| line.parse().ok()).collect();
        let packs = Pack::all(&self.objects.dir).into_iter().map(|pack| (pack, None)).collect();
        let mut reachable =
            Reachable { snapshots: self, seen: HashSet::new(), loose: Vec::new(), packs, rank: 0, size: 0 };
        for &id in pinned {
            reachable.snapshot(id)?;
        }
        reachable.size = 0;
        let mut kept: HashSet<_> = pinned.iter().copied().collect();
        let mut last_rank = 0;
        for &id in &logged {
            reachable.rank += 1;
            if if_present(reachable.snapshot(id))?.is_none() || reachable.size > limit {
                break;
            }
            kept.insert(id);
            last_rank = reachable.rank;
        }

        // Records go before what they refer to, so a crash leaves each snapshot whole or plainly gone.
        let (stay, go): (Vec<_>, Vec<_>) = logged.into_iter().rev().partition(|id| kept.contains(id));
        for id in go {
            if_present(fs::remove_file(self.objects.dir.join(id.0.loose_path())))?;
        }
        write_atomic(&self.log_path(), stay.iter().map(|id| format!("\n{id}")).collect::<String>())
            .map_err(io::Error::other)?;

        let loose = reachable.loose.iter().filter(|(_, rank)| *rank <= last_rank);
        let packs = reachable.packs.iter().filter(|(_, rank)| rank.is_some_and(|rank| rank <= last_rank));
        let needed: HashSet<_> = loose
            .map(|(oid, _)| self.objects.dir.join(oid.loose_path()))
            .chain(packs.flat_map(|(pack, _)| pack.files()))
            .collect();
        for folder in fs::read_dir(&self.objects.dir)? {
            for file in if_present(fs::read_dir(folder?.path()))?.into_iter().flatten() {
                let file = file?.path();
                if !needed.contains(&file) {
                    fs::remove_file(file)?;
                }
            }
        }
        Ok(())
    }
}

impl Reachable<'_> {
    fn snapshot(&mut self, id: SnapshotId) -> io::Result<()> {
        let objects = &self.snapshots.objects;
        let record: Record = objects.get_json(id.0)?;
        self.object(id.0);
        self.object(record.rules);
        if self.object(record.saved) {
            for file in objects.get_json::<Saved>(record.saved)?.files {
                self.object(file.entry.oid);
            }
        }
        let mut trees = vec![record.tree];
        while let Some(next) = trees.pop() {
            if self.object(next) {
                for (_, entry) in tree::read(objects, next)? {
                    if entry.is_folder() {
                        trees.push(entry.oid);
                    } else {
                        self.object(entry.oid);
                    }
                }
            }
        }
        Ok(())
    }

    /// Marks an object as needed, and returns whether it was not marked before.
    fn object(&mut self, oid: Oid) -> bool {
        if !self.seen.insert(oid) {
            return false;
        }
        if let Ok(found) = fs::metadata(self.snapshots.objects.dir.join(oid.loose_path())) {
            self.loose.push((oid, self.rank));
            self.size += found.len().next_multiple_of(BLOCK);
        } else if !self.packs.iter().any(|(pack, rank)| rank.is_some() && pack.holds(oid))
            && let Some((pack, rank)) = self.packs.iter_mut().find(|(pack, _)| pack.holds(oid))
        {
            *rank = Some(self.rank);
            self.size += pack.size();
        }
        true
    }
}
