//! Files that tools run without being asked: a change to one deserves a look before the user opens the project.

use std::collections::{BTreeMap, VecDeque};
use std::sync::LazyLock;

use cap_std::fs::MetadataExt;

use super::{Project, ProjectPath};

/// The paths that tools run or load by themselves. Each matches at any depth, and covers what lies under it.
const RUN_BY_TOOLS: &str = ".github/workflows .github/actions .github/hooks .gitea/workflows .forgejo/workflows \
    .gitlab-ci.yml .circleci .buildkite .travis.yml .drone.yml .woodpecker .woodpecker.yml azure-pipelines.yml \
    bitbucket-pipelines.yml Jenkinsfile \
    .envrc mise.toml .mise.toml .cargo/config .cargo/config.toml .npmrc .yarnrc.yml .pnpmfile.cjs \
    .husky .githooks .pre-commit-config.yaml lefthook.yml .lefthook.yml .gitmodules \
    .vscode/tasks.json .vscode/settings.json .vscode/launch.json .vscode/mcp.json .zed .idea .devcontainer \
    .devcontainer.json .exrc .nvim.lua .dir-locals.el \
    .mcp.json .claude/settings.json .claude/settings.local.json .claude/hooks .codex .gemini/settings.json \
    .cursor/hooks.json .cursor/mcp.json .opencode opencode.json .aider.conf.yml";

static NAMES: LazyLock<Vec<Vec<&str>>> =
    LazyLock::new(|| RUN_BY_TOOLS.split(' ').map(|name| name.split('/').collect()).collect());
/// The most entries that are listed under one ignored path. Tools keep caches in some of these folders. Shallow files
/// come first.
const MAX_LISTED: usize = 500;

/// Returns whether a tool would run or load this path without being asked. A symlink counts when it stands for a folder
/// that holds such files, as `.vscode` does.
pub(super) fn is_run_by_tools(project: &Project, path: &ProjectPath) -> bool {
    is_listed(path) || (leads_to_listed(path) && project.inspect(path).is_some_and(|found| found.is_symlink()))
}

fn is_listed(path: &ProjectPath) -> bool {
    let parts: Vec<_> = path.as_path().iter().collect();
    NAMES.iter().any(|name| {
        parts
            .windows(name.len())
            .any(|found| found.iter().zip(name).all(|(found, part)| found.eq_ignore_ascii_case(part)))
    })
}

fn leads_to_listed(path: &ProjectPath) -> bool {
    let file_name = path.file_name();
    NAMES.iter().any(|name| matches!(name[..], [folder, _] if file_name.eq_ignore_ascii_case(folder)))
}

/// The files that tools run and that no snapshot holds, because they are ignored. Each has its ctime, which nobody can
/// set back.
pub(super) struct IgnoredAutorunFiles(BTreeMap<ProjectPath, (i64, i64)>);

impl IgnoredAutorunFiles {
    /// Finds such files at and under the paths that a walk skipped.
    pub fn among(project: &Project, skipped: &[ProjectPath]) -> Self {
        let matters = |path: &ProjectPath| leads_to_listed(path) || is_listed(path);
        let mut stamps = BTreeMap::new();
        for top in skipped.iter().filter(|path| matters(path)) {
            let mut queue = VecDeque::from([top.clone()]);
            let mut listed = 0;
            while let Some(path) = queue.pop_front() {
                let Some(found) = project.inspect(&path) else { continue };
                if found.is_dir() && listed < MAX_LISTED {
                    let inside = project.list(&path).unwrap_or_default();
                    listed += inside.len();
                    queue.extend(inside.into_iter().filter(matters));
                } else {
                    stamps.insert(path, (found.ctime(), found.ctime_nsec()));
                }
            }
        }
        Self(stamps)
    }

    /// Looks again, and returns what has been added or changed since the last look.
    pub fn changes(&mut self, project: &Project, skipped: &[ProjectPath]) -> Vec<ProjectPath> {
        let before = std::mem::replace(self, Self::among(project, skipped));
        self.0.iter().filter(|(path, stamp)| before.0.get(path) != Some(stamp)).map(|(path, _)| path.clone()).collect()
    }
}
