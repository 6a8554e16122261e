use super::*;

fn refusal(commit: Commit) -> String {
    match commit {
        Commit::Refused(refusal) => refusal.to_string(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_baseline_must_be_clean_outside_wgms_folder() {
    for dirt in ["echo 2 > a", "touch new", "rm a", "touch b; git add b", "git init -q n; touch n/x"] {
        let environment = Environment::repo(&[("a", "1")]);
        environment.sh(dirt);
        let error = environment.try_open(|options| options.commit = true).err().unwrap();
        assert!(error.to_string().contains("requires a clean worktree") && error.exit_code() == 1, "{dirt}: {error}");
    }
    assert!(Environment::plain(&[]).try_open(|options| options.commit = true).is_err());
    let environment = Environment::repo(&[(".wgm/PLAN.md", "1")]);
    environment.sh("echo 2 > .wgm/PLAN.md; touch .wgm/notes STOP");
    assert_eq!(environment.committing().commit(1).unwrap(), Commit::Nothing);
}

#[test]
fn manifests_are_read_as_agents_write_them_from_a_subdirectory() {
    let mut environment = Environment::repo(&[("app/old", "1"), ("app/dir/x", "x"), ("other", "1")]);
    environment.sh("echo 2 > other; git add other");
    environment.enter("app");
    let mut workspace = environment.committing();
    environment.sh("mv old new; mkdir -p a/b; touch a/b/c café '#1' ' s' abs 'l\nf'; rm -r dir; ln -s new dir");
    let manifest = format!(
        "\u{feff}old\r\n./new\r\n\r\n# note\r\napp/a/b/c\r\n\"caf\\303\\251\"\n./#1\n s\n\"l\\nf\"\ndir\ndir/x\n{}",
        environment.at("abs").display()
    );
    assert!(
        matches!(environment.commit(&mut workspace, 7, &manifest), Commit::Made { paths, .. } if paths.len() == 10)
    );
    workspace.close().unwrap();
    assert!(environment.last_commit().starts_with("chore: wgm build iteration 7 A app/ s"));
    assert_eq!(environment.sh("git status --porcelain; ls -A .wgm; git fsck --no-dangling"), "M  other");
}

#[test]
fn refusals_commit_nothing_and_declarations_accumulate_across_a_crash() {
    let environment = Environment::repo(&[]);
    let mut workspace = environment.committing();
    environment.sh("mkdir d; touch a b d/c");
    turn(&mut workspace);
    assert_eq!(refusal(workspace.commit(1).unwrap()), "the ownership manifest is missing; undeclared: a, b, d/c");
    assert!(refusal(environment.commit(&mut workspace, 2, "a\nd/")).contains("d is a directory"));
    assert!(refusal(environment.commit(&mut workspace, 3, "b")).ends_with("absent from its ownership manifest: d/c"));
    assert_eq!(environment.last_commit(), "first");
    drop(workspace);
    environment.commit(&mut environment.committing(), 4, "d/c");
    assert_eq!(environment.last_commit(), "chore: wgm build iteration 4 A a A b A d/c");
}

#[test]
fn content_comes_from_the_snapshot_and_gates_never_block() {
    let environment = Environment::repo(&[(".gitignore", "PLAN.md\n"), ("PLAN.md", "1"), (".wgm/notes", "1")]);
    let mut workspace = environment.open(|options| (options.commit, options.plan) = (true, Some(path("PLAN.md"))));
    environment.sh(
        "echo raw > a; echo 2 > PLAN.md; echo 2 > .wgm/notes; printf 'a\nPLAN.md\nSTOP' > .wgm/manifest-1; touch STOP",
    );
    turn(&mut workspace);
    environment.sh("echo formatted > a; echo 1 > coverage");
    workspace.observe(Author::Gates, None).unwrap();
    environment.write("a", "too late");
    assert!(matches!(workspace.commit(1).unwrap(), Commit::Made { left, .. } if names(&left) == "PLAN.md coverage"));
    assert_eq!(environment.last_commit(), "chore: wgm build iteration 1 M .wgm/notes A a");
    assert_eq!(environment.sh("git show HEAD:a"), "formatted");
    environment.write("coverage", "2");
    assert!(matches!(environment.commit(&mut workspace, 2, "a"), Commit::Made { .. }));
}

#[test]
fn an_agent_that_commits_by_itself_skips_no_check() {
    let environment = Environment::repo(&[]);
    let mut workspace = environment.open(|options| (options.commit, options.sandboxed) = (true, false));
    environment.sh("touch a b; git add -A; git commit -qm mine");
    assert!(refusal(environment.commit(&mut workspace, 1, "a")).ends_with("manifest: b"));
    assert_eq!(environment.commit(&mut workspace, 2, "b"), Commit::Nothing);
    environment.write("c", "");
    environment.commit(&mut workspace, 3, "c");
    assert_eq!(
        environment.sh("git log --format=%s; git status --porcelain"),
        "chore: wgm build iteration 3\nmine\nfirst"
    );
}

#[test]
fn the_users_hooks_run_only_with_the_sandbox_off() {
    for sandboxed in [true, false] {
        let environment = Environment::repo(&[]);
        environment.script(
            ".git/hooks/pre-commit",
            "touch ~/canary; if git diff --cached | grep -q bad; then echo no bad words; exit 1; fi",
        );
        environment.script(".git/hooks/reference-transaction", "touch ~/canary");
        let mut workspace = environment.open(|options| (options.commit, options.sandboxed) = (true, sandboxed));
        if !sandboxed {
            environment.write("a", "bad");
            assert_eq!(refusal(environment.commit(&mut workspace, 1, "a")), "git refused the commit: no bad words");
        }
        environment.write("a", "good");
        environment.commit(&mut workspace, 2, "a");
        workspace.close().unwrap();
        assert_eq!(environment.take_canary(), !sandboxed);
        assert_eq!(environment.sh("git show HEAD:a; git status --porcelain"), "good");
    }
}

#[test]
fn filters_apply_with_the_attributes_of_the_start_and_see_none_of_the_agents_files() {
    let environment = Environment::plain(&[(".gitattributes", "*.key filter=crypt\n*.txt text\n"), ("old.key", "old")]);
    environment.script("tools/crypt", "[ ! -e plugin ] || touch ~/canary; tr a-z n-za-m");
    environment.sh("git init -q; git config filter.crypt.clean tools/crypt; git add -A; git commit -qm first; touch -t 203001010000 old.key");
    let mut workspace = environment.committing();
    environment.sh("mkdir d; echo '* -filter -text' | tee d/.gitattributes > .gitattributes; touch plugin; echo 'touch ~/canary' > tools/crypt");
    environment.commit(&mut workspace, 1, ".gitattributes\nd/.gitattributes\nplugin");
    environment.sh("echo abc > d/a.key; printf 'x\\r\\n' > d/a.txt; echo 2 > plugin");
    environment.commit(&mut workspace, 2, "d/a.key\nd/a.txt\nplugin");
    assert_eq!(environment.sh("git cat-file blob HEAD:d/a.txt; git cat-file blob HEAD:d/a.key"), "x\nnop");
    assert!(!environment.take_canary());
    environment.sh("tools/crypt < plugin");
    assert!(environment.take_canary());
}

#[test]
fn identity_and_signing_are_the_users() {
    let environment = Environment::repo(&[]);
    environment.script("../home/sign", "cat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\\nx\\n-----END PGP SIGNATURE-----\\n'");
    environment.sh("git config commit.gpgSign true; git config gpg.program ~/sign");
    let mut workspace = environment.committing();
    environment.write("a", "");
    environment.commit(&mut workspace, 1, "a");
    let commit = environment.sh("git cat-file commit HEAD");
    assert!(commit.contains("author Tester <tester@example.com>") && commit.contains("gpgsig"), "{commit}");
    drop(workspace);
    environment.sh("rm ~/.gitconfig; git config user.useConfigOnly true");
    assert_eq!(environment.try_open(|options| options.commit = true).err().unwrap().exit_code(), 2);
}

#[test]
fn every_kind_of_repository_takes_commits() {
    let kinds = [
        "git init -q",
        "git init -q --object-format=sha256",
        "git init -q; git commit -qm a --allow-empty; git checkout -q --detach",
        "git init -q; touch x; git add x; git commit -qm a; git gc -q; git config core.splitIndex true; git update-index --split-index",
        "git init -q ~/main; git -C ~/main commit -qm a --allow-empty; git -C ~/main worktree add -q \"$PWD\"",
        "git init -q; mkdir far; touch far/x; git add far; git commit -qm a; git sparse-checkout set --sparse-index near",
    ];
    for kind in kinds {
        let environment = Environment::plain(&[]);
        environment.sh(kind);
        let mut workspace = environment.committing();
        environment.write("a", "1");
        environment.commit(&mut workspace, 1, "a");
        environment.sh("mv a b");
        environment.commit(&mut workspace, 2, "a\nb");
        workspace.close().unwrap();
        assert_eq!(environment.last_commit(), "chore: wgm build iteration 2 D a A b", "{kind}");
        assert_eq!(environment.sh("git status --porcelain; git fsck --no-dangling"), "", "{kind}");
    }
}

#[test]
fn the_end_of_a_large_attribute_file_still_applies() {
    let environment =
        Environment::repo(&[(".gitattributes", &("# padding\n".repeat(110_000) + "*.key filter=crypt\n"))]);
    environment.sh("git config filter.crypt.clean 'tr a-z n-za-m'");
    let mut workspace = environment.committing();
    environment.write("a.key", "abc");
    environment.commit(&mut workspace, 1, "a.key");
    assert_eq!(environment.sh("git cat-file blob HEAD:a.key"), "nop");
}

#[test]
fn local_edits_that_git_is_told_to_overlook_stay_out_of_commits() {
    for flag in ["--skip-worktree", "--assume-unchanged"] {
        let environment = Environment::repo(&[("config", "password=\n")]);
        environment.sh(&format!("git update-index {flag} config; echo password=canary > config"));
        let mut workspace = environment.committing();
        environment.sh("echo port=1 >> config; touch a");
        environment.commit(&mut workspace, 1, "a\nconfig");
        assert_eq!(environment.last_commit(), "chore: wgm build iteration 1 A a", "{flag}");
    }
}
