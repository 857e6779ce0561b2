#!/bin/sh
# Mutation testing, outside the gate. Arguments name the areas to run, by default all. Nothing in the tree is written.
set -eu
root=$(CDPATH='' cd -- "$(dirname -- "$0")/../.." && pwd)
. "$root/scripts/environment.sh"
use_environment dev
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM

install() { "$python" -I -m pip install --quiet --disable-pip-version-check --target "$scratch/tool" "$@"; }
# Only mutmut's operators are used, and they need only libcst.
install libcst==1.10.0
install --no-deps mutmut==3.10.0

cd "$root"
PYTHONHASHSEED=0 PYTHONPATH="$scratch/tool" PYTHONPYCACHEPREFIX="$scratch/bytecode" TMPDIR="$scratch" \
    "$python" -m tools.mutation.score "$@"
