//! The wgm.yml that `wgm init` writes. Nothing in it needs approval.

use super::{Stack, languages};
use crate::error::{Context, Result};
use crate::workspace::Project;

/// With more test files than this, wgm.yml lists patterns.
const MAX_LISTED: usize = 20;
const TEST_FOLDERS: [&str; 4] = ["tests", "test", "__tests__", "spec"];
const TEST_NAMES: [&str; 5] = ["test_*.py", "*_test.py", "*_test.go", "*.test.*", "*.spec.*"];

/// What `wgm init` finds in a project, and puts into its first wgm.yml.
#[derive(Clone)]
pub struct Starter {
    /// The toolchains, in words.
    pub toolchains: String,
    /// The commands to suggest as gates, each to be run from the project's root.
    pub gates: Vec<String>,
    /// Whether the project depends on a PostgreSQL driver.
    pub postgres: bool,
    /// Globs that cover the tests there are.
    pub tests: Vec<String>,
    /// Those globs cover new test files too.
    patterns: bool,
}

impl Starter {
    /// Finds the project's toolchains, gates and tests by reading its files. Nothing is run.
    pub fn detect(project: &Project) -> Result<Self> {
        let stack = Stack::detect(project, None)?;
        let mut gates = Vec::new();
        let mut postgres = false;
        for part in &stack.parts {
            let language = languages::of(part.toolchain);
            let enter = if part.folder.path.is_some() {
                let folder = format!("./{}", part.folder.relative().display());
                format!("cd {} && ", shlex::try_quote(&folder).unwrap_or_default())
            } else {
                String::new()
            };
            gates.extend((language.gates)(&part.folder).iter().map(|gate| format!("{enter}{gate}")));
            postgres |= (language.uses_postgres)(&part.folder);
        }
        let (mut tests, covers): (Vec<_>, Vec<_>) = tests(project)?.into_iter().unzip();
        let patterns = tests.len() > MAX_LISTED;
        if patterns {
            tests = covers;
        }
        tests.sort();
        tests.dedup();
        Ok(Self { toolchains: stack.describe(), gates, postgres, tests, patterns })
    }

    /// Returns the text of wgm.yml. `protect` says whether it is to protect the tests.
    pub fn render(&self, protect: bool) -> Result<String> {
        let mut templates = minijinja::Environment::new();
        templates.add_filter("scalar", scalar);
        let Self { toolchains, gates, postgres, tests, patterns } = self.clone();
        let context = minijinja::context! { protect, toolchains, gates, postgres, tests, patterns };
        templates.render_str(include_str!("starter.yml.jinja"), context).context(|| "cannot write wgm.yml")
    }
}

/// Each test file as a glob, with a pattern that covers it and its like.
fn tests(project: &Project) -> Result<Vec<(String, String)>> {
    let names = globset::GlobSet::new(TEST_NAMES.iter().filter_map(|name| globset::Glob::new(name).ok()));
    let names = names.context(|| "cannot look for tests")?;
    let mut walk = ignore::WalkBuilder::new(project.root());
    walk.require_git(false).filter_entry(|entry| {
        !["node_modules", "target", "venv", "vendor", "__pycache__"].iter().any(|name| entry.file_name() == *name)
    });
    let files = walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    let test = |entry: ignore::DirEntry| {
        let path = entry.path().strip_prefix(project.root()).ok()?;
        let folder = path.parent()?.iter().enumerate().find_map(|(depth, name)| {
            let name = TEST_FOLDERS.iter().find(|it| name == **it)?;
            Some(format!("{}{name}/**", if depth == 0 { "" } else { "**/" }))
        });
        let by_name = || Some(format!("**/{}", TEST_NAMES[*names.matches(entry.file_name()).first()?]));
        Some((globset::escape(path.to_str()?), folder.or_else(by_name)?))
    };
    Ok(files.filter_map(test).collect())
}

/// As it is where YAML reads that back unchanged, and otherwise quoted.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && text.contains([' ', '/', '.'])
        && !text.ends_with(' ')
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || " ./_-=&*".contains(letter));
    if is_plain { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}
