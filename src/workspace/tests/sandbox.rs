//! Mount lists, and the private git directory. Git is pointed at it here as a container's mounts would.

use super::*;
use crate::sandbox::fencing;

fn mounts(environment: &Environment, fences: &Fences) -> String {
    let (scratch, root) = (environment.host.home.join("listed"), environment.host.cwd.to_str().unwrap());
    let show = |mount: &crate::sandbox::Mount| {
        let kind = if mount.source == mount.target { "" } else { "*" };
        format!(
            "{}{kind}:{}",
            mount.target.to_str().unwrap().replace(root, "."),
            if mount.read_only { "ro" } else { "rw" }
        )
    };
    fencing::mounts(fences, &scratch, true).unwrap().iter().map(show).collect::<Vec<_>>().join(" ")
}

/// Runs a script against a fresh private directory of the project's repository.
pub(super) fn inside(environment: &Environment, workspace: &mut Workspace, script: &str) -> String {
    let scratch = tempfile::tempdir().unwrap();
    let mounts = fencing::mounts(&workspace.fences(), scratch.path(), true).unwrap();
    workspace.fill(scratch.path()).unwrap();
    let git_dir = scratch.path().join("git-0");
    let alternates = git_dir.join("objects/info/alternates");
    let source =
        |target: &str| mounts.iter().find(|mount| mount.target == Path::new(target) && mount.read_only).unwrap();
    let sources: String = fs::read_to_string(&alternates)
        .unwrap()
        .lines()
        .map(|line| format!("{}\n", source(line).source.display()))
        .collect();
    fs::write(alternates, sources).unwrap();
    assert_eq!(environment.sh_with("find \"$DIR\" -type f -links +1", &[("DIR", scratch.path())]), "");
    let top = PathBuf::from(environment.sh("git rev-parse --show-toplevel"));
    environment.sh_with(script, &[("GIT_DIR", &git_dir), ("GIT_WORK_TREE", &top), ("HOME", scratch.path())])
}

#[test]
fn fences_list_what_exists_and_pin_the_folders_above() {
    let files = [
        (".gitignore", ".env*\nconf/\n"),
        (".env", "k"),
        (".env.test", "k"),
        ("conf/.env", "k"),
        ("a/exam/1", "s"),
        ("t/u/v/x", "x"),
        ("real.yml", ""),
        ("s/a.snap", ""),
    ];
    let environment = Environment::repo(&files);
    environment.sh("ln -s real.yml wgm.yml; ln -s ~ out; ln -s ~/.gitconfig .env.link; git init -q n; git init -q a");
    let settings = |options: &mut Options| {
        options.holdouts = Some(path("a/exam"));
        options.protected = vec![path("wgm.yml"), path("missing"), path("out/.gitconfig")];
        options.protected_globs = vec!["t/*/v/**".into(), "**/*.snap".into()];
        options.reveal = vec!["*.test".into()];
    };
    let mut workspace = environment.open(settings);
    let fences = workspace.fences();
    assert_eq!(
        mounts(&environment, &fences),
        "/etc/gitconfig*:ro .:rw ./.env*:ro ./.git*:rw ./.git/borrowed*:ro ./a:rw ./a/.git*:ro ./a/exam*:ro ./conf:rw ./conf/.env*:ro \
         ./n:rw ./n/.git:ro ./n/.git/config*:ro ./real.yml:ro ./s:rw ./s/a.snap:ro ./t:rw ./t/u:rw ./t/u/v:ro"
    );
    environment.sh("rm .gitignore; touch new");
    turn(&mut workspace);
    assert_eq!(workspace.fences(), fences);
    workspace.close().unwrap();
    let next = environment.open(|options| {
        settings(options);
        options.run = "next".into();
    });
    assert_eq!(names(next.fences().hidden()), ".env a/.git a/exam conf/.env n/.git/config");
}

#[test]
fn git_works_inside_for_every_kind_of_repository_and_the_real_one_is_untouched() {
    const WITHHELD: &str = "The project at HEAD, without its history";
    const AHEAD_OF_ORIGIN: &str =
        "The project at HEAD, without its history The names of the files in another commit, without its history";
    let kinds = [
        ("git clone -q ~/up .", ".", "two one"),
        ("git clone -q ~/up .", "app", WITHHELD),
        ("git clone -q --depth 1 \"file://$HOME/up\" .", ".", "two"),
        ("git clone -q --shared ~/up .", ".", "two one"),
        ("git -C ~/up worktree add -q --detach \"$PWD\"", ".", "two one"),
        ("git clone -q ~/up .; git submodule -q add ~/up lib; git commit -qm three", "app", AHEAD_OF_ORIGIN),
        ("git init -q", ".", ""),
    ];
    for (kind, folder, history) in kinds {
        let mut environment = Environment::plain(&[]);
        environment.sh("git init -q ~/up; cd ~/up; mkdir app; touch top app/a; git add -A; git commit -qm one; git commit -qm two --allow-empty");
        environment.sh(&format!("{kind}; git config credential.helper store"));
        environment.enter(folder);
        let mut workspace = environment.open(|_| {});
        let real = environment.sh("git for-each-ref; git count-objects");
        let script = "git status --porcelain .; git diff; git remote; git config credential.helper || true; \
                      echo 1 > new; git add new; git commit -qm mine; git log --format=%s | xargs; rm new";
        for _ in 0..2 {
            assert_eq!(inside(&environment, &mut workspace, script), format!("mine {history}").trim(), "{kind}");
        }
        assert_eq!(environment.sh("git for-each-ref; git count-objects"), real);
    }
}

#[test]
fn a_submodule_gets_a_private_directory_and_stays_out_of_commits() {
    let environment = Environment::repo(&[]);
    environment.sh("git init -q ~/up; cd ~/up; touch a; git add a; git commit -qm one; cd -; git submodule -q add ~/up lib; git commit -qm lib");
    let mut workspace = environment.committing();
    assert_eq!(
        mounts(&environment, &workspace.fences()),
        "/etc/gitconfig*:ro .:rw ./.git*:rw ./.git/borrowed*:ro ./.git/modules/lib*:rw ./.git/modules/lib/borrowed*:ro ./lib:rw ./lib/.git:ro"
    );
    environment.sh("echo 2 > lib/a; touch b");
    assert!(
        matches!(environment.commit(&mut workspace, 1, "b\nlib/a"), Commit::Made { left, .. } if names(&left) == "lib/a")
    );
}

#[test]
fn what_a_submodule_tracks_is_seen_whatever_its_parent_ignores() {
    let environment = Environment::repo(&[(".gitignore", "build/\n")]);
    environment.sh("git init -q ~/up; cd ~/up; mkdir build; touch build/a; git add -A; git commit -qm one; cd -
         git submodule -q add ~/up lib; git commit -qm lib");
    let mut workspace = environment.open(|_| {});
    environment.write("lib/build/a", "2");
    assert_eq!(summary(&turn(&mut workspace).changes), "~lib/build/a");
}

#[test]
fn a_hidden_env_file_that_was_once_staged_is_in_no_object_that_the_sandbox_has() {
    for (past, commits) in [("git add -f .env; git reset -q", "1"), ("cp .env.example .env", "2"), ("true", "2")] {
        let environment =
            Environment::repo(&[(".gitignore", ".env\n"), (".env", "KEY=canary\n"), (".env.example", "KEY=\n")]);
        environment.sh(&format!("git commit -qm second --allow-empty; {past}"));
        let mut workspace = environment.open(|_| {});
        assert!(
            !inside(&environment, &mut workspace, "git cat-file --batch-all-objects --batch").contains("canary"),
            "{past}"
        );
        assert_eq!(inside(&environment, &mut workspace, "git rev-list --count HEAD"), commits, "{past}");
    }
}

#[test]
fn the_sandboxs_index_has_its_checksum() {
    let environment = Environment::repo(&[("a", "1")]);
    let tail = inside(
        &environment,
        &mut environment.open(|_| {}),
        "tail -c 20 \"$(git rev-parse --git-path index)\" | tr -d '\\0' | wc -c",
    );
    assert_ne!(tail.trim(), "0");
}

#[test]
fn holdouts_are_in_no_object_that_the_sandbox_has() {
    let cases = [
        ("git add -f exam; git commit -qm exam", true),
        (
            "git add -f exam; git commit -qm exam; git rm -rq --cached exam; git commit -qm gone; echo more >> exam/1",
            true,
        ),
        ("git add -f exam; git reset -q", true),
        ("true", false),
    ];
    for (past, is_in_git) in cases {
        let environment = Environment::repo(&[(".gitignore", "exam\n"), ("exam/1", "canary\n"), ("a", "1")]);
        environment.sh(past);
        let everything = "git cat-file --batch-all-objects --batch";
        assert_eq!(environment.sh(everything).contains("canary"), is_in_git);
        let mut workspace = environment.open(|options| (options.holdouts, options.commit) = (Some(path("exam")), true));
        let fences = workspace.fences();
        for iteration in 1..3 {
            environment.write("a", &format!("turn {iteration}"));
            environment.commit(&mut workspace, iteration, "a");
            assert!(!inside(&environment, &mut workspace, everything).contains("canary"), "{past}");
            let seen = inside(
                &environment,
                &mut workspace,
                "git fsck --no-dangling; git status --porcelain; git rev-list --count HEAD; git show HEAD:a",
            );
            assert_eq!(seen, format!("{}\nturn {iteration}", if is_in_git { 1 } else { iteration + 1 }), "{past}");
        }
        assert_eq!(workspace.fences(), fences);

        environment.write("exam/1", "the operator's new canary");
        let Turn { before, after, .. } = workspace.observe(Author::Agent, Some(&fences)).unwrap();
        let mut patch = Vec::new();
        workspace.snapshots().diff(before, after, DiffFormat::Patch, 9999, &mut patch).unwrap();
        assert!(before != after && patch.is_empty());
    }
}

#[test]
fn the_synthetic_commit_stays_whole_when_it_is_packed_anew() {
    let environment = Environment::repo(&[("exam/1", "canary"), ("old/a", "kept"), ("a", "canary")]);
    environment.sh("git tag v1; echo 0 > a; git commit -qam second");
    let mut workspace = environment.open(|options| (options.holdouts, options.commit) = (Some(path("exam")), true));
    let scratch = environment.host.home.join("scratch");
    fencing::mounts(&workspace.fences(), &scratch, true).unwrap();
    for iteration in 1..=34 {
        environment.write("a", &iteration.to_string());
        environment.commit(&mut workspace, iteration, "a");
        workspace.fill(&scratch).unwrap();
    }
    let script =
        "git fsck --no-dangling; git show v1:old/a HEAD:old/a HEAD:a; git cat-file --batch-all-objects --batch";
    let seen = inside(&environment, &mut workspace, script);
    assert!(seen.starts_with("keptkept34") && !seen.contains("canary"), "{seen}");
}
