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

# Nor does one make unittest verbose. Python loads this file as it starts, and the file then loads any that it hides.
cat > "$folder/sitecustomize.py" <<'END'
import os, sys

class VerboseUnittest:
    def find_spec(self, name, path=None, target=None):
        if name != "unittest.runner":
            return None
        from importlib.machinery import PathFinder
        spec = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_patch(module):
            load(module)
            run = module.TextTestRunner.run

            def run_verbosely(runner, tests):
                if runner.stream.stream in (sys.__stdout__, sys.__stderr__):
                    runner.verbosity, runner.failfast = 2, False
                return run(runner, tests)
            module.TextTestRunner.run = run_verbosely
        spec.loader.exec_module = load_and_patch
        return spec

sys.meta_path.insert(0, VerboseUnittest())
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
this = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = this
END
export WGM_PYTHON_HOOK=$folder
export PYTHONPATH="$folder${PYTHONPATH:+:$PYTHONPATH}"
# Python would go on using bytecode from before the first turn, after an edit in the same second that keeps a file's size.
[ "${WGM_ITER-}" != 0 ] || export PYTHONDONTWRITEBYTECODE=1
export NODE_OPTIONS="--require \"$folder/verbose.cjs\" ${NODE_OPTIONS-}"
export PYTEST_ADDOPTS="${PYTEST_ADDOPTS-} -rpxXfE --verbosity=0 --maxfail=0 --continue-on-collection-errors"
export NEXTEST_STATUS_LEVEL=pass
# The variable would hide what `go env -w` has saved.
export GOFLAGS="${GOFLAGS:-$(command -v go > /dev/null && GOTOOLCHAIN=local go env GOFLAGS)} -v"

"$@"
