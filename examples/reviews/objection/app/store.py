import json
from pathlib import Path

FOLDER = Path("conversations")
PAGE = 15


def rows(conversation, limit=PAGE):
    path = FOLDER / f"{conversation}.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()][-limit:]


def load(conversation):
    return [{"role": row["role"], "content": row["text"]} for row in rows(conversation)]


def add(conversation, role, text):
    FOLDER.mkdir(exist_ok=True)
    with (FOLDER / f"{conversation}.jsonl").open("a") as file:
        print(json.dumps({"role": role, "text": text}), file=file)
