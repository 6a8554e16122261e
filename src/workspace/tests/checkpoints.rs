use super::*;

fn whole(site: &Site, sandboxed: bool) -> Workspace {
    site.open(|options| {
        (options.commit, options.commit_style, options.sandboxed) = (true, CommitStyle::Whole, sandboxed);
        (options.plan, options.protected) = (Some(path("plan")), vec![path("guarded")]);
    })
}

#[test]
fn a_whole_commit_needs_no_manifest_runs_no_hook_and_adds_no_secret() {
    let site = Site::repo(&[("mine", "1")]);
    site.script(".git/hooks/pre-commit", "exit 1");
    site.write("mine", "2");
    let mut workspace = whole(&site, false);
    site.sh("mkdir .wgm; touch a .env .env.example .wgm/memories.md");
    turn(&mut workspace);
    let made = workspace.commit_as(1, "first $&").unwrap();
    assert_eq!(site.last_commit(), "first $& A .env.example A a");
    assert_eq!(workspace.commit_as(1, "first $&").unwrap(), made);
    site.write("a", "more");
    turn(&mut workspace);
    workspace.commit_as(1, "second").unwrap();
    assert_eq!(site.last_commit(), "second M a");
    assert_eq!(site.sh("git status --porcelain"), " M mine\n?? .env\n?? .wgm/");
}

#[test]
fn outside_a_repository_nothing_is_committed() {
    let site = Site::plain(&[("a", "1")]);
    let mut workspace = whole(&site, true);
    assert!(workspace.checkpoint().unwrap().is_empty());
    assert_eq!(workspace.commit_as(1, "none").unwrap(), Commit::Nothing);
}

#[test]
fn a_checkpoint_keeps_the_staged_version_and_the_working_one() {
    let site = Site::repo(&[("both", "1"), ("gone", "1"), (".gitignore", "db")]);
    site.sh("echo staged > both; git add both; echo working > both; rm gone; touch new db later; git add -N later");
    let before = site.listing();
    let mut workspace = whole(&site, false);
    assert_eq!(workspace.checkpoint().unwrap().len(), 2);
    assert_eq!(site.sh("git show HEAD~:both HEAD:both; git status --porcelain"), "staged\nworking");
    assert_eq!(site.last_commit(), "chore: wgm checkpoint of uncommitted changes M both D gone A later A new");
    assert_eq!(site.listing(), before);
}

#[test]
fn a_checkpoint_refuses_a_merge_that_is_under_way() {
    let site = Site::repo(&[("a", "1")]);
    site.sh("git checkout -qb side; echo 2 > a; git commit -qam side; git checkout -q main; echo 3 > a");
    site.sh("git commit -qam main; ! git merge side");
    assert!(whole(&site, false).checkpoint().unwrap_err().to_string().contains("middle of a merge"));
}

#[test]
fn an_agents_commits_and_branch_are_dropped_and_its_files_kept() {
    let site = Site::repo(&[("a", "1")]);
    let (mut workspace, start) = (whole(&site, false), site.sh("git rev-parse HEAD"));
    site.sh(
        "echo 2 > a; git commit -qam one; git checkout -qb side; touch b c; git add b; git commit -qm two; git add c",
    );
    let theirs = site.sh("git rev-parse HEAD");
    turn(&mut workspace);
    assert_eq!(workspace.drop_agents_commits().unwrap(), Some(theirs));
    assert_eq!(site.sh("git rev-parse HEAD; git branch --show-current"), format!("{start}\nmain"));
    assert_eq!(site.sh("git status --porcelain"), " M a\n?? b\n?? c");
}

#[test]
fn a_revert_spares_only_what_the_operator_did() {
    let site = Site::repo(&[("a", "1"), ("guarded", "1"), ("theirs", "1"), (".gitignore", "db\n")]);
    site.sh("echo rows > db; echo draft > untracked; echo edit > a");
    let mut workspace = whole(&site, true);
    site.sh("rm db untracked; echo 2 > a; mkdir -p new/deep; touch new/deep/file hidden; echo hidden >> .gitignore");
    site.sh("echo 2 > guarded; echo 2 > theirs; git commit -qm operator theirs");
    let fences = workspace.fences();
    workspace.observe(Author::Agent, Some(&fences)).unwrap();
    workspace.revert(workspace.start()).unwrap();
    assert_eq!(
        site.sh("ls | xargs; cat a db guarded theirs untracked | xargs"),
        "a db guarded theirs untracked\nedit rows 2 2 draft"
    );
}

#[test]
fn a_large_plan_is_committed_as_git_would_commit_it() {
    let mut random = fastrand::Rng::with_seed(1);
    let text: String = (0..5000).map(|_| format!("{:x}\r\n", random.u64(..))).collect();
    for attributes in ["", "* text=auto"] {
        let site = Site::repo(&[(".gitattributes", attributes)]);
        let mut workspace = whole(&site, false);
        site.write("plan", &text);
        turn(&mut workspace);
        workspace.commit_as(1, "plan").unwrap();
        assert_eq!(site.sh("git rev-parse HEAD:plan"), site.sh("git hash-object plan"));
        assert_eq!(site.sh("git status --porcelain; git fsck --no-dangling"), "");
    }
}
