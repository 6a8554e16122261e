use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use super::*;
use crate::workspace::land::PendingCommit;

/// Commits one numbered file for each iteration, going on from wherever an earlier call was killed.
fn work(host: &Host, until: u64) {
    let options = Options { commit: true, store_limit: 200_000, ..Options::new(host.state_dir.join("store"), "run") };
    let mut workspace = Workspace::open(host, &options).unwrap().0;
    let project = workspace.project().clone();
    let done = (1..).take_while(|n| project.exists(&path(&format!("f{n}")))).count() as u64;
    workspace.commit(done).unwrap();
    for n in done + 1..=until {
        println!("working");
        project.write(&Workspace::manifest(n), format!("f{n}")).unwrap();
        project.write(&path(&format!("f{n}")), n.to_string()).unwrap();
        turn(&mut workspace);
        assert!(matches!(workspace.commit(n).unwrap(), Commit::Made { .. }));
    }
    workspace.close().unwrap();
}

/// The test runs itself as the process to be killed.
#[test]
fn a_kill_at_any_point_loses_and_doubles_nothing() {
    const ROOT: &str = "WGM_TEST_VICTIM_ROOT";
    if let Some(root) = std::env::var_os(ROOT) {
        return work(&Host::scratch(Path::new(&root), &[("GIT_CONFIG_NOSYSTEM", "1")]), u64::MAX);
    }
    let environment = Environment::repo(&[]);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]).env_clear();
        command.env(ROOT, environment.root.path().canonicalize().unwrap()).process_group(0).stdout(Stdio::piped());
        let mut victim = command.spawn().unwrap();
        let mut lines = BufReader::new(victim.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().ends_with("working")));
        std::thread::sleep(std::time::Duration::from_micros(random.u64(..40_000)));
        rustix::process::kill_process_group(rustix::process::Pid::from_child(&victim), rustix::process::Signal::KILL)
            .unwrap();
        assert_eq!(victim.wait().unwrap().code(), None);
    }
    work(&environment.host, 0);
    let files = environment.sh("ls").lines().count();
    let expected: Vec<_> = (1..=files).map(|n| format!("chore: wgm build iteration {n}\n\nf{n}")).collect();
    assert_eq!(environment.sh("git log --reverse --format=%s --name-only"), format!("first\n{}", expected.join("\n")));
    assert_eq!(
        environment.sh("git status --porcelain; git fsck --no-dangling; find .git -name '*.lock' -o -name 'wgm*'"),
        ""
    );
}

#[test]
fn a_commit_cut_short_is_recognised_and_finished() {
    let environment = Environment::repo(&[]);
    let mut workspace = environment.committing();
    environment.sh("touch a; mkdir .wgm; echo a > .wgm/manifest-1");
    turn(&mut workspace);
    let parent = Some(environment.sh("git rev-parse HEAD"));
    environment.sh_with("cp .git/index \"$STORE\"/run.json ~", &[("STORE", &environment.store())]);
    let made = workspace.commit(1).unwrap();
    drop(workspace);

    // Everything is put back as it was just after HEAD moved, with the locks of a git that was killed as well.
    environment
        .sh_with("cp ~/index .git; cp ~/run.json \"$STORE\"; touch .git/HEAD.lock", &[("STORE", &environment.store())]);
    environment.write(".git/index.lock", "wgm is updating the index\n");
    let (message, items) = ("chore: wgm build iteration 1".into(), vec![(path("a"), None)]);
    let landing = PendingCommit { run: "run".into(), iteration: 1, message, branch: None, parent, items };
    landing.begin(&environment.store()).unwrap();
    assert_eq!(environment.committing().commit(1).unwrap(), made);
    assert_eq!(environment.sh("git status --porcelain; find .git -name '*.lock'"), "");
}

#[test]
fn a_resumed_run_keeps_the_operators_edit_and_drops_the_agents_new_match() {
    let environment = Environment::plain(&[("wgm.yml", "1")]);
    let settings = |options: &mut Options| options.protected = vec![path("wgm.yml"), path(".wgm/gates.yml")];
    let start = environment.open(settings).start();
    environment.sh("echo 2 > wgm.yml; mkdir .wgm; touch .wgm/gates.yml work");
    let (workspace, opened) = environment.try_open(settings).unwrap();
    let turn = opened.interrupted.unwrap();
    assert_eq!((summary(&turn.changes), summary(&turn.tampered)), ("~wgm.yml +work".into(), "+.wgm/gates.yml".into()));
    assert_eq!(workspace.start(), start);
}

#[test]
fn a_resumed_run_drops_an_edit_to_a_match_that_had_no_mount() {
    let environment = Environment::plain(&[]);
    environment.sh("for n in $(seq 100 250); do echo 1 > $n.test; done");
    let settings = |options: &mut Options| options.protected_globs = vec!["*.test".to_owned()];
    let fences = environment.open(settings).fences();
    let exposed = (100..).map(|n| format!("{n}.test")).find(|name| !fences.covers(&path(name))).unwrap();
    environment.write(&exposed, "2");
    assert_eq!(
        summary(&environment.try_open(settings).unwrap().1.interrupted.unwrap().tampered),
        format!("~{exposed}")
    );
}

#[test]
fn a_resumed_run_keeps_the_operators_removal_of_a_match() {
    let environment = Environment::plain(&[("a.test", "1")]);
    let settings = |options: &mut Options| options.protected_globs = vec!["*.test".to_owned()];
    environment.open(settings);
    environment.sh("rm a.test");
    assert_eq!(summary(&environment.try_open(settings).unwrap().1.interrupted.unwrap().changes), "-a.test");
}
