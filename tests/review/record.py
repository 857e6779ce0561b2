"""Records the example reviews again: `scripts/check.sh --python -m tests.review.record [NAME...] [--hosted]`.

Each example runs against the stand-in until it reaches a prompt that has no reply yet, which is saved as
`dist/prompts/NAME.txt`. Give that text alone to a model with a fresh context, save its JSON as `NAME.json` beside it,
and run this again. --hosted calls the real API with your own key instead.
"""

import argparse
import contextlib
import io
import json
import sys
import tempfile
from hashlib import sha256
from pathlib import Path

from ctxpolicy.cli import main as ctxpolicy
from ctxpolicy.core.display import json_text
from ctxpolicy.core.files import write_atomic
from ctxpolicy.core.packet import ROOT
from ctxpolicy.facts import load_facts
from tests.review import scenarios
from tests.review.scenarios import EXAMPLES, SCRIPTED, cassette_of, evidence_of, folder_of
from tests.standin import Clock, Reply, StandIn, pointed_at
from tests.traffic import DAY

PROMPTS = ROOT / "dist" / "prompts"
REPLIES = Path(__file__).parent / "replies"
OUTPUTS = ("evidence.json", "policy.json", "report.md", "review.json", "fix.patch")
_HOW_TO_REPLY = (
    'Write the next assistant turn as JSON alone: {"calls":[{"name":TOOL,"input":{...}}]}, '
    "with either the tool calls you want or one call of answer."
)


def _compact(value):
    return json.dumps(value, separators=(",", ":"))


def _outline(schema):
    """A schema in a shorter notation."""
    if "properties" in schema:
        needed = schema.get("required", ())
        parts = (f"{name}{'?' * (name not in needed)}: {_outline(part)}" for name, part in schema["properties"].items())
        shape = f"{{{', '.join(parts)}}}"
    elif "items" in schema:
        shape = f"[{_outline(schema['items'])}]"
    else:
        shape = "|".join(map(_compact, schema.get("enum", ()))) or schema["type"]
    return shape + (f" ({schema['description']})" if "description" in schema else "")


def _said(block):
    if block["type"] == "tool_use":
        return f"call {block['name']} {_compact(block['input'])}"
    if block["type"] == "tool_result":
        return f"{'error' if block.get('is_error') else 'result'}:\n{block['content'].rstrip()}"
    return block["text"].rstrip()


def prompt_text(request):
    """The request as one text, for a model that is not reached through the API."""
    tools = (f"{each['name']} {_outline(each['input_schema'])}\n  {each['description']}" for each in request["tools"])
    turns = ("\n".join([f"[{each['role']}]", *map(_said, each["content"])]) for each in request["messages"])
    return "\n\n".join([request["system"], "\n".join(["[tools]", *tools]), *turns, _HOW_TO_REPLY]) + "\n"


class Writer:
    """Answers one example's requests with what a model wrote. `needed` is the prompt that has no reply yet."""

    def __init__(self, example):
        self.example, self.used, self.needed = example, [], None

    def __call__(self, received):
        turn, prompt = len(self.used) + 1, prompt_text(received.body)
        name, digest = f"{self.example}-{turn}", sha256(prompt.encode()).hexdigest()
        kept, asked, given = REPLIES / f"{name}.json", PROMPTS / f"{name}.txt", PROMPTS / f"{name}.json"
        if given.exists() and asked.exists() and asked.read_text(encoding="utf-8") == prompt:
            if (calls := _calls_in(given)) is None:
                return self._wait(f"{given.relative_to(ROOT)} is not JSON of the form that its prompt asks for")
            write_atomic(kept, json_text({"prompt_sha256": digest, "calls": calls}))
        if kept.exists() and (stored := json.loads(kept.read_text(encoding="utf-8")))["prompt_sha256"] == digest:
            self.used.append(kept)
            return scenarios.calling(*((call["name"], call["input"]) for call in stored["calls"]), turn=turn)
        write_atomic(asked, prompt)
        given.unlink(missing_ok=True)
        return self._wait(f"needs a reply: {asked.relative_to(ROOT)} ({len(prompt):,} characters)")

    def _wait(self, reason):
        self.needed = reason
        return Reply.error(400, "no reply is written for this prompt")


def _calls_in(path):
    text = path.read_text(encoding="utf-8")
    try:
        calls = json.loads(text[text.index("{") : text.rindex("}") + 1])["calls"]
        return [{"name": call["name"], "input": dict(call["input"])} for call in calls] or None
    except (ValueError, LookupError, TypeError):
        return None


@contextlib.contextmanager
def stand_in(script=(), respond=lambda received: Reply.error(400, "the script has no more replies")):
    with StandIn(script, respond, facts=load_facts(today=DAY), clock=Clock()) as api, pointed_at(api):
        yield api


def _review(arguments, api):
    """The files that it writes, by name."""
    with tempfile.TemporaryDirectory() as scratch, api:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as said:
            status = ctxpolicy(["review", *arguments, "--out", scratch, "--record", f"{scratch}/cassette.yaml"])
        if status == 2:
            sys.exit(said.getvalue())
        return {path.name: path.read_bytes() for path in Path(scratch).iterdir()}


def record(name, hosted):
    """Whether it is complete. It is recorded however it ends."""
    example, folder, writer = EXAMPLES[name], folder_of(name), Writer(name)
    start = ["trace.jsonl", "--source", "app", "--date", str(DAY)] if example.has_source else ["evidence.json"]
    arguments = [*start, *(f"--require={each}" for each in example.requirements)]
    # From inside the folder, so that no file names the machine's paths.
    with contextlib.chdir(folder):
        files = _review(arguments, contextlib.nullcontext() if hosted else stand_in(respond=writer))
    if writer.needed:
        print(f"{name}: {writer.needed}")
        return False
    for output in (*OUTPUTS, "cassette.yaml"):
        if output in files:
            write_atomic(folder / output, files[output])
        else:
            (folder / output).unlink(missing_ok=True)
    for unused in set(REPLIES.glob(f"{name}-*.json")) - set(writer.used):
        unused.unlink()
    review = json.loads(files["review.json"])
    print(f"{name}: recorded; {review['decision']}, sent back {len(review['sent_back'])} times. {review['reason']}")
    return True


def record_scripted():
    script = scenarios.answering(scenarios.answer(), scenarios.APPROVE)
    write_atomic(cassette_of(SCRIPTED), _review([str(evidence_of(SCRIPTED))], stand_in(script))["cassette.yaml"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(EXAMPLES)}; default all")
    parser.add_argument("--hosted", action="store_true")
    args = parser.parse_args()
    record_scripted()
    return int(sum(not record(name, args.hosted) for name in args.names or EXAMPLES) > 0)


if __name__ == "__main__":
    sys.exit(main())
