//! Gathers the rules that a new run begins with.

use std::fs::File;
use std::path::PathBuf;

use super::ignore_file::{IgnoreFile, refusal};
use super::patterns::Patterns;
use super::repo::{Repo, expand};
use super::rules::StartRules;
use super::{Options, Project, ProjectPath};
use crate::error::Result;
use crate::host::Host;

/// Gathers the protected paths, the plan and the ignore files from outside the project.
pub(super) fn start_rules(
    host: &Host,
    options: &Options,
    project: &Project,
    repo: Option<&Repo>,
    git_inputs: &[ProjectPath],
    runner_files: Vec<ProjectPath>,
) -> Result<StartRules> {
    // A symlink cannot be mounted, so both the link and what it leads to are protected.
    let named = Patterns::new(options.protected.clone(), &options.protected_globs)
        .map(|patterns| patterns.literals)
        .unwrap_or_default();
    let mut protected_paths = Vec::new();
    for path in named.iter().chain(&options.holdouts).chain(git_inputs) {
        protected_paths.extend(
            path.ancestors()
                .filter(|above| above == path || project.inspect(above).is_some_and(|found| found.is_symlink())),
        );
        if let Some(real) = project.real(path)
            && real != *path
        {
            protected_paths.push(real);
        }
    }
    let plan = options.plan.as_ref().map(|plan| project.real(plan).unwrap_or_else(|| plan.clone()));
    Ok(StartRules {
        outer: repo.map_or(Ok(Vec::new()), |repo| outer_ignore_files(repo, host))?,
        folds_case: repo.is_some_and(|repo| repo.is_on("core.ignorecase")),
        inner: Default::default(),
        plan,
        protected_paths,
        protected_globs: options.protected_globs.clone(),
        runner_files,
    })
}

/// Reads the ignore files for [`StartRules::outer`]. Git too goes without a file that it cannot read.
fn outer_ignore_files(repo: &Repo, host: &Host) -> Result<Vec<(Option<ProjectPath>, String)>> {
    let config_home = host.var("XDG_CONFIG_HOME").map_or_else(|| host.home.join(".config"), PathBuf::from);
    let global = repo
        .setting("core.excludesfile")
        .map_or_else(|| config_home.join("git/ignore"), |path| expand(path, &repo.top, &host.home));
    let whole_repo = [global, repo.common_dir.join("info/exclude")].map(|file| (repo.prefix.clone(), file));
    let above = repo.files_above(".gitignore").into_iter().map(|(prefix, file)| (Some(prefix), file));
    let mut outer = Vec::new();
    for (prefix, file) in whole_repo.into_iter().chain(above).filter(|(_, file)| file.is_file()) {
        let Ok(text) = File::open(&file).and_then(IgnoreFile::read) else { continue };
        if let Some(fault) = &IgnoreFile::new(text.clone(), false).fault {
            return Err(refusal(&format!("{} {fault}", file.display())));
        }
        outer.push((prefix, text));
    }
    Ok(outer)
}
