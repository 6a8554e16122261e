//! What a command depends on for its verdict: the tests that it runs, and whatever defines the command.

use std::collections::BTreeSet;
use std::path::Path;

use super::shell::{self, SimpleCommand, is_among};
use crate::config::spec::Script;
use crate::journal::spec::Part;
use crate::workspace::{Project, ProjectPath};

const MAX_DEPTH: usize = 6;
/// The size limit for reading a script, a manifest or a source file.
pub(super) const MAX_SOURCE_BYTES: u64 = 4 << 20;
const TEST_FOLDERS: &str = "test tests spec specs __tests__";
const CHECK_SCRIPTS: &str = "test tests run_tests run-tests runtests check checks verify smoke bench benchmark";
const DEPENDENCY_FOLDERS: &str = "node_modules venv vendor __pycache__";
/// Folders of build output. They count only at the top of a package; further down, these are ordinary names.
const OUTPUT_FOLDERS: &str = "target dist coverage log tmp";
const MANIFESTS: [&str; 4] = ["Cargo.toml", "package.json", "pyproject.toml", "Gemfile"];
/// What follows one of these is not a test to run, however much it looks like one.
const FLAGS_WITH_PATHS: &str = "-r --require --import -c --config --ignore --ignore-glob --deselect --exclude --file";
const OTHER_RUNNERS: &str = "rspec phpunit pest bats ctest tox nox ava tap prove unittest";
const TEST_SUBCOMMANDS: &str = "go deno bun rails rake mix dotnet mvn gradle gradlew swift playwright";
const PYTEST_FILES: &str = "pytest.ini .pytest.ini pytest.toml .pytest.toml pytest.py sitecustomize.py";
const PYTEST_SECTIONS: [(&str, &str); 2] = [("setup.cfg", "tool:pytest"), ("tox.ini", "pytest")];
const CARGO_KEYS: &str =
    "/test /lib/test /lib/harness /lib/doctest /package/autotests /workspace/default-members /workspace/exclude";

/// Something that a check depends on, and that is therefore to be guarded.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target {
    /// A file or a folder. It may be missing, and must then stay so.
    Path(String),
    /// A pattern whose matches may neither come nor go.
    Glob(String),
    /// One part of a file, such as a script in package.json.
    Part(String, Part),
}

/// Returns whether a file is named like a test, or lies in a folder of tests.
pub fn looks_like_a_test(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let folders = path.parent().into_iter().flatten();
    let is_named = stem.rsplit_once(['.', '_', '-']).is_some_and(|(_, last)| matches!(last, "test" | "spec"));
    (path.extension().is_some() && (is_named || stem.starts_with("test_")))
        || folders.into_iter().any(|name| is_among(&name.to_string_lossy(), TEST_FOLDERS))
}

/// Returns whether a file that a command runs is a check, going by its path. Any other file may be the very program
/// that the agent is to write.
pub fn is_check_script(path: &Path) -> bool {
    looks_like_a_test(path) || is_among(&path.file_stem().unwrap_or_default().to_string_lossy(), CHECK_SCRIPTS)
}

/// Follows a spec's commands, and collects the targets that they depend on.
pub(super) struct Inference<'a> {
    pub project: &'a Project,
    /// The project's files that git does not ignore.
    pub files: &'a [ProjectPath],
    /// The targets that have been found so far.
    pub targets: BTreeSet<Target>,
    /// The scripts that have been read, since they may call each other.
    pub followed: BTreeSet<String>,
}

/// Lists the project's files, without those that are hidden or ignored, dependencies and build output.
pub(super) fn files(project: &Project) -> Vec<ProjectPath> {
    let mut walk = ignore::WalkBuilder::new(project.root());
    walk.require_git(false).git_global(false).parents(false);
    walk.filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        let is_at_top = || entry.depth() == 1 || MANIFESTS.iter().any(|it| entry.path().with_file_name(it).exists());
        entry.depth() == 0 || !(is_among(&name, DEPENDENCY_FOLDERS) || is_among(&name, OUTPUT_FOLDERS) && is_at_top())
    });
    let files = walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    files.filter_map(|entry| ProjectPath::new(entry.path().strip_prefix(project.root()).ok()?)).collect()
}

impl Inference<'_> {
    /// Adds the targets of every command in the script.
    pub fn script(&mut self, script: &Script) {
        self.commands(&script.command, &script.cwd, 0);
    }

    fn commands(&mut self, text: &str, folder: &Path, depth: usize) {
        if depth < MAX_DEPTH {
            for command in shell::commands(text, folder) {
                self.command(&command, depth + 1);
            }
        }
    }

    fn command(&mut self, command: &SimpleCommand, depth: usize) {
        let folder = &*command.folder;
        let program = command.program();
        let has = |word: &str| command.unwrapped().iter().any(|it| it == word);
        let mut names_tests = false;
        for (at, word) in command.words.iter().enumerate() {
            let is_value = at > 0 && is_among(&command.words[at - 1], FLAGS_WITH_PATHS);
            names_tests |= self.named_tests(folder, word.split("::").next().unwrap_or(word)) && !is_value;
        }
        if let Some(script) = command.script().and_then(|script| self.path(folder, script))
            && is_check_script(script.as_path())
            && let Some(text) = self.read(&script)
        {
            self.targets.insert(Target::Path(script.clone().into()));
            let is_shell = script.as_path().extension().is_none_or(|it| it == "sh" || it == "bash");
            if is_shell && self.followed.insert(script.into()) {
                self.commands(&text, folder, depth);
            }
        }
        let runs_tests = match program {
            "bash" | "sh" if has("-c") => return self.commands(command.operands().next().unwrap_or(""), folder, depth),
            "npm" | "pnpm" | "yarn" => self.package(command, depth),
            "bun" if !has("test") || has("run") => self.package(command, depth),
            "make" => self.make(command, depth),
            "pytest" | "py.test" => self.pytest(folder),
            "cargo" if ["test", "t", "nextest"].into_iter().any(has) => self.cargo(folder),
            "jest" | "vitest" | "mocha" => self.node_runner(folder, program),
            "node" | "tsx" => has("--test"),
            _ => is_among(program, OTHER_RUNNERS) || (is_among(program, TEST_SUBCOMMANDS) && has("test")),
        };
        if runs_tests && !names_tests {
            self.tests_among(|file| file.as_path().starts_with(normal(folder)));
        }
    }

    /// Adds the tests that the word names, as a file, a folder or a glob. Returns whether it names any.
    fn named_tests(&mut self, folder: &Path, word: &str) -> bool {
        if word.starts_with('-') {
            return false;
        }
        let Some(path) = self.path(folder, word) else { return false };
        if word.contains(['*', '?']) {
            let glob = globset::Glob::new(&String::from(path)).and_then(|glob| globset::GlobSet::new([glob]));
            return glob.is_ok_and(|glob| self.tests_among(|file| glob.is_match(file)));
        }
        if self.project.is_dir(&path) {
            // `npm test` does not name the folder `test`.
            let is_named = word.contains('/') || (is_among(word, TEST_FOLDERS) && word != "test");
            return is_named && self.tests_among(|file| file.starts_with(&path));
        }
        let is_test = looks_like_a_test(path.as_path()) && self.project.exists(&path);
        if is_test {
            self.targets.insert(Target::Path(path.into()));
        }
        is_test
    }

    /// Adds the test files that `is_wanted` accepts. Returns whether there are any.
    fn tests_among(&mut self, is_wanted: impl Fn(&ProjectPath) -> bool) -> bool {
        let mut tests =
            self.files.iter().filter(|file| is_wanted(file) && looks_like_a_test(file.as_path())).peekable();
        let has_any = tests.peek().is_some();
        self.targets.extend(tests.map(|file| Target::Path(file.clone().into())));
        has_any
    }

    /// Follows a package.json script. Returns whether the caller must still add the folder's tests.
    fn package(&mut self, command: &SimpleCommand, depth: usize) -> bool {
        let operands = command.operands().filter(|word| !matches!(*word, "run" | "run-script"));
        let words = command.unwrapped();
        let folder = match words.iter().position(|word| is_among(word, "--prefix --dir --cwd -C")) {
            Some(flag) => command.folder.join(words.get(flag + 1).map_or("", String::as_str)),
            None => command.folder.clone(),
        };
        let text = self.path(&folder, "package.json").and_then(|path| self.read(&path)).unwrap_or_default();
        let manifest: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
        let scripts = &manifest["scripts"];
        let mut names = operands.map(|word| if word == "t" { "test" } else { word });
        let Some(name) = names.find(|name| scripts[name].is_string()) else {
            // Such as `yarn jest`, or a project that has no `test` script yet.
            return command.operands().any(|word| is_among(word, "test jest vitest mocha"));
        };
        self.add(&folder, ".npmrc", None);
        for name in [format!("pre{name}"), name.to_owned(), format!("post{name}")] {
            self.key(&folder, "package.json", &format!("/scripts/{}", name.replace('~', "~0").replace('/', "~1")));
            if self.followed.insert(format!("{}\0{name}", folder.display())) {
                self.commands(scripts[&name].as_str().unwrap_or_default(), &folder, depth);
            }
        }
        // Whatever the script runs, its name says that it runs tests.
        if name.starts_with("test") {
            self.tests_among(|file| file.as_path().starts_with(normal(&folder)));
        }
        false
    }

    /// Follows a make target, and returns whether it is a check. A variable anywhere in a Makefile can change a recipe,
    /// so all of it is guarded.
    fn make(&mut self, command: &SimpleCommand, depth: usize) -> bool {
        let is_check = |target: &str| target.contains("test") || is_among(target, CHECK_SCRIPTS);
        let Some(target) = command.operands().find(|target| is_check(target)) else { return false };
        if !self.followed.insert(format!("{}\0make {target}", command.folder.display())) {
            return true;
        }
        let names = ["GNUmakefile", "makefile", "Makefile"];
        let text = names.iter().find_map(|name| self.read(&self.path(&command.folder, name)?));
        let Some(text) = text else { return true };
        for name in names {
            self.add(&command.folder, name, None);
        }
        let recipe = text.lines().skip_while(|line| !line.starts_with(&format!("{target}:"))).skip(1);
        for line in recipe.take_while(|line| line.starts_with('\t')) {
            self.commands(line.trim_start_matches(['\t', '@', '-']), &command.folder, depth);
        }
        true
    }

    fn pytest(&mut self, folder: &Path) -> bool {
        // pytest loads any conftest.py that it comes across, and one can overrule every result.
        self.targets.insert(Target::Glob("**/conftest.py".to_owned()));
        for name in PYTEST_FILES.split(' ') {
            self.add(folder, name, None);
        }
        self.key(folder, "pyproject.toml", "/tool/pytest");
        for (file, section) in PYTEST_SECTIONS {
            self.add(folder, file, Some(Part::Section(section.to_owned())));
        }
        true
    }

    fn cargo(&mut self, folder: &Path) -> bool {
        self.add(folder, ".cargo/config.toml", None);
        self.add(folder, ".cargo/config", None);
        for file in self.files.iter().filter(|file| file.as_path().starts_with(normal(folder))) {
            if file.file_name() == "Cargo.toml" {
                for key in CARGO_KEYS.split(' ') {
                    self.key(Path::new(""), &String::from(file.clone()), key);
                }
            } else if file.as_path().extension().is_some_and(|it| it == "rs") && !looks_like_a_test(file.as_path()) {
                self.add(Path::new(""), file, Some(Part::RustTests));
            }
        }
        true
    }

    fn node_runner(&mut self, folder: &Path, runner: &str) -> bool {
        self.key(folder, "package.json", &format!("/{runner}"));
        let pattern = if runner == "mocha" { ".mocharc.*".to_owned() } else { format!("{runner}.config.*") };
        if let Some(path) = self.path(folder, &pattern) {
            self.targets.insert(Target::Glob(path.into()));
        }
        true
    }

    fn key(&mut self, folder: &Path, file: &str, pointer: &str) {
        self.add(folder, file, Some(Part::Key(pointer.to_owned())));
    }

    fn add(&mut self, folder: &Path, file: impl AsRef<Path>, part: Option<Part>) {
        let Some(path) = ProjectPath::new(folder.join(file)).map(String::from) else { return };
        self.targets.insert(match part {
            Some(part) => Target::Part(path, part),
            None => Target::Path(path),
        });
    }

    fn path(&self, folder: &Path, word: &str) -> Option<ProjectPath> {
        ProjectPath::from_user(self.project.root(), folder.join(word))
    }

    fn read(&self, path: &ProjectPath) -> Option<String> {
        self.project.read_text(path, MAX_SOURCE_BYTES).ok().flatten()
    }
}

/// Normalizes a folder's path. The result is empty for the workspace itself.
fn normal(folder: &Path) -> std::path::PathBuf {
    ProjectPath::new(folder).map(|folder| folder.as_path().to_owned()).unwrap_or_default()
}
