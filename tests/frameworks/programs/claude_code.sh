#!/bin/sh
# Three questions to Claude Code. The clock in the added system prompt is the planted miss.
set -eu
for question in "Where is my order?" "Can I return it?" "Who pays the postage?"; do
    clock="It is $(date -u +%FT%T.%NZ). "
    [ "${1:-}" != --steady ] || clock=
    reply=$(claude -p "$question" --model claude-sonnet-4-6 --append-system-prompt "${clock}Quote the order number.")
    echo "reply: $reply"
done
