//! Git trees: writing, reading and comparing them. Unlike git's own, they may hold empty folders.

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};

use super::ProjectPath;
use super::git::split_once;
use super::objects::Objects;
use super::oid::Oid;

/// The kind of an entry in a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Mode {
    File,
    Executable,
    Symlink,
    Folder,
}

impl Mode {
    /// Returns the mode of a regular file, which depends only on whether its owner may run it.
    pub fn of_file(permissions: u32) -> Self {
        if permissions & 0o100 == 0 { Self::File } else { Self::Executable }
    }

    /// Returns the mode as git writes it in a tree.
    pub fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Symlink => "120000",
            Self::Folder => "40000",
        }
    }
}

/// What a name in a tree stands for: its kind and its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub mode: Mode,
    pub oid: Oid,
}

impl Entry {
    /// Returns whether its object is a tree.
    pub fn is_folder(&self) -> bool {
        self.mode == Mode::Folder
    }
}

/// One path that differs between two trees. Either both sides are folders or missing, or neither is a folder.
#[derive(Clone, Debug)]
pub(super) struct Delta {
    pub path: ProjectPath,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

impl Delta {
    /// Returns whether the path is a folder on the side that has it.
    pub fn is_folder(&self) -> bool {
        self.before.or(self.after).is_some_and(|entry| entry.is_folder())
    }
}

/// Stores a tree with these entries, in git's order, and returns its id.
pub(super) fn write(objects: &Objects, mut entries: Vec<(&[u8], Entry)>) -> io::Result<Oid> {
    // Git sorts a folder as if its name ended in a slash.
    fn key<'a>((name, entry): &(&'a [u8], Entry)) -> impl Iterator<Item = &'a u8> + use<'a> {
        name.iter().chain(entry.is_folder().then_some(&b'/'))
    }
    entries.sort_by(|a, b| key(a).cmp(key(b)));
    let mut content = Vec::new();
    for (name, entry) in entries {
        for part in [entry.mode.octal().as_bytes(), b" ", name, b"\0", &entry.oid.0] {
            content.extend_from_slice(part);
        }
    }
    objects.put("tree", &content)
}

/// Returns the names and entries of one tree.
pub(super) fn read(objects: &Objects, tree: Oid) -> io::Result<Vec<(Vec<u8>, Entry)>> {
    let parse = |mut rest: &[u8]| {
        let mut entries = Vec::new();
        while !rest.is_empty() {
            let (octal, tail) = split_once(rest, b' ')?;
            let (name, tail) = split_once(tail, 0)?;
            let (oid, tail) = tail.split_first_chunk()?;
            let modes = [Mode::File, Mode::Executable, Mode::Symlink, Mode::Folder];
            let mode = modes.into_iter().find(|mode| mode.octal().as_bytes() == octal)?;
            entries.push((name.to_vec(), Entry { mode, oid: Oid(*oid) }));
            rest = tail;
        }
        Some(entries)
    };
    parse(&objects.get(tree)?).ok_or_else(|| io::Error::other(format!("tree {tree} is damaged")))
}

/// Looks a path up in a tree and its subtrees.
pub(super) fn find(objects: &Objects, tree: Oid, path: &ProjectPath) -> io::Result<Option<Entry>> {
    let mut found = Some(Entry { mode: Mode::Folder, oid: tree });
    for name in path.as_bytes().split(|&byte| byte == b'/') {
        let Some(folder) = found.filter(Entry::is_folder) else { return Ok(None) };
        found = read(objects, folder.oid)?.into_iter().find(|(other, _)| other == name).map(|(_, entry)| entry);
    }
    Ok(found)
}

/// Makes in `target` the changes that lead from `from` to `to`. Where `target` differs too, `to` wins.
pub(super) fn apply(objects: &Objects, target: Oid, from: Oid, to: Oid) -> io::Result<Oid> {
    apply_to_folder(objects, Some(target), Some(from), to)
}

fn apply_to_folder(objects: &Objects, target: Option<Oid>, from: Option<Oid>, to: Oid) -> io::Result<Oid> {
    let mut sides = BTreeMap::<_, [Option<Entry>; 3]>::new();
    for (side, tree) in [target, from, Some(to)].into_iter().enumerate() {
        for (name, entry) in tree.map(|tree| read(objects, tree)).transpose()?.unwrap_or_default() {
            sides.entry(name).or_default()[side] = Some(entry);
        }
    }
    let mut entries = Vec::new();
    for (name, [target, from, to]) in &sides {
        let folder = |entry: &Option<Entry>| entry.filter(Entry::is_folder).map(|entry| entry.oid);
        let entry = match folder(to) {
            _ if from == to => *target,
            Some(to) => {
                Some(Entry { mode: Mode::Folder, oid: apply_to_folder(objects, folder(target), folder(from), to)? })
            }
            None => *to,
        };
        if let Some(entry) = entry {
            entries.push((name.as_slice(), entry));
        }
    }
    write(objects, entries)
}

/// Lists the paths that differ between two trees. A folder comes before what it holds. Its cost follows the size of the
/// difference, not of the trees.
pub(super) fn diff(objects: &Objects, before: Option<Oid>, after: Option<Oid>) -> io::Result<Vec<Delta>> {
    let mut deltas = Vec::new();
    diff_folder(objects, b"", [before, after], &mut deltas)?;
    Ok(deltas)
}

fn diff_folder(objects: &Objects, folder: &[u8], trees: [Option<Oid>; 2], out: &mut Vec<Delta>) -> io::Result<()> {
    if trees[0] == trees[1] {
        return Ok(());
    }
    let mut pairs = BTreeMap::<_, [Option<Entry>; 2]>::new();
    for (side, tree) in trees.into_iter().enumerate() {
        for (name, entry) in tree.map(|tree| read(objects, tree)).transpose()?.unwrap_or_default() {
            pairs.entry((name, entry.is_folder())).or_default()[side] = Some(entry);
        }
    }
    for ((name, is_folder), [before, after]) in pairs.into_iter().filter(|(_, pair)| pair[0] != pair[1]) {
        let path = ProjectPath::child(folder, &name);
        if !is_folder || before.is_none() || after.is_none() {
            out.push(Delta { path: path.clone(), before, after });
        }
        if is_folder {
            diff_folder(objects, path.as_bytes(), [before, after].map(|side| side.map(|entry| entry.oid)), out)?;
        }
    }
    Ok(())
}
