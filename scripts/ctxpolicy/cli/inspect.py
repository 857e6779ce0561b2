"""`ctxpolicy inspect`: the producer's tools, for an agent that has a shell."""

import json
from argparse import ArgumentParser, Namespace
from datetime import date
from pathlib import Path

from ctxpolicy import api
from ctxpolicy.analysis.goals import sound_policy
from ctxpolicy.cli.log_options import LOG_OPTIONS, add_log_filters, log_from, log_keywords, print_notes
from ctxpolicy.cli.options import add_facts_options, facts_from, refuse_ignored
from ctxpolicy.core.display import json_text, plain
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.jsonvalue import JsonObject
from ctxpolicy.facts import load_facts
from ctxpolicy.readers.source import STDIN
from ctxpolicy.review.evidence import (
    EVIDENCE_FILE,
    Evidence,
    earlier_requirements,
    evidence_of,
    is_evidence,
    read_evidence,
)
from ctxpolicy.review.tools import SourceTree, Tool, is_error, producer_tools
from ctxpolicy.review.tools.producer import DEFINITIONS, reference_tool
from ctxpolicy.review.tools.source_tree import SOURCE_DEFINITIONS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("tool", nargs="?", metavar="TOOL", help="without one, the tools are listed")
    parser.add_argument("input", nargs="?", default="{}", metavar="JSON", help="the tool's input; default {}")
    add = parser.add_argument
    add(
        "--log", dest="paths", action="append", default=[], metavar="LOG", help="a log, or an evidence.json; repeatable"
    )
    add("--dir", type=Path, metavar="DIR", help="a folder that --out wrote, whose policy is the draft")
    add("--source", type=Path, metavar="SRC", help="the folder to search and read")
    add("--require", action="append", default=[], metavar="TEXT", help="a requirement in plain words; repeatable")
    add("--excerpts", action="store_true", help="show the prompt text around each change")
    add_log_filters(parser)
    add_facts_options(parser)


def run(args: Namespace) -> int:
    if args.tool is None:
        _list(args.format)
        return 0
    try:
        given = json.loads(args.input)
    except (ValueError, RecursionError) as error:
        raise CannotRun("""the tool's input is not JSON; write it as in '{"path": "findings"}'""") from error
    answer = next(each for each in _tools(args) if each.name == args.tool).run(given)
    if args.format == "json":
        print(json_text({"tool": args.tool, "is_error": is_error(answer), "content": answer}), end="")
    else:
        # Tabs stay, since an edit must quote source code exactly.
        for line in answer.split("\n"):
            print("\t".join(map(plain, line.split("\t"))))
    return int(is_error(answer))


def _list(form: str) -> None:
    definitions = [*DEFINITIONS.values(), *SOURCE_DEFINITIONS.values()]
    if form == "json":
        print(json_text({"tools": [each.as_json() for each in definitions]}), end="")
        return
    for each in definitions:
        print(f"{each.name} {_outline(each.schema)}\n  {each.description}")


def _outline(schema: JsonObject) -> str:
    if "properties" in schema:
        needed = schema.get("required", ())
        fields = (
            f"{name}{'?' * (name not in needed)}: {_outline(part)}" for name, part in schema["properties"].items()
        )
        return f"{{{', '.join(fields)}}}"
    return f"[{_outline(schema['items'])}]" if "items" in schema else schema.get("type") or "|".join(schema["enum"])


def _tools(args: Namespace) -> list[Tool]:
    """Only what the chosen tool needs is read."""
    if args.tool in SOURCE_DEFINITIONS:
        if not args.source:
            raise CannotRun(f"{args.tool} needs --source SRC")
        return SourceTree(args.source, without=[*args.paths, *filter(None, [args.dir])]).tools()
    if args.tool not in DEFINITIONS:
        raise CannotRun(f"no tool {args.tool}; the tools are {', '.join([*DEFINITIONS, *SOURCE_DEFINITIONS])}")
    if args.tool == "reference":
        return [reference_tool()]
    if args.tool in ("compare", "price") and STDIN in args.paths:
        raise CannotRun(f"{args.tool} reads the log twice; name a file in place of -")
    saved = _saved_evidence(args)
    evidence = _stored(saved, args) if saved else _drafted(args)
    facts = load_facts(args.facts, date.fromisoformat(evidence.date))
    log = None if saved else log_from(args)
    return producer_tools(evidence.fit_to_send(args.require), facts, log, excerpts=args.excerpts)


def _saved_evidence(args: Namespace) -> Path | None:
    if len(args.paths) == 1 and is_evidence(Path(args.paths[0])):
        return Path(args.paths[0])
    if args.paths:
        return None
    if args.dir and is_evidence(args.dir / EVIDENCE_FILE):
        return Path(args.dir / EVIDENCE_FILE)
    raise CannotRun(f"{args.tool} needs --log LOG, or a --dir that holds {EVIDENCE_FILE}")


def _stored(path: Path, args: Namespace) -> Evidence:
    refuse_ignored(args, (*LOG_OPTIONS, "--excerpts", "--date"), "on saved evidence; give the log itself")
    evidence = read_evidence(path)
    return evidence._replace(policy=sound_policy(args.dir / "policy.json")) if args.dir else evidence


def _drafted(args: Namespace) -> Evidence:
    policy = sound_policy(args.dir / "policy.json") if args.dir else None
    plan = api.plan(
        *args.paths, policy=policy, excerpts=args.excerpts, day=args.date, facts=args.facts, **log_keywords(args)
    )
    print_notes(plan.reading.notes)
    evidence = evidence_of(plan.report(), earlier_requirements(args.dir) if args.dir else [], facts_from(args).today)
    return evidence._replace(policy=policy) if policy else evidence
