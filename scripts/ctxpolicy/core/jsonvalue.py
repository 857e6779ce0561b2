"""Reading JSON that may have any shape, and JSON Pointers into it."""

import marshal
from typing import Any, TypeGuard

JsonObject = dict[str, Any]
# Counts are also kept as floats, which are exact up to here. A larger one is damage.
LARGEST_COUNT = 2**53


def as_object(value: object) -> JsonObject:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def is_integer(value: object) -> TypeGuard[int]:
    return type(value) is int


def whole_number(value: object) -> int | None:
    """Tools that export through a table write 7 as 7.0."""
    if type(value) is float and value.is_integer():
        return int(value)
    return value if type(value) is int else None


def as_count(value: object) -> int:
    count = value if type(value) is int else whole_number(value) or 0
    return count if 0 <= count <= LARGEST_COUNT else 0


def dig(value: object, *keys: str) -> Any:
    """The value under nested object keys, or None where the way ends early."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def quick_hash(value: Any) -> int:
    """Equal within one process for values that are written alike, key order included."""
    # Later versions of this format depend on how objects happen to be shared.
    return hash(marshal.dumps(value, 2))


def pointer(*steps: str | int) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)


def pointer_steps(path: str) -> list[str]:
    return [step.replace("~1", "/").replace("~0", "~") for step in path.split("/")[1:]]
