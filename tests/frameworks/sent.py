"""Compares what `migrate` reads in a snippet with what the installed library sends. `run.sh` starts this offline."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from ctxpolicy import rules
from ctxpolicy.core.exchange import Exchange
from ctxpolicy.facts import load_facts
from ctxpolicy.migrate.libraries.forms import knowledge, mended_for
from ctxpolicy.migrate.libraries.survey import Survey
from ctxpolicy.migrate.project import Project
from ctxpolicy.offline import DUMMY_KEY
from ctxpolicy.rules.subject import UNRESOLVED
from ctxpolicy.wire.converse_request import translated
from ctxpolicy.wire.urls import CONVERSE, destination_of
from tests.client.session import raise_loopback
from tests.frameworks.snippets import SNIPPETS
from tests.frameworks.trials import QUIET, folder_with_programs

FACTS = load_facts()
MODELS = [
    *("claude-opus-4-5", "claude-sonnet-4-6", "claude-opus-4-8", "claude-sonnet-5", "claude-opus-5"),
    *("claude-haiku-5-5", "claude-sonnet-5-5", "claude-opus-5-5", "claude-fable-5", "claude-fable-5-1"),
    *("claude-sonnet-5-6", "claude-opus-5-6", "claude-fable-5-2"),
]
# Of these, `migrate` reads only the outline.
OUTLINED = {"tools": len, "messages": lambda turns: turns[-1]["role"], "tool_choice": lambda choice: choice["type"]}
# Names that a library takes from its keywords without declaring them.
UNDECLARED = {
    "completion": {"top_k", "output_config", "aws_profile_name", "aws_session_token", "aws_bedrock_runtime_endpoint"}
    | {"vertex_ai_project", "vertex_ai_location", "vertex_credentials"},
    "converse": {"anthropic_beta"},
    "invoke_model": {"anthropic_version", "anthropic_beta"},
    "Agent": {"provider"},
    "Agent run": {"provider"},
}


@contextmanager
def listening(seen):
    """Notes each snippet's request in `seen`, and refuses it, so that no library needs a reply or tries again."""
    current = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if self.path != "/note":
                seen[current[-1]].setdefault("sent", (self.path, body))
            elif "starts" in body:
                current.append(body["starts"])
            else:
                seen[current[-1]].update(body)
            self.send_response(200 if self.path == "/note" else 400)
            self.send_header("content-length", "2")
            self.end_headers()
            self.wfile.write(b"{}")

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def run(command, folder, url=""):
    urls = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "AWS_ENDPOINT_URL", "AWS_BEDROCK_RUNTIME_ENDPOINT")
    keys = ("ANTHROPIC_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    environment = {"PATH": os.defpath, "HOME": str(folder), "AWS_EC2_METADATA_DISABLED": "true", **QUIET}
    environment |= dict.fromkeys(urls, url) | dict.fromkeys(keys, DUMMY_KEY)
    environment |= dict.fromkeys(("AWS_REGION", "AWS_DEFAULT_REGION"), "us-east-1")
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refused(found):
    return {each.path.split("/")[1] for each in found if each.severity == "error" and each.path}


def difference(suffix, source, outcome):
    """Empty if the fields agree, and the library or the API refuses just what `migrate` calls an error."""
    path = Path(f"snippet{suffix}")
    project = Project({path: source})
    calls = Survey(project).calls_in(project.file(path))
    if not calls or any(each.route.unknown for each in calls):
        return "it was not read in full"
    call = max(calls, key=lambda each: each.node.end_byte)
    plain = [each for each in rules.check(call.exchange, FACTS) if each.code != "field_missing"]
    mendable = mended_for(FACTS.model_of(call.exchange).id, call.route.mends)
    errors = refused(call.route.library.weighed(plain, mendable))
    if "sent" not in outcome:
        return "" if errors else f"no error was found, but the library raised {outcome.get('raised')!s:.200}"
    url, body = outcome["sent"]
    destination = destination_of(url)
    if destination.endpoint == CONVERSE:
        body = translated(body)
    model = destination.model or body["model"]
    sent = Exchange(request=body, model=model, provider=destination.provider or "anthropic")
    real = refused(each for each in rules.check(sent, FACTS) if each.code != "field_missing")
    if errors != real:
        return f"errors were found in {sorted(errors)}, but what was sent has them in {sorted(real)}"
    mended = refused(plain) - errors
    # A budget that is dropped is not added to the limit, and a thinking mode that is mended may bring an effort.
    mended |= {"max_tokens", "output_config"} if "thinking" in mended else set()
    for name, ours in call.exchange.params.items():
        outline, theirs = OUTLINED.get(name, lambda value: value), (body | {"model": model}).get(name)
        if name == "output_config" and theirs:
            theirs = {key: theirs.get(key) for key in ours}  # A library may add a format.
        if name in mended | errors or (name in mendable and theirs is None):
            continue
        if theirs is None or ours is UNRESOLVED or outline(ours) != outline(theirs):
            return f"`{name}` was read as {ours}, but {theirs} was sent"
    return ""


def compare(suffix, runner, installs):
    folder = folder_with_programs(installs)
    sources = {
        f"{model}: {snippet.splitlines()[-1]}": snippet.replace("ON_BEDROCK", bedrock).replace('ID"', f'{model}"')
        for snippet in SNIPPETS[suffix]
        for model in MODELS
        if (bedrock := FACTS.spelling(model, "bedrock", "us.anthropic.")) or "ON_BEDROCK" not in snippet
    }
    (folder / "snippets.json").write_text(json.dumps(sources))
    seen = {name: {} for name in sources}
    with listening(seen) as url:
        run([runner, f"run_snippets{suffix}", "snippets.json", url], folder, url)
    failures = [f"{name}\n  {why}" for name in sources if (why := difference(suffix, sources[name], seen[name]))]
    sent = sum("sent" in outcome for outcome in seen.values())
    print(f"{len(sources) - len(failures)} of {len(sources)} {suffix} snippets agree; {sent} sent a request.")
    return failures


def unknown_names(python, installs):
    taken = json.loads(run([python, "argument_names.py"], folder_with_programs(installs)).splitlines()[-1])
    for form, names in taken.items():
        entry = knowledge()["forms"][form]
        ours = {own.rpartition("/")[2] for kind in ("fields", "passes", "ignores") for own in entry.get(kind, ())}
        if unknown := ours - set(names) - UNDECLARED.get(form, set()):
            yield f"{form} takes no {sorted(unknown)}"


def main(installs, node):
    raise_loopback()
    python = installs / "python/bin/python"
    with ThreadPoolExecutor(2) as pool:
        checks = [pool.submit(compare, *each, installs) for each in ((".py", python), (".mjs", node))]
        checks.append(pool.submit(list, unknown_names(python, installs)))
        failures = [failure for check in checks for failure in check.result()]
    for failure in failures:
        print(f"FAILED: {failure}")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
