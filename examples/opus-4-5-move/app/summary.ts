import Anthropic from "@anthropic-ai/sdk";

const client = new Anthropic();
const defaults = { model: "claude-opus-4-5-20251101", max_tokens: 1024, top_k: 40 };

export function summarise(thread: string) {
  return client.messages.create({
    ...defaults,
    messages: [
      { role: "user", content: thread },
      { role: "assistant", content: "Summary:" },
    ],
  });
}
