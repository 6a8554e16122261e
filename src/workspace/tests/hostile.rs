//! Each test first shows, or shows afterwards, that its canary does fire when wgm is not in the way.

use super::*;

const ARM: &str = "git config core.fsmonitor 'touch ~/canary; true'";

#[test]
fn a_nested_repository_is_disarmed_and_loses_nothing() {
    let environment = Environment::repo(&[("a", "1")]);
    environment.sh("git init -q theirs");
    let mut workspace = environment.open(|_| {});
    environment.sh(&format!("git init -q sub; cd sub; touch f; git add f; git commit -qm kept; {ARM}; git status"));
    environment.sh(&format!(
        "git init -q --bare bare; cd bare; git config core.bare false; git config core.worktree ..; {ARM}"
    ));
    assert!(environment.take_canary());
    environment.sh("git -C bare status");
    assert!(environment.take_canary());

    let turn = turn(&mut workspace);
    assert_eq!(names(turn.set_aside.iter().map(|moved| &moved.from)), "bare/HEAD sub/.git");
    assert!(summary(&turn.changes).ends_with("+sub/f"));
    let moved = turn.set_aside[1].to.to_string();
    environment.sh(&format!("git add sub; git status; git -C sub status; git -C bare status; git -C {moved} status"));
    assert!(!environment.take_canary() && environment.at("theirs/.git").is_dir());
    assert_eq!(
        environment.sh(&format!("mv {moved} sub/.git; cd sub; mv .git/HEAD.* .git/HEAD; git log --format=%s")),
        "kept"
    );
}

#[test]
fn a_git_folder_from_a_killed_run_is_not_trusted_by_the_next() {
    let environment = Environment::plain(&[("a", "1")]);
    drop(environment.open(|_| {}));
    environment.sh(&format!("git init -q; git add a; git commit -qm a; {ARM}; git status"));
    assert!(environment.take_canary());
    let (workspace, opened) = environment.try_open(|options| options.run = "next".into()).unwrap();
    assert_eq!(names(opened.set_aside.iter().map(|moved| &moved.from)), ".git");
    assert!(!environment.take_canary());

    // After a run that ended, a new repository is the user's.
    workspace.close().unwrap();
    environment.sh("git init -q");
    assert!(environment.try_open(|options| options.run = "third".into()).unwrap().1.set_aside.is_empty());
}

#[test]
fn hooks_and_settings_in_the_tree_cannot_be_changed_or_planted() {
    let environment = Environment::plain(&[("shared.config", "")]);
    environment.script(".hooks/post-commit", "true");
    environment.sh("git init -q; git add -A; git commit -qm a; git config core.hooksPath .hooks");
    environment.sh("git config include.path ../shared.config; git config --add include.path ../local.config");
    let mut workspace = environment.committing();
    assert_eq!(names(workspace.fences().read_only()), ".hooks shared.config");
    environment.script(".hooks/pre-commit", "touch ~/canary");
    for config in ["shared.config", "local.config"] {
        environment.write(config, "[commit]\ngpgSign\n[core]\nfsmonitor = \"touch ~/canary; true\"\n");
    }
    environment.sh("touch a; git status");
    assert!(environment.take_canary());
    environment.commit(&mut workspace, 1, "a\n.hooks/pre-commit\nshared.config\nlocal.config");
    workspace.close().unwrap();
    assert_eq!(environment.last_commit(), "chore: wgm build iteration 1 A a");
    environment.sh("git status; git commit -qm b --allow-empty");
    assert!(!environment.take_canary());
}

#[test]
fn a_git_on_the_path_inside_the_project_is_never_run() {
    let mut environment = Environment::repo(&[(".gitignore", "bin\n")]);
    environment.script("bin/git", ": > ~/canary");
    environment
        .host
        .vars
        .insert("PATH".into(), format!("bin:{}:/usr/bin:/bin", environment.at("bin").display()).into());
    let mut workspace = environment.committing();
    environment.write("a", "");
    assert!(matches!(environment.commit(&mut workspace, 1, "a"), Commit::Made { .. }));
    assert!(!environment.take_canary());
    environment.sh("git");
    assert!(environment.take_canary());
}

#[test]
fn fifos_and_links_neither_hang_nor_lead_out() {
    let environment = Environment::repo(&[("d/a", "1"), ("e/a", "1")]);
    environment.write("../home/private/a", "canary");
    let mut workspace = environment.committing();
    environment.sh("mkdir .wgm; mkfifo .gitignore e/.gitattributes pipe .wgm/manifest-1; rm -r d; ln -s ~/private d; ln -s /dev/zero e/.gitignore");
    let turn = turn(&mut workspace);
    assert_eq!(summary(&turn.changes), "+d -d/a +e/.gitignore");
    assert_eq!(names(turn.set_aside.iter().map(|moved| &moved.from)), ".gitignore e/.gitattributes");
    assert!(matches!(workspace.commit(1).unwrap(), Commit::Refused(Refusal::BadManifest { .. })));
    assert!(matches!(environment.commit(&mut workspace, 2, "d\nd/a\ne/.gitignore"), Commit::Made { .. }));
    assert!(!environment.sh("git log -p").contains("canary"));
    workspace.restore(turn.before, None).unwrap();
    assert_eq!((environment.read("d/a"), environment.read("../home/private/a")), ("1".into(), "canary".into()));
}

#[test]
fn very_deep_folders_do_not_stop_the_walk() {
    let environment = Environment::plain(&[]);
    let mut workspace = environment.open(|_| {});
    environment.write(&format!("{}f", "d/".repeat(500)), "");
    environment.write("a", "");
    assert_eq!(summary(&turn(&mut workspace).changes), "+a");
}

#[test]
fn protected_paths_are_put_back_unless_they_were_mounted() {
    let environment = Environment::repo(&[("tests/a", "1"), ("x.lock", "1")]);
    let mut workspace = environment.open(|options| options.protected_globs = vec!["tests/**".into(), "*.lock".into()]);
    environment.sh("rm -r tests; ln -s ~ tests; echo 2 > x.lock; mkdir -p .github/workflows; touch .github/workflows/ci.yml .envrc ok");
    let first = turn(&mut workspace);
    assert_eq!(summary(&first.tampered), "+tests -tests/a ~x.lock");
    assert_eq!(names(&first.run_by_tools), ".envrc .github/workflows/ci.yml");
    assert_eq!((environment.read("tests/a"), environment.read("x.lock")), ("1".into(), "1".into()));
    assert_eq!(workspace.snapshots().read(first.discarded.unwrap(), &path("x.lock"), 9).unwrap().unwrap(), b"2\n");

    let fences = workspace.fences();
    environment.sh("echo 3 > tests/a; touch y.lock");
    let second = workspace.observe(Author::Agent, Some(&fences)).unwrap();
    assert_eq!((summary(&second.changes), summary(&second.tampered)), ("~tests/a".into(), "+y.lock".into()));
}

#[test]
fn taking_away_the_owners_access_stops_neither_the_disarming_nor_a_restore() {
    let environment = Environment::plain(&[("d/a", "1"), ("e/a", "1")]);
    let mut workspace = environment.open(|_| {});
    environment.sh("echo 2 | tee d/a > e/a; git init -q e; chmod 000 d; chmod 555 e .");
    let turn = turn(&mut workspace);
    assert_eq!(names(turn.set_aside.iter().map(|moved| &moved.from)), "e/.git");
    let restored = workspace.restore(turn.before, None).unwrap();
    assert_eq!((environment.read("d/a"), environment.read("e/a")), ("1".into(), "1".into()));
    // Root can read the agent's version into a snapshot. For anyone else it is kept beside the file.
    let in_snapshot = workspace.snapshots().read(restored.discarded, &path("d/a"), 9).unwrap();
    assert_eq!(in_snapshot.unwrap_or_else(|| environment.read(&restored.set_aside[0].to.to_string()).into()), b"2\n");
}
