//! What needs a Docker daemon with settings of its own.

use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Machine, wait_until};

struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        kill_process(Pid::from_child(&self.0), Signal::TERM).unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn a_docker_that_remaps_users_builds_images_and_writes_files_as_the_caller() {
    let mut machine = Machine::bare(None).with_var("WGM_DEVCONTAINER_IMAGE", "host");
    machine.sh("chmod 711 ..");
    let at = |name: &str| machine.root.join(name).display().to_string();
    let (socket, address) = (at("docker.sock"), format!("unix://{}", at("docker.sock")));
    let mut command = Command::new("dockerd");
    command.args(["--host", &address, "--data-root", &at("data"), "--exec-root", &at("exec"), "--pidfile", &at("pid")]);
    command.args([
        "--userns-remap=wgmtest",
        "--bridge=none",
        "--iptables=false",
        "--ip-forward=false",
        "--ip-masq=false",
    ]);
    let spawned = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let _daemon = Daemon(spawned.expect("this test needs the Docker that scripts/engines sets up"));
    wait_until("the daemon", || UnixStream::connect(&socket).is_ok());
    machine.vars.remove("WGM_DEVCONTAINER");
    machine.vars.insert("DOCKER_HOST".to_owned(), address);
    // It listens some time before it answers.
    wait_until("an answer", || !machine.wgm("devcontainer df").text().contains("no container engine"));

    machine.wgm("devcontainer run -- touch made").exits(0);
    assert_eq!(machine.sh("stat -c %u made"), format!("{}\n", machine.user().0));
}
