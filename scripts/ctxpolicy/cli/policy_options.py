"""The options of every command that drafts a policy, and the writing of `--out`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ctxpolicy.audit.result import Audit
from ctxpolicy.errors import CannotRun
from ctxpolicy.facts import Facts
from ctxpolicy.policy.draft import draft_policy
from ctxpolicy.policy.recommendation import Recommendation
from ctxpolicy.policy.structure import field_findings, structure_findings
from ctxpolicy.policy.validator import read_policy, validate
from ctxpolicy.policy.wishes import Wishes
from ctxpolicy.report import Report, Written, write_report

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
    add("--keep-tool", action="append", metavar="NAME", help="a tool whose results must stay verbatim; repeatable")
    add("--zdr", action="store_const", const=True, help="allow only features eligible for zero data retention")
    for option, (_, _, meaning) in _COUNTS.items():
        add(option, type=int, metavar="N", help=meaning)
    add("--max-conversation-usd", metavar="USD", help="spend on one conversation")


def wishes_from(args: Namespace) -> Wishes:
    """Call it before reading the log, so that a bad option costs no waiting."""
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
    return Wishes(base, stated, args.policy_for)


def write_out(
    directory: Path, audit: Audit, facts: Facts, wishes: Wishes, recommendation: Recommendation | None = None
) -> Written:
    policy = draft_policy(audit, facts, wishes, recommendation)
    plan = recommendation.as_json() if recommendation else None
    return write_report(directory, Report(policy, validate(policy, facts).as_json(), audit.as_json(), plan))
