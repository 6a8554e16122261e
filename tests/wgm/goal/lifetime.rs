//! `sandbox.lifetime: run`.

use rustix::process::{Pid, Signal, test_kill_process};

use super::*;
use crate::harness::{CLAIM, CLOSE_TASKS, KEY, Model, PROGRESS, each_engine, wait_until};

const LASTING: &str = "sandbox: {lifetime: run}\n";
/// Keeps the agent's stdout open, and writes to it.
const TICKER: &str = "(while :; do echo tick; echo x >> ticks; sleep 0.01; done) & echo $! > job";
const AWAIT_TICK: &str = "n=$(cat ticks | wc -l); until [ $(cat ticks | wc -l) -gt $((n + 1)) ]; do sleep 0.01; done";

/// The lasting container is then between turns, and its jobs are running.
fn wait_for_second_plan(machine: &Machine) {
    let events = || machine.sh(&format!("cat {}/projects/*/runs/* || true", machine.state().display()));
    wait_until("the second plan phase", || events().contains(r#""attempt_started","iteration":2"#));
}

#[test]
fn jobs_and_the_home_last_while_gates_get_a_clean_container_and_a_project_at_rest() {
    each_engine(|machine| {
        let gate = "test ! -e ~/kept && cp ticks /tmp/t && sleep 0.1 && cmp ticks /tmp/t";
        machine.write("wgm.yml", format!("{LASTING}gates: ['{gate}']"));
        let script = format!("if [ $WGM_ITER = 1 ]; then touch ~/kept; {TICKER}; fi; {AWAIT_TICK}; test -e ~/kept");
        machine.run("build 2", &script).ends("max-iterations", 0).never_says("replaced");
        assert_eq!((machine.ledger("result"), machine.containers().len()), (vec!["ok".to_owned(); 2], 0));
    });
}

#[test]
fn a_goals_jobs_are_listed_outlive_the_plan_phase_and_end_with_the_run() {
    each_place(|machine| {
        let work = format!(r#"if [ $WGM_ITER = 1 ]; then {TICKER}; fi; {AWAIT_TICK}; echo "$1" > prompt"#);
        machine.run(&format!("{RUN} 2"), &agent("sleep 0.1", &work)).ends("max-iterations", 0).never_says("restored");
        let job = machine.read("g/workspace/job");
        assert!(machine.read("g/workspace/prompt").contains(&format!("\n{} bash", job.trim())));
        let job = Pid::from_raw(job.trim().parse().unwrap()).unwrap();
        wait_until("its end", || {
            machine.engine.map_or_else(|| test_kill_process(job).is_err(), |_| machine.runs_nothing())
        });
    });
}

#[test]
fn no_output_is_lost_and_a_job_that_floods_it_holds_nothing_up() {
    let machine = Machine::host().with("wgm.yml", LASTING);
    let script = "if [ $WGM_ITER = 1 ]; then yes >&2 & echo $! > job; fi; kill -0 $(cat job) && seq 200000 | tr '\n' ,";
    let ran = machine.run("build 2", script);
    assert_eq!((ran.code, ran.stdout.matches(",199999,200000,").count()), (0, 2));
}

#[test]
fn a_signal_or_kill_9_leaves_no_job_running() {
    let machine = goal(first_engine());
    for signal in [Signal::INT, Signal::KILL] {
        machine.sh("rm -f g/workspace/ticks g/workspace/w");
        // The job is suspended, and its container idle, while the gate runs.
        machine.write("g/wgm.yml", "gates: ['touch w; sleep 600']");
        let running = machine.start(&format!("{RUN} --no-plan"), &format!("trap '' INT TERM; {TICKER}"));
        machine.wait_for_file("g/workspace/w");
        running.signal(signal);
        assert_eq!(running.wait().code, if signal == Signal::INT { 130 } else { -9 });
        wait_until("the containers to stop", || machine.runs_nothing());
    }
}

#[test]
fn a_container_that_dies_is_replaced_in_a_turn_and_between_turns() {
    let machine = goal(first_engine());
    machine.write("g/wgm.yml", format!("gates: ['test $WGM_ITER != 1 || {{ {}; }}']", wait_at("b")));
    let work = "ls ~/kept >> seen 2> /dev/null; touch ~/kept; test -e once || { touch once a; sleep 600; }";
    let running = machine.start(&format!("{RUN} 3 --no-plan"), &agent("", work));
    let kill_the_agents = || {
        let has_desk = |container: &serde_json::Value| container["Mounts"].to_string().contains("goal/working");
        let container = machine.containers().into_iter().find(|it| has_desk(it) && it["State"] == "running").unwrap();
        let url = format!("http://engine/containers/{}/kill", container["Id"].as_str().unwrap());
        let arguments = ["-sS", "-X", "POST", "--unix-socket", machine.engine.unwrap().socket(), &url];
        assert!(std::process::Command::new("curl").args(arguments).status().unwrap().success());
    };
    at(&machine, "a", kill_the_agents);
    at(&machine, "b", kill_the_agents);
    running.wait().ends("max-iterations", 0).says("starts again in a new container").says("container is replaced");
    assert_eq!(machine.read("g/workspace/seen"), "/home/wgm/kept\n");
}

#[test]
fn a_job_cannot_slip_in_a_protected_file_between_turns() {
    let machine = goal(first_engine());
    let job = "(until test -e go; do sleep 0.01; done; echo 'gates: [true]' > wgm.yml; touch planted) > /dev/null &";
    let plan = "if [ $WGM_ITER = 2 ]; then until test -e planted; do sleep 0.01; done; fi";
    let running = machine.start(&format!("{RUN} 2"), &agent(plan, job));
    wait_for_second_plan(&machine);
    machine.write("g/workspace/go", "");
    running.wait().ends("max-iterations", 1).says("restored: wgm.yml");
    assert!(!machine.exists("g/workspace/wgm.yml"));
}

#[test]
fn a_hidden_file_that_is_replaced_between_turns_ends_the_jobs() {
    let machine = goal(first_engine()).with("g/workspace/.env", "KEY=old");
    let plan = "if [ $WGM_ITER = 2 ]; then until test -e go; do sleep 0.01; done; fi";
    let work = "if [ $WGM_ITER = 1 ]; then touch ~/kept; sleep 600 & else cat .env > seen; ls ~/kept >> seen; fi";
    let running = machine.start(&format!("{RUN} 2"), &agent(plan, work));
    wait_for_second_plan(&machine);
    machine.sh("sed -i s/old/canary/ g/workspace/.env; touch g/workspace/go");
    running.wait().ends("max-iterations", 0).says(".env was replaced on the host");
    assert_eq!(machine.read("g/workspace/seen"), "");
}

#[test]
fn between_turns_a_job_cannot_reach_the_model() {
    let model = Model::working("");
    let machine = goal(first_engine()).with_var("ANTHROPIC_API_KEY", KEY).with_var("ANTHROPIC_BASE_URL", &model.url);
    let machine = machine.cut_off_by(&model);
    let call = r#"curl -s -o /dev/null -w '%{http_code} ' -H "x-api-key: $ANTHROPIC_API_KEY" -d {} $ANTHROPIC_BASE_URL/v1/messages >> codes"#;
    let job = format!("(until test -e go; do sleep 0.01; done; {call}; touch called) > /dev/null &");
    let plan = "if [ $WGM_ITER = 2 ]; then until test -e called; do sleep 0.01; done; fi";
    let running =
        machine.start(&format!("{RUN} 2"), &agent(plan, &format!("{call}; test $WGM_ITER = 2 || {{ {job} }}")));
    wait_for_second_plan(&machine);
    machine.write("g/workspace/go", "");
    running.wait().ends("max-iterations", 0);
    assert_eq!((machine.read("g/workspace/codes").as_str(), model.requests().len()), ("200 000 200 ", 2));
}

#[test]
fn jobs_do_not_last_where_they_could_plant_git_settings() {
    let machine = Machine::new(first_engine()).with("wgm.yml", LASTING).with_git();
    machine.sh("git config include.path ../team.gitconfig");
    let script = format!("if [ $WGM_ITER = 1 ]; then {TICKER}; else ! kill -0 $(cat job); fi && {PROGRESS}");
    machine.run("build 2", &script).ends("max-iterations", 0).says("jobs end with each turn");
}

#[test]
fn a_job_that_is_woken_cannot_earn_success() {
    // The gate stands in for a timer that wakes the job.
    let gate = "rm -f answer; kill -CONT $(cat job) && until test -e answer; do sleep 0.01; done";
    let machine = Machine::host().with("wgm.yml", format!("{LASTING}gates: ['{gate}']"));
    let script =
        format!("(while :; do : > answer; read -t 0.01 <> fifo; done) & echo $! > job; {CLOSE_TASKS}; {CLAIM}");
    machine.sh("mkfifo fifo");
    machine.run("build 1", &script).ends("max-iterations", 1).says("only while the agent's background jobs");
    machine.write("wgm.yml", format!("{LASTING}gates: [test -e answer]"));
    machine.run("build 1", &script).ends("success", 0);
}
