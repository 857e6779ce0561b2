"""A help desk in three turns. It knows nothing of ctxpolicy."""

from anthropic import Anthropic

# The cache takes no prefix under the model's minimum, so the prompt has to be of a realistic size.
RULES = "\n".join(
    f"Rule {zone}: a parcel to zone {zone} leaves the depot within {zone % 5 + 1} days and may be returned unopened."
    for zone in range(1, 151)
)
QUESTIONS = ("When does a parcel to zone 7 leave?", "And to zone 12?", "Can I send either of them back?")


def system_prompt():
    return f"You answer questions about deliveries.\n{RULES}"


def main():
    client, messages = Anthropic(), []
    for question in QUESTIONS:
        messages.append({"role": "user", "content": question})
        reply = client.messages.create(
            model="claude-sonnet-5-5",
            max_tokens=1024,
            cache_control={"type": "ephemeral"},
            system=system_prompt(),
            messages=messages,
        )
        messages.append({"role": "assistant", "content": reply.content})
        print("".join(block.text for block in reply.content if block.type == "text"))


if __name__ == "__main__":
    main()
