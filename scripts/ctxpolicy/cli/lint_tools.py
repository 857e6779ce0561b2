"""The lists of tools among `lint`'s files."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ctxpolicy.core.display import counted
from ctxpolicy.core.findings import Finding, Located
from ctxpolicy.core.jsonvalue import JsonObject, as_list
from ctxpolicy.facts import Facts
from ctxpolicy.readers import Defaults, Log
from ctxpolicy.rewriting.tool_lists import check_tools


@dataclass
class CheckedTools:
    """`only_strict` counts the errors that `--strict` would add."""

    lists: list[JsonObject] = field(default_factory=list)
    findings: list[Located] = field(default_factory=list)
    tools: int = 0
    only_strict: int = 0

    def notes(self, model: str | None) -> Iterator[str]:
        if self.lists and not model:
            yield "Not checked: what depends on the model; name one with --assume-model."
        if self.only_strict:
            yield f"As strict tools they would draw {counted(self.only_strict, 'more error')}; --strict shows them."


def checked_tools(log: Log, facts: Facts, wanted: Callable[[Finding], bool], strict: bool) -> CheckedTools:
    """Call it once the log is read."""
    checked, defaults = CheckedTools(), log.defaults or Defaults()
    for file, listed in log.tool_lists():
        found = [Located(file, *each) for each in check_tools(listed, defaults, facts, strict) if wanted(each[1])]
        if not strict:
            known = {each.finding for each in found}
            more = (each for _, each in check_tools(listed, defaults, facts, True) if each not in known)
            checked.only_strict += sum(each.severity == "error" for each in more)
        number = len(as_list(listed.tools))
        findings = [each.finding.as_json() | {"line": each.line} for each in found]
        checked.lists.append({"file": file, "line": listed.line, "tools": number, "findings": findings})
        checked.findings += found
        checked.tools += number
    return checked
