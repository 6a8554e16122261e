//! A project's own Containerfiles. An engine runs their `RUN` lines outside the proxy, so each needs approval.

use super::reach::Reach;
use super::trust::hash;
use super::{Flags, Pending};
use crate::error::Result;
use crate::host::Host;
use crate::sandbox::container::project::Recipe;
use crate::workspace::Project;

/// Those that a run could build.
pub(super) fn wanted(project: &Project, for_scenarios: bool) -> Result<Vec<Recipe>> {
    Ok(Vec::from_iter(if for_scenarios { Recipe::of_project(project)? } else { None }))
}

pub(super) fn reach(recipe: &Recipe) -> Reach {
    let what = format!("build it, running its RUN lines outside the proxy (SHA-256 {})", hash(recipe.text.as_bytes()));
    Reach { file: recipe.path.to_string(), what }
}

/// Unlike a setting, a recipe that is not approved stops nothing: the sandbox's image stands in for it.
pub(super) fn approved(
    recipes: Vec<Recipe>,
    flags: &Flags,
    host: &Host,
    project: &Project,
    mut ask: impl FnMut(&Pending) -> bool,
) -> Result<Vec<Recipe>> {
    let mut approved = Vec::new();
    for recipe in recipes.into_iter().filter(|_| !flags.trust.untrusted) {
        let pending = Pending::among(vec![reach(&recipe)], host, project)?;
        if flags.trust.trust || pending.is_empty() {
            approved.push(recipe);
        } else if !flags.run.dry_run && ask(&pending) {
            pending.approve()?;
            approved.push(recipe);
        }
    }
    Ok(approved)
}
