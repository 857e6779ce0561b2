"""What a file's text shows outside any call: model ids, old betas, other clients, and habits that new models break."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from ctxpolicy import rules
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.core.findings import Finding, finding
from ctxpolicy.facts import Facts
from ctxpolicy.migrate.clients import METHODS
from ctxpolicy.migrate.target import Target
from ctxpolicy.wire.bodies import evident_provider

_NAME = re.compile(
    r"(?<![\w.-])(?:(?P<model>(?:[a-z-]+\.)?(?:anthropic\.)?claude-[\w.@:-]*\w)|(?P<beta>[a-z][a-z\d-]*-20\d\d-\d\d-\d\d)\b)"
)
# Ids that the facts lack, such as a gateway's own spelling, as opposed to names like `claude-code`.
_LIKE_A_MODEL = re.compile(r"claude-(?:v?\d|instant|opus|sonnet|haiku|fable|mythos)")
_TOOL_TYPE = re.compile(r"""type\w{0,40}["']?\s*(?::[^=\n]{0,120}=|[:=])\s*["']([a-z_]+_20\d{6})["']""")
# boto3 and the AWS SDK, LangChain, LiteLLM, Pydantic AI, the Vercel AI SDK, and plain HTTP.
_OTHER_CLIENT = re.compile(
    r"\.(?:converse(?:_stream)?|invoke_model(?:_with_response_stream)?)\(|\bnew (?:Converse|InvokeModel)\w*Command\("
    r"|\b(?:ChatAnthropic\w{0,20}|ChatBedrock\w{0,20}|init_chat_model|initChatModel|AnthropicModel)\("
    r"|(?:\blitellm\.|(?<![\w.]))a?completion\(|\b(?:generate|stream)(?:Text|Object)\(|(?<![\w.])anthropic\(|/v1/messages\b"
)
# In code that is not parsed: the SDK's call in any of its languages, or arguments that name a limit on tokens.
_UNPARSED_CALL = re.compile(
    rf"(?i)\bmessages(?:\(\))?[!?]?(?:\.|->)(?:batches\.)?(?:{METHODS}|new)\w{{0,20}}\b|[(,{{] ?max_?tokens ?[:=]"
)
_HABITS = {
    "sdk_method_removed": (
        re.compile(r"\.beta\.(?:prompt_caching|promptCaching|tools)\.messages\b"),
        "The SDK no longer has this beta client.",
    ),
    "undo_edit_used": (re.compile(r"""["']undo_edit["']"""), "The current text editor has no `undo_edit` command."),
    "tool_input_not_json": (
        re.compile(r"\b(?:eval|literal_eval|re\.(?:search|match|findall))\([^\n]{0,80}(?:partial_json|input_json)"),
        "Tool input is read here without a JSON parser.",
    ),
}
_COMPLETIONS_URL = re.compile(r"api\.anthropic\.com/v1/complete\b")
_COMPLETIONS_CALL = re.compile(r"(?<!\bchat)\.completions\.create\(")
_STOP_REASONS = ("max_tokens", "refusal", "model_context_window_exceeded")
_STOP_VALUE = re.compile(rf"""["']({"|".join(_STOP_REASONS)})(?=["'](?!\]|\s*:\s*[\w"']))""")
_COMMENT_LINE = re.compile(r"\s*(#|//|/\*|\*(\s|/|$))")


class Mention(NamedTuple):
    """`offset` is that of a model id, in bytes."""

    line: int
    finding: Finding
    offset: int | None = None


class Mentions:
    """Nothing that is found here is rewritten, since text does not show what reads it."""

    def __init__(self, target: Target, facts: Facts) -> None:
        self._target, self._facts = target, facts
        self._of_model = cache(self._judge_model)
        self._of_beta = cache(self._judge_beta)
        self._of_tool = cache(self._judge_tool)

    def within(self, text: str) -> Iterator[Mention]:
        offset = 0
        # OpenAI's SDK has a method of the same name, without this argument.
        may_complete = "max_tokens_to_sample" in text
        for number, line in enumerate(text.split("\n"), 1):
            if not _COMMENT_LINE.match(line):
                yield from self._names(number, line, offset)
                yield from (Mention(number, each) for each in self._habits(line))
                if (may_complete and _COMPLETIONS_CALL.search(line)) or _COMPLETIONS_URL.search(line):
                    message = "This calls the Text Completions API, which no current model serves."
                    yield Mention(number, finding("text_completions_used", "", message))
            offset += len(line.encode()) + 1

    def _names(self, number: int, line: str, offset: int) -> Iterator[Mention]:
        counted = 0
        for match in _NAME.finditer(line):
            offset += len(line[counted : match.start()].encode())
            counted = match.start()
            if match["beta"]:
                yield from (Mention(number, each) for each in self._of_beta(match[0]))
            else:
                yield from (Mention(number, each, offset) for each in self._of_model(match[0]))

    def _habits(self, line: str) -> Iterator[Finding]:
        for kind in _TOOL_TYPE.findall(line) if "_20" in line else ():
            yield from self._of_tool(kind)
        for code, (pattern, message) in _HABITS.items():
            if pattern.search(line):
                yield finding(code, "", message)

    def _judge_beta(self, name: str) -> list[Finding]:
        found = rules.check(Exchange(request={}, betas=(name,)), self._facts)
        return [each._replace(fix=None) for each in found if each.code == "beta_outdated"]

    def _judge_tool(self, kind: str) -> list[Finding]:
        model, provider = self._target.model, self._target.provider or "anthropic"
        found = rules.check(Exchange(request={"tools": [{"type": kind}]}, model=model, provider=provider), self._facts)
        return [_as_warning(each) for each in found if each.code.startswith("tool_version")]

    def _judge_model(self, name: str) -> list[Finding]:
        model = self._facts.model(name)
        if not (model.known or _LIKE_A_MODEL.search(name)) or not self._target.concerns(name, self._facts):
            return []
        # Only an id from the facts is named: the text that matched may run on into a secret.
        named = model.id if model.known else "this model id"
        gap = finding("model_untraced", "", f"No checked call was traced to {named} here, so it is left as it is.")
        probe = Exchange(request={}, model=name)
        probe.provider = evident_provider(name, probe)
        if self._facts.model_of(probe).lifecycle is None:
            probe.provider = "anthropic"
        found = rules.check(probe, self._facts)
        return [*(_as_warning(each) for each in found if each.code in ("model_retired", "model_deprecated")), gap]


def other_clients(text: str, is_parsed: bool) -> Iterator[Mention]:
    for number, line in enumerate(text.split("\n"), 1):
        is_call = _OTHER_CLIENT.search(line) or (not is_parsed and _UNPARSED_CALL.search(line))
        if is_call and not _COMMENT_LINE.match(line):
            yield Mention(number, unchecked_call())


def unchecked_call() -> Finding:
    return finding("call_not_checked", "", "A model may be called here in a way whose settings are not checked.")


def model_ids(text: str) -> set[str]:
    return {match[0] for match in _NAME.finditer(text) if match["model"] and _LIKE_A_MODEL.search(match[0])}


def unhandled_stops(texts: Iterable[str]) -> Finding | None:
    """A reason counts as handled where code that reads `stop_reason` spells it as a value."""
    named = {reason for text in texts if "stop_reason" in text for reason in _STOP_VALUE.findall(text)}
    missing = ", ".join(f"`{reason}`" for reason in _STOP_REASONS if reason not in named)
    return finding("stop_reason_unhandled", "", f"No code here tests `stop_reason` for {missing}.") if missing else None


def _as_warning(found: Finding) -> Finding:
    return found._replace(path="", severity="warning", fix=None)
