//! A host path made visible inside the sandbox.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::host::Host;

/// Shows the host's `source` at `target` in the sandbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    pub source: PathBuf,
    pub target: PathBuf,
    pub read_only: bool,
}

impl Mount {
    /// The home directory of every command in the sandbox.
    pub const HOME: &str = "/home/wgm";

    /// Makes a mount that the sandbox cannot write to.
    pub fn read_only(source: impl Into<PathBuf>, target: impl Into<PathBuf>) -> Self {
        Self { source: source.into(), target: target.into(), read_only: true }
    }

    /// Makes a mount through which the sandbox can change the host's files.
    pub fn writable(source: impl Into<PathBuf>, target: impl Into<PathBuf>) -> Self {
        Self { source: source.into(), target: target.into(), read_only: false }
    }

    /// Reads `HOST[:CONTAINER][:ro|:rw]`. `~` is the user's home on the left and the sandbox's on the right.
    pub fn parse(text: &str, host: &Host) -> Result<Self> {
        let bad = |why: &str| {
            Error::config(format!("bad mount `{text}`: {why}"))
                .hint("Write HOST[:CONTAINER][:ro|:rw], for example ~/datasets:/data:ro.")
        };
        let (paths, read_only) = match text.rsplit_once(':') {
            Some((paths, "ro")) => (paths, true),
            Some((paths, "rw")) => (paths, false),
            _ => (text, false),
        };
        let (source, target) = paths.split_once(':').map_or((paths, None), |(source, target)| (source, Some(target)));
        if source.is_empty() {
            return Err(bad("the host path is empty"));
        }
        let source: PathBuf = host.cwd.join(under(&host.home, source)).components().collect();
        let target = match target {
            Some(target) if target.contains(':') => return Err(bad("the last part must be `ro` or `rw`")),
            Some(target) => under(Path::new(Self::HOME), target),
            None => source.clone(),
        };
        if !target.is_absolute() {
            return Err(bad("the container path must be absolute"));
        }
        Ok(Self { source, target, read_only })
    }

    /// Resolves the symlinks of the source, since the agent may have made those in the project. It refuses a source
    /// that leads out of the project, or that would show the project at a second path.
    pub fn resolved(self, project: &Path) -> Result<Self> {
        let refused = |why: String, hint: &str| {
            Error::config(format!("cannot mount {}: {why}", self.source.display())).hint(hint)
        };
        let source = self
            .source
            .canonicalize()
            .map_err(|cause| refused(cause.to_string(), "Create it, or correct the path."))?;
        let stays = !self.source.starts_with(project) || self.source.components().any(|part| part.as_os_str() == "..");
        if !stays && !source.starts_with(project) {
            return Err(refused(
                format!("it leads out of the project, to {}", source.display()),
                "If that is what you want, name that path itself.",
            ));
        }
        if project.starts_with(&source) && self.target != source {
            let why = "it holds the project, which would appear a second time with none of its guards".to_owned();
            return Err(refused(why, "Mount it at its own path, or mount only the folders that you need."));
        }
        Ok(Self { source, ..self })
    }
}

fn under(home: &Path, path: &str) -> PathBuf {
    Path::new(path).strip_prefix("~").map_or_else(|_| path.into(), |rest| home.join(rest).components().collect())
}

impl fmt::Display for Mount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mode = if self.read_only { "ro" } else { "rw" };
        write!(f, "{}:{}:{mode}", self.source.display(), self.target.display())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_read() {
        let root = tempfile::tempdir().unwrap();
        let host = Host::scratch(root.path(), &[]);
        let show =
            |text| Mount::parse(text, &host).map(|mount| mount.to_string().replace(root.path().to_str().unwrap(), ""));
        assert_eq!(show("/a").unwrap(), "/a:/a:rw");
        assert_eq!(show("/a:ro").unwrap(), "/a:/a:ro");
        assert_eq!(show("/a:/b:rw").unwrap(), "/a:/b:rw");
        assert_eq!(show("~/a:~/b:ro").unwrap(), "/home/a:/home/wgm/b:ro");
        assert_eq!(show("./a:/b").unwrap(), "/project/a:/b:rw");
        for bad in ["", ":/b", "/a:b", "/a:/b:z", "/a:"] {
            assert!(show(bad).is_err(), "{bad}");
        }
    }
}
