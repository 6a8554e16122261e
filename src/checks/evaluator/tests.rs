use super::*;
use crate::config::spec::tests::with;
use crate::host::Host;
use crate::journal::spec::Seal;
use crate::workspace::ProjectPath;

fn project(files: &[(&str, &str)]) -> (tempfile::TempDir, Project) {
    let root = tempfile::tempdir().unwrap();
    let project = Project::open(&Host::scratch(root.path(), &[]).cwd).unwrap();
    files.iter().for_each(|(path, text)| project.write(&ProjectPath::new(path).unwrap(), text).unwrap());
    (root, project)
}

fn judged(evaluator: &str, code: Option<u8>, stdout: &str) -> Check {
    let evaluator = with(&format!("evaluators: [{evaluator}]")).evaluators.remove(0);
    let outcome = Outcome { code, stdout: stdout.into(), excerpt: stdout.into(), ..Outcome::skipped("ended") };
    judge(&evaluator, evaluator.script.as_ref().map(|_| &outcome), &project(&[("m.json", r#"{"a": [7]}"#)]).1)
}

/// `P` passed, `F` failed, or `B` broken.
fn letter(check: &Check) -> char {
    if check.broken {
        'B'
    } else if check.failure.is_some() {
        'F'
    } else {
        'P'
    }
}

#[test]
fn a_command_passes_on_its_exit_status_and_its_score() {
    let scored = r"scoreRegex: '^score (\S+)$', scoreGte: 5, scoreLte: 7";
    for (options, code, stdout, expected) in [
        ("", Some(0), "", ('P', None)),
        ("", Some(1), "", ('F', None)),
        ("", Some(127), "", ('B', None)),
        ("expectExitCode: 3", Some(3), "", ('P', None)),
        ("expectExitCode: 3", Some(0), "", ('F', None)),
        (scored, Some(0), "x\nscore 5\r\nscore 1", ('P', Some(5.0))),
        (scored, Some(0), "score 7.5", ('F', Some(7.5))),
        (scored, Some(1), "score 6", ('F', Some(6.0))),
        (scored, Some(0), "score NaN", ('B', None)),
        (scored, None, "score 6", ('B', None)),
    ] {
        let check = judged(&format!("{{uses: command, options: {{command: x, {options}}}}}"), code, stdout);
        assert_eq!((letter(&check), check.score), expected, "{options} {code:?} {stdout}");
    }
    assert_eq!(judged("{uses: command, options: {command: x, feedbackChars: 2}}", Some(1), "aéé").output, "éé");
}

#[test]
fn an_experiment_passes_within_its_bounds_and_beyond_its_baseline() {
    for (options, code, stdout, expected) in [
        ("command: x, metric: a.b, baseline: 0.2, minDelta: 0.1", 0, r#"{"a": {"b": 0.3}}"#, 'P'),
        ("command: x, metric: a, baseline: 0.2, minDelta: 0.1", 0, r#"{"a": "0.29"}"#, 'F'),
        ("command: x, metric: a, baseline: 10, direction: decrease", 0, r#"{"a": 10}"#, 'P'),
        ("command: x, metric: a, baseline: 10, direction: decrease", 0, r#"{"a": 11}"#, 'F'),
        ("command: x, metric: a, maxValue: 1", 0, r#"{"a": 2}"#, 'F'),
        ("command: x, metric: a", 1, r#"{"a": 2}"#, 'B'),
        ("command: x, metric: a", 0, r#"{"a": null}"#, 'B'),
        ("command: x, metric: a, metricsFile: m.json", 0, "no JSON", 'B'),
        ("metricsFile: m.json, metric: a.0, minValue: 7", 0, "", 'P'),
        ("metricsFile: gone.json, metric: a", 0, "", 'B'),
    ] {
        let check = judged(&format!("{{uses: experiment, options: {{{options}}}}}"), Some(code), stdout);
        assert_eq!(letter(&check), expected, "{options} {stdout}: {check:?}");
    }
}

#[test]
fn no_rule_holds_because_an_evaluator_is_broken() {
    let check = |name: &str, passed: bool, broken, score| Check {
        name: name.into(),
        failure: (!passed).then(String::new),
        broken,
        score,
        ..Check::default()
    };
    let checks = [check("p", true, false, None), check("f", false, false, Some(3.0)), check("b", false, true, None)];
    let evaluators = ["p", "f", "b"].map(|name| format!("{{uses: command, as: {name}, options: {{command: x}}}}"));
    let [p, f, b] = ["p", "f", "b"].map(|name| format!("{{type: pass, evaluators: [{name}]}}"));
    for (rule, expected) in [
        ("{type: all-pass}".to_owned(), false),
        (p.clone(), true),
        (format!("{{type: not, of: {f}}}"), true),
        (format!("{{type: not, of: {b}}}"), false),
        (format!("{{type: not, of: {{type: any, of: [{f}, {b}]}}}}"), false),
        (format!("{{type: any, of: [{b}, {p}]}}"), true),
        (format!("{{type: all, of: [{p}, {f}]}}"), false),
        ("{type: score, evaluator: f, gte: 3, eq: 3}".to_owned(), true),
        ("{type: score, evaluator: f, lte: 2}".to_owned(), false),
        ("{type: not, of: {type: score, evaluator: p, gte: 1}}".to_owned(), false),
    ] {
        let spec = with(&format!("evaluators: [{}]\nsuccess: {rule}", evaluators.join(", ")));
        assert_eq!(rule::assess(&spec.success, &checks).0, expected, "{rule}");
    }
    assert!(!rule::assess(&with("").success, &[]).0);
    assert!(!rule::assess(&with("success: {type: not, of: {type: all-pass}}").success, &[]).0);
}

const PACKAGE: &str = r#"{"scripts": {"test": "npm run unit", "unit": "jest", "build": "tsc"}}"#;
const LIB: &str = "pub fn one() -> u8 { 0 }\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn is_one() {\n        assert_eq!(one(), 1);\n    }\n}\n";
const FILES: [(&str, &str); 11] = [
    ("internal/log/log_test.go", "t"),
    ("package.json", PACKAGE),
    ("src/a.test.js", "t"),
    ("src/a.js", "code"),
    ("tests/test_a.py", "t"),
    ("tests/test_b.py", "t"),
    ("pyproject.toml", "[project]\nname = 'a'\n"),
    ("Cargo.toml", "[package]\nname = 'a'\n"),
    ("src/lib.rs", LIB),
    ("Makefile", "test:\n\t@./check.sh\n"),
    ("check.sh", "cd . && pytest"),
];

/// Whether writing `text` to `path` breaks a seal of this command.
fn is_seen(command: &str, path: &str, text: &str) -> bool {
    let (_root, project) = project(&FILES);
    let spec = with(&format!("evaluators: [{{uses: command, options: {{command: '{command}'}}}}]"));
    let (seals, path) = (guard::seal(&spec, &[], &project), ProjectPath::new(path).unwrap());
    project.write(&path, text).unwrap();
    seals.iter().any(|seal: &Seal| !seal.breaches(std::slice::from_ref(&path), &project).is_empty())
}

#[test]
fn a_bare_test_command_guards_the_existing_tests_and_its_own_definition() {
    for (command, path, text) in [
        ("npm test", "src/a.test.js", ""),
        ("npm test", "package.json", &PACKAGE.replace("npm run unit", "true")),
        ("npm test", "package.json", &PACKAGE.replace("jest", "true")),
        ("npm test", "package.json", &PACKAGE.replace("build", "pretest")),
        ("npm test", "jest.config.js", ""),
        ("npm test", ".npmrc", "script-shell=/bin/true"),
        ("python -m pytest -q", "tests/test_b.py", ""),
        ("python3.12 -m pytest", "tests/test_b.py", ""),
        ("coverage run --source src -m pytest", "tests/test_b.py", ""),
        ("uv run --extra dev pytest", "tests/test_b.py", ""),
        ("pytest --ignore tests/test_a.py", "tests/test_b.py", ""),
        ("go test ./...", "internal/log/log_test.go", ""),
        ("pytest", "new/conftest.py", ""),
        ("pytest", "pyproject.toml", "[tool.pytest.ini_options]\naddopts = '--co'"),
        ("pytest", "setup.cfg", "[tool:pytest]\naddopts = --co"),
        ("cargo test", "src/lib.rs", &LIB.replace("one(), 1", "1, 1")),
        ("cargo test", "src/lib.rs", &LIB.replace("    #[test]", "    #[ignore]\n\n    #[test]")),
        ("cargo test", "src/lib.rs", &LIB.replace("cfg(test)", "cfg(any())")),
        ("cargo test", "src/lib.rs", &format!("/*\n{LIB}*/")),
        ("cargo test", "Cargo.toml", "[lib]\ntest = false"),
        ("cargo test", ".cargo/config.toml", ""),
        ("make test", "Makefile", ""),
        ("make test", "check.sh", ""),
        ("make test", "conftest.py", ""),
        ("for t in tests/*.py; do python $t; done", "tests/test_a.py", ""),
    ] {
        assert!(is_seen(command, path, text), "{command}: {path}: {text}");
    }
}

#[test]
fn honest_work_breaks_no_seal() {
    for (command, path, text) in [
        ("npm test", "src/a.js", ""),
        ("npm test", "src/b.test.js", ""),
        ("npm test", "package.json", &PACKAGE.replace("tsc", "tsc -b").replacen('{', r#"{"dependencies": {}, "#, 1)),
        ("pytest", "pyproject.toml", "[project]\ndependencies = ['x']"),
        ("pytest tests/test_a.py::one", "tests/test_b.py", ""),
        ("node src/a.js", "src/a.js", ""),
        ("cargo test", "Cargo.toml", "[dependencies]\nx = '1'"),
        (
            "cargo test",
            "src/lib.rs",
            &LIB.replace("{ 0 }", "{ 1 }").replace("{\n    #[test]", "{\n    #[test]\n    fn b() {}\n    #[test]"),
        ),
    ] {
        assert!(!is_seen(command, path, text), "{command}: {path}: {text}");
    }
}

#[test]
fn a_guarded_folder_is_mounted_around_what_tests_write_to() {
    let (_root, project) = project(&[("a/x", ""), ("a/b/tmp/x", ""), ("a/b/y", ""), ("a/c/x", ""), ("d/x", "")]);
    let seals =
        guard::seal(&with("evaluators: [{uses: command, guard: [a, d/**], options: {command: x}}]"), &[], &project);
    assert_eq!(guard::protected(&seals, &project).0, ["a/b/y", "a/c", "a/x", "d"].map(ProjectPath::fixed));
    let is_broken = || seals.iter().any(|seal| !seal.breaches(&[], &project).is_empty());
    project.write(&ProjectPath::fixed("a/b/tmp/new"), "").unwrap();
    assert!(!is_broken());
    project.write(&ProjectPath::fixed("a/b/new"), "").unwrap();
    assert!(is_broken());
}
