"""Records the shipped cassettes again: `scripts/check.sh --python -m tests.review.record [--hosted] [--evidence]`.

Against the stand-in, a prompt that has changed has no reply yet. It is saved under `dist/prompts/`: give it to a model
with a fresh context, and put the answer beside it as NAME.json. --hosted calls the real API with your own key, for
the scenarios that need no scripted fault. --evidence first audits the logs afresh.
"""

import argparse
import contextlib
import io
import json
import sys
import tempfile
from hashlib import sha256
from pathlib import Path

from ctxpolicy.analysis.planning import plan
from ctxpolicy.cli import main as ctxpolicy
from ctxpolicy.core.display import json_text
from ctxpolicy.core.files import write_atomic
from ctxpolicy.core.packet import ROOT
from ctxpolicy.facts import load_facts
from ctxpolicy.review.evidence import evidence_of as drafted_evidence
from tests.review.scenarios import LOGS, REPLIES, REQUIREMENT, SCENARIOS, cassette_of, evidence_of, folder_of
from tests.standin import Clock, Reply, StandIn, pointed_at
from tests.traffic import DAY

PROMPTS = ROOT / "dist" / "prompts"
OUTPUTS = ("policy.json", "report.md", "review.json")


def prompt_text(request):
    """The request as one text, for a model that is not reached through the API."""
    schema = json.dumps(request["output_config"]["format"]["schema"], separators=(",", ":"))
    said = (block["text"] for block in request["messages"][0]["content"])
    return "\n\n".join([request["system"], *said, f"Reply with JSON alone, in this schema: {schema}"])


def written_reply(name, request):
    prompt, kept, answer = prompt_text(request), REPLIES / f"{name}.json", PROMPTS / f"{name}.json"
    digest, asked = sha256(prompt.encode()).hexdigest(), PROMPTS / f"{name}.txt"
    if answer.exists() and asked.read_text(encoding="utf-8") == prompt:
        write_atomic(
            kept, json_text({"prompt_sha256": digest, "reply": json.loads(answer.read_text(encoding="utf-8"))})
        )
    if kept.exists() and (stored := json.loads(kept.read_text(encoding="utf-8")))["prompt_sha256"] == digest:
        return Reply(json.dumps(stored["reply"]))
    write_atomic(asked, prompt)
    answer.unlink(missing_ok=True)
    print(f"needs a reply: {asked.relative_to(ROOT)}", file=sys.stderr)
    return Reply.error(400, "no reply is written for this prompt")


@contextlib.contextmanager
def stand_in(script):
    steps = iter(script)

    def respond(received):
        step = next(steps, Reply.error(400, "the scenario has no more replies"))
        if isinstance(step, str):
            return written_reply(step, received.body)
        try:
            return step if isinstance(step, Reply) else Reply(json.dumps(step()))
        except FileNotFoundError:
            return Reply.error(400, "the reply that this one is made from is not written yet")

    with StandIn(respond=respond, facts=load_facts(today=DAY), clock=Clock()) as api, pointed_at(api):
        yield api


def record(name, hosted):
    scenario = SCENARIOS[name]
    with tempfile.TemporaryDirectory() as scratch, contextlib.nullcontext() if hosted else stand_in(scenario.script):
        out = Path(scratch)
        with contextlib.redirect_stdout(io.StringIO()):
            ctxpolicy(["review", str(evidence_of(name)), "--out", scratch, "--record", str(out / "cassette.yaml")])
        review = json.loads((out / "review.json").read_text(encoding="utf-8"))
        if review["decision"] != scenario.decision or scenario.reason not in review["reason"]:
            print(f"{name}: not recorded: {review['reason']} {review['sent_back']}", file=sys.stderr)
            return False
        write_atomic(cassette_of(name), (out / "cassette.yaml").read_bytes())
        for output in OUTPUTS if scenario.is_example else ():
            write_atomic(folder_of(name) / output, (out / output).read_bytes())
    return True


def refresh_evidence():
    facts = load_facts(today=DAY)
    for name, scenario in SCENARIOS.items():
        report = plan(LOGS[scenario.log](), facts).report()
        write_atomic(
            evidence_of(name), drafted_evidence(report, [REQUIREMENT] * (scenario.log == "chat"), DAY).as_text()
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hosted", action="store_true")
    parser.add_argument("--evidence", action="store_true")
    args = parser.parse_args()
    if args.evidence:
        refresh_evidence()
    names = [name for name, scenario in SCENARIOS.items() if not (args.hosted and scenario.is_scripted)]
    return int(sum(not record(name, args.hosted) for name in names) > 0)


if __name__ == "__main__":
    sys.exit(main())
