//! 50 HTTP scenarios, each on a fresh service, beside a shell script that does the same.

use std::process::Command;

use crate::harness::{Machine, first_engine};
use crate::measure::{engine_cli, median, milliseconds, report};

const SCENARIOS: usize = 50;
const ROUNDS: usize = if cfg!(debug_assertions) { 1 } else { 3 };
/// Perl is in every Debian image and starts in milliseconds, so the figures are those of the two runners.
const SERVER: &str = r#"
use IO::Socket::INET;
my $server = IO::Socket::INET->new(LocalPort => $ENV{PORT}, Listen => 16, ReuseAddr => 1) or die;
while (my $client = $server->accept) {
  my (undef, $path) = split ' ', <$client>;
  while (<$client>) { last if $_ eq "\r\n" }
  print $client "HTTP/1.0 200 OK\r\n\r\n$path";
}"#;
/// The script uses the host's network. That spares it a bridge and a published port, and works on every engine.
const SCRIPT: &str = r#"
set -eu
image=$1 port=$2 count=$3
shift 3
for ((n = 0; n < count; n++)); do
  id=$("$@" run -d --network host -e PORT="$port" "$image")
  until curl -sf "127.0.0.1:$port/health" >/dev/null; do sleep 0.05; done
  [[ $(curl -sf "127.0.0.1:$port/items/$n") == "/items/$n" ]]
  "$@" rm -f "$id" >/dev/null
done"#;

pub fn run() {
    let recipe = "FROM docker.io/library/debian:trixie-slim\nCOPY server.pl /\nSTOPSIGNAL SIGKILL\nCMD [\"perl\", \"/server.pl\"]\n";
    let machine = Machine::new(first_engine()).with("server.pl", SERVER).with("Dockerfile", recipe);
    let write_scenarios = |start: &str| {
        for number in 0..SCENARIOS {
            let step = format!("{{request: {{path: /items/{number}}}, expect: {{contains: /items/{number}}}}}");
            machine.write(
                format!("scenarios/{number}.yaml"),
                format!("target: {{{start}ready: /health}}\nsteps: [{step}]"),
            );
        }
    };
    let timed = |work: &dyn Fn()| median((0..ROUNDS).map(|_| milliseconds(work))) / 1000.0;

    write_scenarios("");
    let first = machine.wgm("validate --trust");
    let built =
        first.exits(0).stderr.split_whitespace().find(|word| word.starts_with("localhost/wgm-project-")).unwrap();
    let in_image = timed(&|| {
        machine.wgm("validate --trust").exits(0).never_says("Building");
    });
    let script = timed(&|| {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let (engine, mut bash) = (engine_cli(), Command::new("bash"));
        bash.args(["-c", SCRIPT, "script", built, &port.to_string(), &SCENARIOS.to_string()]);
        assert!(bash.arg(engine.get_program()).args(engine.get_args()).status().unwrap().success());
    });
    assert!(engine_cli().args(["rmi", built]).output().unwrap().status.success());

    std::fs::remove_file(machine.project.join("Dockerfile")).unwrap();
    write_scenarios("start: perl server.pl, ");
    let in_copy = timed(&|| {
        machine.wgm("validate").exits(0);
    });

    println!("{SCENARIOS} scenarios by a shell script: {script:.1} s. The unchanged project rebuilt no image.");
    report("wgm validate, in the project's image", in_image, "s", script / 2.0);
    report("wgm validate, in a copy of the project", in_copy, "s", script / 2.0);
}
