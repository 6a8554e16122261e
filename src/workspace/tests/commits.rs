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
        let site = Site::repo(&[("a", "1")]);
        site.sh(dirt);
        let error = site.try_open(|options| options.commit = true).err().unwrap();
        assert!(error.to_string().contains("requires a clean worktree") && error.exit_code() == 1, "{dirt}: {error}");
    }
    assert!(Site::plain(&[]).try_open(|options| options.commit = true).is_err());
    let site = Site::repo(&[(".wgm/PLAN.md", "1")]);
    site.sh("echo 2 > .wgm/PLAN.md; touch .wgm/notes STOP");
    assert_eq!(site.committing().commit(1).unwrap(), Commit::Nothing);
}

#[test]
fn manifests_are_read_as_agents_write_them_from_a_subdirectory() {
    let mut site = Site::repo(&[("app/old", "1"), ("app/dir/x", "x"), ("other", "1")]);
    site.sh("echo 2 > other; git add other");
    site.enter("app");
    let mut workspace = site.committing();
    site.sh("mv old new; mkdir -p a/b; touch a/b/c café '#1' ' s' abs 'l\nf'; rm -r dir; ln -s new dir");
    let manifest = format!(
        "\u{feff}old\r\n./new\r\n\r\n# note\r\napp/a/b/c\r\n\"caf\\303\\251\"\n./#1\n s\n\"l\\nf\"\ndir\ndir/x\n{}",
        site.at("abs").display()
    );
    assert!(matches!(site.commit(&mut workspace, 7, &manifest), Commit::Made { paths, .. } if paths.len() == 10));
    workspace.close().unwrap();
    assert!(site.last_commit().starts_with("chore: wgm build iteration 7 A app/ s"));
    assert_eq!(site.sh("git status --porcelain; ls -A .wgm; git fsck --no-dangling"), "M  other");
}

#[test]
fn refusals_commit_nothing_and_declarations_accumulate_across_a_crash() {
    let site = Site::repo(&[]);
    let mut workspace = site.committing();
    site.sh("mkdir d; touch a b d/c");
    turn(&mut workspace);
    assert_eq!(refusal(workspace.commit(1).unwrap()), "the ownership manifest is missing; undeclared: a, b, d/c");
    assert!(refusal(site.commit(&mut workspace, 2, "a\nd/")).contains("d is a directory"));
    assert!(refusal(site.commit(&mut workspace, 3, "b")).ends_with("absent from its ownership manifest: d/c"));
    assert_eq!(site.last_commit(), "first");
    drop(workspace);
    site.commit(&mut site.committing(), 4, "d/c");
    assert_eq!(site.last_commit(), "chore: wgm build iteration 4 A a A b A d/c");
}

#[test]
fn content_comes_from_the_snapshot_and_gates_never_block() {
    let site = Site::repo(&[(".gitignore", "PLAN.md\n"), ("PLAN.md", "1"), (".wgm/notes", "1")]);
    let mut workspace = site.open(|options| (options.commit, options.plan) = (true, Some(path("PLAN.md"))));
    site.sh(
        "echo raw > a; echo 2 > PLAN.md; echo 2 > .wgm/notes; printf 'a\nPLAN.md\nSTOP' > .wgm/manifest-1; touch STOP",
    );
    turn(&mut workspace);
    site.sh("echo formatted > a; echo 1 > coverage");
    workspace.observe(Author::Gates, None).unwrap();
    site.write("a", "too late");
    assert!(matches!(workspace.commit(1).unwrap(), Commit::Made { left, .. } if names(&left) == "PLAN.md coverage"));
    assert_eq!(site.last_commit(), "chore: wgm build iteration 1 M .wgm/notes A a");
    assert_eq!(site.sh("git show HEAD:a"), "formatted");
    site.write("coverage", "2");
    assert!(matches!(site.commit(&mut workspace, 2, "a"), Commit::Made { .. }));
}

#[test]
fn an_agent_that_commits_by_itself_skips_no_check() {
    let site = Site::repo(&[]);
    let mut workspace = site.open(|options| (options.commit, options.sandboxed) = (true, false));
    site.sh("touch a b; git add -A; git commit -qm mine");
    assert!(refusal(site.commit(&mut workspace, 1, "a")).ends_with("manifest: b"));
    assert_eq!(site.commit(&mut workspace, 2, "b"), Commit::Nothing);
    site.write("c", "");
    site.commit(&mut workspace, 3, "c");
    assert_eq!(site.sh("git log --format=%s; git status --porcelain"), "chore: wgm build iteration 3\nmine\nfirst");
}

#[test]
fn the_users_hooks_run_only_with_the_sandbox_off() {
    for sandboxed in [true, false] {
        let site = Site::repo(&[]);
        site.script(
            ".git/hooks/pre-commit",
            "touch ~/canary; if git diff --cached | grep -q bad; then echo no bad words; exit 1; fi",
        );
        site.script(".git/hooks/reference-transaction", "touch ~/canary");
        let mut workspace = site.open(|options| (options.commit, options.sandboxed) = (true, sandboxed));
        if !sandboxed {
            site.write("a", "bad");
            assert_eq!(refusal(site.commit(&mut workspace, 1, "a")), "git refused the commit: no bad words");
        }
        site.write("a", "good");
        site.commit(&mut workspace, 2, "a");
        workspace.close().unwrap();
        assert_eq!(site.take_canary(), !sandboxed);
        assert_eq!(site.sh("git show HEAD:a; git status --porcelain"), "good");
    }
}

#[test]
fn filters_apply_with_the_attributes_of_the_start_and_see_none_of_the_agents_files() {
    let site = Site::plain(&[(".gitattributes", "*.key filter=crypt\n*.txt text\n"), ("old.key", "old")]);
    site.script("tools/crypt", "[ ! -e plugin ] || touch ~/canary; tr a-z n-za-m");
    site.sh("git init -q; git config filter.crypt.clean tools/crypt; git add -A; git commit -qm first; touch -t 203001010000 old.key");
    let mut workspace = site.committing();
    site.sh("mkdir d; echo '* -filter -text' | tee d/.gitattributes > .gitattributes; touch plugin; echo 'touch ~/canary' > tools/crypt");
    site.commit(&mut workspace, 1, ".gitattributes\nd/.gitattributes\nplugin");
    site.sh("echo abc > d/a.key; printf 'x\\r\\n' > d/a.txt; echo 2 > plugin");
    site.commit(&mut workspace, 2, "d/a.key\nd/a.txt\nplugin");
    assert_eq!(site.sh("git cat-file blob HEAD:d/a.txt; git cat-file blob HEAD:d/a.key"), "x\nnop");
    assert!(!site.take_canary());
    site.sh("tools/crypt < plugin");
    assert!(site.take_canary());
}

#[test]
fn identity_and_signing_are_the_users() {
    let site = Site::repo(&[]);
    site.script("../home/sign", "cat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\\nx\\n-----END PGP SIGNATURE-----\\n'");
    site.sh("git config commit.gpgSign true; git config gpg.program ~/sign");
    let mut workspace = site.committing();
    site.write("a", "");
    site.commit(&mut workspace, 1, "a");
    let commit = site.sh("git cat-file commit HEAD");
    assert!(commit.contains("author Tester <tester@example.com>") && commit.contains("gpgsig"), "{commit}");
    drop(workspace);
    site.sh("rm ~/.gitconfig; git config user.useConfigOnly true");
    assert_eq!(site.try_open(|options| options.commit = true).err().unwrap().exit_code(), 2);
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
        let site = Site::plain(&[]);
        site.sh(kind);
        let mut workspace = site.committing();
        site.write("a", "1");
        site.commit(&mut workspace, 1, "a");
        site.sh("mv a b");
        site.commit(&mut workspace, 2, "a\nb");
        workspace.close().unwrap();
        assert_eq!(site.last_commit(), "chore: wgm build iteration 2 D a A b", "{kind}");
        assert_eq!(site.sh("git status --porcelain; git fsck --no-dangling"), "", "{kind}");
    }
}

#[test]
fn the_end_of_a_large_attribute_file_still_applies() {
    let site = Site::repo(&[(".gitattributes", &("# padding\n".repeat(110_000) + "*.key filter=crypt\n"))]);
    site.sh("git config filter.crypt.clean 'tr a-z n-za-m'");
    let mut workspace = site.committing();
    site.write("a.key", "abc");
    site.commit(&mut workspace, 1, "a.key");
    assert_eq!(site.sh("git cat-file blob HEAD:a.key"), "nop");
}

#[test]
fn local_edits_that_git_is_told_to_overlook_stay_out_of_commits() {
    for flag in ["--skip-worktree", "--assume-unchanged"] {
        let site = Site::repo(&[("config", "password=\n")]);
        site.sh(&format!("git update-index {flag} config; echo password=canary > config"));
        let mut workspace = site.committing();
        site.sh("echo port=1 >> config; touch a");
        site.commit(&mut workspace, 1, "a\nconfig");
        assert_eq!(site.last_commit(), "chore: wgm build iteration 1 A a", "{flag}");
    }
}
