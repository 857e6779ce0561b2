#!/bin/sh
# Loads the skill in the real Claude Code, against the stand-in, with no network. Needs npm and `unshare -n`.
set -eu
cd "$(dirname "$0")/../.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

npm install --prefix "$scratch" --silent --no-audit --no-fund @anthropic-ai/claude-code@2.1.358
claude=$(ls "$scratch"/node_modules/@anthropic-ai/claude-code-linux-*/claude | head -n 1)
python=$(sh scripts/check.sh --python -c 'import sys; print(sys.executable)')

"$python" scripts/package_skill.py install "$scratch/skills"
"$python" -m venv "$scratch/skills-ref" && "$scratch/skills-ref/bin/pip" install --quiet skills-ref
"$scratch/skills-ref/bin/agentskills" validate "$scratch/skills/context-policy"

unshare -n env -i PATH="$(dirname "$python"):/usr/bin:/bin" HOME="$scratch" PYTHONPATH="$PWD/scripts" \
    "$python" -m tests.client.session "$claude"
