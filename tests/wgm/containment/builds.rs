//! The network on which a project's own Containerfile is built. The engines that tests share get no bridge, so
//! `own_podman` tries the default network.

use std::io::Write;
use std::net::TcpListener;

use crate::harness::{Running, each_engine};

#[test]
fn a_build_reaches_the_hosts_loopback_only_on_the_hosts_network() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    std::thread::spawn(move || {
        server.incoming().flatten().for_each(|mut client| drop(client.write_all(b"loopback-canary\n")));
    });
    // The step fails in any case, so that no image is left.
    let step = format!("cat < /dev/tcp/127.0.0.1/{port} || echo nothing-$0; exit 1");
    let recipe = format!("FROM docker.io/library/debian:trixie-slim\nRUN bash -c '{step}' read\n");
    each_engine(|machine| {
        let machine = machine.with("Containerfile", &recipe).with("scenarios/one.yaml", "steps: [run: 'true']");
        let build_on = |network: &str| {
            Running::start(machine.wgm_command("validate --trust").env("WGM_BUILD_NETWORK", network)).wait()
        };
        build_on("none").exits(1).says("nothing-read").never_says("loopback-canary");
        build_on("no-such-network").exits(1).says("image build").never_says("loopback-canary");
        build_on("host").exits(1).says("loopback-canary");
    });
}
