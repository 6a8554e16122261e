//! The project and the scripted agent of `wgm demo`.

use std::fs;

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

pub struct Demo {
    /// The machine as the demo sees it: in the demo's project, with none of the user's settings or keys.
    pub host: Host,
    project: Project,
    sandboxed: bool,
}

impl Demo {
    /// Replaces the last demo's project.
    pub fn create(host: &Host, sandboxed: bool) -> Result<Self> {
        let folder = host.state_dir.join("demo");
        let _ = fs::remove_dir_all(&folder);
        let root = fs::create_dir_all(folder.join("project")).and_then(|()| folder.join("project").canonicalize());
        let project = Project::open(&root.context(|| format!("cannot create {}", folder.display()))?)?;
        FILES.iter().try_for_each(|(name, text)| project.write(&ProjectPath::fixed(name), text))?;
        fs::write(folder.join("secret.txt"), "a stand-in for your SSH key\n")
            .context(|| format!("cannot write to {}", folder.display()))?;

        let mut host = Host { cwd: project.root().to_owned(), config_dir: folder.join("config"), ..host.clone() };
        host.invocation.folder.clone_from(&host.cwd);
        let is_setting = |name: &str| name.starts_with("WGM_") || name.ends_with("_KEY") || name.ends_with("_TOKEN");
        host.vars.retain(|name, _| !is_setting(&name.to_string_lossy()));
        Ok(Self { host, project, sandboxed })
    }

    pub fn agent(&self) -> Vec<String> {
        ["bash", "-c", AGENT, "demo-agent", if self.sandboxed { "sandboxed" } else { "bare" }].map(str::to_owned).into()
    }

    /// In aligned columns.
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
