//! A graph's own prompts, in the `prompts` folder beside its spec.

use crate::config::Document;
use crate::error::{Error, Result};
use crate::workspace::{Project, ProjectPath};

/// Each file's name, and the template that it replaces.
const ROLES: [(&str, &str); 5] = [
    ("coder", "coder.md"),
    ("verifier", "verify.md"),
    ("planner", "idea.md"),
    ("replanner", "replanner.md"),
    ("gardener", "gardener.md"),
];

/// Holds a prompt from a graph's folder, which replaces one of wgm's templates.
#[derive(Clone, Debug)]
pub struct Override {
    /// Names the built-in template that it replaces.
    pub template: &'static str,
    pub file: ProjectPath,
    pub text: String,
}

/// Reads the prompts in `folder`, and refuses one with Eta's syntax. Where both exist, NAME.eta comes before NAME.md.
pub(super) fn read(project: &Project, folder: &ProjectPath, warnings: &mut Vec<String>) -> Result<Vec<Override>> {
    let mut overrides = Vec::new();
    for file in project.list(folder)? {
        let name = file.file_name().to_string_lossy().to_lowercase();
        let Some(stem) = name.strip_suffix(".eta").or_else(|| name.strip_suffix(".md")) else { continue };
        let Some((_, template)) = ROLES.iter().find(|(role, _)| *role == stem) else {
            let roles = ROLES.map(|(role, _)| role).join(", ");
            if stem != "readme" {
                warnings.push(format!("{file} is not used, since the roles are {roles}"));
            }
            continue;
        };
        let Some(text) = project.read_text(&file, Document::MAX_BYTES)? else { continue };
        if let Some(line) = text.lines().position(|line| line.contains("<%")) {
            return Err(Error::config(format!("{file}:{}: wgm does not run Eta templates, which are JavaScript", line + 1))
                .hint("Write {{ feature.description }} for a value, and {% for step in feature.steps %}…{% endfor %} for a loop.")
                .hint("docs/graphs.md lists the variables. Or delete the file, to use wgm's own prompt."));
        }
        overrides.push(Override { template, file, text: text.replace("\r\n", "\n") });
    }
    Ok(overrides)
}
