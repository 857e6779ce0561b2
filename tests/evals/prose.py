"""Seeded filler text for the tasks' prompts and logs."""

from random import Random

WHO = ("The returns team", "The billing team", "A shift lead", "The carrier", "The shipping team", "An agent")
DOES = ("checks", "records", "approves", "sends back", "holds", "reviews")
WHAT = ("a damaged parcel", "each late order", "the refund", "a wrong item", "the invoice", "an open claim")
WHEN = ("on the same day", "before the next pickup", "when the customer asks", "after a second look")


def prose(rng: Random, characters: int) -> str:
    text = ""
    while len(text) < characters:
        text += " ".join(rng.choice(words) for words in (WHO, DOES, WHAT, WHEN)) + ". "
    return text[:characters]


def sentences(rng: Random, characters: int) -> str:
    return prose(rng, characters).rpartition(".")[0] + "."
