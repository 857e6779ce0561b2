"""Plain arithmetic on the list prices of the prompt-caching page, as of 2026-11-13."""

from typing import NamedTuple

# Dollars per million tokens, in the order of Usage's fields.
PRICES = {
    "claude-opus-5-5": (4, 0.2, 5, 8, 20),
    "claude-sonnet-5-5": (2, 0.1, 2.5, 4, 10),
    "claude-sonnet-4-6": (3, 0.3, 3.75, 6, 15),
}


class Usage(NamedTuple):
    plain: int = 0
    read: int = 0
    write_5m: int = 0
    write_1h: int = 0
    output: int = 0

    @property
    def prompt(self) -> int:
        return self.plain + self.read + self.write_5m + self.write_1h

    def dollars(self, model: str) -> float:
        return sum(count * price for count, price in zip(self, PRICES[model], strict=True)) / 1e6

    def native(self) -> dict:
        return {
            "input_tokens": self.plain,
            "cache_read_input_tokens": self.read,
            "cache_creation_input_tokens": self.write_5m + self.write_1h,
            "cache_creation": {"ephemeral_5m_input_tokens": self.write_5m, "ephemeral_1h_input_tokens": self.write_1h},
            "output_tokens": self.output,
        }


def cached(prompt: int, read: int, output: int, hour: bool = False) -> Usage:
    """A request marked at its end, which writes whatever it did not read."""
    written = prompt - read
    return Usage(0, read, 0 if hour else written, written if hour else 0, output)
