#!/bin/sh
# Runs ctxpolicy from this folder.   run.sh [--safe] [--bare] COMMAND ...
# --safe refuses any command that can run a program, call the API or rewrite your files, so a client may approve it in advance.
# --bare installs nothing and uses Python's standard library alone.
# CTXPOLICY_EXTRA=cloud also installs what the SDK needs to call AWS and Google Cloud.
set -eu
root=$(CDPATH='' cd -- "$(dirname -- "$(readlink -f -- "$0")")/.." && pwd)
. "$root/scripts/environment.sh"

if [ "${1:-}" = --safe ]; then
    shift
    if [ "${1:-}" = --bare ]; then name=${2:-}; else name=${1:-}; fi
    case $name in
    audit | count | diff | drill | explain | lint | migrate | models | plan | validate | --help | --version) ;;
    *)
        echo "ctxpolicy: --safe is only for commands that run no program and spend nothing; drop it for '$name'" >&2
        exit 2
        ;;
    esac
    # An option may be shortened, so its start is enough.
    for word in "$@"; do
        case $word in
        --w | --wr* | --l | --li | --liv*)
            echo "ctxpolicy: --safe is only for commands that change no source and call no API; drop it for '$word'" >&2
            exit 2
            ;;
        esac
    done
fi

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
