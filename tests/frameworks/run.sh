#!/bin/sh
# Runs a program on each real framework under `run --offline`, with no network, and compares
# what `migrate` reads in a call with what the framework sends. Needs npm and `unshare -n`.
set -eu
cd "$(dirname "$0")/../.."
. tests/client/isolation.sh
install_claude @anthropic-ai/sdk@1.25.0 ai@6.0.347 @ai-sdk/anthropic@3.0.146 @langchain/anthropic@1.6.6 @langchain/core@1.5.1 langchain@1.6.7

"$python" -m venv "$scratch/uv" && "$scratch/uv/bin/pip" install --quiet uv
"$python" -m venv --without-pip "$scratch/python"
"$scratch/uv/bin/uv" pip install --quiet --python "$scratch/python" . \
    anthropic==2.25.0 langchain-anthropic==1.9.3 'pydantic-ai-slim[anthropic]==2.85.0' litellm==1.115.1 \
    langchain==1.7.1 langchain-aws==1.10.6 boto3==1.45.11

isolated tests.frameworks.trials "$scratch" "$(command -v node)" "$claude"
isolated tests.frameworks.sent "$scratch" "$(command -v node)"
