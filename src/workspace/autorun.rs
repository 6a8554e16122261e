//! Files that tools run without being asked: a change to one deserves a look before the user opens the project.

use super::ProjectPath;

/// Each matches at any depth, and covers what lies under it.
const RUN_BY_TOOLS: &str = ".github/workflows .github/actions .github/hooks .gitea/workflows .forgejo/workflows \
    .gitlab-ci.yml .circleci .buildkite .travis.yml .drone.yml .woodpecker .woodpecker.yml azure-pipelines.yml \
    bitbucket-pipelines.yml Jenkinsfile \
    .envrc mise.toml .mise.toml .cargo/config .cargo/config.toml .npmrc .yarnrc.yml .pnpmfile.cjs \
    .husky .githooks .pre-commit-config.yaml lefthook.yml .lefthook.yml .gitmodules \
    .vscode/tasks.json .vscode/settings.json .vscode/launch.json .vscode/mcp.json .zed .idea .devcontainer \
    .devcontainer.json .exrc .nvim.lua .dir-locals.el \
    .mcp.json .claude/settings.json .claude/settings.local.json .claude/hooks .codex .gemini/settings.json \
    .cursor/hooks.json .cursor/mcp.json .opencode opencode.json .aider.conf.yml";

pub(super) fn is_run_by_tools(path: &ProjectPath) -> bool {
    let path = format!("/{}/", path.as_path().to_string_lossy()).to_lowercase();
    RUN_BY_TOOLS.split(' ').any(|name| path.contains(&format!("/{}/", name.to_lowercase())))
}
