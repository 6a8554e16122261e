//! What the host checks for every plan: relative gates, the bound on a change, and the verifier.

mod kept_tests;
mod relative;
mod shell;
mod size;
mod verifier;

use crate::harness::Machine;

/// Runs each script in tests/ and reports as `go test -v` does. Status 77 skips a test.
pub const RUNNER: &str = r#"#!/bin/bash
status=0
for test in tests/*.sh; do
    name=$(basename "$test" .sh)
    echo "=== RUN   $name"
    bash "$test"
    case $? in 0) word=PASS ;; 77) word=SKIP ;; *) word=FAIL status=1 ;; esac
    echo "--- $word: $name (0.00s)"
done
if [ $status = 0 ]; then printf 'PASS\nok  \tdemo\t0.1s\n'; else printf 'FAIL\nFAIL\tdemo\t0.1s\n'; fi
exit $status
"#;

/// The first time, waits to be killed.
const HANG_ONCE: &str = "if [ ! -e ../hung ]; then touch ../hung; sleep 600; fi";

impl Machine {
    /// Kills wgm once something has reached [`HANG_ONCE`].
    fn kill_when_hung(&self, arguments: &str, script: &str) {
        self.kill_at("../hung", arguments, script);
    }
}
