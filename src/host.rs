//! What wgm knows of the machine it was started on. It is read once, so that no helper reads the
//! environment by itself.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};

/// Describes the machine and the user that wgm runs for. Holds the user's secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct Host {
    /// Holds the environment that wgm was started with.
    pub vars: BTreeMap<OsString, OsString>,
    /// Names the current directory, with symlinks resolved. It is the project.
    pub cwd: PathBuf,
    pub home: PathBuf,
    /// Names wgm's folder for journals and snapshots.
    pub state_dir: PathBuf,
    /// Names wgm's folder for the user's own `config.yml`.
    pub config_dir: PathBuf,
    pub uid: u32,
    pub gid: u32,
    pub invocation: Invocation,
}

/// Says where and when the command was given. The runs that one command starts, such as a swarm's lanes, share it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invocation {
    pub folder: PathBuf,
    pub time: Timestamp,
}

impl Host {
    /// Reads the environment, the folders and the effective user of this process.
    pub fn detect() -> Result<Self> {
        let dirs = directories::BaseDirs::new().ok_or_else(|| {
            Error::config("cannot find your home directory").hint("Set HOME to a directory that you can write to.")
        })?;
        let cwd = std::env::current_dir().context(|| "cannot read the current directory")?;
        Ok(Self {
            vars: std::env::vars_os().collect(),
            invocation: Invocation { folder: cwd.clone(), time: Timestamp::now() },
            cwd,
            home: dirs.home_dir().to_owned(),
            state_dir: dirs.state_dir().unwrap_or(dirs.data_local_dir()).join("wgm"),
            config_dir: dirs.config_dir().join("wgm"),
            uid: rustix::process::geteuid().as_raw(),
            gid: rustix::process::getegid().as_raw(),
        })
    }

    /// Returns a path that starts wgm itself. On Linux it works even after wgm's file has been replaced.
    pub fn own_program() -> std::io::Result<PathBuf> {
        if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
    }

    /// Returns a variable's value. One that is empty, or is not UTF-8, counts as unset.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.vars.get(std::ffi::OsStr::new(name))?.to_str().filter(|value| !value.is_empty())
    }

    /// Looks a program up on the user's `PATH`.
    pub fn which(&self, program: &str) -> Option<PathBuf> {
        which::which_in(program, self.var("PATH"), &self.cwd).ok()
    }

    /// Makes a machine for tests, whose home and project are under `root`. It has only `PATH`, `HOME` and these
    /// variables.
    #[cfg(test)]
    pub fn scratch(root: &std::path::Path, vars: &[(&str, &str)]) -> Self {
        let [cwd, home] = ["project", "home"].map(|name| root.join(name));
        for dir in [&cwd, &home] {
            std::fs::create_dir_all(dir).unwrap();
        }
        let defaults = [("PATH".into(), "/usr/bin:/bin".into()), ("HOME".into(), home.clone().into())];
        Self {
            vars: defaults.into_iter().chain(vars.iter().map(|(name, value)| (name.into(), value.into()))).collect(),
            invocation: Invocation { folder: cwd.clone(), time: Timestamp::now() },
            cwd,
            state_dir: home.join(".local/state/wgm"),
            config_dir: home.join(".config/wgm"),
            home,
            uid: rustix::process::geteuid().as_raw(),
            gid: rustix::process::getegid().as_raw(),
        }
    }
}
