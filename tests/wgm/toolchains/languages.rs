//! In each language, from `wgm init` to a green gate.

use super::{one_at_a_time, project, with_layers};
use crate::harness::{CLAIM, CLOSE_TASKS, Machine, PROGRESS, Ran};

const ALL_FILES: &str = "find . -path ./.wgm -prune -o -printf '%p %U\\n' | sort";

/// Returns the run that ends in `success`. `hosts_own` are files that a build on the host left.
fn reaches_success(machine: &Machine, hosts_own: &[&str]) -> Ran {
    hosts_own.iter().for_each(|path| machine.write(path, "the host's"));
    machine.wgm("init --protect-tests").exits(0);
    let ran = machine.run("build 1", &format!("{CLOSE_TASKS}; {CLAIM}"));
    ran.ends("success", 0).says("on a fresh install").never_says("failed:").never_says("did not install");
    for path in hosts_own {
        let folder = path.rsplit_once('/').unwrap().0;
        assert_eq!(machine.sh(&format!("find {folder} -mindepth 1; cat {path}")), format!("{path}\nthe host's"));
    }
    ran
}

/// Returns a later run of the same project.
fn builds_again(machine: &Machine) -> Ran {
    let before = machine.sh(ALL_FILES);
    let ran = machine.run("build 1", PROGRESS);
    ran.ends("max-iterations", 0).never_says("Installing dependencies").never_says("failed:");
    assert_eq!(machine.sh(ALL_FILES), before);
    ran
}

fn shares_its_image(first: &Ran, second: &[(&str, &str)]) {
    let image = |ran: &Ran| ran.text().lines().find(|line| line.contains(", image localhost/")).unwrap().to_owned();
    let second = project(second).run("build 1", PROGRESS);
    assert_eq!(image(second.exits(0).never_says("Building localhost")), image(first));
}

#[test]
fn rust() {
    let machine = with_layers(project(&[
        ("Cargo.toml", "[package]\nname = 'tally'\nedition = '2024'\n[dependencies]\nitoa = '1'\n[lints.clippy]\n"),
        ("rustfmt.toml", ""),
        ("src/lib.rs", "pub fn text(n: u8) -> String {\n    itoa::Buffer::new().format(n).into()\n}\n"),
        ("tests/text.rs", "#[test]\nfn seven() {\n    assert_eq!(tally::text(7), \"7\");\n}\n"),
    ]));
    let first = reaches_success(&machine, &["target/own"]);
    first.says("Compiling itoa").says("test seven ... ok").says("cargo clippy").says("cargo fmt");
    builds_again(&machine).says("test seven ... ok").never_says("Compiling").never_says("Downloaded");
    shares_its_image(&first, &[("Cargo.toml", "[package]\nname = 'other'\nrust-version = '1.80'"), ("src/lib.rs", "")]);
}

#[test]
fn node_in_a_pnpm_workspace() {
    let machine = with_layers(project(&[
        ("package.json", r#"{"private": true, "packageManager": "pnpm@10.33.0", "engines": {"node": ">=22"}}"#),
        ("pnpm-workspace.yaml", "packages: ['packages/*']"),
        ("packages/lib/package.json", r#"{"name": "lib", "version": "1.0.0", "dependencies": {"is-number": "7.0.0"}}"#),
        ("packages/lib/index.js", "module.exports = require('is-number')"),
        (
            "packages/app/package.json",
            r#"{"dependencies": {"lib": "workspace:*"}, "scripts": {"test": "node a.test.js"}}"#,
        ),
        ("packages/app/a.test.js", "require('assert')(require('lib')(7)); console.log('tested on', process.version)"),
    ]));
    let first = reaches_success(&machine, &["node_modules/own", "packages/lib/node_modules/own"]);
    first.says("tested on v24.").says("pnpm v10.33.0");
    assert!(!machine.exists("packages/app/node_modules") && !machine.exists(".pnpm-store"));
    builds_again(&machine).says("tested on");
    shares_its_image(&first, &[("package.json", r#"{"packageManager": "pnpm@10.33.0"}"#)]);
}

#[test]
fn python_with_postgres() {
    let test = "import os, psycopg2\n\ndef test_sum():\n    with psycopg2.connect(os.environ['DATABASE_URL']).cursor() as db:\n        \
        db.execute('select 6 * 7')\n        assert db.fetchone() == (42,)\n";
    let machine = project(&[("requirements.txt", "psycopg2-binary\npytest\n"), ("tests/test_db.py", test)]);
    let machine = with_layers(machine.with_postgres());
    let first = reaches_success(&machine, &[".venv/own"]);
    first.says("1 passed").says("Python 3.13.");
    builds_again(&machine).says("1 passed");
    shares_its_image(&first, &[("pyproject.toml", "[project]\nname = 'b'\nversion = '1'\n[tool.uv]")]);
}

#[test]
fn go_appears_during_the_run() {
    let files = [
        ("go.mod", "module sum\n\ngo 1.22\n"),
        ("sum_test.go", "package sum\n\nimport \"testing\"\n\nfunc TestSum(t *testing.T) { t.Log(6 * 7) }\n"),
    ];
    let machine = project(&files[1..]).with("wgm.yml", "gates: [go version]");
    let script =
        "if [ $WGM_ITER = 1 ]; then ! type go && printf 'module sum\n\ngo 1.22\n' > go.mod; else go env GOOS; fi";
    let ran = one_at_a_time(|| machine.run("build 2 --max-retries 0", script));
    ran.ends("max-iterations", 0).says("go version go1.").says("\nlinux\n");
    assert_eq!(machine.ledger("result"), ["ok", "ok"]);

    let machine = project(&files);
    let first = reaches_success(&machine, &[]);
    first.never_says("Building localhost").never_says("(cached)");
    builds_again(&machine).says("(cached)");
    shares_its_image(&first, &[("go.mod", "module other\n")]);
}
