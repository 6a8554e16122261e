use super::{HANG_ONCE, RUNNER};
use crate::harness::{CLAIM, CLOSE_TASKS, Machine, PROGRESS, each_place};

fn project(machine: Machine, gate: &str) -> Machine {
    (machine.with("run-tests", RUNNER).with("tests/old.sh", "false").with("tests/kept.sh", "true"))
        .with("wgm.yml", format!("gates:\n  - {{name: tests, baseline: relative, {gate}}}\n"))
}

fn plain_project() -> Machine {
    project(Machine::host(), "run: ./run-tests")
}

#[test]
fn an_old_failure_stands_in_nobodys_way() {
    each_place(|machine| {
        let machine = project(machine, "run: ./run-tests");
        let ran = machine.run("build 1", &format!("{CLOSE_TASKS}; {CLAIM}"));
        ran.ends("success", 0).says("Baseline of `tests`: 1 failing").says("`tests`: 1 failing, none of them new");
        let checks = machine.events("gate_finished");
        assert_eq!(checks.iter().map(|check| &check["baseline"]).collect::<Vec<_>>(), [true, false]);
    });
}

#[test]
fn the_baseline_moves_only_with_an_accepted_iteration() {
    let machine = plain_project();
    let script = format!(
        r#"{PROGRESS}; printf %s "$1" > ../prompt-$WGM_ITER
        case $WGM_ITER in
        1) echo true > tests/old.sh; echo true > tests/new.sh ;;
        2) echo false > tests/old.sh ;;
        4) echo true > tests/old.sh; rm tests/new.sh ;;
        5) echo true > tests/new.sh; echo true > tests/brief.sh; echo '# no' >> wgm.yml ;;
        6) rm tests/brief.sh ;;
        esac"#
    );
    machine.run("build 6 --metrics .wgm/metrics.tsv --max-consecutive-failures 9", &script);
    assert_eq!(machine.ledger("result"), ["ok", "fail", "fail", "fail", "fail", "ok"]);
    assert!(machine.read("../prompt-4").contains("is worse than its baseline: fails: demo old"));
    assert!(machine.read("../prompt-5").contains("no longer runs: demo new"));
}

#[test]
fn the_baseline_is_taken_before_the_probe() {
    let ran = plain_project().wgm(
        r#"build 1 -- bash -c 'rm -f tests/kept.sh; echo "$WGM_CAPABILITY_PROBE_CONTENT" > "${WGM_CAPABILITY_PROBE_FILE:-x}"'"#,
    );
    ran.says("no longer runs: demo kept");
}

#[test]
fn the_baseline_and_its_moves_survive_a_kill() {
    let machine = plain_project();
    let script = format!(
        "{PROGRESS}; if [ $WGM_ITER = 1 ]; then echo true > tests/new.sh; else rm -f tests/{{new,kept}}.sh; {HANG_ONCE}; fi"
    );
    machine.kill_when_hung("build 2", &script);
    let ran = machine.run("build 2", &script);
    ran.says("Resuming").says("no longer runs: demo kept; no longer runs: demo new").never_says("Baseline of");
    machine.run("build 1 --fresh", PROGRESS).says("Baseline of").says("Iteration 1: ok");
}

#[test]
fn a_run_that_breaks_down_is_not_excused() {
    for (gate, why) in [
        ("run: './run-tests; [ $WGM_ITER = 0 ] && exit 1; kill -9 $$'", "exited with status 137"),
        ("run: './run-tests; [ $WGM_ITER = 0 ] && exit 1; sleep 600', timeout: 2s", "timed out"),
        ("run: 'echo 1 thing went wrong; exit 1'", "can read no failing test"),
    ] {
        let machine = project(Machine::host(), gate);
        machine.run("build 1", PROGRESS).says(why).says("Iteration 1: fail");
        assert_eq!(machine.events("gate_finished")[1]["broken"], true);
    }
}

#[test]
fn a_gate_that_shows_no_tests_says_so() {
    let machine = project(Machine::host(), "run: echo fine");
    machine.run("build 1", PROGRESS).says("Iteration 1: ok");
    assert!(machine.events("caveat")[0]["text"].as_str().unwrap().contains("can read no test"));
}

#[test]
fn the_runners_are_asked_for_more_and_the_users_variables_are_kept() {
    let machine = project(Machine::host(), r#"run: 'echo "<$PYTEST_ADDOPTS> <$GOFLAGS>"'"#);
    let ran = machine.with_var("GOFLAGS", "-race").with_var("PYTEST_ADDOPTS", "-n2").run("build 1", PROGRESS);
    ran.says("<-n2 -rpxXfE --verbosity=0 --maxfail=0 --continue-on-collection-errors> <-race -v>");
}

#[test]
fn only_a_junit_report_that_the_gate_wrote_counts() {
    const REPORT: &str = r#"<testsuite><testcase name="a"/><testcase name="old"><failure/></testcase></testsuite>"#;
    each_place(|machine| {
        let machine = project(machine, "run: 'sh report.sh; exit 1', junit: 'out dir/*.xml'")
            .with("out dir/pom.xml", "<project/>")
            .with("real", REPORT)
            .with("report.sh", "cp real 'out dir/a.xml'");
        let script = format!(
            r#"{PROGRESS}
            case $WGM_ITER in
            2) echo > report.sh; cp real 'out dir/a.xml' ;;
            3) echo "sed 's|\"a\"/>|\"a\"><skipped/></testcase>|' real > 'out dir/b.xml'" > report.sh ;;
            esac"#
        );
        let ran = machine.run("build 3", &script);
        ran.says("Iteration 1: ok").says("wrote no JUnit report at out dir/*.xml").says("is skipped: a");
        assert!(machine.exists("out dir/pom.xml"));
    });
}
