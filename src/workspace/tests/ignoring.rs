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
        let site = Site::repo(&[(".gitignore", &rules)]);
        site.sh(&format!("git config core.ignoreCase {ignore_case}"));
        let mut workspace = site.open(|_| {});
        for name in ["x.pem", "Y.PEM", "keep.pem", "a", "{a,b}", "{{c}}/key", "{d", "top", "sub/Top", "last"] {
            site.write(name, "");
        }
        let changes = turn(&mut workspace).changes;
        let by_git = site.sh("git ls-files --others --exclude-standard | xargs");
        assert_eq!(names(changes.iter().map(|change| &change.path)), by_git, "{ignore_case}");
    }
}

#[test]
fn an_ignore_file_past_a_limit_is_refused_before_anything_is_stored() {
    for (rules, fault) in past_the_limits() {
        for file in ["sub/.gitignore", ".git/info/exclude"] {
            let site = Site::repo(&[]);
            site.write(file, &format!("{rules}secret\n"));
            site.write("sub/secret", "canary");
            let error = site.try_open(|_| {}).err().unwrap();
            assert!(error.to_string().contains(&format!("{file} {fault}")) && error.exit_code() == 2, "{error}");
            let stored = "! git --git-dir \"$STORE/snapshots.git\" cat-file -e $(git hash-object sub/secret)";
            site.sh_with(stored, &[("STORE", &site.store())]);
        }
    }
}

#[test]
fn an_agent_that_takes_one_past_a_limit_has_it_put_back() {
    for (rules, fault) in past_the_limits() {
        let site = Site::repo(&[(".gitignore", "secret\n")]);
        let mut workspace = site.open(|_| {});
        site.sh("mkdir new; touch secret new/work");
        site.write(".gitignore", &rules);
        site.write("new/.gitignore", &rules);
        // The first hides the second, until it has been put back.
        let turn = turn(&mut workspace);
        assert_eq!(turn.broken_rule, format!(".gitignore {fault}; new/.gitignore {fault}"));
        assert_eq!(summary(&turn.tampered), "~.gitignore +new/.gitignore");
        assert_eq!((summary(&turn.changes), site.read(".gitignore")), ("+new/work".into(), "secret\n".into()));
    }
}

#[test]
fn the_operators_own_stops_the_run_and_can_be_undone() {
    let site = Site::repo(&[(".gitignore", "secret\n")]);
    let mut workspace = site.open(|_| {});
    let [(rules, fault), ..] = past_the_limits();
    site.write(".gitignore", &rules);
    let error = workspace.observe(Author::Operator, None).unwrap_err();
    assert!(error.to_string().contains(fault), "{error}");
    assert_eq!(site.read(".gitignore"), rules);
    assert_eq!(summary(&site.undo(workspace.start()).changes), "~.gitignore");
}
