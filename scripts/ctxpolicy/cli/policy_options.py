"""The options of every command that drafts a policy."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctxpolicy import api
from ctxpolicy.cli.log_options import log_keywords
from ctxpolicy.cli.progress import progress_bar
from ctxpolicy.core.display import wrapped
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.policy.routes import REPAIRS

if TYPE_CHECKING:
    from ctxpolicy.analysis.planning import Plan
    from ctxpolicy.analysis.report.folder import ReportFolder, Written

_FINDINGS_SHOWN = 5
_COUNTS = {
    "--keep-results": "newest tool results that must stay verbatim",
    "--keep-thinking": "newest thinking turns that must stay",
    "--keep-messages": "newest messages that must stay verbatim",
    "--reserve": "tokens kept free for the reply; default max_tokens",
    "--safety-margin": "tokens kept free for counting error; default 2%% of the window",
    "--max-turns": "requests in a conversation",
    "--max-concurrency": "requests in flight",
    "--max-subtasks": "subagents that a conversation starts",
    "--max-seconds": "length of a conversation",
    "--max-compactions": "compactions in a conversation",
}
_REQUIREMENTS = (*_COUNTS, "--max-conversation-usd", "--keep-tool", "--zdr")
POLICY_OPTIONS = ("--policy", "--policy-for", "--reduce", "--repair", *_REQUIREMENTS)
# The others say which model a plan is for, and what it may clear.
UNPRICED_OPTIONS = tuple(option for option in _REQUIREMENTS if not option.startswith("--keep-"))
NO_POLICY_WRITTEN = "without --out DIR, since no policy is written"


def add_policy_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("policy and report").add_argument
    add("--out", type=Path, metavar="DIR", help="write policy.json, report.md and report.html here")
    add("--policy", type=Path, metavar="FILE", help="a policy whose choices the new one keeps; default the one in DIR")
    add("--policy-for", metavar="ID", help="the model that the report and --reduce dwell on; default the costliest")
    add("--reduce", action="store_true", help="let the policy clear or compact history where that is cheaper")
    repairs = f"let the policy change a prompt's form: {' or '.join(REPAIRS)}; repeatable"
    add("--repair", action="append", choices=REPAIRS, metavar="NAME", help=repairs)
    add("--keep-tool", action="append", metavar="NAME", help="a tool whose results must stay verbatim; repeatable")
    add("--zdr", action="store_const", const=True, help="allow only features eligible for zero data retention")
    for option, meaning in _COUNTS.items():
        add(option, type=int, metavar="N", help=meaning)
    add("--max-conversation-usd", metavar="USD", help="spend on one conversation")


def folder_from(args: Namespace, *inputs: Path | None, evidence: Path | None = None) -> "ReportFolder":
    """Call it before reading the log, so that a refusal costs no waiting. `inputs` are the command's further ones."""
    from ctxpolicy.analysis.report.folder import ReportFolder

    if args.out.exists() and not args.out.is_dir():
        raise CannotRun(f"--out {args.out}: this is a file; name a folder")
    return ReportFolder(args.out, [*args.paths, args.facts, *inputs], args.policy, evidence)


def plan_from(args: Namespace, folder: "ReportFolder | None", **further: Any) -> "Plan":
    """`further` are keywords of `ctxpolicy.plan` that only some commands have options for."""
    from ctxpolicy.analysis.goals import Requirements

    with progress_bar() as progress:
        return api.plan(
            *args.paths,
            reduce=args.reduce,
            repairs=args.repair or (),
            policy=folder.base if folder else args.policy,
            policy_for=args.policy_for,
            require=Requirements._make(getattr(args, name) for name in Requirements._fields),
            day=args.date,
            facts=args.facts,
            **log_keywords(args, progress),
            **further,
        )


def write_policy(folder: "ReportFolder", plan: "Plan") -> "Written":
    folder.refuse_loss(plan.policy)
    return folder.write(plan.report())


def written_lines(written: "Written") -> Iterator[str]:
    yield f"Policy {written.summary}. Wrote {', '.join(written.files)} to {written.directory}."
    for found in written.findings[:_FINDINGS_SHOWN]:
        place = f" at {found['path']}" if found["path"] else ""
        yield from wrapped(f"{found['severity']} {found['code']}{place}: {found['message']}", 2)
    if (hidden := len(written.findings) - _FINDINGS_SHOWN) > 0:
        yield f"  ... and {hidden:,} more; `ctxpolicy validate` lists them"
    yield from folder_notes(written)


def folder_notes(written: "Written") -> Iterator[str]:
    if written.carried_over:
        yield f"Choices were carried over from {written.carried_over}."
    if written.superseded:
        yield f"What spoke of the earlier policy is kept as {', '.join(written.superseded)}."
    if written.edited:
        yield f"An earlier report may hold your edits, and is kept as {', '.join(written.edited)}."
