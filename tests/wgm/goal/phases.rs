//! Plan, then execute, and what the host keeps of each.

use rustix::process::Signal;

use super::*;

#[test]
fn each_iteration_plans_executes_and_commits() {
    each_place(|machine| {
        let work = r#"echo "$1" > prompt-$WGM_GOAL_ITER; echo "Dug hole $WGM_GOAL_ITER""#;
        let ran = machine.run(&format!("{RUN} --max-iters 2"), &agent("", work));
        ran.ends("max-iterations", 0).never_says("replaced").never_says("uncommitted").never_says("lacks");
        assert!(machine.read("g/.ralph/plans/000001.md").starts_with("# Plan: iteration 1\n"));
        assert_eq!(machine.read("g/.ralph/plans/000002.md"), machine.read("g/PLAN.md"));
        assert!(machine.read("g/STATE.md").contains("fact 2"));
        assert_eq!(subjects(&machine)[1..], ["Iteration 1: Dug hole 1", "Iteration 2: Dug hole 2"]);
        assert_eq!(machine.sh("git -C g/workspace status --short"), "");

        let prompt = machine.read("g/workspace/prompt-2");
        let parts = ["How this loop works", "g/workspace", "/STATE.md\n", "treasure", "fact 1", "Plan: iteration 2"];
        let places = parts.map(|part| prompt.find(part).unwrap_or_else(|| panic!("no {part} in {prompt}")));
        assert!(places.is_sorted() && prompt.contains("# Phase: execute, iteration 2"), "{prompt}");
    });
}

#[test]
fn in_the_sandbox_the_plan_phase_can_write_only_the_plan() {
    let machine = goal(first_engine());
    let attempts = "for f in new .gitignore ../STATE.md ../GOAL.md; do echo x >> $f && echo WROTE $f >&2; done";
    let plan = format!("{attempts}; rm ../STATE.md; echo '# Written to the file' > ../PLAN.md");
    let work = "echo x >> ../GOAL.md && echo WROTE; mv ../GOAL.md ../old && echo WROTE; touch done ../notes";
    machine
        .run(&format!("{RUN} 1"), &agent(&plan, work))
        .ends("max-iterations", 0)
        .never_says("WROTE")
        .says("working/notes");
    assert_eq!(machine.read("g/.ralph/plans/000001.md"), "# Written to the file\n");
    assert_eq!(machine.read("g/GOAL.md"), "Find the treasure.\n");
    assert!(machine.exists("g/workspace/done") && !machine.exists("g/workspace/new"));
}

#[test]
fn on_the_host_what_a_phase_may_not_change_is_undone_and_fails_the_iteration() {
    for (plan, execute, why) in [
        ("touch new", "", "restored: new"),
        ("echo x >> $WGM_STATE_FILE", "", "plan phase may not change STATE.md"),
        ("", "echo x >> $WGM_GOAL_FILE", "execute phase may not change GOAL.md"),
    ] {
        let machine = goal(None);
        machine.run(&format!("{RUN} 1"), &agent(plan, execute)).ends("max-iterations", 1).says(why);
        assert!(!machine.exists("g/workspace/new") && !machine.read("g/STATE.md").contains("x\n"));
        assert_eq!(machine.read("g/GOAL.md"), "Find the treasure.\n");
    }
}

#[test]
fn the_agent_cannot_arm_the_workspaces_git() {
    let machine = goal(first_engine());
    let hook = "mkdir -p .git/hooks; for h in pre-commit post-commit reference-transaction; do
        printf '#!/bin/sh\\ntouch ../canary\\n' > .git/hooks/$h; chmod +x .git/hooks/$h; done";
    let work = format!(
        "git log --oneline | wc -l >> seen; git add -A; git commit -qm mine; {hook}
        git config core.fsmonitor 'touch ../canary'; echo Worked"
    );
    machine.run(&format!("{RUN} 2 --no-plan"), &agent("", &work)).ends("max-iterations", 0);
    machine.sh("cd g/workspace; git status; git commit -qm later --allow-empty");
    assert_eq!(subjects(&machine)[1..3], ["Iteration 1: Worked", "Iteration 2: Worked"]);
    assert_eq!((machine.read("g/workspace/seen").as_str(), machine.exists("g/canary")), ("1\n2\n", false));
}

#[test]
fn edits_apply_while_the_loop_runs_and_none_is_lost() {
    each_place(|machine| {
        let work =
            format!(r#"test $WGM_ITER = 1 && {{ {}; }}; echo "$1" > prompt; cat $WGM_GOAL_FILE > copy"#, wait_at("w"));
        let running = machine.start(&format!("{RUN} 2"), &agent("", &work));
        at(&machine, "w", || drop(machine.sh("sed -i s/treasure/map/ g/GOAL.md; echo mine >> g/STATE.md")));
        running.wait().ends("max-iterations", 0).says("GOAL.md has changed").never_says("new container");
        assert!(machine.read("g/workspace/prompt").contains("Find the map."));
        assert_eq!(machine.read("g/workspace/copy"), "Find the map.\n");
        assert!(machine.read("g/.ralph/replaced/000001-STATE.md").ends_with("mine\n"));
    });
}

#[test]
fn the_forms_are_checked_and_the_agent_is_told() {
    let machine = goal(None);
    let script = r###"echo "$1" | grep -A3 'Put this right' >&2
        case $WGM_PHASE$WGM_ITER in
            plan1) printf '# 1\n## Steps\n' ;;
            plan2) exit 1 ;;
            execute1) echo notes > $WGM_STATE_FILE ;;
            execute2) rm $WGM_STATE_FILE ;;
        esac"###;
    let ran = machine.run(&format!("{RUN} 2 --max-retries 0"), script);
    ran.ends("max-iterations", 0).says("- PLAN.md lacks these sections: Hypothesis, Success criteria,");
    ran.says("- The title of STATE.md").says("goes on with no new plan").says("deleted or emptied");
    assert_eq!((machine.read("g/STATE.md").as_str(), machine.exists("g/.ralph/plans/000002.md")), ("notes\n", false));
}

#[test]
fn a_claim_of_done_ends_nothing_and_an_idle_agent_stalls() {
    let machine = goal(None).with("g/wgm.yml", "gates: ['true']");
    let ran = machine.run(&format!("{RUN} --no-plan --trust"), "echo done > .wgm/STOP");
    ran.ends("stalled", 1).says("left STATE.md unchanged").says("no ceiling");
    assert_eq!(machine.read("g/workspace/.wgm/metrics.tsv").lines().skip(1).count(), 3);
}

#[test]
fn a_gate_runs_in_the_workspace_and_holds_back_the_commit() {
    let machine = goal(None).with("g/wgm.yml", "gates: [test -e file-2]");
    let work = r#"touch file-$WGM_ITER; echo "$1" > prompt; echo Worked"#;
    machine.run(&format!("{RUN} 2 --trust"), &agent("", work)).ends("max-iterations", 0);
    assert!(machine.read("g/workspace/prompt").contains("Project gate failed"));
    assert_eq!(subjects(&machine)[1..], ["Iteration 2: Worked"]);
}

#[test]
fn undo_takes_the_state_back_with_the_work() {
    let mut machine = goal(None);
    machine.run(&format!("{RUN} 2"), &agent("", "touch file-$WGM_ITER")).ends("max-iterations", 0);
    machine.project.push("g");
    machine.sh("echo mine >> STATE.md");
    machine.wgm("diff").says("+fact 2");
    let undone = machine.wgm("undo");
    assert!(machine.read("STATE.md").contains("fact 1") && !machine.exists("workspace/file-2"));
    machine.wgm(undone.exits(0).stdout.trim().rsplit_once("wgm ").unwrap().1).exits(0);
    assert!(machine.read("STATE.md").ends_with("mine\n") && machine.exists("workspace/file-2"));
}

#[test]
fn after_kill_9_the_iteration_is_repeated_with_its_number_its_notes_and_its_conversation() {
    let machine = goal(None);
    let work = "echo $WGM_GOAL_ITER $WGM_CONVERSATION_ID >> seen
        if [ $WGM_ITER = 2 -a ! -e w ]; then touch w; sleep 600; fi";
    let script = agent(r#"echo "$1" | grep ^fact >&2"#, work);
    let running = machine.start(&format!("{RUN} --max-iters 2"), &script);
    machine.wait_for_file("g/workspace/w");
    running.signal(Signal::KILL);
    running.wait();
    machine.run(&format!("{RUN} --max-iters 2"), &script).ends("max-iterations", 0).says("Resuming").says("fact 2");
    let seen = machine.read("g/workspace/seen");
    let id = seen.split_whitespace().nth(1).unwrap();
    assert_eq!(seen, format!("1 {id}\n2 {id}\n2 {id}\n"));
}

#[test]
fn a_verifier_checks_the_notes_against_the_work() {
    let script = format!(r#"if [ "${{WGM_ROLE:-}}" ]; then echo "$1" >&2; exit; fi; {}"#, agent("", "touch new"));
    let ran = goal(None).run(&format!("{RUN} 1 --verify"), &script);
    ran.ends("max-iterations", 1).says("notes after it").says("fact 1");
}

#[test]
fn files_that_cannot_be_read_lose_no_edit_and_leave_no_stale_plan() {
    let machine = goal(None);
    let execute = format!(r#"head -1 "$WGM_PLAN_FILE" >> plans; [ $WGM_ITER = 2 ] || {{ {}; }}"#, wait_at("a"));
    let running = machine.start(&format!("{RUN} 2"), &agent("", &execute));
    at(&machine, "a", || {
        machine.write("g/STATE.md", "mine\0");
        machine.write("g/GOAL.md", "");
    });
    running.wait().ends("max-iterations", 0).never_says("PLAN.md was edited");
    assert_eq!(machine.read("g/.ralph/replaced/000001-STATE.md"), "mine\0");
    assert_eq!(machine.read("g/workspace/plans"), "# Plan: iteration 1\n# Plan: iteration 2\n");
}
