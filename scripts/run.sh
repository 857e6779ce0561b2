#!/bin/sh
# Runs ctxpolicy from this folder.   run.sh [--bare] COMMAND ...
# --bare installs nothing and uses Python's standard library alone.
# CTXPOLICY_EXTRA=cloud also installs what the SDK needs to call AWS and Google Cloud.
set -eu
root=$(CDPATH='' cd -- "$(dirname -- "$(readlink -f -- "$0")")/.." && pwd)
. "$root/scripts/environment.sh"

if [ "${1:-}" = --bare ]; then
    shift
    python=$(find_python)
elif ! use_environment "${CTXPOLICY_EXTRA:-}"; then
    echo "ctxpolicy: could not install its libraries, so it runs without them; --bare skips the attempt" >&2
    python=$(find_python)
fi
set -- -m ctxpolicy "$@"
[ -w "$root/scripts" ] || set -- -X "pycache_prefix=$cache/bytecode" "$@"
# `ctxpolicy run` gives its command the caller's PYTHONPATH back.
# -P keeps modules in the user's current folder from shadowing ours.
export CTXPOLICY_CALLERS_PYTHONPATH="${PYTHONPATH:-}"
PYTHONPATH=$root/scripts exec "$python" -P "$@"
