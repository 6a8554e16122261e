//! The branches and tags in the private git directory.

use super::sandbox::inside;
use super::*;

/// Each lists the files that differ from some other commit, as a gate would.
const QUESTIONS: [&str; 8] = [
    "git diff --name-only origin/main",
    "git diff --name-only origin/HEAD",
    "git diff --name-status origin/main...HEAD",
    "git diff --name-only '@{upstream}'",
    "git diff --name-only $(git merge-base origin/main HEAD)",
    "git diff --name-only main",
    "git diff --name-only v1",
    "git diff --name-only origin/side...",
];

/// A clone on a branch of its own, whose remote has moved on. Every file in `app/exam` and every old version says
/// `canary`, and so do the remote's address and the commit messages.
fn diverged_clone() -> Environment {
    let environment = Environment::plain(&[]);
    environment.sh(
        "git init -q ~/up; cd ~/up; mkdir -p app/old-exam; echo canary 1 > app/old-exam/1; echo canary top > top
        for name in same edited removed ahead; do echo canary $name > app/$name; done; echo same > app/same
        echo moved > app/moved; git add -A; git commit -qm canary; git tag -am canary v1; git branch side
        git mv app/old-exam app/exam; echo canary 2 >> app/exam/1; echo now > app/ahead; git commit -qam canary",
    );
    environment.sh("git clone -q ~/up .; git switch -qc work --track origin/main
        echo now > app/edited; git rm -q app/removed; git mv app/moved app/renamed; git commit -qam canary");
    environment
        .sh("cd ~/up; echo canary later > app/ahead; echo canary 3 > app/exam/2; git add -A; git commit -qm canary");
    environment.sh("git fetch -q; git remote set-url origin https://user:canary@site.test/repo");
    environment
}

#[test]
fn with_the_history_git_answers_as_on_the_host_and_knows_no_remotes_address() {
    let environment = diverged_clone();
    environment.sh("git config branch.main.remote https://user:canary@site.test/other; echo uncommitted > app/same");
    let mut workspace = environment.open(|_| {});
    let others = ["git describe", "git status -sb", "git rev-parse --abbrev-ref origin/HEAD '@{u}'"];
    for question in QUESTIONS.iter().chain(&others) {
        assert_eq!(inside(&environment, &mut workspace, question), environment.sh(question), "{question}");
    }
    let search = "git remote -v; grep -r site.test \"$GIT_DIR\" || true";
    assert_eq!(inside(&environment, &mut workspace, search), "");
}

#[test]
fn without_the_history_the_same_files_differ_and_no_other_content_is_there() {
    for (folder, holdouts) in [(".", "app/exam"), ("app", "exam")] {
        let mut environment = diverged_clone();
        environment.enter(folder);
        let mut workspace = environment.open(|options| {
            options.holdouts = Some(path(holdouts));
            options.commit = true;
        });
        let edited = if folder == "." { "app/same" } else { "same" };
        for iteration in 1..=2 {
            for question in QUESTIONS {
                let on_the_host = environment.sh(&format!("{question} -- ':/app' ':/!app/exam'"));
                assert_ne!(on_the_host, "");
                assert_eq!(
                    inside(&environment, &mut workspace, &format!("{question} -- ':/app'")),
                    on_the_host,
                    "{question}"
                );
            }
            let everything = inside(
                &environment,
                &mut workspace,
                "git fsck --no-dangling; git cat-file --batch-all-objects --batch",
            );
            assert_eq!(everything.matches("canary").count(), usize::from(folder == "."), "only `top` may say it");
            assert_eq!(inside(&environment, &mut workspace, "git log --all --format= --name-only -- ':/app/exam'"), "");
            environment.write(edited, &format!("turn {iteration}"));
            assert!(matches!(environment.commit(&mut workspace, iteration, edited), Commit::Made { .. }));
        }
    }
}

#[test]
fn an_old_trunk_outranks_newer_tags_and_a_ref_with_no_stand_in_is_unknown() {
    let environment = Environment::repo(&[("exam/1", "canary")]);
    environment.sh("git switch -qc work; for n in $(seq 21); do
        touch file-$n; git add .; GIT_COMMITTER_DATE=\"40000000$((n + 10)) +0000\" git commit -qm $n; git tag v$n; done");
    let mut workspace = environment.open(|options| options.holdouts = Some(path("exam")));
    let script =
        "git diff --name-only main | grep -c file; git diff --name-only v20; git rev-parse -q --verify v1 || echo no";
    assert_eq!(inside(&environment, &mut workspace, script), "21\nfile-21\nno");
}

#[test]
fn refs_that_lead_to_no_commit_stop_no_run() {
    for holdouts in [None, Some(path("app/exam"))] {
        let environment = diverged_clone();
        environment.sh("printf '%040d\\n' 1 > .git/refs/remotes/origin/broken; git tag blob HEAD:app/same
            git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/gone");
        let mut workspace = environment.open(|options| options.holdouts = holdouts);
        assert_eq!(inside(&environment, &mut workspace, "git diff --name-only origin/main app/edited"), "app/edited");
    }
}
