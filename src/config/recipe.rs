//! A project's own Containerfiles. An engine runs their `RUN` lines outside the proxy, so each needs approval.

use super::permission::PermissionRequest;
use super::trust::hash;
use crate::sandbox::container::project::Recipe;

/// Returns what the user must approve before a Containerfile is built. It has the hash of the text, so an edit needs a
/// new approval.
pub(super) fn permission(recipe: &Recipe) -> PermissionRequest {
    let what = format!("build it, running its RUN lines outside the proxy (SHA-256 {})", hash(recipe.text.as_bytes()));
    PermissionRequest { file: recipe.path.to_string(), what }
}
