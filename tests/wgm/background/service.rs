//! `wgm service install`. What the service then does is among the crashes.

use crate::harness::Machine;

#[test]
fn the_service_is_written_enabled_and_removed() {
    let machine = Machine::host().with_var("DOCKER_HOST", "tcp://me:Pa55word@127.0.0.1:1");
    let installed = || serde_json::from_str(&machine.wgm("service install --json").exits(0).stdout).unwrap();
    let [facts, again]: [serde_json::Value; 2] = [installed(), installed()];
    assert_eq!(facts, again);
    let file = facts["file"].as_str().unwrap();
    let text = machine.read(file);
    assert!(text.contains(&format!("{}/bin/wgm", machine.root.display())) && text.contains("PATH"), "{text}");
    assert!(!text.contains("Pa55word"));
    if cfg!(target_os = "linux") {
        assert_eq!(machine.read(machine.home.join(".config/systemd/user/default.target.wants/wgm.service")), text);
    }
    machine.wgm("service uninstall").exits(0).says("Removed");
    machine.wgm("service uninstall").exits(0).says("not installed");
    assert_eq!(machine.sh("find ../home -name 'wgm.*'"), "");
}
