#!/bin/sh
# The gate: lint, types, layers, and the tests, which also check the packet's structure, source map and fixtures.
# Arguments go to pytest. `check.sh --python ARGS...` runs the gate's own Python instead, for benchmarks and tools.
set -eu
root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
. "$root/scripts/environment.sh"
use_environment dev
cd "$root"
export PYTHONPATH="$root/scripts"

if [ "${1:-}" = --python ]; then
    shift
    exec "$python" "$@"
fi
"$python" -m ruff check .
"$python" -m ruff format --check .
"$python" -m mypy
"$python" -c 'from importlinter.cli import lint_imports_command; lint_imports_command()' --no-cache
"$python" -m pytest -q -n auto "$@"
