"""The quick tier."""


def estimate(text: str, tokenizer: str) -> tuple[int, float, float]:
    tokens = round(len(text.encode("utf-8", "replace")) / (3.7 if tokenizer == "old" else 2.8))
    return tokens, tokens / 2, tokens * 2
