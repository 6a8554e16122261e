//! A task's validation commands, and why it is blocked.

use super::*;

fn validations(text: &str) -> Vec<Vec<String>> {
    Plan::parse(text).must_haves().map(|task| task.validations.clone()).collect()
}

#[test]
fn validations_are_the_commands_that_are_written_as_code() {
    let cases: [(&str, &[&str]); 11] = [
        ("- **validation:** `test -f out.txt`", &["test -f out.txt"]),
        ("Validation: `npm test` passes and `out.txt` contains `all ok`", &["npm test"]),
        ("- VALIDATION:\n  - `make`\n  - run `./check`\n- notes: `rm -r x`", &["make", "./check"]),
        ("- **validation:** ```sh\n  cd app\n  make\n  ```", &["cd app\nmake"]),
        ("**Validation**:\n\n```console\n$ make\nok\n```", &["make"]),
        ("#### Validation\n```\ncargo test\n```\nExpected output:\n```\ntest result ok\n```", &["cargo test"]),
        ("- validation: `tool --bad` exits 2, and `tool --good` prints `a b`", &["tool --good"]),
        (
            "- validation: `pytest -q` (fails now), `CI=1 ruff check .` with no errors",
            &["pytest -q", "CI=1 ruff check ."],
        ),
        ("- validation: `tool show` prints `a b`, `c d` and `e f`", &["tool show"]),
        ("- validation: `` test `id -u` = 0 ``", &["test `id -u` = 0"]),
        ("- validation: `! grep -r TODO src` finds nothing", &["! grep -r TODO src"]),
    ];
    for (body, expected) in cases {
        assert_eq!(validations(&format!("### T1 Work\n{body}")), [expected], "{body}");
    }
}

#[test]
fn what_could_never_pass_is_no_validation() {
    let values = [
        "run the tests",
        "`test_parse` and `tests/test_dates.py` pass",
        "`GET /health` returns `200 OK`",
        "`parse(\"a b\")` gives `a`",
        "`tool --bad` must fail",
        "`tool --bad` exits non-zero",
        "check that it fails when you run `tool --bad`",
        "`grep -r TODO src` finds nothing",
        "run `npm run dev` and open the page",
        "`tool show <id>`",
        "`zod`",
        "`curl -f localhost:3000/health`",
        "run `make check` from `web/`",
        "\n```json\n{\"ok\": true}\n```",
    ];
    for value in values {
        assert_eq!(validations(&format!("### T1 Work\n- validation: {value}")), [[""; 0]], "{value}");
    }
}

#[test]
fn a_validation_belongs_to_the_task_that_it_is_written_under() {
    let plans = [
        "- [ ] a\n  - validation: `make a`\n- [ ] b\n  Validation: `make b`",
        "- [ ] a (validation: `make a`)\n- [x] b. **Validation:** `make b`",
        "| Task | Status | Validation |\n|-|-|-|\n| a | todo | `make a` |\n| b | done | `make b` |",
        "## Stage 1\n### Validation\n`make a`\n## Stage 2\n**Validation:**\n- `make b`\n\n**Files:**\n- `rm b`",
        "### T1 a\n- [ ] part\n  - validation: `make a`\n### T2 b\n#### Step 1\nvalidation: `make b`",
    ];
    for text in plans {
        assert_eq!(validations(text), [["make a"], ["make b"]], "{text}");
    }
    assert_eq!(validations("## Parser\n- [ ] a\n\nValidation: `make`"), [vec!["make"], vec![]]);
    assert_eq!(validations("| Task | Status | Validation |\n|-|-|-|\n| a | todo | `ls \\| wc` |"), [["ls | wc"]]);
    assert_eq!(validations("# Plan\n## Stack\n- Validation: `zod`\n## Work\n- [ ] a"), [[""; 0]]);
}

#[test]
fn a_blocked_task_has_a_reason() {
    let plans = [
        "### T1 a\n- **status:** ⛔ blocked: needs a key\n- notes: other",
        "### T1 a\n- status: blocked\n- notes: other\n- **question:** needs a key",
        "## Stage 1\nStatus: Blocked\nReason: needs a key\nNotes: other",
        "### T1 a\n- status: blocked\n- notes: needs\n  a key",
        "### T1 a\n**Step 1: lexer**\n\nWrite it.\n- status: blocked: needs a key",
        "- [!] a\n  - blocked: needs a key",
        "- [!] a (blocked: needs a key)",
        "| Task | Status | Notes |\n|-|-|-|\n| a | blocked | needs a key |",
    ];
    for text in plans {
        assert_eq!(Plan::parse(text).tasks()[0].reason.as_deref(), Some("needs a key"), "{text}");
    }
    assert_eq!(Plan::parse("### T1 a\n- status: pending\n- notes: other").tasks()[0].reason, None);
}
