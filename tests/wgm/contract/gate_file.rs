//! Where the gates are listed, and how.

use crate::harness::{Machine, PROGRESS};

#[test]
fn the_file_is_the_flags_then_wgm_yml_then_under_wgm() {
    let machine = Machine::host().with("other.yml", "gates: [a, b, c]");
    machine.wgm("--dry-run").says("gates=none (0)");
    machine.write(".wgm/gates.yml", "gates: [a]");
    machine.wgm("--dry-run").says("gates=.wgm/gates.yml (1)");
    machine.write("wgm.yml", "gates: [a, b]");
    machine.wgm("--dry-run").says("gates=wgm.yml (2)");
    machine.wgm("--dry-run --gates other.yml").says("gates=other.yml (3)");
}

#[test]
fn a_scalar_is_command_text_whatever_it_looks_like() {
    for (file, code, fragment) in [
        ("gates:\n  - true\n", 0, "Project gate 1/1: true"),
        ("gates: [false]", 1, "Project gate failed"),
        ("gates: [true, 'echo $((6*7)), twice']", 0, "42, twice"),
        ("gates:\n  - 'echo \"a: b\" | tr a c'\n", 0, "c: b"),
        ("gates:\n  - 010\n", 1, "010: command not found"),
    ] {
        Machine::host().with("wgm.yml", file).run("1", PROGRESS).exits(code).says(fragment);
    }
}

#[test]
fn a_bad_file_is_exit_2_with_its_cause() {
    let machine = Machine::host();
    machine.run("--gates absent.yml", "").exits(2).says("gates file not found");
    for (file, fragment) in [
        ("gates:\n  - echo \"a: b\"\n", "'echo \"a: b\"'"),
        ("gates: []", "no executable gate"),
        ("gates:\n", "no executable gate"),
        ("# nothing\n", "must declare a gates"),
        ("checks: [true]", "must declare a gates"),
        ("gates: [true]\n\nprotcet: [a]", "protect"),
        ("gates: [true]\n\nprotcet: [a]", "wgm.yml:3"),
        ("gates: [true", "wgm.yml:1"),
    ] {
        machine.write("wgm.yml", file);
        machine.run("1", "touch ran").exits(2).says(fragment);
    }
    assert!(!machine.exists("ran"));
}
