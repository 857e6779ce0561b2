"""msgspec's types where it is installed, and the standard library's stand-ins for them where it is not."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

__all__ = ["MAX_COUNT", "Count", "Raw", "Struct", "Time", "fast_decoder", "pack", "unpacker"]

MAX_COUNT = 10**15

try:
    from msgspec import Meta, Raw, Struct, json, msgpack

    Count = Annotated[int, Meta(ge=0, le=MAX_COUNT)]
    Time = Annotated[datetime, Meta(tz=True)]
    pack = msgpack.encode

    def unpacker(shape: Any) -> Callable[[bytes], Any]:
        return msgpack.Decoder(shape).decode

    def fast_decoder(shape: Any) -> Callable[[bytes | Raw], Any] | None:
        return json.Decoder(shape).decode

except ImportError:
    if not TYPE_CHECKING:
        import pickle

        Count, Time, Raw, pack = int, datetime, bytes, pickle.dumps

        class Struct:
            def __init_subclass__(cls, rename: dict[str, str] | None = None, **tuning: bool) -> None:
                dataclass(cls)
                cls.__struct_encode_fields__ = tuple((rename or {}).get(name, name) for name in cls.__annotations__)

        def unpacker(shape: Any) -> Callable[[bytes], Any]:
            return pickle.loads

        def fast_decoder(shape: Any) -> None:
            return None
