mod files;
mod flags;
mod reference;
mod trust;

use std::path::Path;

use clap::Parser;

use super::*;
use crate::error::ErrorKind;

#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    flags: Flags,
}

fn parse(args: &str) -> Result<Flags, clap::Error> {
    Cli::try_parse_from(shlex::split(&format!("wgm {args}")).unwrap()).map(|cli| cli.flags)
}

/// A scratch project and home. The prompt's tests use it too.
pub(crate) struct Fixture {
    pub host: Host,
    pub project: Project,
    _root: tempfile::TempDir,
}

impl Fixture {
    pub fn new(vars: &[(&str, &str)]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let host = Host::scratch(&root.path().canonicalize().unwrap(), vars);
        Self { project: Project::open(&host.cwd).unwrap(), host, _root: root }
    }

    pub fn with(wgm_yml: &str) -> Self {
        let fixture = Self::new(&[]);
        fixture.write("wgm.yml", wgm_yml);
        fixture
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.host.cwd.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub fn user(&self, config: &str) -> &Self {
        self.write(self.host.config_dir.join("config.yml"), config)
    }

    /// As with no terminal.
    pub fn load(&self, mode: Mode, args: &str) -> Result<Loaded> {
        load(mode, &parse(args).unwrap(), &self.host, &self.project, |_| false)
    }

    fn settings(&self, args: &str) -> Settings {
        self.load(Mode::Build, args).unwrap().settings
    }

    /// The message of an exit 2, with its hints.
    fn refusal(&self, args: &str) -> String {
        let error = self.load(Mode::Build, args).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config, "{error}");
        format!("{error}\n{}", error.hints().join("\n"))
    }

    fn gates(&self, args: &str) -> Vec<String> {
        self.settings(args).gates.into_iter().map(|gate| gate.run).collect()
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[test]
fn the_manuals_example_loads() {
    let manual = include_str!("../../../docs/configuration.md");
    let example = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    assert_eq!(Fixture::with(example).settings("--dry-run").gates.len(), 3);
}
