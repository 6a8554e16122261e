//! A project's own devcontainer.json.

use super::project;

const FILE: &str = ".devcontainer/devcontainer.json";

#[test]
fn its_image_is_used_once_approved() {
    let machine = project(&[(FILE, "// Ours.\r\n{\"image\": \"docker.io/library/debian:trixie-slim\", /* old */}")]);
    let has_git = |flags: &str| machine.wgm(&format!("devcontainer run {flags} -- git --version"));
    has_git("").exits(0).says("is not approved");
    machine.wgm("trust").exits(0).says("debian:trixie-slim");
    has_git("").exits(127);
    has_git("--untrusted").exits(0);

    machine.write(FILE, r#"{"build": {"dockerfile": "Dockerfile", "context": "../.."}}"#);
    machine.write(".devcontainer/Dockerfile", "FROM scratch");
    has_git("--trust").exits(0).says("outside the project");
}

#[test]
fn its_build_is_used_until_the_recipe_changes() {
    let recipe = "FROM docker.io/library/debian:trixie-slim\nARG WORD\nENV WORD=$WORD\nCOPY note /note\n";
    let machine = project(&[
        (FILE, r#"{"build": {"dockerfile": "Dockerfile", "context": "..", "args": {"WORD": "built"}}}"#),
        (".devcontainer/Dockerfile", recipe),
        ("note", "copied"),
    ]);
    let look = "echo seen: $WORD $(cat /note)";
    machine.wgm("trust").exits(0);
    let ran = machine.run("build 1", &format!("{look}; echo 'RUN true' >> .devcontainer/Dockerfile"));
    let tag = ran.text().split([' ', '\n']).find(|word| word.starts_with("localhost/wgm-project-")).map(String::from);
    machine.engine.unwrap().remove_image(tag.unwrap().trim_end_matches('.'));
    ran.exits(0).says("seen: built copied");
    machine.run("build 1", look).exits(0).says("seen:\n").says("is not approved");
}
