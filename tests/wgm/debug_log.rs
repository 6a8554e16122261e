//! What `WGM_DEBUG` adds to standard error.

use crate::harness::{PROGRESS, each_engine};

const SECRET: &str = "canary-7f3a9c1e";
const GIT_COMMAND: &str = r#"git ["rev-parse", "--show-toplevel""#;
const ENGINE_CALL: &str = "engine POST ";

#[test]
fn the_debug_log_shows_git_commands_and_engine_calls_but_no_secret() {
    each_engine(|machine| {
        // Nothing in the variable's name marks it as a secret, so no redaction can be what hides it.
        let arguments = format!("build 1 --env PASSED={SECRET}");
        let script = format!("echo \"$PASSED\" > received; {PROGRESS}");
        let machine = machine.with_git();
        machine.run(&arguments, &script).exits(0).never_says(GIT_COMMAND).never_says(ENGINE_CALL);

        let machine = machine.with("received", "").with_var("WGM_DEBUG", "1");
        let ran = machine.run(&arguments, &script);
        ran.exits(0).never_says(SECRET);
        assert_eq!(machine.read("received").trim(), SECRET);
        assert!(ran.stderr.contains(GIT_COMMAND), "{}", ran.stderr);
        let is_creation = |line: &str| line.contains(ENGINE_CALL) && line.ends_with("/containers/create\"");
        assert!(ran.stderr.lines().any(is_creation), "{}", ran.stderr);
    });
}
