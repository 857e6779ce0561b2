#!/bin/sh
# Tries the skill and the advised settings in the real Claude Code, against the stand-in. Needs npm and `unshare -n`.
set -eu
cd "$(dirname "$0")/../.."
. tests/client/isolation.sh
install_claude

"$python" scripts/package_skill.py install "$scratch/skills"
"$python" -m venv "$scratch/skills-ref" && "$scratch/skills-ref/bin/pip" install --quiet skills-ref
"$scratch/skills-ref/bin/agentskills" validate "$scratch/skills/context-policy"

isolated tests.client.session "$claude"
isolated tests.client.repository "$claude"
isolated tests.client.settings "$claude"
