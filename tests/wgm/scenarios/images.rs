//! Scenarios in the project's own image.

use std::collections::BTreeSet;
use std::process::Command;

use crate::harness::{CLAIM, Machine, TICK_TASKS, each_engine, first_engine};

/// Serves the file `text` and the names in its folder, or prints its arguments.
const PROGRAM: &str = r#"
use std::io::{Read, Write};
fn main() {
    let words: Vec<_> = std::env::args().skip(1).collect();
    if !words.is_empty() { return println!("{}", words.join("|")); }
    std::fs::write("/written", "").unwrap();
    for stream in std::net::TcpListener::bind("0.0.0.0:80").unwrap().incoming() {
        let (mut stream, text) = (stream.unwrap(), std::fs::read_to_string("text").unwrap());
        let mut names: Vec<_> = std::fs::read_dir(".").unwrap().map(|entry| entry.unwrap().file_name()).collect();
        names.sort();
        let _ = stream.read(&mut [0; 4096]).and_then(|_| write!(stream, "HTTP/1.0 200 OK\r\n\r\n{text} {names:?}"));
    }
}"#;
const SCENARIO: &str = r#"
target: {start: "http://localhost"}
steps:
  - {request: {path: /}, expect: {contains: 'one ["app", "text"]'}}
  - {run: ./app 'a b' $PORT, expect: {stdout: "a b|80\n"}}
"#;

/// Removes the images that carry this machine's mark, when the test ends.
struct Marked<'a>(&'a Machine);

impl Marked<'_> {
    fn mark(&self) -> String {
        format!("test.mark={}", self.0.root.file_name().unwrap().display())
    }

    /// The images at the top, not those that they are built on.
    fn images(&self) -> BTreeSet<String> {
        let filter = format!("%7B%22label%22:%5B%22{}%22%5D%7D", self.mark());
        let images = self.0.engine.unwrap().get(&format!("images/json?filters={filter}"));
        images.as_array().unwrap().iter().map(|image| image["Id"].as_str().unwrap().to_owned()).collect()
    }
}

impl Drop for Marked<'_> {
    fn drop(&mut self) {
        for id in self.images() {
            self.0.engine.unwrap().remove_image(&id);
        }
    }
}

#[test]
fn an_image_with_no_shell_is_built_once_and_replaced_when_the_project_changes() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("app.rs"), PROGRAM).unwrap();
    let flags = ["app.rs", "--edition=2024", "-Ctarget-feature=+crt-static", "-Cstrip=symbols"];
    assert!(Command::new("rustc").args(flags).current_dir(&folder).status().unwrap().success());
    each_engine(|machine| {
        let machine =
            machine.with_scenario("it", SCENARIO).with("text", "one").with(".env", "KEY=1").with(".gitignore", ".env");
        std::fs::copy(folder.path().join("app"), machine.project.join("app")).unwrap();
        let marked = Marked(&machine);
        let mark = marked.mark();
        let stage = format!("FROM scratch AS first\nLABEL {mark}\nCOPY . /srv\n");
        let last = format!("FROM scratch\nLABEL {mark}\nCOPY --from=first /srv /srv\nWORKDIR /srv\nCMD [\"./app\"]\n");
        machine.write("Containerfile", stage + &last);
        machine.write(".containerignore", "*.md\n.*ignore\nContainerfile\n");

        machine.wgm("trust").exits(0).says("Containerfile: build it");
        machine.wgm("validate").exits(0).says("Building Containerfile");
        let first = marked.images();
        machine.write("notes.md", "ignored");
        machine.wgm("validate").exits(0).never_says("Building");
        let ran = machine.run("build 1 --no-devcontainer", &format!("{TICK_TASKS}; {CLAIM}"));
        ran.ends("success", 0).says("cannot be hidden").never_says("Building");
        machine.write("text", "two");
        machine.wgm("validate").exits(1).says("observed: two");
        let second = marked.images();
        assert!(second.len() == first.len() && second != first, "{first:?} then {second:?}");
        assert_eq!(machine.containers().len(), 0);
    });
}

#[test]
fn a_recipe_is_built_only_as_it_was_approved() {
    let machine =
        Machine::new(first_engine()).with("file", "").with_scenario("it", "steps: [run: test $FROM_IMAGE -a -e file]");
    let marked = Marked(&machine);
    let recipe = format!("FROM docker.io/library/debian:trixie-slim\nLABEL {}\n", marked.mark());
    machine.write("Dockerfile", format!("{recipe}COPY absent /\n"));
    machine.wgm("validate").exits(1).says("Dockerfile is not approved").never_says("Building");
    machine.wgm("validate --trust").exits(1).says("miss:     image build").says("absent");
    assert_eq!(marked.images().len(), 0);

    // One that copies nothing is an environment for a copy of the project.
    machine.write("Dockerfile", format!("{recipe}ENV FROM_IMAGE=1\n"));
    let script = format!("[[ $WGM_ITER == 1 ]] || {{ echo 'RUN true' >> Dockerfile; {TICK_TASKS}; {CLAIM}; }}");
    let ran = machine.run("build 2 --trust", &script);
    ran.ends("max-iterations", 0)
        .says("Holdout score: 100")
        .says("is not approved as it now stands")
        .never_says("RUN true");
}

#[test]
fn a_base_that_cannot_be_pulled_is_an_error_and_no_score() {
    let registry = crate::harness::dead_registry();
    each_engine(|machine| {
        let machine = machine.with_scenario("it", "steps: [run: 'true']");
        machine.write("Containerfile", format!("FROM {registry}/absent\nCOPY . /srv\n"));
        machine.wgm("validate --trust").exits(2).says("can pull the image").never_says("miss:");
    });
}
