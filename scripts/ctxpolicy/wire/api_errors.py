"""Which fault an error of the API reports, by the phrases in `knowledge/api-errors.json`."""

import json
import re
from collections.abc import Iterable
from functools import cache
from typing import Literal, NamedTuple

from ctxpolicy.core.findings import Finding, catalogue
from ctxpolicy.core.jsonvalue import JsonObject, as_text, dig
from ctxpolicy.core.packet import packet_json
from ctxpolicy.wire.pasted import messages_in, path_in, readable, status_of, without_noise

# Where a log that holds no text keeps what the message was recognised as: `error.recognised`, with `code` and `path`.
_KEPT = "recognised"
# The letters and digits that ` ... ` may stand for. The bound keeps matching linear.
_GAP = 160
_NOT_COMPARED = re.compile(r"[^a-z0-9]+")
_WORD = re.compile(r"\w+")
_BARE_MODEL = re.compile(r"(?:^|[:-] )model: [\w.@:/-]{1,100}$")


class Recognised(NamedTuple):
    """`code` is None for an unknown error. `message` may quote the prompt, and `others` are further errors' codes."""

    code: str | None
    basis: Literal["message", "type"] | None = None
    status: int | None = None
    path: str = ""
    message: str = ""
    note: str = ""
    others: tuple[str, ...] = ()


def _knowledge() -> JsonObject:
    return packet_json("knowledge/api-errors.json")


def recognise_error(pasted: str) -> Recognised:
    text = without_noise(pasted)
    status, messages = status_of(text), messages_in(text)
    known = [(found, message) for message in messages if (found := _entry_for(message))]
    if known:
        # A gateway's "Internal Server Error" may wrap the real one, so the most specific wins.
        (_, code, note), message = min(known, key=lambda each: (each[0][0], len(each[1])))
        others = dict.fromkeys(found[1] for found, _ in known if found[1] != code)
        return Recognised(code, "message", status, path_in(message), message, note, tuple(others))
    types = _knowledge()["types"]
    by_type = next((types[word] for word in _WORD.findall(readable(text)) if word in types), None)
    message = next(filter(path_in, messages), messages[0] if messages else "")
    if by_type == "resource_not_found" and path_in(message) == "/model":
        return Recognised("model_not_found", "message", status, "/model", message)
    return Recognised(by_type, "type" if by_type else None, status, path_in(message), message)


def recognise_response(response: JsonObject | None) -> Recognised:
    """For the body of a failed call, or what `kept_of` left of one."""
    kept = dig(response, "error", _KEPT)
    # A later release may have written a code that this one lacks.
    if as_text(dig(kept, "code")) in catalogue():
        return Recognised(as_text(dig(kept, "code")), "message", path=as_text(dig(kept, "path")))
    error = dig(response, "error")
    return recognise_error(error if isinstance(error, str) else json.dumps(response) if response else "")


def kept_of(found: Recognised) -> JsonObject:
    """What to add to an `error` whose message is not kept."""
    return {_KEPT: {"code": found.code, "path": found.path}} if found.code else {}


def code_of_status(status: int | None) -> str | None:
    return as_text(dig(_knowledge(), "statuses", str(status), "code")) or None


def meaning_of_status(status: int | None) -> str:
    if code := code_of_status(status):
        return f"{catalogue()[code].reason} {catalogue()[code].remedy}"
    return as_text(dig(_knowledge(), "statuses", str(status), "meaning"))


def same_fault(error: Recognised, findings: Iterable[Finding]) -> list[Finding]:
    """The findings of the rules that report what the error does, those at its place if there are any."""
    codes = {error.code, *_knowledge()["alike"].get(error.code, ())}
    # A fault of shape can be anywhere, so its code alone does not identify it.
    needs_place = error.code is None or catalogue()[error.code].family == "shape"
    alike, here = [], []
    for found in findings:
        is_here = _on_one_branch(found.path, error.path)
        if found.code in codes:
            alike.append(found)
        if is_here and (found.code in codes or (needs_place and found.severity == "error")):
            here.append(found)
    return here or ([] if needs_place and error.path else alike)


def _on_one_branch(first: str, second: str) -> bool:
    return bool(first and second) and (f"{first}/".startswith(f"{second}/") or f"{second}/".startswith(f"{first}/"))


def _squeezed(text: str) -> str:
    """Quotes, escapes and line breaks differ with each wrapper, and a terminal breaks lines within words."""
    return _NOT_COMPARED.sub("", text.lower())


@cache
def _phrases() -> list[tuple[list[str], str, str]]:
    return [
        (list(map(_squeezed, phrase.split(" ... "))), entry["code"], entry.get("note", ""))
        for entry in _knowledge()["messages"]
        for phrase in entry["phrases"]
    ]


def _entry_for(message: str) -> tuple[int, str, str] | None:
    """The rank, code and note of the first phrase that the message holds."""
    text, phrases = _squeezed(message), _phrases()
    for rank, (parts, code, note) in enumerate(phrases):
        if _holds(text, parts):
            return rank, code, note
    if _BARE_MODEL.search(message):
        return len(phrases), "model_not_found", ""
    whole = _knowledge()["whole"].get(message.rpartition(": ")[2].lower().strip(". "))
    return (len(phrases), whole, "") if whole else None


def _holds(text: str, parts: list[str]) -> bool:
    start = text.find(parts[0])
    while start >= 0:
        end = start + len(parts[0])
        for part in parts[1:]:
            if (at := text.find(part, end, end + _GAP + len(part))) < 0:
                break
            end = at + len(part)
        else:
            return True
        start = text.find(parts[0], start + 1)
    return False
