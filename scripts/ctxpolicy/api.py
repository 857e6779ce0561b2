"""The commands as functions. They print nothing, and raise `CannotRun` where a command would exit with 2.

Each imports its machinery when it is called, so that none pays for loading another's.
"""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, cast

from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.facts import facts_for
from ctxpolicy.wire.arguments import as_body
from ctxpolicy.wire.bodies import beta_names, complete
from ctxpolicy.wire.reading import Defaults, Reading

if TYPE_CHECKING:
    from ctxpolicy.analysis.audit import Audit
    from ctxpolicy.analysis.explaining import ExplainedError
    from ctxpolicy.analysis.gate.comparison import Comparison
    from ctxpolicy.analysis.goals import Requirements
    from ctxpolicy.analysis.planning import Plan
    from ctxpolicy.core.findings import Finding
    from ctxpolicy.drills import DrillResult
    from ctxpolicy.readers import Log
    from ctxpolicy.tokens import Count, Tier


class LogOptions(TypedDict, total=False):
    """Which requests of a log to read, and what to assume where it does not say."""

    # A day, a datetime, or either in ISO 8601; UTC unless it names a zone. A day is included at both ends.
    since: str | date | None
    until: str | date | None
    # Names or glob patterns, of which any one must match.
    models: str | Iterable[str] | None
    conversations: str | Iterable[str] | None
    provider: str | None
    betas: str | Iterable[str] | None
    api_version: str | None
    assume_model: str | None
    # Called with the bytes read and the bytes in all.
    progress: Callable[[int, int], None] | None


def audit(
    *logs: str | Path,
    per_request: bool = False,
    excerpts: bool = False,
    every_total: bool = False,
    day: date | None = None,
    facts: str | Path | None = None,
    **options: Unpack[LogOptions],
) -> "Audit":
    """The cost, cache misses, window use and continuity of the requests in these files and folders.

    `excerpts` lets prompt text into the result. `every_total` keeps every row of every total, however many.
    """
    from ctxpolicy.analysis.audit import Options, audit

    known = facts_for(day, facts)
    return audit(open_log(_paths(logs), **options), known, Options(per_request, excerpts, every_total))


def compare(
    after: "str | Path | Audit",
    before: "str | Path | Audit",
    *,
    per_request: bool = False,
    day: date | None = None,
    facts: str | Path | None = None,
    **options: Unpack[LogOptions],
) -> "Comparison":
    """Whether a change helped: the cost and loss of a request after it and before, in all and on each route.

    Each is a file, a folder, or an audit already made. The keywords are for the logs that are read here.
    """
    from ctxpolicy.analysis.audit import Audit
    from ctxpolicy.analysis.gate.comparison import compare

    def audited(log: str | Path | Audit) -> Audit:
        if not isinstance(log, Audit):
            return audit(log, per_request=per_request, every_total=True, day=day, facts=facts, **options)
        if per_request and log.requests is None:
            raise CannotRun("this audit does not list its requests; make it with per_request=True")
        return log

    return compare(audited(after), audited(before), facts_for(day, facts))


def plan(
    *logs: str | Path,
    reprice: str | None = None,
    reduce: bool = False,
    repairs: str | Iterable[str] = (),
    policy: str | Path | Mapping[str, Any] | None = None,
    policy_for: str | None = None,
    require: "Requirements | None" = None,
    per_request: bool = False,
    excerpts: bool = False,
    every_total: bool = False,
    day: date | None = None,
    facts: str | Path | None = None,
    **options: Unpack[LogOptions],
) -> "Plan":
    """The cheapest policy for the requests in these files and folders, with their audit. It writes no file.

    `reprice` is a model to price them on. Only with `reduce` may the policy lose information. `policy` is an
    existing one whose choices the new one keeps, and `policy_for` says which model a report dwells on.
    `repairs` names the changes to a prompt's form that the policy may make.
    """
    from ctxpolicy.analysis.audit import Options
    from ctxpolicy.analysis.goals import Goals, Requirements, known_repairs, sound_policy
    from ctxpolicy.analysis.planning import plan

    if not isinstance(require, Requirements | None):
        raise TypeError(f"require must be a ctxpolicy.Requirements, not {type(require).__name__}")
    known, base = facts_for(day, facts), None if policy is None else sound_policy(policy)
    stated = require.as_fields(base) if require else {}
    allowed = known_repairs(_listed(repairs))
    goals = Goals(base=base, stated=stated, policy_for=policy_for, reduce=reduce, reprice=reprice, repairs=allowed)
    return plan(open_log(_paths(logs), **options), known, goals, Options(per_request, excerpts, every_total))


def drill(
    policy: str | Path | Mapping[str, Any], *, day: date | None = None, facts: str | Path | None = None
) -> "list[DrillResult]":
    """What the guard does under this policy in each failure, and at a breach of each stated requirement."""
    from ctxpolicy.drills import run_drills

    return run_drills(policy, facts_for(day, facts))


def lint(
    request: Mapping[str, Any] | Sequence[Mapping[str, Any]],
    *,
    strict: bool = False,
    betas: Iterable[str] | None = None,
    provider: str | None = None,
    api_version: str | None = None,
    model: str | None = None,
    day: date | None = None,
    facts: str | Path | None = None,
) -> "list[Finding]":
    """Every finding on a request body, or on the arguments of an SDK call, worst first.

    Without `betas`, here or in the request, a missing beta is not reported. `model` is for bodies that name none.
    It also takes a list of tools, as an MCP server gives it, which `strict` judges as if each had `strict: true`.
    """
    from ctxpolicy import rules
    from ctxpolicy.readers.formats.tool_list import tool_list_in
    from ctxpolicy.rewriting.converse import own_findings
    from ctxpolicy.rewriting.tool_lists import check_tools

    defaults = _defaults(provider, betas, api_version, model)
    if listed := tool_list_in(request):
        return [found for _, found in check_tools(listed, defaults, facts_for(day, facts), strict)]
    if strict:
        raise CannotRun("strict is for a list of tools; in a request, set `strict` on the tool")
    exchange = _exchange_of(cast(Mapping[str, Any], request), defaults)
    found = [] if exchange.request is None else rules.check(exchange, facts_for(day, facts))
    return own_findings(found, exchange.converse)


def explain(
    error: str | BaseException,
    request: Mapping[str, Any] | None = None,
    *,
    betas: Iterable[str] | None = None,
    provider: str | None = None,
    api_version: str | None = None,
    model: str | None = None,
    day: date | None = None,
    facts: str | Path | None = None,
) -> "ExplainedError":
    """The cause and the fix of an error of the API, and with its request the place. The keywords are `lint`'s."""
    from ctxpolicy.analysis.explaining import explain

    if not isinstance(error, str | BaseException):
        raise TypeError(f"error must be text or an exception, not {type(error).__name__}")
    text = error if isinstance(error, str) else f"{type(error).__name__}: {error}"
    defaults = _defaults(provider, betas, api_version, model)
    return explain(text, None if request is None else [_exchange_of(request, defaults)], facts_for(day, facts))


def _defaults(
    provider: str | None, betas: Iterable[str] | None, api_version: str | None, model: str | None
) -> Defaults:
    return Defaults(provider, None if betas is None else tuple(_listed(betas)), api_version, model)


def _exchange_of(request: Mapping[str, Any], defaults: Defaults) -> Exchange:
    from ctxpolicy.wire.converse_calls import translate_if_converse

    body = as_body(request)
    if defaults.betas is None and isinstance(stated := body.get("betas"), list):
        defaults = defaults._replace(betas=tuple(map(str, stated)))
    exchange, reading = Exchange(provider="", api_version="", request=body), Reading(defaults)
    translate_if_converse(exchange, reading)
    return exchange if exchange.request is None else complete(exchange, reading)


def count(request: Mapping[str, Any], *, model: str | None = None, tier: "Tier" = "auto") -> "Count":
    """The input tokens of a request, on its own model or on `model`."""
    from ctxpolicy.tokens import TokenCounter
    from ctxpolicy.wire.converse_request import is_converse, translated

    body = as_body(request)
    body = translated(body) if is_converse(body) else body
    return TokenCounter(tier).count(body, facts_for().model(model or str(body.get("model"))))


def open_log(paths: Sequence[str | Path], **options: Unpack[LogOptions]) -> "Log":
    from ctxpolicy.readers import Filters, Log
    from ctxpolicy.readers.source import STDIN

    if unknown := options.keys() - LogOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if STDIN in paths and sys.stdin is None:
        raise CannotRun("standard input is closed; name a file in place of -")
    since, until = period_edge(options.get("since")), period_edge(options.get("until"), is_end=True)
    if since is not None and until is not None and since >= until:
        raise CannotRun("--since must be earlier than --until")
    models, conversations = _listed(options.get("models")), _listed(options.get("conversations"))
    betas = None if options.get("betas") is None else beta_names(_listed(options["betas"]))
    defaults = Defaults(options.get("provider"), betas, options.get("api_version"), options.get("assume_model"))
    return Log(paths, Filters(since, until, tuple(models), tuple(conversations)), defaults, options.get("progress"))


def period_edge(value: str | date | None, is_end: bool = False) -> float | None:
    """In seconds since the epoch. A period that ends on a day includes that day."""
    from ctxpolicy.readers.times import DAY_SECONDS, is_day_only, parse_time

    if value is None:
        return None
    text = str(value)
    time = parse_time(text)
    if time is None:
        raise CannotRun(f"{text!r} is not a day or time such as 2026-05-01 or 2026-05-01T12:00:00Z")
    return time + DAY_SECONDS if is_end and is_day_only(text) else time


def _paths(logs: Sequence[str | Path]) -> Sequence[str | Path]:
    if not logs or not all(isinstance(log, str | os.PathLike) for log in logs):
        raise TypeError("give one or more logs, each as an argument of its own: a path to a file or a folder")
    return logs


def _listed(names: str | Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())
