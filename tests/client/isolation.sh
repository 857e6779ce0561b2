# Shared by the trials on real clients, which source it from the project's root.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python=$(sh scripts/check.sh --python -c 'import sys; print(sys.executable)')

# install_claude [PACKAGE...]: installs Claude Code and these npm packages in $scratch, and sets $claude.
install_claude() {
    npm install --prefix "$scratch" --silent --no-audit --no-fund @anthropic-ai/claude-code@2.1.358 "$@"
    claude=$(ls "$scratch"/node_modules/@anthropic-ai/claude-code-linux-*/claude | head -n 1)
}

# isolated MODULE [ARGUMENT...]: runs it with no network and nothing of this environment.
isolated() {
    unshare -n env -i PATH="$(dirname "$python"):/usr/bin:/bin" HOME="$scratch" PYTHONPATH="$PWD/scripts" \
        "$python" -m "$@"
}
