//! Versions of git, its settings, and repositories that lack some of their objects.

use super::*;

#[test]
fn an_old_git_is_refused_before_it_is_asked_anything() {
    for (version, is_refused) in [("2.32.9", true), ("2.4.0", true), ("2.33.0 (Apple Git-1)", false), ("3.0.0", false)]
    {
        let mut site = Site::repo(&[]);
        let real = site.host.which("git").unwrap();
        let wrapper = format!("case \"$*\" in *version) echo 'git version {version}';; *) exec {real:?} \"$@\";; esac");
        site.write("../bin/script", &format!("#!/bin/sh\n{wrapper}\n"));
        // A file that this process has had open for writing can be too busy to run.
        site.sh("cp ../bin/script ../bin/git; chmod +x ../bin/git");
        site.host.vars.insert("PATH".into(), site.host.cwd.with_file_name("bin").into());
        let refusal = site.try_open(|_| {}).err().map(|error| error.to_string());
        let expected = format!("wgm needs git 2.33 or later, and this is git version {version}");
        assert_eq!(refusal, is_refused.then_some(expected));
    }
}

#[test]
fn the_users_own_attributes_hide_nothing_from_a_diff() {
    let site = Site::plain(&[("a.lock", "one\n")]);
    site.sh("mkdir -p ~/.config/git; echo '*.lock -diff' > ~/.config/git/attributes");
    let mut workspace = site.open(|_| {});
    site.write("a.lock", "two\n");
    let Turn { before, after, .. } = turn(&mut workspace);
    let mut patch = Vec::new();
    workspace.snapshots().diff(before, after, DiffFormat::Patch, 9999, &mut patch).unwrap();
    assert!(patch.ends_with(b"-one\n+two\n"));
}

#[test]
fn a_partial_clone_works_without_its_remote() {
    for options in ["--filter=blob:none", "--filter=tree:0", "--filter=blob:none --sparse"] {
        let site = Site::plain(&[]);
        site.sh("git init -q ~/up; cd ~/up; git config uploadpack.allowFilter true; mkdir far; echo .env > .gitignore
             for n in 1 2; do echo $n > far/x; git add -A; git commit -qm $n; done");
        site.sh(&format!("git clone -q {options} \"file://$HOME/up\" .; mv ~/up ~/gone; echo key > .env"));
        let mut workspace = site.committing();
        assert_eq!(names(workspace.fences().hidden()), ".env", "{options}");
        site.write("a", "1");
        site.commit(&mut workspace, 1, "a");
        workspace.close().unwrap();
        assert_eq!(site.last_commit(), "chore: wgm build iteration 1 A a", "{options}");
        assert_eq!(site.sh("git status --porcelain"), "", "{options}");
    }
}

#[test]
fn a_checkpoint_refuses_a_cherry_pick_whose_conflicts_are_resolved() {
    let site = Site::repo(&[("a", "1")]);
    site.sh("git checkout -qb side; echo 2 > a; git commit -qam side; git checkout -q main; echo 3 > a");
    site.sh("git commit -qam main; git cherry-pick side || git add a");
    let mut workspace = site.open(|options| (options.commit, options.commit_style) = (true, CommitStyle::Whole));
    assert!(workspace.checkpoint().unwrap_err().to_string().contains("middle of a merge"));
}

#[test]
fn an_edit_in_the_second_of_its_staging_still_shows_after_a_commit() {
    let site = Site::repo(&[]);
    site.sh("git config core.trustctime false; echo 1 > mine; touch -t 202001010000 mine; git add mine");
    site.sh("git commit -qm mine; echo 2 > mine; touch -t 202001010000 mine .git/index");
    let mut workspace = site.open(|options| (options.commit, options.commit_style) = (true, CommitStyle::Whole));
    site.write("a", "1");
    turn(&mut workspace);
    workspace.commit(1).unwrap();
    workspace.close().unwrap();
    assert_eq!(site.sh("git status --porcelain"), " M mine");
}
