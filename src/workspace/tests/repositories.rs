//! Versions of git, its settings, and repositories that lack some of their objects.

use super::*;

#[test]
fn an_old_git_is_refused_before_it_is_asked_anything() {
    for (version, is_refused) in [("2.32.9", true), ("2.4.0", true), ("2.33.0 (Apple Git-1)", false), ("3.0.0", false)]
    {
        let mut environment = Environment::repo(&[]);
        let real = environment.host.which("git").unwrap();
        let wrapper = format!("case \"$*\" in *version) echo 'git version {version}';; *) exec {real:?} \"$@\";; esac");
        environment.write("../bin/script", &format!("#!/bin/sh\n{wrapper}\n"));
        // A file that this process has had open for writing can be too busy to run.
        environment.sh("cp ../bin/script ../bin/git; chmod +x ../bin/git");
        environment.host.vars.insert("PATH".into(), environment.host.cwd.with_file_name("bin").into());
        let refusal = environment.try_open(|_| {}).err().map(|error| error.to_string());
        let expected = format!("wgm needs git 2.33 or later, and this is git version {version}");
        assert_eq!(refusal, is_refused.then_some(expected));
    }
}

#[test]
fn the_users_own_attributes_hide_nothing_from_a_diff() {
    let environment = Environment::plain(&[("a.lock", "one\n")]);
    environment.sh("mkdir -p ~/.config/git; echo '*.lock -diff' > ~/.config/git/attributes");
    let mut workspace = environment.open(|_| {});
    environment.write("a.lock", "two\n");
    let Turn { before, after, .. } = turn(&mut workspace);
    let mut patch = Vec::new();
    workspace.snapshots().diff(before, after, DiffFormat::Patch, 9999, &mut patch).unwrap();
    assert!(patch.ends_with(b"-one\n+two\n"));
}

#[test]
fn a_partial_clone_works_without_its_remote() {
    for options in ["--filter=blob:none", "--filter=tree:0", "--filter=blob:none --sparse"] {
        let environment = Environment::plain(&[]);
        environment
            .sh("git init -q ~/up; cd ~/up; git config uploadpack.allowFilter true; mkdir far; echo .env > .gitignore
             for n in 1 2; do echo $n > far/x; git add -A; git commit -qm $n; done");
        environment.sh(&format!("git clone -q {options} \"file://$HOME/up\" .; mv ~/up ~/gone; echo key > .env"));
        let mut workspace = environment.committing();
        assert_eq!(names(workspace.fences().hidden()), ".env", "{options}");
        environment.write("a", "1");
        environment.commit(&mut workspace, 1, "a");
        workspace.close().unwrap();
        assert_eq!(environment.last_commit(), "chore: wgm build iteration 1 A a", "{options}");
        assert_eq!(environment.sh("git status --porcelain"), "", "{options}");
    }
}

#[test]
fn a_checkpoint_refuses_a_cherry_pick_whose_conflicts_are_resolved() {
    let environment = Environment::repo(&[("a", "1")]);
    environment.sh("git checkout -qb side; echo 2 > a; git commit -qam side; git checkout -q main; echo 3 > a");
    environment.sh("git commit -qam main; git cherry-pick side || git add a");
    let mut workspace = environment.open(|options| (options.commit, options.commit_style) = (true, CommitStyle::Whole));
    assert!(workspace.checkpoint().unwrap_err().to_string().contains("middle of a merge"));
}

#[test]
fn an_edit_in_the_second_of_its_staging_still_shows_after_a_commit() {
    let environment = Environment::repo(&[]);
    environment.sh("git config core.trustctime false; echo 1 > mine; touch -t 202001010000 mine; git add mine");
    environment.sh("git commit -qm mine; echo 2 > mine; touch -t 202001010000 mine .git/index");
    let mut workspace = environment.open(|options| (options.commit, options.commit_style) = (true, CommitStyle::Whole));
    environment.write("a", "1");
    turn(&mut workspace);
    workspace.commit(1).unwrap();
    workspace.close().unwrap();
    assert_eq!(environment.sh("git status --porcelain"), " M mine");
}
