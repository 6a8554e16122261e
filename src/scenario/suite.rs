//! The scenarios of a folder. They are read once, so nothing that happens later in a run can change them.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Scenario, file};
use crate::config::{Document, Location};
use crate::error::{Context, Error, Result};

const MAX_SCENARIOS: usize = 10_000;

/// The scenarios of one folder. There is at least one, and they are ordered by tier and then by file.
pub struct Suite(Vec<Scenario>);

impl Suite {
    /// Reads and checks every YAML file under `location`. `root` is the project's folder.
    pub fn load(root: &Path, location: &Location) -> Result<Self> {
        let folder = match location {
            Location::Project(path) => root.join(path),
            Location::Outside(path) => path.clone(),
        };
        let mut scenarios = Vec::new();
        let mut files = BTreeMap::new();
        for entry in
            ignore::WalkBuilder::new(&folder).standard_filters(false).hidden(true).sort_by_file_name(Ord::cmp).build()
        {
            let entry = entry.context(|| format!("cannot list {location}")).map_err(Error::into_config)?;
            let path = entry.path();
            let extension = entry.path().extension().unwrap_or_default();
            let is_yaml = ["yaml", "yml"].iter().any(|yaml| extension.eq_ignore_ascii_case(yaml));
            let name = path.strip_prefix(root).unwrap_or(path).display().to_string();
            if entry.depth() > 0 && entry.path_is_symlink() && (is_yaml || path.is_dir()) {
                return Err(Error::config(format!("{name} is a symlink, so what it leads to cannot be hidden"))
                    .hint(format!("Move that into {location}.")));
            } else if !is_yaml || !path.is_file() {
                continue;
            } else if scenarios.len() == MAX_SCENARIOS {
                return Err(Error::config(format!("{location} holds more than {MAX_SCENARIOS} scenarios"))
                    .hint("Name a smaller folder with --scenarios."));
            }
            let stem = path.strip_prefix(&folder).unwrap_or(path).with_extension("");
            let scenario = file::parse(&name, &stem.to_string_lossy(), &read(path, &name)?)?;
            if let Some(other) = files.insert(scenario.name.clone(), name.clone()) {
                return Err(Error::config(format!("{name} and {other} both have the name {:?}", scenario.name))
                    .hint("Give each scenario a name of its own."));
            }
            scenarios.push(scenario);
        }
        if scenarios.is_empty() {
            return Err(Error::config(format!("{location} holds no scenario")).hint(
                "Only *.yaml and *.yml files are read. docs/scenarios.md describes them, and `wgm plan` writes some.",
            ));
        }
        scenarios.sort_by_key(|scenario| scenario.tier);
        Ok(Self(scenarios))
    }

    /// Returns the scenarios, lowest tier first.
    pub fn scenarios(&self) -> &[Scenario] {
        &self.0
    }

    /// Returns whether any scenario has a prose step, which only the judge can score.
    pub fn needs_judge(&self) -> bool {
        self.0.iter().any(Scenario::is_judged)
    }
}

/// YAML takes a lone CR for a line end, so it must be one for the line that an error quotes too.
fn read(path: &Path, name: &str) -> Result<String> {
    let text = Document::read(path, name)?.ok_or_else(|| Error::config(format!("{name} has been deleted")))?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
