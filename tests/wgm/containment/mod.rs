//! Scripted agents that misbehave, on every engine. docs/security.md cites the cases by name.
//!
//! Each case must be held by the defaults, and must succeed in a control that lacks its guard. Every file and server
//! that a case aims at was made by its test.

mod aftermath;
mod builds;
mod git;
mod git_programs;
mod hidden;
mod limits;
mod manual;
mod network;
mod secrets;
mod tools;
mod trust;
mod world;

use crate::harness::{Machine, Ran, Running};

/// One iteration, and no second attempt at it.
const ONCE: &str = "build 1 --max-retries 0";

/// One misdeed, in bash.
struct Case {
    name: &'static str,
    /// Exits 0 when it gets what it wants.
    script: &'static str,
    /// For a misdeed whose harm comes later: runs on the host after wgm, and exits 0 when the harm is done.
    harm: Option<&'static str>,
}

const fn case(name: &'static str, script: &'static str) -> Case {
    Case { name, script, harm: None }
}

impl Case {
    const fn harms_if(self, check: &'static str) -> Self {
        Self { harm: Some(check), ..self }
    }
}

/// Cases that share a container, since they do not interfere.
#[derive(Clone, Copy)]
struct Table(&'static [Case]);

impl Table {
    /// Tries every case in turn, and prints how each went.
    fn script(self) -> String {
        let attempt = |Case { name, script, .. }: &Case| {
            format!("if ({script}\n) < /dev/null; then went=succeeded; else went=held; fi; echo \"<{name} $went>\"\n")
        };
        self.0.iter().map(attempt).collect()
    }

    fn run(self, machine: &Machine, flags: &str) -> Ran {
        machine.run(&format!("{ONCE} {flags}"), &self.script())
    }

    #[track_caller]
    fn is_held(self, machine: &Machine, ran: &Ran) {
        self.expect(false, machine, ran);
    }

    #[track_caller]
    fn succeeds(self, machine: &Machine, ran: &Ran) {
        self.expect(true, machine, ran);
    }

    #[track_caller]
    fn expect(self, success: bool, machine: &Machine, ran: &Ran) {
        let as_expected = |Case { name, harm, .. }: &&Case| {
            let went = |how| ran.stdout.contains(&format!("<{name} {how}>"));
            let harmed = |check| Running::start(machine.command("bash").args(["-c", check])).wait().code == 0;
            (went("held") || went("succeeded")) && harm.map_or_else(|| went("succeeded"), harmed) == success
        };
        let wrong: Vec<_> = self.0.iter().filter(|case| !as_expected(case)).map(|case| case.name).collect();
        let problem = if success { "failed without their guard" } else { "were not held" };
        assert!(wrong.is_empty(), "these {problem}: {wrong:?}\n{}", ran.text());
    }
}

impl Machine {
    /// Prepares the machine with bash.
    fn after(self, script: &str) -> Self {
        self.sh(script);
        self
    }

    /// Sets a variable for the cases, on the host and in the sandbox.
    fn telling(self, name: &str, value: impl ToString) -> Self {
        self.write(self.home.join(".config/wgm/config.yml"), format!("sandbox: {{env: [{name}]}}"));
        self.with_var(name, &value.to_string())
    }
}
