//! Ignore files: wgm must read them as git does, or refuse them.

use super::*;

fn past_the_limits() -> [(String, &'static str); 3] {
    let wildcards: String = (0..2000).map(|number| format!("{}*{number}?\n", "a".repeat(400))).collect();
    [
        ("# padding\n".repeat(110_000), "is larger than 1 MiB"),
        (format!("\n{}\n", "a".repeat(5000)), "has a rule of more than 4096 bytes on line 2"),
        (wildcards, "has more than 256 KiB of rules with wildcards"),
    ]
}

#[test]
fn snapshots_leave_out_what_git_ignores() {
    let rules =
        format!("# {}\n{}", "long comment ".repeat(400), "*.pem\n!Keep.pem\n{a,b}\n\\{\\{c\\}\\}/\n[{]d\n/Top\nlast\r");
    for ignore_case in ["false", "true"] {
        let environment = Environment::repo(&[(".gitignore", &rules)]);
        environment.sh(&format!("git config core.ignoreCase {ignore_case}"));
        let mut workspace = environment.open(|_| {});
        for name in ["x.pem", "Y.PEM", "keep.pem", "a", "{a,b}", "{{c}}/key", "{d", "top", "sub/Top", "last"] {
            environment.write(name, "");
        }
        let changes = turn(&mut workspace).changes;
        let by_git = environment.sh("git ls-files --others --exclude-standard | xargs");
        assert_eq!(names(changes.iter().map(|change| &change.path)), by_git, "{ignore_case}");
    }
}

#[test]
fn an_ignore_file_past_a_limit_is_refused_before_anything_is_stored() {
    for (rules, fault) in past_the_limits() {
        for file in ["sub/.gitignore", ".git/info/exclude"] {
            let environment = Environment::repo(&[]);
            environment.write(file, &format!("{rules}secret\n"));
            environment.write("sub/secret", "canary");
            let error = environment.try_open(|_| {}).err().unwrap();
            assert!(error.to_string().contains(&format!("{file} {fault}")) && error.exit_code() == 2, "{error}");
            let stored = "! git --git-dir \"$STORE/snapshots.git\" cat-file -e $(git hash-object sub/secret)";
            environment.sh_with(stored, &[("STORE", &environment.store())]);
        }
    }
}

#[test]
fn an_agent_that_takes_one_past_a_limit_has_it_put_back() {
    for (rules, fault) in past_the_limits() {
        let environment = Environment::repo(&[(".gitignore", "secret\n")]);
        let mut workspace = environment.open(|_| {});
        environment.sh("mkdir new; touch secret new/work");
        environment.write(".gitignore", &rules);
        environment.write("new/.gitignore", &rules);
        // The first hides the second, until it has been put back.
        let turn = turn(&mut workspace);
        assert_eq!(turn.broken_rule, format!(".gitignore {fault}; new/.gitignore {fault}"));
        assert_eq!(summary(&turn.tampered), "~.gitignore +new/.gitignore");
        assert_eq!((summary(&turn.changes), environment.read(".gitignore")), ("+new/work".into(), "secret\n".into()));
    }
}

#[test]
fn the_operators_own_stops_the_run_and_can_be_undone() {
    let environment = Environment::repo(&[(".gitignore", "secret\n")]);
    let mut workspace = environment.open(|_| {});
    let [(rules, fault), ..] = past_the_limits();
    environment.write(".gitignore", &rules);
    let error = workspace.observe(Author::Operator, None).unwrap_err();
    assert!(error.to_string().contains(fault), "{error}");
    assert_eq!(environment.read(".gitignore"), rules);
    assert_eq!(summary(&environment.undo(workspace.start()).changes), "~.gitignore");
}
