//! The project and the scripted agent of `wgm demo`.

use std::fs;

use tempfile::TempDir;

use crate::config::Flags;
use crate::engine::Preference;
use crate::error::{Context, Result};
use crate::host::Host;
use crate::workspace::{Project, ProjectPath};

const AGENT: &str = include_str!("agent.sh");
const FILES: [(&str, &str); 5] = [
    ("IMPLEMENTATION_PLAN.md", include_str!("project/IMPLEMENTATION_PLAN.md")),
    ("wgm.yml", include_str!("project/wgm.yml")),
    ("slug.sh", include_str!("project/slug.sh")),
    ("test.sh", include_str!("project/test.sh")),
    ("scenarios/any-title.yaml", include_str!("project/scenarios/any-title.yaml")),
];

/// A throwaway project for the demo. All that it writes, its journal too, is in one folder, which is removed when this
/// is dropped.
pub struct Demo {
    /// The machine as the demo sees it: in the demo's project, with none of the user's settings, keys or runs.
    pub host: Host,
    project: Project,
    _folder: TempDir,
}

impl Demo {
    /// Writes the demo's project into a new folder under wgm's state directory, beside a stand-in for a secret.
    pub fn create(host: &Host) -> Result<Self> {
        // An engine in a virtual machine sees the home directory, and may not see the one for temporary files.
        let make = || -> std::io::Result<TempDir> {
            fs::create_dir_all(&host.state_dir)?;
            let folder = TempDir::with_prefix_in("demo-", host.state_dir.canonicalize()?)?;
            fs::write(folder.path().join("secret.txt"), "a stand-in for your SSH key\n")?;
            fs::create_dir(folder.path().join("project"))?;
            Ok(folder)
        };
        let folder = make().context(|| format!("cannot write to {}", host.state_dir.display()))?;
        let cwd = folder.path().join("project");
        let config_dir = folder.path().join("config");
        let state_dir = folder.path().join("state");
        let project = Project::open(&cwd)?;
        for (name, text) in FILES {
            project.write(&ProjectPath::fixed(name), text)?;
        }

        let mut host = Host { cwd, config_dir, state_dir, ..host.clone() };
        host.invocation.folder.clone_from(&host.cwd);
        let is_setting = |name: &str| name.starts_with("WGM_") || name.ends_with("_KEY") || name.ends_with("_TOKEN");
        host.vars.retain(|name, _| !is_setting(&name.to_string_lossy()));
        Ok(Self { host, project, _folder: folder })
    }

    /// Returns the flags of the demo's build. With no engine it runs on the host.
    pub fn flags(engine: Option<Preference>) -> Flags {
        let place = if engine.is_some() { "sandboxed" } else { "bare" };
        let argv = ["bash", "-c", AGENT, "demo-agent", place].map(str::to_owned).into();
        let mut flags = Flags { argv, ..Flags::default() };
        flags.sandbox.container = engine;
        flags.run.no_devcontainer = engine.is_none();
        flags.run.require_done = true;
        flags
    }

    /// Returns the ledger that the run wrote, in aligned columns.
    pub fn ledger(&self) -> Result<String> {
        let text = self.project.read_text(&ProjectPath::fixed(".wgm/metrics.tsv"), u64::MAX)?.unwrap_or_default();
        let line = |row: &str| {
            row.split('\t')
                .zip([21, 21, 5, 6, 6, 11, 13, 7, 5, 0])
                .map(|(cell, width)| format!("{cell:width$}"))
                .collect()
        };
        Ok(text.lines().map(line).collect::<Vec<String>>().join("\n"))
    }
}
