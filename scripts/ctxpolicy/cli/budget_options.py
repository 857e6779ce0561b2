"""The options of every command that can fail a build on an audit's figures."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

from ctxpolicy.analysis.audit import headline
from ctxpolicy.analysis.audit.result import Audit
from ctxpolicy.analysis.gate.budget import Budget, Limit, cost_budget, cost_limit, loss_budget, loss_limit
from ctxpolicy.cli.options import refuse_ignored
from ctxpolicy.core.display import money, wrapped
from ctxpolicy.core.errors import CannotRun
from ctxpolicy.core.jsonvalue import JsonObject

_SMALLEST_SHOWN = Decimal("0.0001")


class Judged(NamedTuple):
    """`lines` end the text and `json` is merged into the document. Both are empty where no budget was set."""

    fails: bool
    lines: list[str]
    json: JsonObject


def add_budget_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("budgets: exit 1 past one, or where the log cannot show that it was kept")
    lost_help = "the most lost to cache misses: a share of the cost such as 10%%, or dollars such as 0.50usd"
    add.add_argument("--max-lost", type=_argument(loss_limit), metavar="LIMIT", help=lost_help)
    add.add_argument("--max-usd", type=_argument(cost_limit), metavar="USD", help="the most spent")
    add.add_argument("--allow-unknown", action="store_true", help="pass on the part of the log that can be judged")


def has_budget(args: Namespace) -> bool:
    return bool(args.max_lost or args.max_usd)


def check_budget_options(args: Namespace) -> None:
    """Call it before the work, so that a refusal costs no waiting."""
    if not has_budget(args):
        refuse_ignored(args, ["--allow-unknown"], "without a limit such as --max-lost or --max-usd")


def judge_budgets(args: Namespace, audit: Audit) -> Judged:
    asked = ((loss_budget, args.max_lost), (cost_budget, args.max_usd))
    budgets = [judge(audit, limit) for judge, limit in asked if limit]
    if not budgets:
        return Judged(False, [], {})
    fails, lines, documents = False, [""], []
    for budget in budgets:
        passed = budget.passes(args.allow_unknown)
        message = headline.label(audit.totals_json()) + _message(budget, args.allow_unknown)
        fails |= not passed
        lines += wrapped(message)
        documents.append(budget.as_json() | {"passed": passed, "message": message})
    return Judged(fails, lines, {"budgets": documents})


def _argument(parse: Callable[[str], Limit]) -> Callable[[str], Limit]:
    def parsed(text: str) -> Limit:
        try:
            return parse(text.strip())
        except CannotRun as error:
            raise ArgumentTypeError(str(error)) from None

    return parsed


def _message(budget: Budget, allow_unknown: bool) -> str:
    option, verb = ("--max-lost", "lost") if budget.measure == "loss" else ("--max-usd", "spent")
    is_share = budget.limit.unit == "percent"
    limit = f"{option} {f'{budget.limit.amount:f}%' if is_share else money(budget.limit.amount)}"
    gaps = f" The log has {'; '.join(budget.gaps)}." if budget.gaps else ""
    if budget.usd is None:
        return f"Budget not shown to be kept: the {budget.measure} is unknown, so {limit} fails.{gaps}"
    share = f" ({budget.usd / budget.bill_usd:.1%})" if is_share and budget.bill_usd else ""
    figure = f"{money(budget.usd)}{share} {verb}"
    if over := budget.over_usd:
        by = money(over) if over >= _SMALLEST_SHOWN else f"under {money(_SMALLEST_SHOWN)}"
        return f"Over budget by {by}: {figure}, against {limit}.{gaps}"
    if budget.verdict == "within":
        return f"Within budget: {figure}, against {limit}."
    if allow_unknown:
        return f"Within budget as far as is known: {figure}, against {limit}.{gaps}"
    advice = "--allow-unknown passes on what is known."
    return f"Budget not shown to be kept: {figure} as far as is known, against {limit}.{gaps} {advice}"
