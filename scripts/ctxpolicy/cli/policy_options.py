"""The options of every command that drafts a policy."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ctxpolicy.errors import CannotRun

if TYPE_CHECKING:
    from ctxpolicy.plan.planner import Goals

_COUNTS = {
    "--keep-results": ("retention", "tool_results", "newest tool results that must stay verbatim"),
    "--keep-thinking": ("retention", "thinking_turns", "newest thinking turns that must stay"),
    "--keep-messages": ("retention", "recent_messages", "newest messages that must stay verbatim"),
    "--reserve": ("ledger", "reserve", "tokens kept free for the reply; default max_tokens"),
    "--safety-margin": ("ledger", "safety_margin", "tokens kept free for counting error; default 2%% of the window"),
    "--max-turns": ("bounds", "turns", "requests in a conversation"),
    "--max-concurrency": ("bounds", "concurrency", "requests in flight"),
    "--max-subtasks": ("bounds", "subtasks", "subagents that a conversation starts"),
    "--max-seconds": ("bounds", "seconds", "length of a conversation"),
    "--max-compactions": ("bounds", "compactions", "compactions in a conversation"),
}
_FIELDS = {
    **{option: (section, name) for option, (section, name, _) in _COUNTS.items()},
    "--max-conversation-usd": ("bounds", "usd"),
    "--keep-tool": ("retention", "tools"),
    "--zdr": ("retention", "zero_data_retention"),
}


def add_policy_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("policy and report").add_argument
    add("--out", type=Path, metavar="DIR", help="write policy.json, report.md and report.html here")
    add("--policy", type=Path, metavar="FILE", help="an existing policy, whose choices the new one keeps")
    add("--policy-for", metavar="ID", help="which of the log's models the policy is for; default the costliest")
    add("--reduce", action="store_true", help="let the policy clear or compact history where that is cheaper")
    add("--keep-tool", action="append", metavar="NAME", help="a tool whose results must stay verbatim; repeatable")
    add("--zdr", action="store_const", const=True, help="allow only features eligible for zero data retention")
    for option, (_, _, meaning) in _COUNTS.items():
        add(option, type=int, metavar="N", help=meaning)
    add("--max-conversation-usd", metavar="USD", help="spend on one conversation")


def goals_from(args: Namespace) -> "Goals":
    """Call it before reading the log, so that a bad option costs no waiting."""
    from ctxpolicy.plan.planner import Goals
    from ctxpolicy.policy.structure import field_findings, structure_findings
    from ctxpolicy.policy.validator import read_policy
    from ctxpolicy.policy.wishes import Wishes

    if args.out and args.out.exists() and not args.out.is_dir():
        raise CannotRun(f"--out {args.out}: this is a file; name a folder")
    base = read_policy(args.policy) if args.policy else None
    for fault in structure_findings(base) if args.policy else ():
        raise CannotRun(f"{args.policy}: {fault.path}: {fault.message}; `ctxpolicy validate` lists every fault")
    stated = {}
    for option, field in _FIELDS.items():
        if (value := getattr(args, option[2:].replace("-", "_"))) is not None:
            for fault in field_findings(*field, value):
                raise CannotRun(f"{option}: {fault.message}")
            stated[field] = value
    if base and args.keep_tool:
        stated["retention", "tools"] = list(dict.fromkeys(base["retention"]["tools"] + args.keep_tool))
    return Goals(Wishes(base, stated, args.policy_for), args.reduce)
