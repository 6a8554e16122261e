//! Python, with uv, Poetry or pip. Each installs into `.venv`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Language, unsupported_note};
use crate::config::Toolchain;
use crate::toolchain::folder::{Folder, keys, strings};
use crate::toolchain::layers::{self, Runtime};
use crate::toolchain::part::{Part, words};
use crate::toolchain::version::{Range, Version};

/// Python is detected by any of its usual manifests. Its release comes from `.python-version` or pyproject.toml.
pub const PYTHON: Language = Language {
    name: "Python",
    markers: &[MANIFEST, "requirements.txt", "requirements-dev.txt", "setup.py"],
    part,
    gates,
    uses_postgres,
};

const MANIFEST: &str = "pyproject.toml";
/// The release series to choose from, in order of preference. The first is the default.
const SERIES: [&[u16]; 8] = [&[3, 13], &[3, 14], &[3, 12], &[3, 11], &[3, 10], &[3, 9], &[3, 15], &[3, 8]];
const REQUIREMENTS: [&str; 7] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements_dev.txt",
    "requirements-test.txt",
    "dev-requirements.txt",
    "test-requirements.txt",
    "requirements/dev.txt",
];
/// The extras and groups that hold what the checks need.
const FOR_CHECKS: [&str; 5] = ["dev", "test", "tests", "testing", "lint"];

#[derive(PartialEq)]
enum Manager {
    Uv,
    Poetry,
    Pip,
}

impl Manager {
    fn of(folder: &Folder, manifest: &Value) -> Self {
        if folder.has("uv.lock") {
            Self::Uv
        } else if folder.has("poetry.lock") || manifest["tool"]["poetry"].is_object() {
            Self::Poetry
        } else if manifest["tool"]["uv"].is_object() {
            Self::Uv
        } else {
            Self::Pip
        }
    }
}

fn part(folder: &Folder) -> Part {
    let manifest = folder.toml(MANIFEST);
    let asked = folder.pin(&[".python-version"]).map(|pin| {
        let version = Version::parse(pin.trim_start_matches("cpython").trim_start_matches(['-', '@']));
        version.filter(|version| version.major() == 3).ok_or(pin)
    });
    let asked = asked.or_else(|| {
        let poetrys = &manifest["tool"]["poetry"]["dependencies"]["python"];
        let range = manifest["project"]["requires-python"].as_str().or(poetrys.as_str())?;
        Some(Range::parse(range).and_then(|range| range.padded().choose(&SERIES)).ok_or(range.to_owned()))
    });
    let version = asked.clone().and_then(Result::ok).unwrap_or(Version::new(SERIES[0]));
    let mut part = Part::new(Toolchain::Python, folder, Runtime::Pinned(version));
    if let Some(Err(text)) = asked {
        part.notes.push(unsupported_note("Python version", &text));
    }

    let extras = for_checks(&manifest["project"]["optional-dependencies"]);
    let groups = &manifest["dependency-groups"];
    let options =
        |option: &str, names: &[&str]| names.iter().map(|name| format!(" {option} {name}")).collect::<String>();
    part.install = match Manager::of(folder, &manifest) {
        Manager::Uv => {
            let locked = if folder.has("uv.lock") { " --locked" } else { "" };
            let wanted = options("--extra", &extras) + &options("--group", &for_checks(groups));
            vec![words(&format!("uv sync --all-packages{locked}{wanted}"))]
        }
        Manager::Poetry => {
            part.manager = Some(layers::poetry());
            let install = format!("poetry install --no-interaction{}", options("--extras", &extras));
            vec![words("python3 -m venv .venv"), words(&install)]
        }
        Manager::Pip => [words("python3 -m venv .venv")].into_iter().chain(pip(folder, &manifest, &extras)).collect(),
    };
    part.kept = folder.paths(&[".venv"]);
    if folder.has("venv/pyvenv.cfg") {
        part.aliases = folder.paths(&["venv"]);
    }
    let others = [MANIFEST, "uv.lock", "poetry.lock", "setup.py", "setup.cfg", "requirements/base.txt"];
    part.manifests = folder.paths(&[&others[..], &REQUIREMENTS].concat());
    let members = folder.members(&manifest["tool"]["uv"]["workspace"]["members"], MANIFEST);
    part.manifests.extend(members.iter().filter_map(|member| member.join(MANIFEST)));
    part
}

fn for_checks(table: &Value) -> Vec<&'static str> {
    FOR_CHECKS.into_iter().filter(|name| table[name].is_array()).collect()
}

/// The requirements of a table's extras or groups for checks.
fn listed_for_checks(table: &Value) -> impl Iterator<Item = &str> {
    FOR_CHECKS.into_iter().flat_map(|name| strings(&table[name]))
}

fn pip(folder: &Folder, manifest: &Value, extras: &[&str]) -> Option<Vec<String>> {
    let files = REQUIREMENTS.into_iter().filter(|name| folder.has(name));
    let mut wanted: Vec<String> = files.flat_map(|name| ["-r".to_owned(), name.to_owned()]).collect();
    let mut listed: Vec<_> = listed_for_checks(&manifest["dependency-groups"]).collect();
    if manifest["build-system"].is_object() || folder.has("setup.py") {
        wanted
            .extend(["-e".to_owned(), if extras.is_empty() { ".".into() } else { format!(".[{}]", extras.join(",")) }]);
    } else {
        // An application, which may not build as a package.
        let project = &manifest["project"];
        listed.extend(strings(&project["dependencies"]).chain(listed_for_checks(&project["optional-dependencies"])));
    }
    wanted.extend(listed.into_iter().filter(|requirement| !requirement.starts_with('-')).map(Into::into));
    if wanted.is_empty() {
        return None;
    }
    Some([words(".venv/bin/python -m pip install"), wanted].concat())
}

/// The names of the packages that an install brings.
fn declared(folder: &Folder, manifest: &Value) -> BTreeSet<String> {
    let files: Vec<_> = REQUIREMENTS.iter().filter_map(|name| folder.text(name)).collect();
    let project = &manifest["project"];
    let poetry = &manifest["tool"]["poetry"];
    let poetry_groups = poetry["group"].as_object().into_iter().flat_map(|groups| groups.values());
    let requirements = (files.iter().flat_map(|text| text.lines()))
        .chain(strings(&project["dependencies"]))
        .chain(listed_for_checks(&project["optional-dependencies"]))
        .chain(listed_for_checks(&manifest["dependency-groups"]))
        .chain(strings(&manifest["tool"]["uv"]["dev-dependencies"]))
        .chain(keys(&poetry["dev-dependencies"]))
        .chain(poetry_groups.chain([poetry]).flat_map(|group| keys(&group["dependencies"])));
    let name = |requirement: &str| {
        let letters = requirement.trim().chars().take_while(|it| it.is_ascii_alphanumeric() || "-_.".contains(*it));
        letters.collect::<String>().to_lowercase().replace('_', "-")
    };
    requirements.map(name).collect()
}

fn gates(folder: &Folder) -> Vec<String> {
    let manifest = folder.toml(MANIFEST);
    let declared = declared(folder, &manifest);
    let tools = &manifest["tool"];
    let has_tests =
        |folder: &Folder| folder.files().iter().any(|name| name.starts_with("test") && name.ends_with(".py"));
    let tests = if declared.iter().any(|name| name == "pytest" || name.starts_with("pytest-")) {
        Some("python -m pytest".to_owned())
    } else if declared.contains("django") && folder.has("manage.py") {
        Some("python manage.py test".to_owned())
    } else if let Some(tests) =
        folder.children().iter().find(|it| matches!(it.name(), "test" | "tests") && has_tests(it))
    {
        Some(format!("python -m unittest discover -s {}", tests.name()))
    } else if has_tests(folder) {
        Some("python -m unittest".to_owned())
    } else {
        None
    };
    let mut commands = Vec::new();
    if declared.contains("ruff") {
        commands.push("ruff check .".to_owned());
    }
    if declared.contains("mypy") && (tools["mypy"].is_object() || folder.has("mypy.ini")) {
        let mypy = if tools["mypy"]["files"].is_null() { "mypy ." } else { "mypy" };
        commands.push(mypy.to_owned());
    }
    if let Some(tests) = tests {
        commands.push(tests);
    }
    let runner = match Manager::of(folder, &manifest) {
        Manager::Uv => "uv run ",
        Manager::Poetry => "poetry run ",
        Manager::Pip if folder.path.is_some() => ".venv/bin/",
        Manager::Pip => "",
    };
    commands.iter().map(|command| format!("{runner}{command}")).collect()
}

fn uses_postgres(folder: &Folder) -> bool {
    let is_driver = |name: &String| name.starts_with("psycopg") || name == "asyncpg" || name == "pg8000";
    declared(folder, &folder.toml(MANIFEST)).iter().any(is_driver)
}
