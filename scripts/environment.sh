# Shared by run.sh and check.sh, which set $root to the skill folder first.
# Environments live in the user's cache, so the folder itself may be read-only.

cache=${CTXPOLICY_CACHE:-${XDG_CACHE_HOME:-${HOME:-.}/.cache}/ctxpolicy}

# Prints a Python to use. 3.12 and later come first, because the exact token count needs one.
find_python() {
    if [ -n "${CTXPOLICY_PYTHON:-}" ]; then
        set -- "$CTXPOLICY_PYTHON"
    else
        set -- python3.13 python3.12 python3.14 "${PYENV_ROOT:-${HOME:-}/.pyenv}"/versions/3.1[2-4].*/bin/python \
            python3 python3.11 python
    fi
    for candidate; do
        "$candidate" -I -c 'import sys; assert sys.version_info >= (3, 11); print(sys.executable)' 2>/dev/null && return
    done
    echo "ctxpolicy: needs Python 3.11 or later, and found none among: $*" >&2
    return 2
}

# use_environment [EXTRA]: sets $python to an interpreter that has the dependencies, installing them on first use.
use_environment() {
    key=$(echo "${CTXPOLICY_PYTHON:-} ${1:-}" | cat - "$root/pyproject.toml" | cksum)
    environment=$cache/env-${key%% *}
    python=$environment/bin/python
    [ -x "$python" ] && return
    base=$(find_python) || exit 2
    echo "ctxpolicy: first use, installing its libraries in $cache" >&2
    mkdir -p "$cache" && draft=$(mktemp -d "$environment.XXXXXX") || return
    trap 'rm -rf "$draft"; exit 130' INT TERM
    if ! install_into "$draft" "${1:-}" </dev/null >&2; then
        rm -rf "$draft"
        return 1
    fi
    trap - INT TERM
    # The link appears only when the install is whole, so a killed or parallel first run leaves nothing half-made.
    ln -sfn "${draft##*/}" "$environment"
}

install_into() {
    "$base" -I -m venv "$1" && "$base" -I -c '
import sys, tomllib
with open(sys.argv[1], "rb") as file:
    project = tomllib.load(file)["project"]
print(*project["dependencies"], *project["optional-dependencies"].get(sys.argv[2], []), sep="\n")
' "$root/pyproject.toml" "$2" >"$1/requirements.txt" &&
        "$1/bin/python" -I -m pip install --quiet --disable-pip-version-check --retries 2 -r "$1/requirements.txt"
}
