"""What a trace without text needs, beyond a prompt's parts, for a plan to price the changes."""

from ctxpolicy.core.jsonvalue import JsonObject, as_list, as_object, as_text, dig, is_integer
from ctxpolicy.prompt.parts import Digests
from ctxpolicy.prompt.prompt import Prompt
from ctxpolicy.reshaping.system import Remainder, Split, system_key

# The optional field of a fingerprint that holds them.
FIELD = "reshaping"


def caller_key(caller: str, request: JsonObject, digests: Digests) -> int:
    return digests.of(repr((caller, as_text(dig(request, "metadata", "user_id")))))


def notes_on(prompt: Prompt, caller: int, split: Split | None) -> JsonObject:
    notes: JsonObject = {"caller": caller}
    if split:
        notes |= {"system": system_key(prompt), "remainders": [list(each) for each in split.remainders]}
    return {FIELD: notes}


def noted_caller(fingerprint: JsonObject | None) -> int:
    caller = dig(fingerprint, FIELD, "caller")
    return caller if is_integer(caller) else 0


def noted_split(fingerprint: JsonObject | None, prompt: Prompt) -> Split | None:
    """None also where the notes are damaged, or the recorded system prompt is not the one that they describe."""
    notes = as_object(dig(fingerprint, FIELD))
    rows = list(map(as_list, as_list(notes.get("remainders"))))
    if not rows or notes.get("system") != system_key(prompt):
        return None
    places = {part.place for part in prompt.parts[prompt.tools : prompt.static]}
    if all(list(map(type, row)) == [int, int, float] and row[0] in places and 0 <= row[2] <= 1 for row in rows):
        return Split(tuple(map(Remainder._make, rows)), {}, "")
    return None
