//! The user's git settings, and the programs that they name.

use std::path::{Path, PathBuf};

use super::{Call, as_path, fields, split_once};
use crate::error::{Error, Result};
use crate::workspace::repo::Repo;
use crate::workspace::{Project, ProjectPath};

/// The ways in which a command can begin a path in the user's home folder.
const HOME_PREFIXES: [&str; 3] = ["~/", "$HOME/", "${HOME}/"];

/// One line of `git config --list`.
#[derive(Clone)]
pub struct Setting {
    /// The config file that sets it. It is empty for a setting from anywhere else.
    pub file: PathBuf,
    pub key: String,
    pub value: String,
}

/// Lists the settings that apply to `call`, weakest first.
pub fn list(call: Call) -> Result<Vec<Setting>> {
    let listed = call.args(["config", "--list", "--show-origin", "-z"]).run()?;
    let mut settings = Vec::new();
    for [origin, setting] in fields(&listed).collect::<Vec<_>>().as_chunks().0 {
        let (key, value) = split_once(setting, b'\n').unwrap_or((setting, b"true"));
        settings.push(Setting {
            file: as_path(origin.strip_prefix(b"file:").unwrap_or(b"")).into(),
            key: String::from_utf8_lossy(key).into(),
            value: String::from_utf8_lossy(value).into(),
        });
    }
    Ok(settings)
}

/// Returns the words of a configured command that could name a file.
pub fn words(command: &str) -> Vec<String> {
    shlex::split(command).unwrap_or_default()
}

/// Returns whether a command runs a program in the project by its full path, where an agent can reach what it loads.
pub fn is_exposed(command: &str, repo: &Repo, project: &Project) -> bool {
    words(command).iter().any(|word| {
        let in_home = HOME_PREFIXES.iter().find_map(|prefix| word.strip_prefix(prefix));
        let path = match (repo.git.home(), in_home) {
            (Some(home), Some(rest)) => home.join(rest),
            _ => Path::new(word).to_owned(),
        };
        path.is_absolute() && ProjectPath::from_user(project.root(), path).is_some()
    })
}

/// Fails if signing a commit would run a program of which [`is_exposed`] holds.
pub fn refuse_exposed_signer(repo: &Repo, project: &Project) -> Result<()> {
    if repo.signing().is_none() {
        return Ok(());
    }
    let mut signers = repo.settings.iter().filter(|setting| {
        setting.key.starts_with("gpg.") && (setting.key.ends_with("program") || setting.key.ends_with("command"))
    });
    match signers.find(|setting| is_exposed(&setting.value, repo, project)) {
        None => Ok(()),
        Some(Setting { key, .. }) => {
            Err(Error::config(format!("git's `{key}` runs a program inside the project, which the agent can change"))
                .hint("Install that program outside the project, and point the setting at it."))
        }
    }
}
