//! Host paths that no sandbox is given, whoever asks.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

use crate::error::{Error, Result};
use crate::host::Host;

/// Why a host path would be visible in the sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exposure {
    /// It would be the project's folder.
    Project,
    /// A mount that the user or the project asked for. wgm's own mounts are not checked.
    Mount,
}

/// Refuses a path that would hand the agent the machine, the user's keys, wgm's own records or an engine.
pub fn refuse_forbidden(path: &Path, exposure: Exposure, host: &Host, engine_sockets: &[PathBuf]) -> Result<()> {
    let real = resolve(&host.cwd.join(path));
    let Some(why) = objection(&real, exposure, host, engine_sockets) else { return Ok(()) };
    let shown =
        if real == path { path.display().to_string() } else { format!("{} ({})", path.display(), real.display()) };
    Err(match exposure {
        Exposure::Project => Error::config(format!("cannot use {shown} as the project: {why}"))
            .hint("Run wgm in the project's own folder."),
        Exposure::Mount => Error::config(format!("cannot mount {shown}: {why}"))
            .hint("Mount only the folder or file that the work needs, or a copy of it."),
    })
}

fn objection(real: &Path, exposure: Exposure, host: &Host, engine_sockets: &[PathBuf]) -> Option<String> {
    let ssh = host.home.join(".ssh");
    // The last field says whether what is inside the place is forbidden too.
    let places = [
        (Path::new("/"), "the whole file system", false),
        (&host.home, "your home directory", false),
        (&ssh, "your SSH directory", true),
        (&host.config_dir, "wgm's config directory", true),
        // A working copy that wgm made for itself may be a project.
        (&host.state_dir, "wgm's state directory", exposure == Exposure::Mount),
    ];
    let sockets = engine_sockets.iter().map(|socket| (socket.as_path(), "a container engine's socket", false));
    for (place, name, sealed) in places.into_iter().chain(sockets) {
        let real_place = resolve(place);
        if same(real, &real_place) {
            return Some(format!("it is {name}"));
        }
        // Whoever can write to a folder on the way to a symlink can point the link elsewhere.
        if real_place.ancestors().chain(place.ancestors()).any(|parent| same(real, &resolve(parent))) {
            return Some(format!("it contains {name}, {}", place.display()));
        }
        if sealed && real.ancestors().any(|parent| same(parent, &real_place)) {
            return Some(format!("it is inside {name}"));
        }
    }
    let is_socket = real.metadata().is_ok_and(|metadata| metadata.file_type().is_socket());
    is_socket.then(|| "it is a socket, which leads out of the sandbox".to_owned())
}

/// Follows symlinks as far as the path exists: a folder that is missing now may be made during the run.
fn resolve(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut real, part| {
        if part == Component::ParentDir {
            real.pop();
        } else {
            real.push(part);
        }
        real.canonicalize().unwrap_or(real)
    })
}

/// Returns whether two paths are one file. Inodes see through bind mounts, macOS firmlinks and file systems that ignore
/// letter case.
fn same(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    a == b || identity(a).is_some_and(|a| Some(a) == identity(b))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;
    use std::os::unix::net::UnixListener;

    use super::*;
    use crate::error::ErrorKind;

    #[test]
    fn each_forbidden_place_is_named_and_its_neighbours_are_allowed() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path();
        let host = Host::scratch(root, &[]);
        for folder in ["dotfiles/ssh", "dotfiles/vim", "dotfiles2/wgm", "home/.config", "home/code", "run"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        symlink(root.join("dotfiles/ssh"), root.join("home/.ssh")).unwrap();
        symlink(root.join("dotfiles2/wgm"), &host.config_dir).unwrap();
        symlink(&host.home, root.join("project/link")).unwrap();
        let sockets = [root.join("run/engine.sock")];
        let _listeners = [&sockets[0], &root.join("other.sock")].map(|path| UnixListener::bind(path).unwrap());
        let check = |path: &str, exposure| refuse_forbidden(&root.join(path), exposure, &host, &sockets);

        for (path, why) in [
            ("/", "it is the whole file system"),
            ("home", "it is your home directory"),
            ("home/code/..", "it is your home directory"),
            ("home/missing/..", "it is your home directory"),
            ("project/link", "it is your home directory"),
            (".", "it contains your home directory"),
            ("home/.ssh", "it is your SSH directory"),
            ("project/link/.ssh/id_ed25519", "it is inside your SSH directory"),
            ("dotfiles", "it contains your SSH directory"),
            ("home/.config", "it contains wgm's config directory"),
            ("dotfiles2/wgm/config.yml", "it is inside wgm's config directory"),
            ("home/.local", "it contains wgm's state directory"),
            ("run/engine.sock", "it is a container engine's socket"),
            ("run", "it contains a container engine's socket"),
            ("other.sock", "it is a socket"),
        ] {
            for exposure in [Exposure::Project, Exposure::Mount] {
                let error = check(path, exposure).unwrap_err();
                assert!(error.to_string().contains(why), "{path}: {error}");
                assert_eq!(error.kind(), ErrorKind::Config);
            }
        }
        for path in ["project", "home/code", "home/.sshfs", "home/.config/other", "dotfiles/vim"] {
            check(path, Exposure::Mount).unwrap();
        }
        assert!(check("home/.local/state/wgm/lane", Exposure::Mount).is_err());
        check("home/.local/state/wgm/lane", Exposure::Project).unwrap();
    }
}
