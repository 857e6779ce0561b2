"""A small Claude Code transcript, written without the product's help."""

from tests.log_lines import MODEL, iso, issued


def session(name="s", start=0):
    """Four turns, 100 s apart, of three lines each. Only a reply's last line has its 300 tokens of output."""
    lines = []
    for number in range(12):
        turn, step = divmod(number, 3)
        usage = {"input_tokens": 2, "cache_read_input_tokens": 1000 * turn, "cache_creation_input_tokens": 1000}
        reply = {"id": issued(f"{name}{turn}"), "model": MODEL, "usage": usage | {"output_tokens": (0, 1, 300)[step]}}
        links = {"uuid": f"{name}{number}", "parentUuid": f"{name}{number - 1}" if number else None, "sessionId": name}
        said = {"type": "assistant", "message": reply} if step else {"type": "user", "message": {"content": "Go on."}}
        lines.append(links | said | {"timestamp": iso(start + 100 * turn + 4 * step)})
    return lines
