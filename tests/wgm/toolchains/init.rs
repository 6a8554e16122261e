//! `wgm init`.

use crate::harness::Machine;

#[test]
fn it_writes_a_file_that_needs_no_approval_and_never_overwrites() {
    let machine = Machine::host()
        .with("package.json", r#"{"scripts": {"test": "jest"}, "dependencies": {"pg": "8"}}"#)
        .with("test/a: #1.js", "");
    machine.wgm("init").exits(0).says("--protect-tests");
    let written = machine.read("wgm.yml");
    assert!(written.contains("\n  - npm run test\n") && written.contains("postgres:17"), "{written}");
    machine.wgm("build --devcontainer --dry-run").exits(0).says("gates=wgm.yml (1)").never_says("approv");

    machine.wgm("init --protect-tests").exits(1).says("already exists");
    assert_eq!(machine.read("wgm.yml"), written);
    machine.sh("rm wgm.yml; wgm init --protect-tests");
    machine.wgm("print-prompt").exits(0).says("test/a: #1.js");
}

#[test]
fn with_no_checks_it_invents_none() {
    let machine = Machine::host();
    machine.wgm("init --protect-tests").exits(0).says("found no checks");
    machine.wgm("build --dry-run").exits(0).says("gates=none (0)");
}
