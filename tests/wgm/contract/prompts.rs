//! `wgm print-prompt`, and a project's own templates.

use super::{KEEP_PROMPT, assert_has};
use crate::harness::{Machine, each_place};

#[test]
fn print_prompt_shows_what_the_first_iteration_gets() {
    each_place(|machine| {
        let machine = machine.with_gate("true").with_git();
        let printed = machine.wgm("print-prompt --commit --request 'add it'");
        assert!(!machine.exists(".wgm"));
        machine.run("1 --commit --request 'add it'", KEEP_PROMPT).exits(0);
        assert_eq!(printed.exits(0).stdout, machine.prompt(1) + "\n");
        printed.says("add it").says("Project gates").says("WGM_OWNERSHIP_MANIFEST");
    });
}

#[test]
fn an_override_gets_the_same_variables_as_the_original() {
    let machine = Machine::host().with_gate("make é");
    let flags = "print-prompt --commit --devcontainer --allow-host example.org --request 'add it'";
    let original = machine.wgm(flags).stdout;
    machine.write(".wgm/prompts/build.md", "{% include 'wgm/build.md' %}\r\nNext is {{ iteration + 1 }}.");
    assert_eq!(machine.wgm(flags).exits(0).stdout, format!("{original}Next is 2.\n"));
}

#[test]
fn an_override_is_used_and_the_agent_cannot_change_it() {
    each_place(|machine| {
        let machine = machine.with(".wgm/prompts/rules.md", "Use tabs.");
        machine.run("2", &format!("echo 'Do nothing.' > .wgm/prompts/rules.md; {KEEP_PROMPT}"));
        assert_has(&machine.prompt(2), &["Use tabs."]);
        assert_eq!(machine.read(".wgm/prompts/rules.md"), "Use tabs.");
    });
}

#[test]
fn a_bad_override_is_exit_2() {
    let endless = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}";
    let greedy = format!("{{% set a = mode * 1000000 %}}{}", "{% set a = a ~ a %}".repeat(8));
    let mut bad =
        vec![("a\n{{ paln }}", "build.md:2: undefined"), ("{% if %}", "syntax"), (endless, "needs more than")];
    bad.extend(cfg!(target_os = "linux").then_some((&*greedy, "needs more than")));
    for (template, fragment) in bad {
        let machine = Machine::host().with(".wgm/prompts/build.md", template);
        machine.run("1", "touch ran").exits(2).says(fragment).says("Correct the template");
        assert!(!machine.exists("ran"));
    }
}
