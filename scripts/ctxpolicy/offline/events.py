"""A message as the events of a stream, and events as bytes."""

import base64
import json
import struct
import zlib

from ctxpolicy.core.jsonvalue import JsonObject

PIECE_CHARACTERS = 200
_FINAL_FIELDS = ("stop_reason", "stop_sequence", "stop_details")


def events_of(message: JsonObject) -> list[JsonObject]:
    usage = {name: count for name, count in message["usage"].items() if name != "iterations"}
    start = {**message, "content": [], "usage": {**usage, "output_tokens": min(1, usage["output_tokens"])}}
    final = {name: message[name] for name in _FINAL_FIELDS if name in message}
    events: list[JsonObject] = [{"type": "message_start", "message": start | dict.fromkeys(final)}, {"type": "ping"}]
    for index, block in enumerate(message["content"]):
        opening, deltas = _split(block)
        events.append({"type": "content_block_start", "index": index, "content_block": opening})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    edits = {"context_management": start["context_management"]} if "context_management" in start else {}
    return [
        *events,
        {"type": "message_delta", "delta": final, "usage": message["usage"], **edits},
        {"type": "message_stop"},
    ]


def server_sent(event: JsonObject) -> bytes:
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


def bedrock_chunk(event: JsonObject) -> bytes:
    if event["type"] == "error":
        return amazon_frame("modelStreamErrorException", {"message": event["error"]["message"]}, "exception")
    return amazon_frame("chunk", {"bytes": base64.b64encode(json.dumps(event).encode()).decode()})


def amazon_frame(name: str, payload: JsonObject, kind: str = "event") -> bytes:
    fields = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    body = json.dumps(payload).encode()
    return _with_checksum(
        _with_checksum(struct.pack(">II", 16 + len(headers) + len(body), len(headers))) + headers + body
    )


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))


def _split(block: JsonObject) -> tuple[JsonObject, list[JsonObject]]:
    kind = block["type"]
    if kind == "text":
        citations = [{"type": "citations_delta", "citation": citation} for citation in block.get("citations") or ()]
        opening = {**block, "text": "", **({"citations": []} if citations else {})}
        return opening, citations + _pieces("text_delta", "text", block["text"])
    if kind == "thinking":
        signature = {"type": "signature_delta", "signature": block["signature"]}
        deltas = [*_pieces("thinking_delta", "thinking", block["thinking"]), signature]
        return {**block, "thinking": "", "signature": ""}, deltas
    if kind.endswith("tool_use"):
        return {**block, "input": {}}, _pieces("input_json_delta", "partial_json", json.dumps(block["input"]))
    # Threshold compaction sends its summary in one delta; the signed kind arrives whole, like every other block.
    if kind == "compaction" and "signature" not in block:
        return {"type": kind, "content": None}, [{**block, "type": "compaction_delta"}]
    return block, []


def _pieces(kind: str, field: str, text: str) -> list[JsonObject]:
    return [{"type": kind, field: text[at : at + PIECE_CHARACTERS]} for at in range(0, len(text), PIECE_CHARACTERS)]
