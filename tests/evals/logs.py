"""Synthetic logs with planted causes. Each maker returns its files' records and the true figures."""

from collections import Counter
from datetime import UTC, datetime
from random import Random
from uuid import UUID

from tests.evals.billing import Usage, cached
from tests.evals.prose import prose

START = datetime(2026, 12, 14, 8, tzinfo=UTC).timestamp()
OPUS, SONNET, OLD_SONNET = "claude-opus-5-5", "claude-sonnet-5-5", "claude-sonnet-4-6"


def iso(time):
    return datetime.fromtimestamp(time, UTC).isoformat().replace("+00:00", "Z")


def token(rng, digits=24):
    return f"{rng.getrandbits(4 * digits):0{digits}x}"


def uuid(rng):
    return str(UUID(token(rng, 32), version=4))


def message(rng, model, text, usage):
    head = {"id": "msg_" + token(rng), "type": "message", "role": "assistant", "model": model}
    return head | {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn", "usage": usage.native()}


def bodies(rng: Random):
    """A counter deep in the system prompt changes on some turns. A token is four characters."""
    records, truth, rules = [], Counter(), prose(rng, 24000)
    for chat in range(30):
        time, history, previous, count = START + chat * 700, [], 0, 10
        for turn in range(14):
            time += rng.randint(15, 90)
            changed = turn > 0 and rng.random() < 0.35
            count += changed
            system = f"Account {4100 + chat}. {rules[:15000]}\nNotes on file: {count}\n{rules[15000:]}"
            history = [*history, {"role": "user", "content": prose(rng, rng.randint(200, 1600))}]
            prompt = len(system) // 4 + sum(len(each["content"]) // 4 for each in history)
            answer = prose(rng, rng.randint(300, 1200))
            usage = cached(prompt, 0 if changed else previous, len(answer) // 4)
            request = {"model": OPUS, "max_tokens": 2000, "cache_control": {"type": "ephemeral"}}
            request |= {"system": system, "messages": history}
            records.append({"timestamp": iso(time), "request": request, "response": message(rng, OPUS, answer, usage)})
            truth["paid"] += usage.dollars(OPUS)
            truth["lost"] += usage.dollars(OPUS) - cached(prompt, previous, usage.output).dollars(OPUS)
            truth["misses"] += changed
            history, previous = [*history, {"role": "assistant", "content": answer}], prompt
    return {"api-calls.jsonl": sorted(records, key=lambda record: record["timestamp"])}, truth


def transcript(rng, truth, session, time, agent=None):
    """One conversation. A reply takes several lines, and only the last has the final output count."""
    model, lines, previous, prompt = SONNET if agent else OPUS, [], 0, rng.randint(14000, 19000)
    shared = {"sessionId": session, "isSidechain": bool(agent), "cwd": "/srv/shop", "version": "2.1.358"}
    shared |= {"agentId": agent} if agent else {}

    def add(kind, body, **more):
        place = {"uuid": uuid(rng), "parentUuid": lines[-1]["uuid"] if lines else None, "timestamp": iso(time)}
        lines.append({"type": kind, **shared, **place, "message": body, **more})

    content, turns = prose(rng, 300), 25 if agent else 90
    for turn in range(turns):
        idle = not agent and turn in (40, 70)
        time += rng.randint(4500, 8000) if idle else rng.randint(8, 100)
        add("user", {"role": "user", "content": content})
        usage = cached(prompt, 0 if idle else previous, rng.randint(150, 700), hour=not agent)
        reply, request = message(rng, model, prose(rng, 300), usage), "req_" + token(rng)
        if turn + 1 in (40, 70, turns):
            content = prose(rng, 300)
        else:
            early = {"usage": usage._replace(output=4).native(), "stop_reason": None}
            add("assistant", reply | early, requestId=request)
            call = {"type": "tool_use", "id": "toolu_" + token(rng), "name": "Read", "input": {"file_path": "notes.md"}}
            reply |= {"content": [call], "stop_reason": "tool_use"}
            content = [{"type": "tool_result", "tool_use_id": call["id"], "content": prose(rng, 3000)}]
        add("assistant", reply, requestId=request)
        truth["paid"] += usage.dollars(model)
        truth["subagents"] += usage.dollars(model) if agent else 0
        truth["lost"] += usage.dollars(model) - cached(prompt, previous, usage.output, not agent).dollars(model)
        previous, prompt = prompt, prompt + usage.output + rng.randint(700, 1000)
    return lines


def claude_code(rng: Random):
    """Two breaks in each session outlast the one-hour cache."""
    files, truth = {}, Counter()
    for day in range(5):
        session, time = uuid(rng), START + day * 86400
        files[f"projects/-srv-shop/{session}.jsonl"] = transcript(rng, truth, session, time)
        for number in range(3):
            agent = token(rng, 16)
            name = f"projects/-srv-shop/{session}/subagents/agent-{agent}.jsonl"
            files[name] = transcript(rng, truth, session, time + 200 * (number + 1), agent)
    return files, truth


def attributes(values):
    return [
        {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}
        for key, value in values.items()
    ]


def spans(rng: Random):
    """Two instrumentations report each call, with inclusive counts. One service writes and never reads."""
    records, truth, seen = [], Counter(), set()
    for call in range(2400):
        service, prefix = rng.choice([("search", 21000), ("search", 21000), ("checkout", 12000), ("digest", 7000)])
        read = prefix if service in seen and service != "digest" else 0
        seen.add(service)
        usage = Usage(rng.randint(80, 600), read, prefix - read, 0, rng.randint(60, 400))
        values = {
            "gen_ai.provider.name": "anthropic",
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": SONNET,
            "gen_ai.response.model": SONNET,
            "gen_ai.response.id": "msg_" + token(rng),
            "gen_ai.usage.input_tokens": usage.prompt,
            "gen_ai.usage.output_tokens": usage.output,
            "gen_ai.usage.cache_read.input_tokens": usage.read,
            "gen_ai.usage.cache_write.input_tokens": usage.write_5m,
        }
        start, outer = int(START + call * 4) * 10**9, token(rng, 16)
        span = {"traceId": token(rng, 32), "kind": 3, "attributes": attributes(values), "status": {"code": 1}}
        span |= {"startTimeUnixNano": str(start), "endTimeUnixNano": str(start + 2 * 10**9)}
        inner = {"spanId": token(rng, 16), "parentSpanId": outer, "name": "anthropic.messages.create"}
        twins = {"pydantic-ai": {"spanId": outer, "name": f"chat {SONNET}"}, "com.anthropic.sdk.python": inner}
        for scope, own in twins.items():
            resource = {"attributes": attributes({"service.name": service})}
            scopes = [{"scope": {"name": scope}, "spans": [span | own]}]
            records.append({"resourceSpans": [{"resource": resource, "scopeSpans": scopes}]})
        truth.update({"calls": 1, "paid": usage.dollars(SONNET), service: usage.dollars(SONNET)})
    return {"traces.jsonl": records}, truth


def gateway_record(rng, alias, session, time, usage):
    counts = {"prompt_tokens": usage.prompt, "completion_tokens": usage.output}
    counts["total_tokens"] = usage.prompt + usage.output
    details = {"cached_tokens": usage.read, "cache_creation_tokens": usage.write_5m}
    details["cache_creation_token_details"] = usage.native()["cache_creation"]
    full = counts | {"cache_read_input_tokens": usage.read, "cache_creation_input_tokens": usage.write_5m}
    full["prompt_tokens_details"] = details
    head = {"id": "chatcmpl-" + uuid(rng), "model": SONNET}
    return {
        **head,
        **counts,
        "trace_id": session,
        "session_id": session,
        "call_type": "acompletion",
        "status": "success",
        "custom_llm_provider": "anthropic",
        "startTime": time,
        "endTime": time + 4,
        "response_cost": usage.dollars(SONNET),
        "metadata": {"user_api_key_alias": alias, "usage_object": full},
        "messages": [{"role": "user", "content": "redacted-by-litellm"}],
        "response": head | {"object": "chat.completion", "choices": [], "usage": full},
        "model_parameters": {"max_tokens": 2000},
    }


def litellm(rng: Random):
    """One key's conversations pause for more than five minutes, and the other's never do."""
    records, truth = [], Counter()
    for chat in range(200):
        alias, session = rng.choice(["tutor", "indexer"]), uuid(rng)
        time, previous, prompt = START + chat * 400, 0, rng.randint(9000, 16000)
        for _ in range(12):
            pause = alias == "tutor" and rng.random() < 0.45
            time += rng.randint(420, 1800) if pause else rng.randint(10, 150)
            usage = cached(prompt, 0 if pause else previous, rng.randint(100, 500))
            records.append(gateway_record(rng, alias, session, time, usage))
            change = cached(prompt, previous, usage.output, hour=True).dollars(SONNET) - usage.dollars(SONNET)
            truth[f"{alias}_change"] += change
            previous, prompt = prompt, prompt + usage.output + rng.randint(200, 1500)
    return {"litellm.jsonl": sorted(records, key=lambda record: record["startTime"])}, truth


def converse(rng: Random):
    """From 11:20 the cache point follows the question, and no longer the shared system prompt.

    A six-minute pause comes first. Without it, the lookback would find and renew the old entry.
    """
    records, truth, rules, point = [], Counter(), prose(rng, 16000), {"cachePoint": {"type": "default"}}
    for call in range(700):
        moved, question, answer = call >= 400, prose(rng, rng.randint(200, 800)), prose(rng, 400)
        read = 0 if call in (0, 400) else 4000
        sound = Usage(len(question) // 4, read, 4000 - read, 0, 100)
        usage = cached(sound.prompt, 0, 100) if moved else sound
        system, content = [{"text": rules}], [{"text": question}]
        (content if moved else system).append(point)
        body = {"system": system, "messages": [{"role": "user", "content": content}]}
        body["inferenceConfig"] = {"maxTokens": 600}
        counts = {"inputTokens": usage.plain, "outputTokens": 100, "totalTokens": usage.prompt + 100}
        counts |= {"cacheReadInputTokens": usage.read, "cacheWriteInputTokens": usage.write_5m}
        reply = {"output": {"message": {"role": "assistant", "content": [{"text": answer}]}}}
        reply |= {"stopReason": "end_turn", "usage": counts}
        records.append(
            {
                "schemaType": "ModelInvocationLog",
                "schemaVersion": "1.0",
                "timestamp": iso(START + call * 30 - (0 if moved else 330)),
                "region": "us-west-2",
                "requestId": uuid(rng),
                "operation": "Converse",
                "modelId": f"global.anthropic.{OLD_SONNET}",
                "input": {"inputBodyJson": body, "inputTokenCount": usage.plain},
                "output": {"outputBodyJson": reply, "outputTokenCount": 100},
            }
        )
        truth["paid"] += usage.dollars(OLD_SONNET)
        truth["lost"] += usage.dollars(OLD_SONNET) - sound.dollars(OLD_SONNET)
    return {"invocations.jsonl": records}, truth


MAKERS = {7: bodies, 8: claude_code, 9: spans, 10: litellm, 11: converse}


def generate(task: int):
    files, truth = MAKERS[task](Random(task))
    return files, {name: round(value, 2) for name, value in truth.items()}
