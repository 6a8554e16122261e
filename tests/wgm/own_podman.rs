//! What needs an engine to itself: Podman with no socket and with empty storage, which wgm has to start.

use std::os::unix::fs::symlink;

use rustix::process::Signal;

use crate::harness::{Machine, Running, STUBBORN, dead_registry, wait_until};

const DEBIAN: &str = "docker.io/library/debian:trixie-slim";

pub fn machine() -> Machine {
    let podman = std::env::var("WGM_TEST_PODMAN").expect("these tests need the Podman that scripts/engines sets up");
    let mut machine = Machine::bare(None).with("IMPLEMENTATION_PLAN.md", crate::harness::PLAN);
    let root = machine.root.display().to_string();
    symlink(podman, machine.root.join("bin/podman")).unwrap();
    machine.write("../storage.conf", format!("[storage]\ndriver = 'overlay'\ngraphroot = '{root}/graph'\nrunroot = '{root}/run'\n[storage.options.overlay]\nskip_mount_home = 'true'\n"));
    let shared = std::fs::read_to_string(std::env::var("CONTAINERS_CONF").unwrap()).unwrap();
    machine.write("../containers.conf", format!("{shared}tmp_dir = '{root}/libpod'\nlock_type = 'file'\n"));
    // Nothing may be pulled.
    machine
        .write("../registries.conf", format!("[[registry]]\nprefix = 'docker.io'\nlocation = '{}'\n", dead_registry()));
    for socket in ["/run/podman/podman.sock", "/run/user/0/podman/podman.sock"] {
        assert!(!std::path::Path::new(socket).exists(), "wgm would use {socket}, and not this test's Podman");
    }
    machine.vars.retain(|name, _| !["CONTAINER_HOST", "WGM_DEVCONTAINER"].contains(&&**name));
    machine
        .with_var("CONTAINERS_STORAGE_CONF", &format!("{root}/storage.conf"))
        .with_var("CONTAINERS_CONF", &format!("{root}/containers.conf"))
        .with_var("CONTAINERS_REGISTRIES_CONF", &format!("{root}/registries.conf"))
        .with_var("WGM_TEST_MACHINE", &root)
}

/// How many of the Podman services that this machine's runs started are still there.
fn services(machine: &Machine) -> usize {
    let marker = format!("WGM_TEST_MACHINE={}\0", machine.root.display());
    let processes = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let read =
        |path: std::path::PathBuf| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned();
    processes
        .filter(|process| {
            read(process.join("cmdline")).contains("system\0service") && read(process.join("environ")).contains(&marker)
        })
        .count()
}

#[test]
fn the_demo_needs_no_socket_no_image_and_no_registry() {
    let machine = machine();
    machine.wgm("demo --container podman").ends("success", 0).says("podman").says("image host");
    wait_until("the service to end", || services(&machine) == 0);
    assert_eq!(machine.sh("podman ps -aq"), "");
}

#[test]
fn the_namespaces_that_podman_is_set_to_use_change_nothing() {
    let machine = machine().with_var("WGM_DEVCONTAINER_IMAGE", "host");
    let shared = "[containers]\nuserns = 'auto'\npidns = 'host'\nipcns = 'host'\nutsns = 'host'";
    machine.write("../containers.conf", machine.read("../containers.conf").replace("[containers]", shared));
    machine.wgm("devcontainer run -- sh -c 'echo $PPID > parent'").exits(0);
    assert_eq!(machine.sh("cat parent; stat -c %u parent"), format!("1\n{}\n", machine.user().0));
}

#[test]
fn the_folder_that_holds_the_services_socket_cannot_be_mounted() {
    machine().wgm("devcontainer run --devcontainer-mount /tmp:/host:ro -- true").exits(2).says("engine's socket");
}

#[test]
fn a_failed_pull_of_the_base_offers_the_host_image() {
    machine().run("build 1", "true").exits(2).says(DEBIAN).says("--devcontainer-image host");
}

#[test]
fn two_runs_build_a_missing_image_once() {
    let machine = machine().with("../other/IMPLEMENTATION_PLAN.md", "# Plan");
    // Podman's first use of its storage is not safe from two processes at once.
    machine.sh("podman images");
    let start = |folder: &str| {
        let mut command = machine.wgm_command("analyze --devcontainer-image host -- true");
        Running::start(command.current_dir(machine.root.join(folder)))
    };
    let runs = [start("project"), start("other")].map(Running::wait);
    assert_eq!(runs.iter().filter(|ran| ran.exits(0).text().contains("Building localhost/wgm-host")).count(), 1);
}

/// That is how a run leaves one when it is killed between attaching to it and starting it.
#[test]
fn a_dead_runs_container_is_swept_when_it_is_only_initialised() {
    let machine = machine().with_var("WGM_DEVCONTAINER_IMAGE", "host");
    machine.wgm("devcontainer run -- true").exits(0);
    machine.sh("mkdir ../dead; podman init $(podman create --network none -v /usr:/usr:ro \
        --label wgm.owner=$PWD/../dead localhost/wgm-host /usr/bin/true)");
    assert_ne!(machine.sh("podman ps -aq --filter status=initialized"), "");
    machine.wgm("devcontainer run -- true").exits(0);
    assert_eq!(machine.sh("podman ps -aq"), "");
}

#[test]
fn prune_takes_only_what_is_wgms_and_unused() {
    let machine = machine().with_var("WGM_DEVCONTAINER_IMAGE", "host");
    let running = machine.start("build", STUBBORN);
    machine.wait_for_file("working");
    machine.sh("podman tag localhost/wgm-host localhost/wgm-stale:1; mkdir ../empty; cd ../empty
         printf 'FROM scratch\nLABEL wgm.devcontainer=1 a=1' | podman build -q -t localhost/wgm-rust:old -f - .
         printf 'FROM scratch\nLABEL wgm.devcontainer=1 a=2' | podman build -q -t localhost/wgm-devcontainer-base -f - .
         printf 'FROM scratch\nLABEL wgm.devcontainer=1 a=3' | podman build -q -t localhost/built-on-the-base -f - .
         printf 'FROM scratch\nLABEL a=4' | podman build -q -t localhost/wgm-unlabelled -f - .
         podman untag localhost/wgm-host localhost/wgm-stale:1
         podman create --network none --name the-users localhost/built-on-the-base true");
    let images =
        || machine.sh("podman images --format '{{.Repository}}' | sort | tr '\\n' ' '").replace("localhost/", "");
    machine.wgm("devcontainer prune --dry-run").exits(0).says("wgm-rust:old");
    assert!(images().contains("wgm-rust"));
    machine.wgm("devcontainer prune").exits(0).says("Removed 0 containers");
    assert_eq!(images(), "built-on-the-base wgm-devcontainer-base wgm-host wgm-unlabelled ");

    running.signal(Signal::KILL);
    running.wait();
    wait_until("the containers and the service to end by themselves", || {
        machine.sh("podman ps -q").is_empty() && services(&machine) == 0
    });
    machine.wgm("devcontainer prune").exits(0);
    assert_eq!(machine.sh("podman ps -a --format '{{.Names}}'"), "the-users\n");
    assert_eq!(images(), "built-on-the-base wgm-devcontainer-base wgm-unlabelled ");
    machine.sh("podman rm the-users");
}

#[test]
fn an_image_that_is_deleted_under_a_run_is_built_again() {
    let machine = machine().with_var("WGM_DEVCONTAINER_IMAGE", "host");
    let running = machine.start("build 1", "[ -e working ] || { touch working; sleep 600; }");
    machine.wait_for_file("working");
    // It fails when wgm removes one of the containers first, and wgm may already be building the next image.
    let image = machine.sh("podman images -q localhost/wgm-host");
    machine.sh(&format!("podman rmi -f {0} || podman rmi -f {0} || true", image.trim()));
    running.wait().ends("max-iterations", 0).says("Resuming");
    assert_eq!(machine.ledger("result"), ["ok"]);
}

#[test]
fn a_projects_containerfile_is_built_on_a_network_of_its_own_by_default() {
    let step = "readlink /proc/self/ns/net; cat /proc/net/dev; exit 1";
    let machine =
        machine().with_var("WGM_DEVCONTAINER_IMAGE", "host").with("scenarios/one.yaml", "steps: [run: 'true']");
    machine.write("Containerfile", format!("FROM {DEBIAN}\nRUN {step}\n"));
    machine.sh(&format!("podman import -q /var/tmp/wgm-test-engines/debian.tar {DEBIAN}"));
    // Podman's bridge and firewall rules stay in this namespace, which stands for the host's.
    let script = "readlink /proc/self/ns/net > ../namespace; PATH=$PATH:/usr/sbin exec wgm validate --trust";
    let build_on = |network: &str| {
        let mut command = machine.command("/usr/bin/unshare");
        Running::start(command.args(["--net", "bash", "-c", script]).env("WGM_BUILD_NETWORK", network)).wait()
    };
    build_on("").exits(1).says("eth0").never_says(machine.read("../namespace").trim());
    build_on("host").exits(1).says(machine.read("../namespace").trim());
}
