//! `.containerignore` and `.dockerignore`. Unlike git's, each pattern starts at the context's root.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};

use crate::error::{Error, Result};
use crate::workspace::{Project, ProjectPath};

/// The names that a context's ignore file may have. The first that exists is used.
pub const FILE_NAMES: [&str; 2] = [".containerignore", ".dockerignore"];
const MAX_BYTES: u64 = 1 << 20;

struct Rule {
    text: String,
    /// Unlike a single matcher, a set does not panic on a huge pattern.
    glob: GlobSet,
    is_exception: bool,
}

/// The rules that keep files out of a build's context.
#[derive(Default)]
pub struct Ignore(Vec<Rule>);

impl Ignore {
    /// Reads the ignore file in the folder `context`. Without one, nothing is excluded.
    pub fn read(project: &Project, context: &Path) -> Result<Self> {
        for path in FILE_NAMES.iter().filter_map(|name| ProjectPath::new(context.join(name))) {
            let Some(text) = project.read_text(&path, MAX_BYTES)? else { continue };
            let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.starts_with('#') && !line.trim().is_empty());
            let rules = lines.map(|(number, line)| {
                Rule::parse(line.trim()).map_err(|cause| {
                    Error::failed(format!("{path}:{number}: {}", cause.kind())).hint("Correct the pattern.")
                })
            });
            return rules.collect::<Result<_>>().map(Self);
        }
        Ok(Self::default())
    }

    /// Returns whether the path is left out. The last rule that matches the path, or a folder above it, decides.
    pub fn excludes(&self, path: &Path) -> bool {
        let above = path.ancestors().filter(|above| !above.as_os_str().is_empty());
        let matches = |rule: &&Rule| above.clone().any(|above| rule.glob.is_match(above));
        self.0.iter().rfind(matches).is_some_and(|rule| !rule.is_exception)
    }

    /// Returns whether an exception could bring back something in this excluded folder.
    pub fn may_except_in(&self, folder: &Path) -> bool {
        self.0.iter().filter(|rule| rule.is_exception).any(|rule| {
            let fixed =
                Path::new(&rule.text).iter().take_while(|part| !part.to_string_lossy().contains(['*', '?', '[']));
            let deeper = rule.text.contains("**") || Path::new(&rule.text).iter().count() > folder.iter().count();
            deeper && fixed.zip(folder).all(|(wanted, name)| wanted == name)
        })
    }
}

impl Rule {
    fn parse(line: &str) -> Result<Self, globset::Error> {
        let (is_exception, pattern) = line.strip_prefix('!').map_or((false, line), |rest| (true, rest.trim()));
        let text = pattern.split('/').filter(|part| !["", "."].contains(part)).collect::<Vec<_>>().join("/");
        let pattern = text.replace('{', "\\{").replace('}', "\\}");
        let glob = GlobSet::new([GlobBuilder::new(&pattern).literal_separator(true).build()?])?;
        Ok(Self { text, glob, is_exception })
    }
}
