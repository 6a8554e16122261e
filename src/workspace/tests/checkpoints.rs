use super::*;

fn whole(environment: &Environment, sandboxed: bool) -> Workspace {
    environment.open(|options| {
        (options.commit, options.commit_style, options.sandboxed) = (true, CommitStyle::Whole, sandboxed);
        (options.plan, options.protected) = (Some(path("plan")), vec![path("guarded")]);
    })
}

#[test]
fn a_whole_commit_needs_no_manifest_runs_no_hook_and_adds_no_secret() {
    let environment = Environment::repo(&[("mine", "1")]);
    environment.script(".git/hooks/pre-commit", "exit 1");
    environment.write("mine", "2");
    let mut workspace = whole(&environment, false);
    environment.sh("mkdir .wgm; touch a .env .env.example .wgm/memories.md");
    turn(&mut workspace);
    let made = workspace.commit_as(1, "first $&").unwrap();
    assert_eq!(environment.last_commit(), "first $& A .env.example A a");
    assert_eq!(workspace.commit_as(1, "first $&").unwrap(), made);
    environment.write("a", "more");
    turn(&mut workspace);
    workspace.commit_as(1, "second").unwrap();
    assert_eq!(environment.last_commit(), "second M a");
    assert_eq!(environment.sh("git status --porcelain"), " M mine\n?? .env\n?? .wgm/");
}

#[test]
fn outside_a_repository_nothing_is_committed() {
    let environment = Environment::plain(&[("a", "1")]);
    let mut workspace = whole(&environment, true);
    assert!(workspace.checkpoint().unwrap().is_empty());
    assert_eq!(workspace.commit_as(1, "none").unwrap(), Commit::Nothing);
}

#[test]
fn a_checkpoint_keeps_the_staged_version_and_the_working_one() {
    let environment = Environment::repo(&[("both", "1"), ("gone", "1"), (".gitignore", "db")]);
    environment
        .sh("echo staged > both; git add both; echo working > both; rm gone; touch new db later; git add -N later");
    let before = environment.listing();
    let mut workspace = whole(&environment, false);
    assert_eq!(workspace.checkpoint().unwrap().len(), 2);
    assert_eq!(environment.sh("git show HEAD~:both HEAD:both; git status --porcelain"), "staged\nworking");
    assert_eq!(environment.last_commit(), "chore: wgm checkpoint of uncommitted changes M both D gone A later A new");
    assert_eq!(environment.listing(), before);
}

#[test]
fn a_checkpoint_refuses_a_merge_that_is_under_way() {
    let environment = Environment::repo(&[("a", "1")]);
    environment.sh("git checkout -qb side; echo 2 > a; git commit -qam side; git checkout -q main; echo 3 > a");
    environment.sh("git commit -qam main; ! git merge side");
    assert!(whole(&environment, false).checkpoint().unwrap_err().to_string().contains("middle of a merge"));
}

#[test]
fn an_agents_commits_and_branch_are_dropped_and_its_files_kept() {
    let environment = Environment::repo(&[("a", "1")]);
    let (mut workspace, start) = (whole(&environment, false), environment.sh("git rev-parse HEAD"));
    environment.sh(
        "echo 2 > a; git commit -qam one; git checkout -qb side; touch b c; git add b; git commit -qm two; git add c",
    );
    let theirs = environment.sh("git rev-parse HEAD");
    turn(&mut workspace);
    assert_eq!(workspace.drop_agents_commits().unwrap(), Some(theirs));
    assert_eq!(environment.sh("git rev-parse HEAD; git branch --show-current"), format!("{start}\nmain"));
    assert_eq!(environment.sh("git status --porcelain"), " M a\n?? b\n?? c");
}

#[test]
fn a_revert_spares_only_what_the_operator_did() {
    let environment = Environment::repo(&[("a", "1"), ("guarded", "1"), ("theirs", "1"), (".gitignore", "db\n")]);
    environment.sh("echo rows > db; echo draft > untracked; echo edit > a");
    let mut workspace = whole(&environment, true);
    environment
        .sh("rm db untracked; echo 2 > a; mkdir -p new/deep; touch new/deep/file hidden; echo hidden >> .gitignore");
    environment.sh("echo 2 > guarded; echo 2 > theirs; git commit -qm operator theirs");
    let fences = workspace.fences();
    workspace.observe(Author::Agent, Some(&fences)).unwrap();
    workspace.revert(workspace.start()).unwrap();
    assert_eq!(
        environment.sh("ls | xargs; cat a db guarded theirs untracked | xargs"),
        "a db guarded theirs untracked\nedit rows 2 2 draft"
    );
}

#[test]
fn a_large_plan_is_committed_as_git_would_commit_it() {
    let mut random = fastrand::Rng::with_seed(1);
    let text: String = (0..5000).map(|_| format!("{:x}\r\n", random.u64(..))).collect();
    for attributes in ["", "* text=auto"] {
        let environment = Environment::repo(&[(".gitattributes", attributes)]);
        let mut workspace = whole(&environment, false);
        environment.write("plan", &text);
        turn(&mut workspace);
        workspace.commit_as(1, "plan").unwrap();
        assert_eq!(environment.sh("git rev-parse HEAD:plan"), environment.sh("git hash-object plan"));
        assert_eq!(environment.sh("git status --porcelain; git fsck --no-dangling"), "");
    }
}
