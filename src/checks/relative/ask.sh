# Runs its arguments with each test runner asked to name the tests that pass, and to carry on after a failure.
folder=$(mktemp -d) || exit 126
trap 'rm -rf "$folder"' EXIT

# No variable sets the reporter of Jest or Vitest, and `npm test` hides their command line.
cat > "$folder/verbose.cjs" <<'END'
const script = (process.argv[1] || "").split("/").slice(-3).join("/");
const [, runner] = /(?:^|\/)(jest|vitest)(?:\.m?js)?$/.exec(script) || [];
const end = process.argv.indexOf("--");
const flag = { jest: "--verbose=true", vitest: "--reporter=verbose" }[runner];
if (flag && !process.argv.some((word) => /^--verbose|^--reporter=verbose/.test(word))) {
  process.argv.splice(end < 0 ? process.argv.length : end, 0, flag);
}
END
export NODE_OPTIONS="--require \"$folder/verbose.cjs\" ${NODE_OPTIONS-}"
export PYTEST_ADDOPTS="${PYTEST_ADDOPTS-} -rpxXfE --verbosity=0 --maxfail=0"
export NEXTEST_STATUS_LEVEL=pass
# The variable would hide what `go env -w` has saved.
export GOFLAGS="${GOFLAGS:-$(command -v go > /dev/null && GOTOOLCHAIN=local go env GOFLAGS)} -v"

"$@"
