//! `services:`, with a real Postgres.

use crate::harness::{Machine, each_engine, first_engine};

const DB: &str = "services:\n  db: {image: 'postgres:17', env: {POSTGRES_PASSWORD: dev}, ready: pg_isready}\n";
/// Sends one query in Postgres's own protocol, and prints the printable part of the answer.
const SQL: &str = r#"#!/bin/bash
exec 3<>/dev/tcp/db/5432
printf '\0\0\0\027\0\3\0\0user\0postgres\0\0' >&3
printf "Q\0\0\0\\$(printf %o $((${#1} + 5)))%s\0X\0\0\0\4" "$1" >&3
tr -cd '[:print:]' <&3
"#;

#[test]
fn the_agent_and_a_gate_each_have_their_own_database() {
    each_engine(|machine| {
        let create = "./sql 'create table mine ()' | grep -q 'CREATE TABLE'";
        let machine = machine.with_postgres().with("sql", SQL).with("wgm.yml", format!("{DB}gates:\n  - {create}\n"));
        machine.run("build 1 --max-retries 0", &format!("{create} && ! {create}")).ends("max-iterations", 0);
        assert_eq!(machine.containers().len(), 0);
    });
}

#[test]
fn a_command_in_the_sandbox_has_the_services_too() {
    let machine = Machine::new(first_engine()).with_postgres().with("sql", SQL).with("wgm.yml", DB);
    machine.wgm("devcontainer run -- ./sql 'select 6 * 7000'").exits(0).says("42000");
    // Postgres has no answer to a web request, whereas the proxy would have refused it.
    let ran = machine.wgm("devcontainer run -- curl -sv http://db:5432");
    ran.says("Connected to db").never_says("Refused");
}

#[test]
fn a_service_that_never_gets_ready_is_explained() {
    let machine = Machine::new(first_engine()).with_postgres();
    let fails = |services: &str| {
        machine.write("wgm.yml", format!("services: {services}"));
        let ran = machine.wgm("devcontainer run --trust -- true");
        ran.exits(2);
        assert_eq!(machine.containers().len(), 0);
        ran
    };
    fails("{db: {image: 'postgres:17'}}")
        .says("the service db exited with status 1 before it was ready")
        .says("superuser password is not specified");
    fails("{db: {image: 'postgres:17', port: 1, timeout: 1, env: {POSTGRES_PASSWORD: dev}}}")
        .says("not ready after 1s: nothing listens on port 1");
    fails("{a: {image: 'postgres:17'}, b: {image: 'postgres:17'}}").says("the service b has port 5432, and so has a");
    fails("{db: {image: 'docker.io/library/debian:trixie-slim'}}").says("Set services.db.port");
}
