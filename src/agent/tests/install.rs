//! The choice between the host's binary and a layer, on made-up installations.

use super::*;

const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";

/// The headers of an x86-64 program that needs this loader, this library and this version of glibc.
fn elf(loader: &str, library: &str, glibc: &str) -> Vec<u8> {
    let (dynamic, strings) = (64 + 3 * 56, 64 + 3 * 56 + 48);
    let table = format!("{loader}\0{library}\0GLIBC_{glibc}\0");
    let (loader_size, size) = (loader.len() as u64 + 1, table.len() as u64);
    let mut words = vec![u64::from_le_bytes(*b"\x7fELF\x02\x01\x01\0"), 0, 62 << 16, 0, 64, 0, 0, 3];
    for (kind, offset, size) in [(1, 0, strings + size), (2, dynamic, 48), (3, strings, loader_size)] {
        words.extend([kind, offset, 0x1000 + offset, 0, size, 0, 0]);
    }
    words.extend([1, loader_size, 5, 0x1000 + strings, 10, size]);
    words.into_iter().flat_map(u64::to_le_bytes).chain(table.bytes()).collect()
}

fn portable() -> Vec<u8> {
    elf(LOADER, "libc.so.6", "2.26")
}

/// Writes a file, and puts it on `PATH` under `program`.
fn installed(program: &str, path: &str, content: impl AsRef<[u8]>) -> Machine {
    let machine = Machine::new(&[]);
    std::os::unix::fs::symlink(machine.write(path, content), machine.host.home.join("bin").join(program)).unwrap();
    machine
}

fn install(machine: &Machine, agent: &str, arch: &str) -> String {
    match machine.agent(agent).install(arch) {
        Install::Nothing => "nothing".to_owned(),
        Install::Mount { mount, path } => {
            format!("{mount} {}", path.display()).replace(machine.host.home.to_str().unwrap(), "~")
        }
        Install::Layer { recipe, .. } => recipe,
    }
}

#[test]
fn a_binary_that_can_run_there_is_mounted() {
    let machine = installed("claude", "claude/versions/2.1.3", portable());
    let expected = "~/claude/versions/2.1.3:/opt/wgm-agents/claude/bin/claude:ro /opt/wgm-agents/claude/bin";
    for agent in ["claude", "claude -p", "~/bin/claude -p"] {
        assert_eq!(install(&machine, agent, "amd64"), expected);
    }
    assert_eq!(install(&machine, "./claude -p", "amd64"), "nothing");
    assert_eq!(install(&machine, "my-agent", "amd64"), "nothing");
}

#[test]
fn any_other_gets_a_layer_at_the_hosts_version() {
    for (content, arch) in [
        (portable(), "aarch64"),
        (elf(LOADER, "libc.so.6", "2.42"), "x86_64"),
        (elf(LOADER, "libcap.so.2", "2.26"), "x86_64"),
        (elf("/lib/ld-musl-x86_64.so.1", "libc.so", "2.26"), "x86_64"),
        (portable()[..100].to_vec(), "x86_64"),
        (b"\xcf\xfa\xed\xfe, as on macOS".repeat(9), "x86_64"),
    ] {
        let machine = installed("claude", "claude/versions/2.1.3", content);
        assert!(install(&machine, "claude", arch).contains("\"@anthropic-ai/claude-code@2.1.3\""));
    }
    assert!(install(&Machine::new(&[]), "claude", "x86_64").contains("claude-code@latest"));
    assert!(install(&installed("claude", "tools/volta-shim", portable()), "claude", "x86_64").contains("@latest"));
}

#[test]
fn an_npm_launcher_leads_to_its_binary_and_codex_brings_its_folder() {
    for modules in ["node_modules", "node_modules/@openai/codex/node_modules"] {
        let machine = installed("codex", "node_modules/@openai/codex/bin/codex.js", "#!/usr/bin/env node");
        machine.write("node_modules/@openai/codex/package.json", r#"{"version": "0.177.4"}"#);
        let folder = format!("{modules}/@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl");
        machine.write(&format!("{folder}/bin/codex"), portable());
        assert!(install(&machine, "codex", "x86_64").contains("\"@openai/codex@0.177.4\""));
        machine.write(&format!("{folder}/codex-package.json"), "{}");
        let expected = format!("~/{folder}:/opt/wgm-agents/codex:ro /opt/wgm-agents/codex/bin");
        assert_eq!(install(&machine, "codex", "x86_64"), expected);
    }
}

#[test]
fn a_version_is_read_from_a_virtual_environment_and_is_never_a_command() {
    let machine = installed("aider", "venv/bin/aider", "#!/usr/bin/python3");
    machine.write("venv/lib/python3.12/site-packages/aider_chat-0.86.2.dist-info/METADATA", "");
    assert!(install(&machine, "aider", "x86_64").contains("version=\"0.86.2\""));

    let machine = installed("gemini", "node_modules/@google/gemini-cli/bundle/gemini.js", "");
    machine.write("node_modules/@google/gemini-cli/package.json", r#"{"version": "1.0$(reboot)"}"#);
    assert!(install(&machine, "gemini", "x86_64").contains("gemini-cli@latest"));
}
