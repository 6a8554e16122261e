//! The projects that have a name, and how each was last started.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Folder, Launch, Name, Whereabouts};
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::workspace::write_atomic;

const VERSION: u32 = 1;

/// The named projects, as they are kept in registry.json in wgm's state directory.
#[derive(Debug, Serialize, Deserialize)]
pub struct Registry {
    version: u32,
    pub projects: BTreeMap<Name, Entry>,
}

/// What the registry keeps about one project.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub folder: Folder,
    /// Whether wgm made the folder, so that it held nothing of the user's before.
    pub made_by_wgm: bool,
    /// The command with which it was last started in the background, if it ever was.
    pub launch: Option<Launch>,
    /// Whether a run that a reboot cuts off should go on, as it should unless it has been stopped since its last start.
    pub wanted: bool,
}

impl Registry {
    /// Reads the registry, which is empty if there is no file. It takes no lock, since the file is only ever replaced
    /// whole.
    pub fn read(host: &Host) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let path = Self::path(host);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(Self { version: VERSION, projects: BTreeMap::new() });
            }
            read => read.context(|| format!("cannot read {}", path.display()))?,
        };
        if serde_json::from_slice(&bytes).is_ok_and(|header: Header| header.version > VERSION) {
            return Err(Error::config(format!("a newer wgm wrote {}", path.display())).hint("Upgrade wgm."));
        }
        serde_json::from_slice(&bytes).map_err(|cause| {
            Error::config(format!("the list of projects, {}, is damaged", path.display()))
                .caused_by(cause)
                .hint("Mend it, or delete it: that forgets the projects' names, and nothing of their files or runs.")
        })
    }

    /// Reads the registry, applies `change` and writes it back, under a lock. Nothing is written when `change` fails.
    pub fn update<T>(host: &Host, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let lock = || -> std::io::Result<File> {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&host.state_dir)?;
            let file = File::create(host.state_dir.join("registry.lock"))?;
            file.lock()?;
            Ok(file)
        };
        let _lock = lock().map_err(|cause| {
            Error::config(format!("cannot write to wgm's state directory, {}", host.state_dir.display()))
                .caused_by(cause)
                .hint("Make it writable, or set XDG_STATE_HOME to a folder that is.")
        })?;
        let mut registry = Self::read(host)?;
        let changed = change(&mut registry)?;
        let json = serde_json::to_vec_pretty(&registry).context(|| "cannot encode the list of projects")?;
        write_atomic(&Self::path(host), json)?;
        Ok(changed)
    }

    /// Fails when `name` stands for a folder other than `path`, which need not exist yet. Ask before making it.
    pub fn check_free(&self, name: &Name, path: &Path) -> Result<()> {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        match self.projects.get(name).map(|entry| &entry.folder.path) {
            Some(taken) if *taken != real => {
                Err(Error::config(format!("the name {name} is already registered, for {}", taken.display()))
                    .hint(format!("Choose another name, or free this one with `wgm delete {name}`.")))
            }
            _ => Ok(()),
        }
    }

    /// Names a folder that wgm has just made.
    pub fn register(host: &Host, name: &Name, path: &Path) -> Result<()> {
        let folder = Folder::at(path)?;
        Self::update(host, |registry| {
            registry.check_free(name, &folder.path)?;
            registry.projects.retain(|_, entry| entry.folder.path != folder.path);
            registry.projects.insert(name.clone(), Entry { folder, made_by_wgm: true, launch: None, wanted: false });
            Ok(())
        })
    }

    /// Registers any folder, and returns its name and its entry. One that has moved keeps its name, and a new one is
    /// named after itself.
    pub fn adopt(&mut self, folder: Folder) -> (Name, &mut Entry) {
        let free = || Name::after(&folder.path, |name| self.projects.contains_key(name));
        let name = self.find(&folder).map_or_else(free, |(name, _)| name.clone());
        let new = Entry { folder: folder.clone(), made_by_wgm: false, launch: None, wanted: false };
        let entry = self.projects.entry(name.clone()).or_insert(new);
        entry.made_by_wgm &= entry.folder.whereabouts() == Whereabouts::Present || entry.folder.has_become(&folder);
        entry.folder = folder;
        (name, entry)
    }

    /// Finds a folder's entry under its path, or under the one that it had before it moved.
    pub fn find(&self, folder: &Folder) -> Option<(&Name, &Entry)> {
        self.at(&folder.path).or_else(|| self.projects.iter().find(|(_, entry)| entry.folder.has_become(folder)))
    }

    /// Finds the entry that has exactly this path, whatever is there now.
    pub fn at(&self, path: &Path) -> Option<(&Name, &Entry)> {
        self.projects.iter().find(|(_, entry)| entry.folder.path == path)
    }

    /// Returns the path of the registry's file.
    pub(super) fn path(host: &Host) -> PathBuf {
        host.state_dir.join("registry.json")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn made(root: &Path, path: &str) -> PathBuf {
        fs::create_dir_all(root.join(path)).unwrap();
        root.join(path).canonicalize().unwrap()
    }

    fn adopt(host: &Host, path: &Path) -> String {
        Registry::update(host, |registry| Ok(registry.adopt(Folder::at(path)?).0.to_string())).unwrap()
    }

    #[test]
    fn a_name_stands_for_one_folder() {
        let root = tempfile::tempdir().unwrap();
        let host = Host::scratch(root.path(), &[]);
        let [first, second] = ["a/app", "b/app"].map(|path| made(root.path(), path));
        let name = "app".parse().unwrap();
        Registry::register(&host, &name, &first).unwrap();
        Registry::register(&host, &name, &first).unwrap();
        assert!(Registry::register(&host, &name, &second).unwrap_err().to_string().contains("already registered"));
        assert_eq!([&first, &second, &second].map(|path| adopt(&host, path)), ["app", "app-2", "app-2"]);
    }

    #[test]
    fn a_folder_is_followed_when_it_moves_and_told_from_its_successor() {
        let root = tempfile::tempdir().unwrap();
        let host = Host::scratch(root.path(), &[]);
        let old = made(root.path(), "app");
        let new = old.with_file_name("renamed");
        let name = "app".parse().unwrap();
        Registry::register(&host, &name, &old).unwrap();
        let entry = || Registry::read(&host).unwrap().projects[&name].clone();
        fs::rename(&old, &new).unwrap();
        assert_eq!(entry().folder.whereabouts(), Whereabouts::Moved { to: new.clone() });
        assert_eq!(adopt(&host, &new), "app");
        assert!(entry().made_by_wgm && entry().folder.whereabouts() == Whereabouts::Present);

        fs::rename(&new, made(root.path(), "far").join("away")).unwrap();
        assert_eq!(entry().folder.whereabouts(), Whereabouts::Missing);
        fs::create_dir(&new).unwrap();
        assert_eq!(entry().folder.whereabouts(), Whereabouts::Replaced);
        assert_eq!(adopt(&host, &new), "app");
        assert!(!entry().made_by_wgm);
    }

    #[test]
    fn writers_at_the_same_time_lose_nothing() {
        let root = tempfile::tempdir().unwrap();
        let host = Host::scratch(root.path(), &[]);
        std::thread::scope(|scope| {
            for number in 0..16 {
                let (host, path) = (&host, made(root.path(), &format!("{number}/app")));
                scope.spawn(move || adopt(host, &path));
            }
        });
        assert_eq!(Registry::read(&host).unwrap().projects.len(), 16);
    }

    #[test]
    fn a_newer_or_damaged_file_is_named_and_left_alone() {
        let root = tempfile::tempdir().unwrap();
        let host = Host::scratch(root.path(), &[]);
        for (text, expected) in [("{\"version\":2}", "a newer wgm"), ("{", "is damaged")] {
            write_atomic(&Registry::path(&host), text).unwrap();
            assert!(Registry::update(&host, |_| Ok(())).unwrap_err().to_string().contains(expected));
            assert_eq!(fs::read_to_string(Registry::path(&host)).unwrap(), text);
        }
    }
}
