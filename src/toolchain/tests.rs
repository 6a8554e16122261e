use std::os::unix::fs::symlink;

use super::starter::Starter;
use super::*;
use crate::config::{Document, Toolchain};
use crate::host::Host;
use crate::workspace::{Project, ProjectPath};

struct Scratch {
    _root: tempfile::TempDir,
    host: Host,
    project: Project,
}

fn scratch(files: &[(&str, &str)]) -> Scratch {
    let root = tempfile::tempdir().unwrap();
    let host = Host::scratch(&root.path().canonicalize().unwrap(), &[]);
    let project = Project::open(&host.cwd).unwrap();
    files.iter().for_each(|(path, text)| project.write(&ProjectPath::new(path).unwrap(), text).unwrap());
    Scratch { _root: root, host, project }
}

fn stack(files: &[(&str, &str)]) -> Stack {
    Stack::detect(&scratch(files).project, None).unwrap()
}

fn installs(stack: &Stack) -> String {
    stack.parts().iter().flat_map(Part::install).map(|(text, _)| text).collect::<Vec<_>>().join(" ")
}

#[test]
fn pins_are_honoured() {
    let (cargo, node, python) = (("Cargo.toml", ""), ("package.json", "{}"), ("pyproject.toml", ""));
    let cases: [(&[_], _); 14] = [
        (&[], ""),
        (&[cargo, node], "Rust 1.96 or newer, Node 24"),
        (&[cargo, ("rust-toolchain", "1.85.1\r\n")], "Rust 1.85.1"),
        (&[cargo, ("rust-toolchain.toml", "[toolchain]\nchannel = '1.90'")], "Rust 1.90"),
        (&[("Cargo.toml", "[package]\nrust-version = '1.101'")], "Rust 1.101 or newer"),
        (&[node, (".nvmrc", "\u{feff}# ours\r\nv22.11.0\r\n")], "Node 22.11.0"),
        (&[node, (".node-version", "LTS/Iron")], "Node 20"),
        (&[("package.json", r#"{"engines": {"node": ">=18 <23"}}"#)], "Node 22"),
        (&[python, (".python-version", "3.11\n3.12")], "Python 3.11"),
        (&[("pyproject.toml", "[project]\nrequires-python = '>=3.14'")], "Python 3.14"),
        (&[("pyproject.toml", "[tool.poetry.dependencies]\npython = '~3.10'")], "Python 3.10"),
        (&[("go.mod", "module m\n\ngo 1.22\n")], "Go 1.26 or newer"),
        (&[("go.mod", "go 1.22\ntoolchain go1.27.2\n")], "Go 1.27.2 or newer"),
        (&[("web/package.json", "{}"), (".nvmrc", "20"), ("docs/requirements.txt", "")], "Node 20"),
    ];
    for (files, expected) in cases {
        let stack = stack(files);
        assert_eq!((&*stack.describe(), &stack.notes), (expected, &Vec::new()), "{files:?}");
    }
}

#[test]
fn only_numbers_reach_a_recipe() {
    let plain = [("Cargo.toml", ""), ("pyproject.toml", ""), ("go.mod", "")];
    let usual = stack(&[&plain[..], &[("package.json", r#"{"packageManager": "pnpm@10"}"#)]].concat());
    for text in ["1.2'; id; '", "1.$(id)", "1.2\\nRUN id", "../1", "https://example.invalid/1.tgz", "99999999999"] {
        let (manifest, go) = (format!(r#"{{"packageManager": "pnpm@{text}"}}"#), format!("go {text}"));
        let pins = [(".nvmrc", text), (".python-version", text), ("rust-toolchain", text)];
        let odd = stack(&[&plain[..], &pins, &[("package.json", &manifest), ("go.mod", &go)]].concat());
        assert_eq!(odd.layers(&[], &[]), usual.layers(&[], &[]), "{text}");
        assert_eq!(odd.notes.len(), 3, "{text}");
    }
}

#[test]
fn each_package_manager_is_known() {
    let node = ("package.json", "{}");
    let cases: [(&[_], _, _); 8] = [
        (&[node, ("package-lock.json", "")], "`npm ci --no-audit --no-fund`", "nodejs=24"),
        (&[node, ("pnpm-lock.yaml", "lockfileVersion: '6.0'")], "`pnpm install --frozen-lockfile`", "'pnpm@8'"),
        (&[node, ("yarn.lock", "")], "`yarn install --frozen-lockfile`", "'yarn@1'"),
        (
            &[("package.json", r#"{"packageManager": "yarn@4.5.1+sha512.0f"}"#), ("yarn.lock", "")],
            "`yarn install --immutable`",
            "'@yarnpkg/cli-dist@4.5.1'",
        ),
        (
            &[("pyproject.toml", "[project.optional-dependencies]\ntest = []\ngpu = []"), ("uv.lock", "")],
            "`uv sync --all-packages --locked --extra test`",
            "python=3.13",
        ),
        (
            &[("pyproject.toml", "[tool.poetry]")],
            "`python3 -m venv .venv` `poetry install --no-interaction`",
            "'poetry>=",
        ),
        (
            &[("pyproject.toml", "[project]\ndependencies = ['six', '--pre']"), ("requirements-dev.txt", "")],
            "`python3 -m venv .venv` `.venv/bin/python -m pip install -r requirements-dev.txt six`",
            "python=3.13",
        ),
        (&[("services/api/go.mod", "")], "`go mod download` in services/api", "go-nocgo>=1.26"),
    ];
    for (files, install, in_top_layer) in cases {
        let stack = stack(files);
        assert_eq!(installs(&stack), install);
        assert!(stack.layers(&[], &[]).pop().unwrap().lines.contains(in_top_layer), "{files:?}");
    }
}

#[test]
fn an_agent_does_not_run_on_an_old_node() {
    let agents = [crate::sandbox::container::image::Layer { name: "gemini".into(), lines: String::new() }];
    let top = |pin| stack(&[("package.json", "{}"), (".nvmrc", pin)]).layers(&[], &agents).pop().unwrap().name;
    assert_eq!([top("18"), top("22")], ["agent-node", "gemini"]);
}

#[test]
fn listed_toolchains_replace_detection() {
    let Scratch { project, .. } = &scratch(&[("package.json", "{}"), ("Gemfile", "")]);
    let stack = Stack::detect(project, Some(&[Toolchain::Go])).unwrap();
    assert_eq!((&*stack.describe(), &*installs(&stack)), ("Go 1.26 or newer", ""));
    assert_eq!(stack.unmanaged(project), ["package.json", "Gemfile"]);
}

#[test]
fn every_member_of_a_workspace_is_mounted_over_and_no_symlink_is() {
    let members = ["", "libs/a/", "libs/deep/b/", "libs/old/", "libs/linked/", "libs/a/node_modules/dep/", "../home/"];
    let Scratch { host, project, .. } =
        &scratch(&[("pnpm-workspace.yaml", "packages: ['libs/**', '!libs/old', ../*]")]);
    for member in members {
        crate::workspace::write_atomic(&host.cwd.join(member).join("package.json"), "{}").unwrap();
    }
    symlink(&host.home, host.cwd.join("libs/outside")).unwrap();
    symlink(&host.home, host.cwd.join("libs/linked/node_modules")).unwrap();

    let (stack, caches) = (Stack::detect(project, None).unwrap(), Caches::open(host, project, None).unwrap());
    let (mounts, unmounted) = caches.mounts(&stack, CacheSet::Kept).unwrap();
    let inside = mounts.iter().filter_map(|mount| mount.target.strip_prefix(&host.cwd).ok()?.to_str());
    assert_eq!(Vec::from_iter(inside), ["node_modules", "libs/a/node_modules", "libs/deep/b/node_modules"]);
    assert_eq!(unmounted, [ProjectPath::fixed("libs/linked/node_modules")]);
    assert!(host.cwd.join("node_modules").is_dir() && !host.home.join("node_modules").exists());

    // Only the last user takes the mount points away, and only the empty ones.
    let beside = Caches::open(host, project, None).unwrap();
    beside.mounts(&stack, CacheSet::Kept).unwrap();
    drop(beside);
    assert!(host.cwd.join("node_modules").is_dir());
    assert!(!Stored::list(host)[0].remove().unwrap());
    drop(caches);
    assert!(!host.cwd.join("node_modules").exists() && host.cwd.join("libs/a/node_modules/dep").exists());
    assert!(Stored::list(host)[0].remove().unwrap());
    assert!(Stored::list(host).is_empty());
}

#[test]
fn gates_are_commands_that_the_project_has() {
    let scripts =
        r#"{"scripts": {"test": "echo \"Error: no test specified\"", "lint": "eslint", "build": "tsc --watch"}}"#;
    let cases: [(&[_], &[&str]); 6] = [
        (&[("package.json", scripts)], &["npm run lint"]),
        (
            &[("package.json", r#"{"workspaces": ["p/*"]}"#), ("p/a/package.json", r#"{"scripts": {"test": "jest"}}"#)],
            &["npm run test --workspaces --if-present"],
        ),
        (&[("requirements.txt", "flask")], &[]),
        (&[("requirements.txt", ""), ("tests/test_a.py", "")], &["python -m unittest discover -s tests"]),
        (
            &[("it's/pyproject.toml", "[dependency-groups]\ndev = ['PyTest>=8', 'mypy']"), ("it's/uv.lock", "")],
            &["cd \"./it's\" && uv run python -m pytest"],
        ),
        (
            &[("Cargo.toml", "[workspace.lints.clippy]")],
            &["cargo clippy --workspace --all-targets -- -D warnings", "cargo test --workspace"],
        ),
    ];
    for (files, gates) in cases {
        let text = Starter::detect(&scratch(files).project).unwrap().render(false).unwrap();
        let written: serde_json::Value = Document::new("wgm.yml", &text).parse().unwrap();
        assert_eq!(Vec::from_iter(folder::strings(&written["gates"])), gates, "{text}");
    }
}

#[test]
fn a_few_tests_are_listed_and_many_become_patterns() {
    let tests = |files: &[(&str, &str)]| Starter::detect(&scratch(files).project).unwrap().tests;
    assert_eq!(tests(&[("tests/[id].js", ""), ("a_test.go", ""), ("a.go", "")]), ["a_test.go", "tests/[[]id[]].js"]);
    let names = Vec::from_iter((0..30).flat_map(|n| [format!("tests/{n}.rs"), format!("src/{n}.test.ts")]));
    assert_eq!(tests(&Vec::from_iter(names.iter().map(|name| (&**name, "")))), ["**/*.test.*", "tests/**"]);
}
