//! A file that wgm writes for the user, in a place that the agent may be able to write to as well.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use crate::config::Location;
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::workspace::{Project, ProjectPath};

/// An output file that the user has named, such as a report or a trace.
pub enum Outlet {
    /// An ordinary file. Its folder is held open, so no symlink that is made later leads a write elsewhere.
    File { folder: Project, path: ProjectPath },
    /// A device such as `/dev/stdout`, which can only be added to.
    Device(File),
}

impl Outlet {
    /// Replaces the file with `first`, which proves that it can be written, and leaves nothing of an earlier run.
    /// A device gets nothing.
    pub fn open(location: &Location, what: &str, first: &str, host: &Host) -> Result<Self> {
        let opened = Self::find(location, host).and_then(|outlet| {
            if let Self::File { folder, path } = &outlet {
                folder.write(path, first)?;
            }
            Ok(outlet)
        });
        opened.map_err(|cause| {
            let error = Error::config(format!("cannot put {what} at {location}")).caused_by(cause).into_config();
            error.hint("Name a file in a folder that you can write to, and that is no symlink if it is in the project.")
        })
    }

    fn find(location: &Location, host: &Host) -> Result<Self> {
        let path = match location {
            Location::Project(path) if path.as_path().iter().any(|name| name.eq_ignore_ascii_case(".git")) => {
                return Err(Error::config("that folder is git's own"));
            }
            Location::Project(path) => return Ok(Self::File { folder: Project::open(&host.cwd)?, path: path.clone() }),
            Location::Outside(path) => path,
        };
        let name = path.file_name().and_then(ProjectPath::new);
        let (folder, name) = path.parent().zip(name).ok_or_else(|| Error::config("it is a folder"))?;
        if ["/dev", "/dev/fd", "/proc/self/fd"].map(Path::new).contains(&folder) {
            return File::options().append(true).open(path).map(Self::Device).context(|| "cannot open it");
        }
        fs::create_dir_all(folder).context(|| format!("cannot create {}", folder.display()))?;
        Ok(Self::File { folder: Project::open(folder)?, path: name })
    }

    /// Replaces the file's content, or adds to a device. Whatever has been put in the file's way since [`Self::open`]
    /// is moved aside.
    pub fn write(&self, content: &[u8]) -> Result<()> {
        match self {
            Self::File { folder, path } => folder.overwrite(path, content),
            Self::Device(_) => self.append(content),
        }
    }

    /// Adds to the end of the file, or writes to the device.
    pub fn append(&self, content: &[u8]) -> Result<()> {
        match self {
            Self::File { folder, path } => folder.append(path, content),
            Self::Device(device) => Write::write_all(&mut &*device, content).context(|| "cannot write to the device"),
        }
    }

    /// Returns whether this is a device, where a later write cannot replace an earlier one.
    pub fn is_device(&self) -> bool {
        matches!(self, Self::Device(_))
    }
}
