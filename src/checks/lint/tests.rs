use crate::config::spec::tests::with;
use crate::workspace::write_atomic;

fn rules(requirements: &str, commands: &[&str], more: &str) -> Vec<&'static str> {
    let workspace = tempfile::tempdir().unwrap();
    for path in ["tests/a_test.sh", "web/package.json"] {
        write_atomic(&workspace.path().join(path), "grep x NOTES.md").unwrap();
    }
    let evaluators = commands.iter().map(|command| format!("{{uses: command, options: {{command: {command:?}}}}}"));
    let mut spec = with(&format!("evaluators: [{}]\n{more}", Vec::from_iter(evaluators).join(", ")));
    spec.requirements = requirements.into();
    super::spec(&spec, workspace.path(), &|program| program != "pytset").iter().map(|finding| finding.rule).collect()
}

const PARALLEL: &str = "evaluation: {concurrency: 2}";

#[test]
fn each_rule_finds_its_mistake() {
    for (rule, requirements, commands, more) in [
        ("EVAL-BINARY-MISSING", "", &["CI=1 pytset -q"][..], ""),
        ("EVAL-FILE-MISSING", "", &["bash tests/b_test.sh"], ""),
        ("EVAL-FILE-MISSING", "", &["cd api && make"], ""),
        ("EVAL-CWD-MIXED", "", &["make", "cd web && make"], ""),
        ("EVAL-CWD-MIXED", "", &["mkdir -p out && cd out && cmake .."], ""),
        ("EVAL-DESTRUCTIVE-ENV", "", &["rails db:reset && rails test"], ""),
        ("EVAL-DESTRUCTIVE-ENV", "", &["rm -rf ~/.cache; make"], ""),
        ("EVAL-SHARED-RESOURCE", "", &["PORT=3000 make", "curl localhost:3000/"], PARALLEL),
        ("SMOKE-SELF-FULFILLING", "", &["echo ok > out && grep -q ok out"], ""),
        ("SMOKE-SELF-FULFILLING", "", &["make || true"], ""),
        ("REQ-UNVERIFIED-ARTIFACT", "Also write docs/API.md.", &["bash tests/a_test.sh"], ""),
        ("BASELINE-RECOMMENDED", "", &["make"], "limits: {baseline: false}"),
    ] {
        assert_eq!(rules(requirements, commands, more), [format!("SPEC-{rule}")], "{commands:?}");
    }
}

#[test]
fn sound_specs_have_no_findings() {
    for (requirements, commands, more) in [
        ("Write NOTES.md and src/a.js.", &["bash tests/a_test.sh"][..], ""),
        ("Write answer.js.", &["node answer.js > out && grep -q 42 out"], ""),
        ("", &["RAILS_ENV=test rails db:reset && rails test"], ""),
        ("", &["go test ./tests/..."], ""),
        ("", &["PORT=3000 make", "curl localhost:3000/"], ""),
        ("", &["PORT=3000 make", "PORT=3001 make"], PARALLEL),
        ("", &["make && ./app", "[ -f x ] && pytset"], ""),
    ] {
        assert_eq!(rules(requirements, commands, more), [""; 0], "{commands:?}");
    }
}
