//! Has the user's filters run in a folder of wgm's own. Git starts them in the work tree, where a filter such as
//! `python -m tool` would load code that an agent wrote.

use std::fs;

use tempfile::TempDir;

use crate::error::{Context, Result};
use crate::workspace::git::Call;
use crate::workspace::git::settings::{is_exposed, words};
use crate::workspace::repo::Repo;
use crate::workspace::{Project, ProjectPath};

const FOLDER: &str = "WGM_FILTER_FOLDER";
/// A filter may also find its script through `git rev-parse --show-toplevel`, so the work tree moves with it.
const MOVE: &str = r#"cd "$WGM_FILTER_FOLDER" || exit; export GIT_WORK_TREE="$PWD"; "#;
const REFUSE: &str =
    "echo 'wgm runs no filter whose program is inside the project, which an agent can change' >&2; false";

/// The user's git filters, rewritten to start in a temporary folder.
pub(super) struct Filters {
    /// Holds the scripts that the filters name, which no agent may change.
    folder: TempDir,
    settings: Vec<String>,
}

impl Filters {
    /// Rewrites each filter's command, and copies the scripts that it names. One whose program is in the project is
    /// made to fail.
    pub fn new(repo: &Repo, project: &Project) -> Result<Self> {
        let failed = || "cannot make a folder for git's filters";
        let folder = tempfile::tempdir().context(failed)?;
        let mut settings = Vec::new();
        for setting in &repo.settings {
            let Some((filter, "clean" | "smudge" | "process")) = setting.key.rsplit_once('.') else { continue };
            if !filter.starts_with("filter.") {
                continue;
            }
            let words = words(&setting.value);
            if is_exposed(&setting.value, repo, project) {
                settings.push(format!("{}={REFUSE}", setting.key));
                settings.push(format!("{filter}.required=true"));
            } else if words.is_empty() {
                settings.push(format!("{}={}", setting.key, setting.value));
            } else {
                settings.push(format!("{}={MOVE}{}", setting.key, setting.value));
            }
            for script in words.iter().filter_map(ProjectPath::new).filter(|path| repo.top.join(path).is_file()) {
                let copy = folder.path().join(&script);
                if let Some(parent) = copy.parent() {
                    fs::create_dir_all(parent).context(failed)?;
                }
                fs::copy(repo.top.join(&script), copy).context(failed)?;
            }
        }
        Ok(Self { folder, settings })
    }

    /// Makes `call` use the rewritten filters.
    pub fn apply(&self, call: Call) -> Call {
        self.settings.iter().fold(call.env(FOLDER, self.folder.path()), Call::config)
    }
}
