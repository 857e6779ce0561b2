"""Answers parcel customers from the rate card."""

from anthropic import Anthropic

RATES = "\n".join(f"Zone {zone}: {4 + zone} euros a kilo, delivered in {1 + zone // 9} days." for zone in range(1, 121))
TICKETS = {
    "Ines": "What does a kilo to zone 12 cost?",
    "Tomas": "How long does zone 80 take?",
    "Ada": "Is zone 3 cheaper than zone 4?",
    "Yusuf": "What do two kilos to zone 41 cost?",
    "Mei": "Can zone 9 be reached in a day?",
}

client = Anthropic()
for customer, question in TICKETS.items():
    brief = f"You are answering {customer}. Greet them by name, and quote only these rates:\n{RATES}"
    reply = client.messages.create(
        model="claude-sonnet-5-5",
        max_tokens=1024,
        system=[{"type": "text", "text": brief, "cache_control": {"type": "ephemeral"}}],
        messages=[{"role": "user", "content": question}],
    )
    print(reply.content[-1].text)
