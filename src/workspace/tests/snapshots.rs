use super::*;

#[test]
fn changes_diffs_and_old_files_outside_git() {
    let environment = Environment::plain(&[("a", "one\n"), ("dir/b", "b\n"), ("run", "x\n")]);
    let mut workspace = environment.open(|_| {});
    environment.sh("echo two > a; rm -r dir; echo f > dir; chmod +x run; ln -s a link; mkdir empty");
    let Turn { before, after, changes, .. } = turn(&mut workspace);
    assert_eq!(summary(&changes), "~a +dir -dir/b +link ~run");
    let snapshots = workspace.snapshots();
    assert_eq!(snapshots.changes(before, after).unwrap(), changes);
    assert_eq!(snapshots.read(before, &path("a"), 99).unwrap().unwrap(), b"one\n");
    assert_eq!(snapshots.read(after, &path("dir/b"), 99).unwrap(), None);
    let diff = |format, limit| {
        let mut text = Vec::new();
        (snapshots.diff(before, after, format, limit, &mut text).unwrap(), String::from_utf8(text).unwrap())
    };
    assert!(matches!(diff(DiffFormat::Patch, 9999), (true, text) if text.contains("-one\n+two\n")));
    assert!(diff(DiffFormat::Stat, 9999).1.contains("5 files changed"));
    assert_eq!(diff(DiffFormat::Patch, 10), (false, "diff --git".into()));
    assert_eq!(turn(&mut workspace).after, after);
}

#[test]
fn a_change_that_keeps_size_and_mtime_is_seen() {
    let environment = Environment::plain(&[("a", "0")]);
    let mut workspace = environment.open(|_| {});
    let modified = fs::metadata(environment.at("a")).unwrap().modified().unwrap();
    for round in 1..10 {
        // Every other round lets the file settle into the cache; the rest write within one tick of the clock.
        if round % 2 == 0 {
            std::thread::sleep(std::time::Duration::from_millis(40));
            assert!(turn(&mut workspace).changes.is_empty());
        }
        environment.write("a", &round.to_string());
        fs::File::options().write(true).open(environment.at("a")).unwrap().set_modified(modified).unwrap();
        assert_eq!(summary(&turn(&mut workspace).changes), "~a");
    }
}

#[test]
fn undo_brings_back_everything_and_can_be_undone() {
    let environment = Environment::repo(&[
        (".gitignore", "*.db\n.env\ndata/\n"),
        (".gitattributes", "* text\n"),
        ("src/a", "crlf\r\n"),
        ("app.db", "rows"),
        (".env", "KEY=1"),
        ("data/x/y", "y"),
    ]);
    environment.sh(
        "echo u > untracked; echo p > private; chmod 600 .env private; mkdir empty; ln -s /etc/passwd link; git gc -q",
    );
    environment.sh("git init -q nested; echo n > nested/file; head -c 300000 /dev/urandom > big; chmod +x big");
    let original = environment.listing();
    let mut workspace = environment.open(|options| options.sandboxed = false);
    environment.sh("rm -rf .[a-z]* *; echo junk > junk");
    let before = turn(&mut workspace).before;
    workspace.close().unwrap();
    let discarded = environment.undo(before).discarded;
    assert_eq!(environment.listing(), original);
    environment.undo(discarded);
    assert_eq!((environment.read("junk").as_str(), environment.at("src").exists()), ("junk\n", false));
}

#[test]
fn undo_changes_neither_head_nor_the_index() {
    let environment = Environment::repo(&[("a", "1")]);
    let mut workspace = environment.committing();
    environment.write("a", "2");
    environment.commit(&mut workspace, 1, "a");
    let start = workspace.start();
    workspace.close().unwrap();
    let git_state = || environment.sh("git rev-parse HEAD; cksum .git/index");
    let before = git_state();
    assert_eq!(summary(&environment.undo(start).changes), "~a");
    assert_eq!((git_state(), environment.read("a")), (before, "1".into()));
}

#[test]
fn an_overwritten_ignored_file_comes_back_only_from_its_own_moment() {
    let environment = Environment::repo(&[(".gitignore", "*.db\n"), ("app.db", "old")]);
    let mut workspace = environment.open(|_| {});
    environment.sh("printf new > app.db; touch a");
    let Turn { before, after, .. } = turn(&mut workspace);
    environment.undo(after);
    assert_eq!(environment.read("app.db"), "new");
    let discarded = environment.undo(before).discarded;
    assert_eq!(environment.read("app.db"), "old");
    environment.undo(discarded);
    assert_eq!(environment.read("app.db"), "new");
}

#[test]
fn editing_an_ignore_file_hides_and_exposes_nothing_even_after_a_crash() {
    let environment = Environment::repo(&[
        (".gitignore", "\u{feff}secret*\r\n.wgm/\r\n"),
        ("src/a", "1"),
        ("secret", "s"),
        (".wgm/PLAN.md", "p"),
    ]);
    environment.write("loose", "1");
    let settings = |options: &mut Options| {
        options.plan = Some(path(".wgm/PLAN.md"));
        options.protected_globs = vec!["**/conftest.py".into()];
    };
    let mut workspace = environment.open(settings);
    environment.write(".gitignore", "src/\nloose\nout/\n");
    assert_eq!(summary(&turn(&mut workspace).changes), "~.gitignore");
    drop(workspace);
    let mut workspace = environment.open(settings);
    environment.sh(
        "mkdir out; for f in src/a loose secret secret2 .wgm/PLAN.md out/new out/conftest.py; do echo 2 > $f; done",
    );
    let turn = turn(&mut workspace);
    assert_eq!(summary(&turn.changes), "~.wgm/PLAN.md ~loose ~src/a");
    assert_eq!(summary(&turn.tampered), "+out/conftest.py");
}

#[test]
fn a_revert_deletes_nothing_that_was_there_before_the_turn() {
    let environment = Environment::plain(&[("a", "1")]);
    let mut workspace = environment.open(|_| {});
    environment.sh("echo 'cache/' > .gitignore; mkdir cache empty; echo c > cache/c");
    turn(&mut workspace);
    environment.sh("rm .gitignore; echo n > empty/new; rm a; mkfifo a");
    let turn = turn(&mut workspace);
    assert_eq!(summary(&turn.changes), "-.gitignore -a +cache/c +empty/new");
    let restored = workspace.restore(turn.before, None).unwrap();
    assert_eq!(summary(&restored.changes), "+.gitignore +a -empty/new");
    assert_eq!(names(restored.set_aside.iter().map(|moved| &moved.from)), "a");
    assert!(environment.at("cache/c").exists() && environment.at("empty").exists());
}

#[test]
fn one_path_can_be_restored_alone() {
    let environment = Environment::plain(&[("docs/PLAN.md", "plan"), ("a", "1")]);
    let mut workspace = environment.open(|_| {});
    environment.sh("rm -r docs; ln -s ~ docs; echo 2 > a");
    let before = turn(&mut workspace).before;
    workspace.restore(before, Some(&[path("docs/PLAN.md")])).unwrap();
    assert_eq!((environment.read("docs/PLAN.md"), environment.read("a")), ("plan".into(), "2\n".into()));
    assert!(!environment.host.home.join("PLAN.md").exists());
}

#[test]
fn large_files_are_named_and_build_folders_left_out() {
    let environment = Environment::repo(&[(".gitignore", "*.bin\ndist/\n"), ("dist/x", "x")]);
    for (name, size) in [("model.bin", 11 << 20), ("huge", 2 << 30)] {
        fs::File::create(environment.at(name)).unwrap().set_len(size).unwrap();
    }
    let (mut workspace, opened) = environment.try_open(|_| {}).unwrap();
    assert_eq!(names(&opened.unsaved), "huge model.bin");
    environment.sh("rm -r dist; mkdir node_modules; touch node_modules/x");
    assert!(turn(&mut workspace).changes.is_empty());
    assert!(workspace.restore(workspace.start(), None).unwrap().changes.is_empty());
}

#[test]
fn runner_files_are_in_neither_snapshots_nor_git_status() {
    let mut environment = Environment::repo(&[("my app/a", "1")]);
    environment.enter("my app");
    let mut workspace = environment.open(|options| options.runner_files = vec![path("logs/[run].tsv")]);
    for name in ["STOP", ".wgm/STOP", ".wgm/probe-1", ".wgm/scores.md", ".wgm/metrics.tsv", "logs/[run].tsv"] {
        environment.write(name, "x");
    }
    assert!(turn(&mut workspace).changes.is_empty());
    environment.write(".wgm/manifest-1", "x");
    assert_eq!(environment.sh("git status --porcelain"), "");
    environment.undo(workspace.start());
    assert_eq!(environment.read("logs/[run].tsv"), "x");
}

#[test]
fn the_users_objects_are_linked_and_outlive_their_repository() {
    let environment = Environment::plain(&[]);
    environment.sh("for i in $(seq 400); do echo $i > f$i; done; git init -q; git add -A; git commit -qm a; git gc -q; echo l > loose; git add loose");
    let workspace = environment.open(|_| {});
    let unshared = environment
        .sh_with("find \"$STORE\"/snapshots.git/objects -type f -links 1 | wc -l", &[("STORE", &environment.store())]);
    assert_eq!(unshared.trim(), "4", "the tree, the record, the rules and the list of ignored files");
    let original = environment.listing();
    environment.sh("rm -rf .git *");
    environment.undo(workspace.start());
    assert_eq!(environment.listing(), original);
}

#[test]
fn a_full_store_drops_its_oldest_snapshots_and_says_so() {
    let environment = Environment::repo(&[("a", "start")]);
    let mut workspace = environment.open(|options| options.store_limit = 100_000);
    let ids: Vec<_> = (0..30)
        .map(|_| {
            environment.sh("head -c 20000 /dev/urandom > a");
            turn(&mut workspace).after
        })
        .collect();
    let size = environment
        .sh_with("find \"$STORE\"/snapshots.git -type f -exec cat {} + | wc -c", &[("STORE", &environment.store())]);
    assert!(size.trim().parse::<u64>().unwrap() < 150_000, "{size}");
    let error = workspace.restore(ids[0], None).unwrap_err();
    assert!(error.to_string().ends_with("is no longer kept"), "{error}");
    workspace.restore(ids[28], None).unwrap();
    workspace.restore(workspace.start(), None).unwrap();
    assert_eq!(environment.read("a"), "start");
}

#[test]
fn a_later_run_reads_only_what_has_changed_or_has_left_the_store() {
    let environment = Environment::plain(&[]);
    (0..300).for_each(|number| environment.write(&format!("dir/{number}"), &format!("{number:03}")));
    std::thread::sleep(std::time::Duration::from_millis(40));
    let start = |run: &str| environment.open(|options| options.run = run.into());
    let memo = || std::os::unix::fs::MetadataExt::ino(&fs::metadata(environment.store().join("stamps")).unwrap());
    let (first, written) = (start("1").start(), memo());

    environment.sh("touch -r dir/7 ../then; printf new > dir/7; touch -r ../then dir/7");
    let second = start("2");
    assert_eq!(summary(&second.snapshots().changes(first, second.start()).unwrap()), "~dir/7");
    assert_eq!(memo(), written);
    drop(second);

    fs::remove_dir_all(environment.store().join("snapshots.git")).unwrap();
    fs::remove_file(environment.store().join("run.json")).unwrap();
    let third = start("3");
    assert_eq!(third.snapshots().read(third.start(), &path("dir/8"), 9).unwrap().unwrap(), b"008");
}

#[test]
fn a_private_folder_comes_back_private() {
    let environment =
        Environment::plain(&[("keys/deep/id", "key"), ("open/a", "a"), (".gitignore", "vault"), ("vault/a/b", "b")]);
    environment.sh("chmod -R go-rwx keys; chmod 700 vault");
    let original = environment.listing();
    let workspace = environment.open(|_| {});
    environment.sh("rm -r keys open vault");
    environment.undo(workspace.start());
    assert_eq!(environment.listing(), original);
}

#[test]
fn an_object_that_a_power_cut_emptied_is_not_taken_for_the_file() {
    let environment = Environment::repo(&[("a", "content")]);
    environment.sh("object=.git/objects/$(git hash-object a | sed 's|..|&/|'); rm -f $object; touch $object");
    let workspace = environment.open(|_| {});
    environment.write("a", "spoilt");
    environment.undo(workspace.start());
    assert_eq!(environment.read("a"), "content");
}

#[test]
fn a_state_file_past_the_limit_is_refused() {
    let environment = Environment::plain(&[]);
    drop(environment.open(|_| {}));
    fs::File::create(environment.store().join("run.json")).unwrap().set_len(2 << 30).unwrap();
    let error = environment.try_open(|_| {}).err().unwrap();
    assert!(error.to_string().ends_with("run.json: it is larger than 1024 MiB"), "{error}");
}
