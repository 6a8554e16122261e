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
    for recipe in recipes {
        approved.extend(is_approved(reach(&recipe), flags, host, project, &mut ask)?.then_some(recipe));
    }
    Ok(approved)
}

pub(super) fn is_approved(
    reach: Reach,
    flags: &Flags,
    host: &Host,
    project: &Project,
    ask: &mut impl FnMut(&Pending) -> bool,
) -> Result<bool> {
    if flags.trust.untrusted || flags.trust.trust {
        return Ok(!flags.trust.untrusted);
    }
    let pending = Pending::among(vec![reach], host, project)?;
    if pending.is_empty() {
        return Ok(true);
    }
    if !flags.run.dry_run && ask(&pending) { pending.approve().map(|()| true) } else { Ok(false) }
}
