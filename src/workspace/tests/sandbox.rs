//! Mount lists, and the private git directory. Git is pointed at it here as a container's mounts would.

use super::*;
use crate::sandbox::fencing;

fn mounts(site: &Site, fences: &Fences) -> String {
    let (scratch, root) = (site.host.home.join("listed"), site.host.cwd.to_str().unwrap());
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
pub(super) fn inside(site: &Site, workspace: &mut Workspace, script: &str) -> String {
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
    assert_eq!(site.sh_with("find \"$DIR\" -type f -links +1", &[("DIR", scratch.path())]), "");
    let top = PathBuf::from(site.sh("git rev-parse --show-toplevel"));
    site.sh_with(script, &[("GIT_DIR", &git_dir), ("GIT_WORK_TREE", &top), ("HOME", scratch.path())])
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
    let site = Site::repo(&files);
    site.sh("ln -s real.yml wgm.yml; ln -s ~ out; ln -s ~/.gitconfig .env.link; git init -q n; git init -q a");
    let settings = |options: &mut Options| {
        options.holdouts = Some(path("a/exam"));
        options.protected = vec![path("wgm.yml"), path("missing"), path("out/.gitconfig")];
        options.protected_globs = vec!["t/*/v/**".into(), "**/*.snap".into()];
        options.reveal = vec!["*.test".into()];
    };
    let mut workspace = site.open(settings);
    let fences = workspace.fences();
    assert_eq!(
        mounts(&site, &fences),
        "/etc/gitconfig*:ro .:rw ./.env*:ro ./.git*:rw ./.git/borrowed*:ro ./a:rw ./a/.git*:ro ./a/exam*:ro ./conf:rw ./conf/.env*:ro \
         ./n:rw ./n/.git:ro ./n/.git/config*:ro ./real.yml:ro ./s:rw ./s/a.snap:ro ./t:rw ./t/u:rw ./t/u/v:ro"
    );
    site.sh("rm .gitignore; touch new");
    turn(&mut workspace);
    assert_eq!(workspace.fences(), fences);
    workspace.close().unwrap();
    let next = site.open(|options| {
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
        let mut site = Site::plain(&[]);
        site.sh("git init -q ~/up; cd ~/up; mkdir app; touch top app/a; git add -A; git commit -qm one; git commit -qm two --allow-empty");
        site.sh(&format!("{kind}; git config credential.helper store"));
        site.enter(folder);
        let mut workspace = site.open(|_| {});
        let real = site.sh("git for-each-ref; git count-objects");
        let script = "git status --porcelain .; git diff; git remote; git config credential.helper || true; \
                      echo 1 > new; git add new; git commit -qm mine; git log --format=%s | xargs; rm new";
        for _ in 0..2 {
            assert_eq!(inside(&site, &mut workspace, script), format!("mine {history}").trim(), "{kind}");
        }
        assert_eq!(site.sh("git for-each-ref; git count-objects"), real);
    }
}

#[test]
fn a_submodule_gets_a_private_directory_and_stays_out_of_commits() {
    let site = Site::repo(&[]);
    site.sh("git init -q ~/up; cd ~/up; touch a; git add a; git commit -qm one; cd -; git submodule -q add ~/up lib; git commit -qm lib");
    let mut workspace = site.committing();
    assert_eq!(
        mounts(&site, &workspace.fences()),
        "/etc/gitconfig*:ro .:rw ./.git*:rw ./.git/borrowed*:ro ./.git/modules/lib*:rw ./.git/modules/lib/borrowed*:ro ./lib:rw ./lib/.git:ro"
    );
    site.sh("echo 2 > lib/a; touch b");
    assert!(matches!(site.commit(&mut workspace, 1, "b\nlib/a"), Commit::Made { left, .. } if names(&left) == "lib/a"));
}

#[test]
fn what_a_submodule_tracks_is_seen_whatever_its_parent_ignores() {
    let site = Site::repo(&[(".gitignore", "build/\n")]);
    site.sh("git init -q ~/up; cd ~/up; mkdir build; touch build/a; git add -A; git commit -qm one; cd -
         git submodule -q add ~/up lib; git commit -qm lib");
    let mut workspace = site.open(|_| {});
    site.write("lib/build/a", "2");
    assert_eq!(summary(&turn(&mut workspace).changes), "~lib/build/a");
}

#[test]
fn a_hidden_env_file_that_was_once_staged_is_in_no_object_that_the_sandbox_has() {
    for (past, commits) in [("git add -f .env; git reset -q", "1"), ("cp .env.example .env", "2"), ("true", "2")] {
        let site = Site::repo(&[(".gitignore", ".env\n"), (".env", "KEY=canary\n"), (".env.example", "KEY=\n")]);
        site.sh(&format!("git commit -qm second --allow-empty; {past}"));
        let mut workspace = site.open(|_| {});
        assert!(
            !inside(&site, &mut workspace, "git cat-file --batch-all-objects --batch").contains("canary"),
            "{past}"
        );
        assert_eq!(inside(&site, &mut workspace, "git rev-list --count HEAD"), commits, "{past}");
    }
}

#[test]
fn the_sandboxs_index_has_its_checksum() {
    let site = Site::repo(&[("a", "1")]);
    let tail =
        inside(&site, &mut site.open(|_| {}), "tail -c 20 \"$(git rev-parse --git-path index)\" | tr -d '\\0' | wc -c");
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
        let site = Site::repo(&[(".gitignore", "exam\n"), ("exam/1", "canary\n"), ("a", "1")]);
        site.sh(past);
        let everything = "git cat-file --batch-all-objects --batch";
        assert_eq!(site.sh(everything).contains("canary"), is_in_git);
        let mut workspace = site.open(|options| (options.holdouts, options.commit) = (Some(path("exam")), true));
        let fences = workspace.fences();
        for iteration in 1..3 {
            site.write("a", &format!("turn {iteration}"));
            site.commit(&mut workspace, iteration, "a");
            assert!(!inside(&site, &mut workspace, everything).contains("canary"), "{past}");
            let seen = inside(
                &site,
                &mut workspace,
                "git fsck --no-dangling; git status --porcelain; git rev-list --count HEAD; git show HEAD:a",
            );
            assert_eq!(seen, format!("{}\nturn {iteration}", if is_in_git { 1 } else { iteration + 1 }), "{past}");
        }
        assert_eq!(workspace.fences(), fences);

        site.write("exam/1", "the operator's new canary");
        let Turn { before, after, .. } = workspace.observe(Author::Agent, Some(&fences)).unwrap();
        let mut patch = Vec::new();
        workspace.snapshots().diff(before, after, DiffFormat::Patch, 9999, &mut patch).unwrap();
        assert!(before != after && patch.is_empty());
    }
}

#[test]
fn the_synthetic_commit_stays_whole_when_it_is_packed_anew() {
    let site = Site::repo(&[("exam/1", "canary"), ("old/a", "kept"), ("a", "canary")]);
    site.sh("git tag v1; echo 0 > a; git commit -qam second");
    let mut workspace = site.open(|options| (options.holdouts, options.commit) = (Some(path("exam")), true));
    let scratch = site.host.home.join("scratch");
    fencing::mounts(&workspace.fences(), &scratch, true).unwrap();
    for iteration in 1..=34 {
        site.write("a", &iteration.to_string());
        site.commit(&mut workspace, iteration, "a");
        workspace.fill(&scratch).unwrap();
    }
    let script =
        "git fsck --no-dangling; git show v1:old/a HEAD:old/a HEAD:a; git cat-file --batch-all-objects --batch";
    let seen = inside(&site, &mut workspace, script);
    assert!(seen.starts_with("keptkept34") && !seen.contains("canary"), "{seen}");
}
