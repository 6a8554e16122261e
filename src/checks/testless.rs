//! Gates whose text alone shows that they run no tests, so that they need not run at the start.

use std::path::Path;

use super::evaluator::shell::{self, SimpleCommand, is_among};

/// Programs that start no other, and print no report of tests.
const PROGRAMS: &str = "[ [[ : true false test exit set export fi done echo printf grep cmp diff wc sleep yes seq date ls kill touch mkdir \
    rm cp mv tee ruff mypy pyright black isort flake8 pylint eslint prettier biome tsc gofmt golangci-lint staticcheck \
    shellcheck";
const SUBCOMMANDS: [(&str, &str); 2] = [("cargo", "fmt clippy check build doc"), ("go", "vet build version")];

/// Returns whether bash could run tests for this text. In doubt, the answer is yes.
pub fn may_run_tests(run: &str) -> bool {
    // A substitution between double quotes is not among the commands.
    let has_quoted_command = run.contains('"') && (run.contains('`') || run.replace("$((", "").contains("$("));
    has_quoted_command || !shell::commands(run, Path::new("")).iter().all(is_testless)
}

fn is_testless(command: &SimpleCommand) -> bool {
    let [program, arguments @ ..] = command.unwrapped() else { return true };
    let has_subcommand = |(name, subcommands): &(&str, &str)| {
        program == name && arguments.first().is_some_and(|first| is_among(first, subcommands))
    };
    is_among(program, PROGRAMS) || SUBCOMMANDS.iter().any(has_subcommand)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_programs_are_testless() {
        for run in ["true", "test -e a && echo b >> c", "uv run ruff check .\nnpx tsc", "cargo clippy -- -D warnings"] {
            assert!(!may_run_tests(run), "{run}");
        }
        for run in ["./test", "npm run lint", "ruff check . && pytest", "cargo test", "echo \"$(pytest)\"", "$RUNNER"] {
            assert!(may_run_tests(run), "{run}");
        }
    }
}
